"""Slow work, off the GUI thread."""

import concurrent.futures
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from PySide6.QtCore import QObject, Signal

from convscope_core.errors import InputError

Result = TypeVar("Result")
_Outcome = tuple[int, Callable[[Any], object], Any, Exception | None]


class Worker(QObject):
    """Runs one job at a time. The latest wins: a job that has been overtaken while it waited never runs."""

    synchronous: ClassVar[bool] = False
    """Run jobs on the calling thread, for tests and exports."""
    refused = Signal(object)
    """A job raised this InputError."""
    _finished = Signal(object)

    def __init__(self, parent: QObject, *, delivers_overtaken: bool = False) -> None:
        """With `delivers_overtaken`, a job that was already running still reports, so a drag shows progress."""
        super().__init__(parent)
        self._thread = concurrent.futures.ThreadPoolExecutor(1, thread_name_prefix="convscope-job")
        self._delivers_overtaken = delivers_overtaken
        self._latest = self._settled = 0
        self._closed = False
        self._future: concurrent.futures.Future[None] | None = None
        self._finished.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return self._settled < self._latest

    def submit(self, work: Callable[[], Result], then: Callable[[Result], object], background: bool = False) -> None:
        """Run `work` in the background, then `then` with its result on the GUI thread.

        Work that runs until it is told to stop asks for the `background` even in synchronous mode.
        """
        if self._closed:
            return
        self._latest += 1
        if self.synchronous and not background:
            self._run(self._latest, work, then)
        else:
            self._future = self._thread.submit(self._run, self._latest, work, then)

    def cancel(self) -> None:
        self._settled = self._latest = self._latest + 1

    def wait(self) -> None:
        """Drop any job that has not begun, and wait for the one that has."""
        self.cancel()
        if self._future:
            concurrent.futures.wait([self._future])

    def close(self) -> None:
        self.cancel()
        self._closed = True

    def _run(self, number: int, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        if number != self._latest:
            return
        try:
            outcome: _Outcome = (number, then, work(), None)
        except Exception as error:
            outcome = (number, then, None, error)
        if number > self._settled:
            self._finished.emit(outcome)

    def _deliver(self, outcome: _Outcome) -> None:
        number, then, result, error = outcome
        if number <= self._settled or (number != self._latest and not self._delivers_overtaken):
            return
        self._settled = number
        if error is None:
            then(result)
        elif isinstance(error, InputError):
            self.refused.emit(error)
        else:
            raise error
