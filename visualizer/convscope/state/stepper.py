"""The stepper: the latest trace, the view of it, and the window's moves."""

import time
from collections.abc import Callable
from types import MappingProxyType
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal

from convscope.state.clock import FrameClock
from convscope.state.explainer import Explainer
from convscope.state.feed import Feed
from convscope.state.player import Player
from convscope.state.session import Session
from convscope_core.document.edits import selecting
from convscope_core.document.views import PHOTO_SPEED, StepperView
from convscope_core.explain.arrangements import Arrangement, arrangement_of, detailed_cell, warmed
from convscope_core.explain.stages import Stage
from convscope_core.explain.stepping import Position, Unit
from convscope_core.explain.subject import FEW_CELLS
from convscope_core.explain.trace import Trace
from convscope_core.ops.geometry import Pair

GLIDE_SECONDS = 0.22
WHOLE_STAGE_SECONDS = 3
UNFOLD_SECONDS = 0.7
FEWEST_GLIDING_FRAMES = 4


class Stepper(Player):
    """The player that steps through the trace that `build` makes of the document."""

    traced = Signal()
    """A new trace or another of its stages is shown."""
    moved = Signal()
    units = MappingProxyType({"product": "Product", "channel": "Channel", "cell": "Cell", "row": "Row"})
    view: StepperView

    def __init__(self, session: Session, build: Callable[[Any], Trace], view: StepperView) -> None:
        super().__init__(session, view)
        self.trace: Trace | None = None
        self.stop_at: Position | None = None
        """Where playing pauses, short of the end."""
        self.held = False
        """Whether playing waits, while `stop_at` is being found."""
        self.always_whole = False
        """Whether the result is there to be read, not filled in."""
        self.just_restored = False
        self._build = build
        self._wanted_stage = view.stage
        self._wanted_arrangement = view.arrangement
        self._wanted_view: StepperView | None = None
        self._wanted_plane = self._plane
        """The size of the input that the wanted view is of."""
        self._asked_for: object = None
        self._traced_for: object = None
        self._active = False
        self.feed = Feed(self)
        self.feed.refused.connect(session.complain)
        self.explainer = Explainer(self)
        self.explainer.feed.refused.connect(session.complain)
        self.explainer.arrived.connect(self.changed)
        self.changed.connect(lambda: self.explainer.follow(self.stage, self.view))
        self._unfold_end = 0.0
        self._clock = FrameClock(self)
        self._clock.ticked.connect(self._tick)
        self._owed = 0.0
        self._glide_from = (0.0, 0.0)
        self._glide_start = 0.0
        self._glide_seconds = 0.0
        self._posed_glide = 0.0
        """How much of a glide is left in a movie's frame, where no clock runs."""
        session.changed.connect(self.follow_source)

    # The trace

    @property
    def _source(self) -> object:
        """What the trace is built from, or None while that is on its way."""
        return self.session.document

    @property
    def _plane(self) -> Pair | None:
        return self.session.document.plane

    def select_filter(self, index: int) -> None:
        self.session.amend(lambda document: selecting(document, index))

    @property
    def stage(self) -> Stage | None:
        """The stage on screen, unless its settings cannot work."""
        stage = self.trace and self.trace.stage(self.view.stage)
        return stage if isinstance(stage, Stage) else None

    @property
    def is_current(self) -> bool:
        """Whether the trace on screen is of the work as it now stands."""
        return self._traced_for == self._source

    @property
    def busy(self) -> bool:
        return self.feed.busy or self.explainer.feed.busy

    def set_active(self, active: bool) -> None:
        """Start or stop following the document. A stepper that is out of sight computes nothing."""
        self._active = active
        self.pause()
        self.follow_source()

    def show_stage(self, key: str) -> None:
        self._wanted_stage = key
        self._request()

    def arrange(self, arrangement: Arrangement) -> None:
        """Arrange the grids another way. Choosing the usual way lets that follow the layer again."""
        if self.trace and self.stage:
            is_usual = arrangement == arrangement_of(self.stage, self.trace.subject, None)
            self._wanted_arrangement = None if is_usual else arrangement
            self._request()

    @property
    def unfolded(self) -> float:
        """How far the planes of a colour picture have come out of it, from 0 to 1."""
        return 1 - max(self._unfold_end - time.monotonic(), 0) / UNFOLD_SECONDS

    def next_stage(self, count: int) -> None:
        if self.trace:
            stages = self.trace.stages
            self.show_stage(stages[(stages.index(self.trace.stage(self._wanted_stage)) + count) % len(stages)].key)

    def restore(self, view: StepperView) -> None:
        """Show this view as soon as the present document is traced."""
        self.pause()
        self._wanted_view = view
        self._wanted_stage = view.stage
        self._wanted_arrangement = view.arrangement
        self._wanted_plane = self._plane
        self._request()

    def open_on(self, view: StepperView) -> None:
        """Show a view that the app chose. The breakpoints are the user's work, and stay."""
        self.restore(replace(view, breakpoints=self.settled_view.breakpoints))

    @property
    def restoring(self) -> bool:
        return self._wanted_view is not None

    @property
    def settled_view(self) -> StepperView:
        return self._wanted_view or self.view

    def follow_source(self) -> None:
        if self._source != self._asked_for:
            self._request()

    def _request(self) -> None:
        source = self._source if self._active else None
        self._asked_for = source
        if source is None:
            return
        key = self._wanted_stage
        arrangement = self._wanted_arrangement
        view = self._wanted_view
        display, position = self.settled_view.display, self.settled_view.position
        known = self.trace if source == self._traced_for else None
        # Another input may come before the view's own was ever shown, as a photo does on the first launch.
        outgrown = view is not None and self._plane != self._wanted_plane

        def publish(trace: Trace) -> None:
            self._traced_for = source
            if not view and arrangement != self.view.arrangement:
                self._rearrange(arrangement)
            self._publish(trace, key, view, outgrown)

        self.feed.request(lambda: warmed(known or self._build(source), key, arrangement, display, position), publish)

    def _rearrange(self, arrangement: Arrangement | None) -> None:
        self.view = replace(self.view, arrangement=arrangement, whole=self.view.whole or arrangement == "wipe")
        if arrangement == "planes":
            self._unfold_end = time.monotonic() + UNFOLD_SECONDS
            self._clock.start()

    def _publish(self, trace: Trace, key: str, view: StepperView | None, outgrown: bool) -> None:
        before = self.stage
        old_trace = self.trace
        position = self.position
        self.trace = trace
        self.view = replace(view or self.view, stage=trace.stage(key).key)
        if key == self._wanted_stage:
            self._wanted_stage = self.view.stage
        stage = self.stage
        if view:
            if view is self._wanted_view:
                self._wanted_view = None
            if outgrown:
                self.view = self._opening_view(trace)
            elif stage and stage.key == "conv" and trace.subject.is_large and view.whole and not view.position:
                self.view = self._on_detail(stage)
        elif old_trace and old_trace.subject.plane != trace.subject.plane:
            self.view = self._opening_view(trace)
            self.playing = False
        elif stage and old_trace:
            self.view = self._carried_over(stage, before, position)
        if not view and stage and before and stage.key != before.key:
            self.view = replace(self.view, pin=None, breakpoints=replace(self.view.breakpoints, cells=()))
        # Whoever changes a photo or its filter wants to see the result, wherever the window had stopped.
        is_new_picture = (
            trace.subject.is_large and trace is not old_trace and not (view or self.playing or self.view.ask)
        )
        self.view = replace(self.view, whole=self.view.whole or self.always_whole or is_new_picture)
        self.just_restored = view is not None
        if stage is None:
            self.playing = False
        self._glide_seconds = 0
        self._posed_glide = 0
        self.traced.emit()
        self.changed.emit()

    def _carried_over(self, stage: Stage, before: Stage | None, position: Position) -> StepperView:
        """Return the view of a stage that takes another's place, on the same input."""
        if before and (cell := stage.linked_cell(before, *position[:2])):
            return replace(self.view, position=stage.steps.cell(*cell))
        is_another = not before or stage.key != before.key
        had_place = before and before.steps.count("cell") > FEW_CELLS and self.view.whole
        if is_another and stage.steps.count("cell") > FEW_CELLS and not had_place:
            return self._on_detail(stage)
        if not before:
            return self.view
        is_kept = self.view.whole or not is_another
        return replace(self.view, position=stage.steps.carried_over(position, before.steps) if is_kept else None)

    def _on_detail(self, stage: Stage) -> StepperView:
        return replace(self.view, position=stage.steps.cell(*detailed_cell(stage.stepped)), whole=True)

    def _opening_view(self, trace: Trace) -> StepperView:
        """Return the view of a new input: a matrix at its first cell, a photo whole with the window on some detail."""
        old = self.view
        view = StepperView(
            old.stage, unit=old.unit, display=old.display, uses=old.uses, bare=old.bare, arrangement=old.arrangement
        )
        if not trace.subject.is_large:
            return view
        stage = self.stage
        position = stage and stage.steps.cell(*detailed_cell(stage.stepped))
        return replace(view, position=position, unit="cell", whole=True, speed=PHOTO_SPEED)

    # The position

    @property
    def position(self) -> Position:
        stage = self.stage
        return stage.steps.clamped(self.view.position) if stage else Position(0, 0, 0)

    @property
    def window_at(self) -> tuple[float, float]:
        """The cell under the window, with fractions while it glides."""
        row, column, _ = self.position
        left = 1 - (time.monotonic() - self._glide_start) / self._glide_seconds if self._glide_seconds else 0
        behind = max(left, self._posed_glide) ** 3
        return row + (self._glide_from[0] - row) * behind, column + (self._glide_from[1] - column) * behind

    def go(self, position: Position, glide: float = GLIDE_SECONDS, **changes: Any) -> None:
        if position[:2] != self.position[:2]:
            self._glide_from = self.window_at
            self._glide_start = time.monotonic()
            self._glide_seconds = glide
            self._clock.start()
        self.view = replace(self.view, position=position, **changes)
        self.moved.emit()
        self.changed.emit()

    def go_to_cell(self, row: int, column: int, glide: float = GLIDE_SECONDS) -> None:
        self.pause()
        if self.stage:
            self.go(self.stage.steps.cell(row, column), glide)

    def step(self, count: int, unit: Unit | None = None) -> None:
        self.pause()
        if self.stage:
            self.go(self.stage.steps.moved(self.position, unit or self.view.unit, count))

    def scrub(self, progress: float) -> None:
        self.pause()
        if self.stage:
            steps = self.stage.steps
            unit = self._scrub_unit
            position = steps.end_of(round(progress * (steps.count(unit) - 1)), unit)
            self.go(position, GLIDE_SECONDS / 2, whole=self.always_whole)

    def pose(self, progress: float, frames: int) -> None:
        """Pose for a movie's frame. Given frames enough, the window glides through the first half of each step."""
        if self.stage:
            steps = self.stage.steps
            unit = self._scrub_unit
            number, part = divmod(progress * steps.count(unit), 1)
            self.go(steps.end_of(int(number), unit), 0, whole=self.always_whole)
            self._glide_from = steps.end_of(int(number) - 1, unit)[:2]
            self._posed_glide = max(1 - 2 * part, 0) if frames >= FEWEST_GLIDING_FRAMES * steps.count(unit) else 0
            self.changed.emit()

    # Playing

    @property
    def _scrub_unit(self) -> Unit:
        return "cell" if self.view.unit == "row" else self.view.unit

    @property
    def rate(self) -> float:
        """Steps a second."""
        count = self.stage.steps.count(self.view.unit) if self.stage else 1
        return float(max(count / WHOLE_STAGE_SECONDS, 20) ** self.view.speed)

    def play(self) -> None:
        if not self.stage:
            return
        steps = self.stage.steps
        # With nothing left to fill in, playing starts over; but not when zoomed in on a place.
        if self.position == steps.last or (self.view.whole and self.view.zoom == 1 and not self.always_whole):
            self.go(steps.end_of(0, self._scrub_unit), whole=self.always_whole)
            self._owed = 0
        else:
            self._owed = 1
        self.playing = True
        self._clock.start()
        self.changed.emit()

    def pause(self) -> None:
        if self.playing:
            self.playing = False
            self.changed.emit()

    def _tick(self, seconds: float) -> None:
        stage = self.stage
        if self.playing and stage and not self.held:
            count, self._owed = divmod(self._owed + seconds * self.rate, 1)
            if count:
                end = min(self.stop_at or stage.steps.last, stage.steps.last)
                position = min(stage.steps.moved(self.position, self.view.unit, int(count)), end)
                self.playing = position != end
                self.go(position, min(GLIDE_SECONDS, 1 / self.rate))
        if self._unfold_end:
            if self.unfolded == 1:
                self._unfold_end = 0
            self.changed.emit()
        elif self._glide_seconds:
            if time.monotonic() > self._glide_start + self._glide_seconds:
                self._glide_seconds = 0
            self.changed.emit()
        elif not self.playing:
            self._clock.stop()

    # What the transport shows

    def offers(self, unit: str) -> bool:
        return unit != "channel" or self.view.unit == unit or bool(self.stage and self.stage.steps.taps[0] > 1)

    @property
    def progress(self) -> float:
        if not self.stage:
            return 0.0
        steps = self.stage.steps
        unit = self._scrub_unit
        return steps.number(self.position, unit) / max(steps.count(unit) - 1, 1)

    @property
    def status(self) -> str:
        if not self.stage or self.view.ask == "size":
            return ""
        steps = self.stage.steps
        unit = self.view.unit
        if steps.size(unit) < steps.terms:
            size = steps.size(unit)
            return f"{self.units[unit]} {self.position.term // size + 1:,} of {steps.terms // size:,}"
        # Where a cell has one product or one channel, those are steps by cell.
        unit = "row" if unit == "row" else "cell"
        return f"{self.units[unit]} {steps.number(self.position, unit) + 1:,} of {steps.count(unit):,}"

    @property
    def pace(self) -> str:
        decimals = 1 if self.rate < 10 else 0
        return f"{self.rate:,.{decimals}f} {self.view.unit}s a second"
