"""Reporting Convscope's own faults, without ending the lecture."""

import contextlib
import logging
import sys
import time
import traceback
from logging.handlers import RotatingFileHandler
from types import TracebackType

import platformdirs
from PySide6.QtCore import QTimer

from convscope.app.main_window import MainWindow


def report_unexpected_errors(window: MainWindow) -> None:
    """From now on, log each uncaught exception and show a message in the window."""
    log = logging.getLogger("convscope")
    path = platformdirs.user_log_path("convscope", appauthor=False) / "errors.log"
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
