"""Starting the application."""

import contextlib
import gc
import logging
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

import platformdirs
from PySide6.QtCore import QSize, Qt, QTimer
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QApplication

from convscope.app.main_window import MainWindow
from convscope.figures.theme import DARK, LIGHT, THEMES
from convscope.state.jobs import all_jobs_end
from convscope.state.preferences import remembered
from convscope.state.warming import Warming
from convscope.widgets.style import apply_theme
from convscope_assets import ICON
from convscope_core.document.lessons import PREFIX, shipped_lesson
from convscope_core.formats.project_file import open_project

PREFERRED_SIZE = QSize(1440, 860)
WARMING_MILLISECONDS = 1000
COLLECTION_MILLISECONDS = 2000
LEAVING_SECONDS = 0.3


def application() -> QApplication:
    app = QApplication.instance() or QApplication(["convscope"])
    assert isinstance(app, QApplication)
    app.setApplicationName("convscope")
    app.setDesktopFileName("convscope")
    app.setWindowIcon(QIcon(str(ICON)))
    app.setStyle("Fusion")
    system = DARK if app.styleHints().colorScheme() == Qt.ColorScheme.Dark else LIGHT
    apply_theme(THEMES.get(remembered("theme"), system))
    return app


def prepare_interpreter(app: QApplication) -> None:
    # A thread that wants the interpreter back waits this long for it, and a frame asks many times.
    sys.setswitchinterval(0.0005)

    # Python's cycle collector runs on whichever thread allocates, and a QObject must not die on another.
    def collect() -> None:
        young, middle, old = gc.get_count()
        if young > 2000:
            gc.collect(0 if middle < 10 else 1 if old < 10 else 2)

    gc.disable()
    timer = QTimer(app, interval=COLLECTION_MILLISECONDS)
    timer.timeout.connect(collect)
    timer.start()


def _report_surprises(window: MainWindow) -> None:
    """A fault of ours is logged and shown, and the lecture goes on."""

    log, path = logging.getLogger("convscope"), platformdirs.user_log_path("convscope", appauthor=False) / "errors.log"
    log.addHandler(logging.StreamHandler())
    seen: set[str] = set()

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        # A fault in painting comes again with every frame, and showing it makes another frame.
        if (place := "".join(traceback.format_tb(trace))) in seen:
            return
        seen.add(place)
        with contextlib.suppress(OSError):
            if len(log.handlers) == 1:
                path.parent.mkdir(parents=True, exist_ok=True)
                log.addHandler(RotatingFileHandler(path, maxBytes=10**6, backupCount=1, encoding="utf-8"))
        log.error("Unexpected error at %s", time.ctime(), exc_info=(kind, error, trace))
        cause = (
            "There is not enough memory for that"
            if issubclass(kind, MemoryError)
            else f"Convscope hit a fault of its own ({kind.__name__})"
        )
        message = f"{cause}. You can carry on; the details are in {path}."
        QTimer.singleShot(0, window, lambda: window.session.complain(message))

    sys.excepthook = report


def run(target: str | None = None) -> int:
    if target and target.startswith(PREFIX):
        shipped_lesson(name := target.removeprefix(PREFIX))
        return _run(lambda window: window.lecture.open(name))
    return _run(lambda window: window.opener.open(Path(target)) if target else None)


def run_shown(file: str) -> int:
    """Open a document that `convscope.show` left in a folder of its own, as an untitled one."""
    project = open_project(Path(file))
    Path(file).unlink()
    Path(file).parent.rmdir()
    return _run(lambda window: window.file_actions.take(project))


def _run(begin: Callable[[MainWindow], object]) -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    app = application()
    prepare_interpreter(app)
    window = MainWindow()
    _report_surprises(window)
    window.resize(PREFERRED_SIZE.boundedTo(window.screen().availableSize()))
    window.show()
    warming = Warming(window)
    QTimer.singleShot(WARMING_MILLISECONDS, warming.start)
    app.aboutToQuit.connect(warming.stop)
    begin(window)
    window.file_actions.offer_recovery()
    status = app.exec()
    if not all_jobs_end(LEAVING_SECONDS):
        # Python would wait for a read that is deep in a library or the compiler. The writes have ended by now.
        os._exit(status)
    gc.freeze()  # Or Python would spend a second collecting garbage as it exits.
    return status
