"""The results that a figure shows, and whether the one on screen is out of date."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QElapsedTimer, QObject, QTimer, Signal

from convscope.state.jobs import Worker

Result = TypeVar("Result")
PATIENCE_MILLISECONDS = 120
"""How long a result may take before it is overdue. Marking a shorter wait would only flicker."""


class Feed(Worker):
    """A worker whose results go on screen. A `Veil` shows when one is overdue."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent, delivers_overtaken=True)
        self.overdue = False
        """The result on screen has been an old one for long enough to be seen. A job that fails leaves it so."""
        self._wanted: object = None
        self._shown: object = None
        self._patience = QTimer(self, singleShot=True)
        self._patience.timeout.connect(self._lose_patience)

    def request(self, work: Callable[[], Result], show: Callable[[Result], object], key: object = None) -> None:
        """Work out a result and show it. One with the same `key` is as good meanwhile, and none without a key is."""
        if key is None:
            key = object()
        self._wanted = key
        age = QElapsedTimer()
        age.start()

        def arrive(result: Result) -> None:
            self._shown = key
            # In a drag every result is overtaken. That is no wait, as long as they keep coming promptly.
            self._patience.stop()
            if not age.hasExpired(PATIENCE_MILLISECONDS // 2):
                self.overdue = False
            show(result)
            self._review()

        self.submit(work, arrive)
        self._review()

    def cancel(self) -> None:
        """Drop the work. The caller takes its result off the screen."""
        super().cancel()
        self._wanted = None
        self._shown = None
        self._review()

    def _review(self) -> None:
        """Start or stop the wait after which the result on screen is overdue."""
        if self._shown is None or self._shown == self._wanted:
            self._patience.stop()
            self.overdue = False
        elif not (self.overdue or self._patience.isActive()):
            self._patience.start(PATIENCE_MILLISECONDS)
        self.changed.emit()

    def _lose_patience(self) -> None:
        self.overdue = True
        self.changed.emit()
