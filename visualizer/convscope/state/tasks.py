"""Long work that shows its progress and can be cancelled."""

import threading
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from convscope.state.jobs import Worker
from convscope.state.session import Session

Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Takes how much is done, and of how much. It raises once the work is cancelled."""


class _Cancelled(BaseException):
    """Not an Exception, so that no reader takes it for a damaged file."""


class Task(QObject):
    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session, self._title, self._fraction = session, "", 0.0
        self._cancelled = threading.Event()
        self._worker = Worker(self)
        self._worker.refused.connect(self._refuse)
        self._ticker = QTimer(self, interval=150)
        self._ticker.timeout.connect(self._show_progress)

    def start(self, title: str, work: Callable[[Progress], Result], then: Callable[[Result], object]) -> None:
        """Cancel any earlier work, and begin this."""
        self.cancel()
        cancelled = self._cancelled = threading.Event()
        self._title, self._fraction = title, 0.0

        def progress(done: int, total: int) -> None:
            if cancelled.is_set() or not threading.main_thread().is_alive():
                raise _Cancelled
            self._fraction = done / max(total, 1)

        def finish(result: Result) -> None:
            self._end()
            then(result)

        self._ticker.start()
        self._worker.submit(lambda: work(progress), finish)

    def cancel(self) -> None:
        self._cancelled.set()
        self._worker.cancel()
        self._end()

    def _show_progress(self) -> None:
        if self._worker.busy:
            self._session.progressed.emit(f"{self._title}… {self._fraction:.0%}", self.cancel)
        else:
            self._end()

    def _end(self) -> None:
        if self._ticker.isActive():
            self._ticker.stop()
            self._session.progressed.emit("", None)

    def _refuse(self, error: Exception) -> None:
        self._end()
        self._session.complain(error)
