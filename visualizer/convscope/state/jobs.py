"""Slow work, off the GUI thread."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ClassVar, TypeVar

from PySide6.QtCore import QObject, Signal

from convscope_core.errors import InputError

Result = TypeVar("Result")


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
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="convscope-job")
        self._delivers_overtaken = delivers_overtaken
        self._latest = self._settled = 0
        self._finished.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return self._settled < self._latest

    def submit(self, work: Callable[[], Result], then: Callable[[Result], object]) -> None:
        """Run `work` in the background, then `then` with its result on the GUI thread."""
        self._latest += 1
        if self.synchronous:
            self._run(self._latest, work, then)
        else:
            self._thread.submit(self._run, self._latest, work, then)

    def cancel(self) -> None:
        self._settled = self._latest = self._latest + 1

    def close(self) -> None:
        self.cancel()
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _run(self, number: int, work: Callable[[], Any], then: Callable[[Any], object]) -> None:
        if number != self._latest:
            return
        try:
            outcome = (number, then, work(), None)
        except Exception as error:
            outcome = (number, then, None, error)
        if number > self._settled:
            self._finished.emit(outcome)

    def _deliver(self, outcome: tuple[int, Callable[[Any], object], Any, Exception | None]) -> None:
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
