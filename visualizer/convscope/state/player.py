"""What the transport bar and the stepping keys drive."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from convscope.state.session import Session
from convscope_core.document.views import WORK_FIELDS, NetworkView, PageView, StepperView


def shortcut_of(unit: str) -> str:
    """A unit's key is its first letter, but "cell" has the C."""
    return "H" if unit == "channel" else unit[0].upper()


class Player(QObject):
    """A page's view, and the ways to move through it."""

    changed = Signal()
    playing = False
    units: Mapping[str, str] = {}
    """What a step may be, with its title."""

    def __init__(self, session: Session, view: PageView) -> None:
        super().__init__(session)
        self.session = session
        self.view = view

    def set(self, **changes: Any) -> None:
        """Change fields of the view."""
        self.view = replace(self.view, **changes)
        self.changed.emit()
        if changes.keys() & WORK_FIELDS:
            self.session.touched.emit()

    @property
    def unit(self) -> str:
        return self.view.unit if isinstance(self.view, StepperView | NetworkView) else ""

    def offers(self, unit: str) -> bool:
        """Say whether one of `units` means anything just now."""
        return True

    def set_unit(self, unit: str) -> None:
        self.set(unit=unit)

    def set_speed(self, speed: float) -> None:
        """Set the speed, from 0 to 1."""
        self.set(speed=speed)

    def change_speed(self, notches: int) -> None:
        self.set_speed(min(max(self.view.speed + notches / 20, 0), 1))

    @property
    @abstractmethod
    def progress(self) -> float:
        """The position, from 0 to 1."""

    @property
    @abstractmethod
    def status(self) -> str:
        """The position in words."""

    @property
    @abstractmethod
    def pace(self) -> str:
        """The speed in words."""

    @abstractmethod
    def play(self) -> None: ...

    @abstractmethod
    def pause(self) -> None: ...

    @abstractmethod
    def step(self, count: int) -> None: ...

    @abstractmethod
    def scrub(self, progress: float) -> None: ...

    def pose(self, progress: float, frames: int) -> None:
        """Stand as in one frame of a movie that has this many."""
        self.scrub(progress)

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        else:
            self.play()
