"""Everything that a picture of the stepper depends on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from convscope_core.document.views import StepperView
from convscope_core.explain.arrangements import Arrangement, arrangement_of, arrangements
from convscope_core.explain.derived_arrays import Channels
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.explain.stepping import Position
from convscope_core.explain.trace import Trace
from convscope_core.util.caching import cached_property

Role = Literal["source", "kernel", "bias", "partial", "result"]
_COLOURS = ("R", "G", "B")


def cell_name(grid: Grid, row: int, column: int) -> str:
    """Name a cell, as in "Z[1, 2]". A filter's bias is one number, so its gradient takes no index."""
    if grid.is_vector:
        return f"{grid.symbol}[{grid.first_unit + row * grid.array.shape[2] + column}]"
    return grid.symbol if grid.kind in ("bias", "bias_gradient") else f"{grid.symbol}[{row}, {column}]"


class Spot(NamedTuple):
    """A cell of one of the figure's grids, by its position in the padded frame."""

    role: Role
    key: int | None
    """The channel or filter of its grid, where several grids have this role."""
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
    held_rows: tuple[int, ...] = ()
    """Channels that keep their rows, however their shares change: while one is edited, or while the window races."""
    unfolded: float = 1.0
    """How far the planes of a colour picture have come out of it."""

    @cached_property
    def stage(self) -> Stage | None:
        stage = self.trace.stage(self.view.stage)
        return stage if isinstance(stage, Stage) else None

    @property
    def shows_uses(self) -> bool:
        """Whether counts of the windows that read each cell stand in for the source. They need a window that slides."""
        return self.view.uses and isinstance(self.stage, SumStage | PoolStage)

    @property
    def arrangements(self) -> list[Arrangement]:
        """Those that the stage may have now. Counts and questions have no place in most."""
        if not self.stage or self.shows_uses or self.view.ask == "size":
            return ["standard"]
        suited = arrangements(self.stage, self.trace.subject)
        return [each for each in suited if not self.view.ask or each in ("standard", "channels")]

    @cached_property
    def arrangement(self) -> Arrangement:
        wanted = self.stage and arrangement_of(self.stage, self.trace.subject, self.view.arrangement)
        return wanted if wanted in self.arrangements else "standard"

    @cached_property
    def position(self) -> Position:
        assert self.stage
        return self.stage.steps.clamped(self.view.position)

    @property
    def window_cell(self) -> tuple[float, float]:
        return self.window_at or self.position[:2]

    def is_filled(self, spot: Spot) -> bool:
        """Say whether a cell shows its value yet."""
        assert self.stage
        is_made = spot.role in ("partial", "result") and not self.stage.scatters
        return not is_made or self.view.whole or spot[2:] <= self.position[:2]

    @cached_property
    def within_cell(self) -> bool:
        assert self.stage
        return self.view.is_within_cell(self.stage.steps)

    @cached_property
    def by_product(self) -> bool:
        """Whether one product is singled out."""
        assert self.stage
        is_mid_channel = (self.position.term + 1) % self.stage.steps.size("channel") != 0
        return self.within_cell and (self.view.unit == "product" or is_mid_channel)

    @cached_property
    def channel(self) -> int:
        assert self.stage
        return self.view.current_channel(self.stage.steps)

    @property
    def is_colour(self) -> bool:
        """Whether three channels on this stage are red, green and blue."""
        return self.trace.subject.is_colour and not (self.stage and self.stage.by_filter)

    @property
    def mixes_colours(self) -> bool:
        """Whether three channels can be shown as one picture. A filter's slices cannot."""
        return self.is_colour and not (self.stage and self.stage.key == "weight")

    def channel_shown(self, channels: int) -> int | None:
        """Which of a grid's channels its grid view shows. None is all three, as colour."""
        shows_all = channels == 3 and self.mixes_colours and self.view.channel is None
        return None if shows_all else min(self.channel, channels - 1)

    def channel_name(self, channel: int) -> str:
        """Name a channel of the stage's source, which may be just one group of the input's."""
        assert self.stage
        return self.name_in_input(self.stage.first_channel + channel)

    def run_name(self, channels: range) -> str:
        """Name a run of the input's channels."""
        return " to ".join(dict.fromkeys(map(self.name_in_input, (channels.start, channels[-1]))))

    @property
    def group_text(self) -> str:
        """The words that say which channels the source is, if it is not all of the input."""
        source = self.stage and self.stage.source
        if not (source and isinstance(source.array, Channels)):
            return ""
        return f"{self.run_name(range(source.origin[0], source.origin[-1] + 1))}: "

    def name_in_input(self, channel: int) -> str:
        assert self.stage
        if self.stage.by_filter:
            return f"f{channel}"
        return _COLOURS[channel] if self.is_colour and channel < 3 else f"c{channel}"
