"""Getting the engine ready in the background, once the first figure is up."""

import contextlib
import sys

import platformdirs
from PySide6.QtCore import QObject, QProcess

from convscope.state.jobs import Worker
from convscope_core.kernels.compiler import BUILD


class Warming(QObject):
    """Loads the compiled loops ahead of their first use.

    Compiling holds the interpreter for many seconds, so on the first launch another process fills the cache.
    """

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._mark = platformdirs.user_cache_path("convscope", appauthor=False) / f"compiled-{BUILD}"
        self._process = QProcess(self)
        self._loader = Worker(self)
        self._process.finished.connect(self._load)
        self._started = False

    def start(self) -> None:
        if self._started:
            return
        self._started = True
        if self._mark.exists():
            self._load()
        else:
            self._process.start(sys.executable, ["-P", "-m", "convscope_core.warm_up"])

    def stop(self) -> None:
        self._process.blockSignals(True)
        self._process.kill()
        self._process.waitForFinished()

    def _load(self, status: int = 0) -> None:
        if status:
            return
        with contextlib.suppress(OSError):
            self._mark.parent.mkdir(parents=True, exist_ok=True)
            self._mark.touch()
        self._loader.submit(_load_loops, lambda _: None)


def _load_loops() -> None:
    from convscope_core.warm_up import warm_up

    warm_up()
