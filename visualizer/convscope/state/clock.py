"""The frame clock, which moves whatever plays."""

import time

from PySide6.QtCore import QObject, Qt, QTimer, Signal

FRAME_MILLISECONDS = 16
LONGEST_FRAME_SECONDS = 0.1
"""The most that a stall counts for, so that it is not made up for with a leap."""


class FrameClock(QObject):
    """Ticks once a frame, with the time that has passed."""

    ticked = Signal(float)
    """The seconds to move on by."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._timer = QTimer(self, interval=FRAME_MILLISECONDS, timerType=Qt.TimerType.PreciseTimer)
        self._timer.timeout.connect(self._tick)
        self._last_tick = 0.0

    def start(self) -> None:
        """Start ticking. A clock that is running keeps its beat."""
        if not self._timer.isActive():
            self._last_tick = time.monotonic()
            self._timer.start()

    def stop(self) -> None:
        self._timer.stop()

    def _tick(self) -> None:
        now = time.monotonic()
        seconds = min(now - self._last_tick, LONGEST_FRAME_SECONDS)
        self._last_tick = now
        self.ticked.emit(seconds)
