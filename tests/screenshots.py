"""Makes the images in docs/ from the running product: `make screenshots`."""

import os
import tempfile
from pathlib import Path

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SCENES = {
    "convolve": ("padding", 2, ["Down", "Down", "Right"]),
    "backprop": ("gradients", 3, []),
    "network": ("volumes", 4, []),
    "signals": ("signals", 1, []),
}
"""A lesson and a step give each scene, which is then shown as the user's own work."""


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(QT_QPA_PLATFORM="offscreen", XDG_CONFIG_HOME=home, XDG_STATE_HOME=home)
        from PySide6.QtTest import QTest

        from convscope.app import application
        from convscope.cli import main as command
        from convscope.state.jobs import Worker
        from convscope.window import MainWindow
        from convscope_core.lessons import shipped_lesson
        from convscope_core.project import Project
        from convscope_core.training.pretraining import pretrained
        from driver import User

        IMAGES.mkdir(exist_ok=True)
        Worker.synchronous = True
        application()
        window = MainWindow()
        window.resize(1440, 860)
        window.show()
        user = User(window)

        def shoot(name):
            QTest.qWait(400)
            window.grab().save(str(IMAGES / f"{name}.png"))

        for name, (lesson, index, keys) in SCENES.items():
            step = shipped_lesson(lesson).steps[index]
            run = pretrained(step.document.network, step.trained) if step.trained else None
            window.workspaces.open(Project(step.document, step.views, run))
            QTest.qWait(50)
            user.press(*keys)
            shoot(name)
        window.workspaces.switch_to("check")
        user.paste("19 0 237; 38 0 218; 0 0 0")
        shoot("check")
        flags = ["--step", "6", "--size", "960x600", "--seconds", "7"]
        return command(["export", "lesson:sliding", *flags, "-o", str(IMAGES / "sliding.gif")])


if __name__ == "__main__":
    os._exit(main())
