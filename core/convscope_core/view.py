"""How a document is being looked at. None of this changes a number, and none of it is undone."""

import math
from typing import Literal

import msgspec

from convscope_core.colouring import Display
from convscope_core.errors import InputError
from convscope_core.stepping import Position, Unit
from convscope_core.window import Pair

Condition = Literal["above", "below", "not_finite", "padding"]


class Breakpoints(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    cells: tuple[Pair, ...] = ()
    condition: Condition | None = None
    threshold: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.cells or self.condition)


class StepperView(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    stage: str = "conv"
    position: Position | None = None
    """None is the first cell."""
    unit: Unit = "cell"
    speed: float = 0.15
    """From 0, one step a second, to 1, the whole stage in a few seconds."""
    whole: bool = False
    """Show the cells that the window has yet to reach."""
    display: Display | None = None
    """None suits the display to the kernel."""
    channel: int | None = None
    """None shows three channels as colour."""
    uses: bool = False
    zoom: float = 1.0
    centre: tuple[float, float] = (0.5, 0.5)
    """Down and across, as fractions of a grid."""
    breakpoints: Breakpoints = Breakpoints()
    pin: Pair | None = None

    def __post_init__(self) -> None:
        fractions = (self.speed, *self.centre)
        if not (1 <= self.zoom < math.inf and all(0 <= value <= 1 for value in fractions)):
            raise InputError("A view's zoom is at least 1, and its speed and centre are from 0 to 1.")
