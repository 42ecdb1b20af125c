"""A long read that shows its progress and can be cancelled."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QObject, QTimer

from convscope.state.jobs import Worker
from convscope.state.session import Session
from convscope.state.writes import PROGRESS_MILLISECONDS, progress_text
from convscope_core.util.cancellation import Token

Result = TypeVar("Result")


class Task(QObject):
    """Runs one long read at a time, with its progress on screen. Opening another document cancels it."""

    def __init__(self, parent: QObject, session: Session) -> None:
        super().__init__(parent)
        self._session = session
        self._title = ""
        self._token = Token()
        self._worker = Worker(self)
        self._worker.refused.connect(self._refuse)
        self._ticker = QTimer(self, interval=PROGRESS_MILLISECONDS)
        self._ticker.timeout.connect(self._show_progress)
        session.replaced.connect(self.cancel)

    def start(self, title: str, work: Callable[[], Result], then: Callable[[Result], object]) -> None:
        """Cancel any earlier work, and begin this."""

        def finish(result: Result) -> None:
            self._end()
            then(result)

        self._title = title
        self._ticker.start()
        self._token = self._worker.submit(work, finish)

    def cancel(self) -> None:
        self._worker.cancel()
        self._end()

    def _show_progress(self) -> None:
        if self._worker.busy:
            self._session.progressed.emit(progress_text(self._title, self._token), self.cancel)
        else:
            self._end()

    def _end(self) -> None:
        self._ticker.stop()
        self._session.progressed.emit("", self.cancel)

    def _refuse(self, error: Exception) -> None:
        self._end()
        self._session.complain(error)
