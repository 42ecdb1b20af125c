"""What the transport bar and the stepping keys drive."""

from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal

FRAME_MILLISECONDS = 16


class Player(QObject):
    changed = Signal()
    playing = False
    units: Mapping[str, str] = {}
    """What a step may be, with its title."""

    @property
    def unit(self) -> str:
        raise NotImplementedError

    @property
    def speed(self) -> float:
        """From 0 to 1."""
        raise NotImplementedError

    @property
    def progress(self) -> float:
        """From 0 to 1."""
        raise NotImplementedError

    @property
    def status(self) -> str:
        raise NotImplementedError

    @property
    def pace(self) -> str:
        """The speed in words."""
        raise NotImplementedError

    def set_unit(self, unit: str) -> None:
        raise NotImplementedError

    def set_speed(self, speed: float) -> None:
        raise NotImplementedError

    def play(self) -> None:
        raise NotImplementedError

    def pause(self) -> None:
        raise NotImplementedError

    def step(self, count: int) -> None:
        raise NotImplementedError

    def scrub(self, progress: float) -> None:
        raise NotImplementedError

    def pose(self, progress: float, frames: int) -> None:
        """Stand as in one frame of a movie that has this many."""
        self.scrub(progress)

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self.play()

    def change_speed(self, notches: int) -> None:
        self.set_speed(min(max(self.speed + notches / 20, 0), 1))
