"""Everything that a picture of the stepper depends on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from convscope_core.document.views import StepperView
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.explain.stepping import Position
from convscope_core.explain.trace import Trace
from convscope_core.util.caching import cached_property

Role = Literal["source", "kernel", "result"]
_COLOURS = ("R", "G", "B")


def cell_name(grid: Grid, row: int, column: int) -> str:
    """Name a cell, as in "Z[1, 2]". A filter's bias is one number, so its gradient takes no index."""
    if grid.is_vector:
        return f"{grid.symbol}[{grid.first_unit + row * grid.array.shape[2] + column}]"
    return grid.symbol if grid.kind == "bias_gradient" else f"{grid.symbol}[{row}, {column}]"


class Spot(NamedTuple):
    """A cell of one of the figure's grids, by its position in the padded frame."""

    role: Role
    channel: int | None
    row: int
    column: int


@dataclass(frozen=True)
class StepperFrame:
    """One moment of the stepper: a trace, the view of it, and what the pointer is doing."""

    trace: Trace
    view: StepperView
    window_at: tuple[float, float] | None = None
    """Where the window is drawn while it glides."""
    hover: Spot | None = None
    selection: Spot | None = None
    pinned_values: tuple[str, ...] = ()

    @cached_property
    def stage(self) -> Stage | None:
        stage = self.trace.stage(self.view.stage)
        return stage if isinstance(stage, Stage) else None

    @property
    def shows_uses(self) -> bool:
        """Whether counts of the windows that read each cell stand in for the source. They need a window that slides."""
        return self.view.uses and isinstance(self.stage, SumStage | PoolStage)

    @cached_property
    def position(self) -> Position:
        assert self.stage
        return self.stage.steps.clamped(self.view.position)

    @cached_property
    def by_product(self) -> bool:
        """Whether one product is singled out."""
        assert self.stage
        terms = self.stage.steps.terms
        return terms > 1 and (self.view.unit == "product" or self.position.term < terms - 1)

    @cached_property
    def channel(self) -> int:
        """The channel whose arithmetic is drawn."""
        assert self.stage
        steps = self.stage.steps
        if self.by_product:
            return steps.tap(self.position)[0]
        return min(max(self.view.channel or 0, 0), steps.taps[0] - 1)

    @property
    def is_colour(self) -> bool:
        """Whether three channels on this stage are red, green and blue."""
        return self.trace.subject.is_colour and not (self.stage and self.stage.by_filter)

    def channel_shown(self, channels: int) -> int | None:
        """Which of a grid's channels its grid view shows. None is all three, as colour."""
        shows_all = channels == 3 and self.is_colour and self.view.channel is None
        return None if shows_all else min(self.channel, channels - 1)

    def channel_name(self, channel: int) -> str:
        assert self.stage
        if self.stage.by_filter:
            return f"f{channel}"
        return _COLOURS[channel] if self.is_colour and self.stage.steps.taps[0] == 3 else f"c{channel}"
