"""Breakpoints, jumps and the pinned cell of a stepper."""

from collections.abc import Callable

from msgspec.structs import replace
from PySide6.QtCore import QObject

from convscope.state.jobs import Worker
from convscope.state.stepper import Stepper
from convscope_core.explain.breakpoints import Breakpoints, extreme, next_stop
from convscope_core.explain.stages import Stage
from convscope_core.ops.geometry import Pair
from convscope_core.util.cancellation import Token
from convscope_core.util.numbers import number_text

REMEMBERED_VALUES = 4


class BreakpointController(QObject):
    """Sets a stepper's breakpoints and pin, and searches in the background for the cells to stop at."""

    def __init__(self, stepper: Stepper) -> None:
        super().__init__(stepper)
        self.pinned_values: tuple[str, ...] = ()
        """What the pinned cell has held, the present last."""
        self._stepper = stepper
        self._searcher = Worker(self)
        self._searcher.refused.connect(stepper.session.complain)
        self._jumping: tuple[Stage, Token] | None = None
        self._armed_for: object = None
        self._pin: Pair | None = None
        stepper.traced.connect(self._watch_pin)
        stepper.traced.connect(self._drop_stale_jump)
        stepper.changed.connect(self._arm)

    def toggle_breakpoint(self, cell: Pair | None = None) -> None:
        breakpoints = self._stepper.view.breakpoints
        cell = cell or self._stepper.position[:2]
        self._stepper.set(breakpoints=replace(breakpoints, cells=tuple(sorted({*breakpoints.cells} ^ {cell}))))

    def toggle_pin(self, cell: Pair | None = None) -> None:
        cell = cell or self._stepper.position[:2]
        self._stepper.view = replace(self._stepper.view, pin=None if cell == self._stepper.view.pin else cell)
        self._watch_pin()
        self._stepper.changed.emit()

    def clear(self) -> None:
        self._pin = None
        self.pinned_values = ()
        self._stepper.set(breakpoints=Breakpoints(), pin=None)

    def resume(self, forward: bool) -> None:
        """Jump to the next cell that a breakpoint stops at, or to the previous one."""
        breakpoints = self._stepper.view.breakpoints
        here = self._stepper.position[:2]
        missing = f"No breakpoint lies {'ahead' if forward else 'behind'}."
        if not breakpoints:
            missing = "There is no breakpoint yet. Press B on a cell, or choose a condition under Debug."
        self._jump(lambda stage: next_stop(stage, breakpoints, here, forward), missing)

    def jump_to_extreme(self, largest: bool) -> None:
        self._jump(lambda stage: extreme(stage, largest), "Every cell is NaN.")

    def _jump(self, find: Callable[[Stage], Pair | None], missing: str) -> None:
        """Go to the cell that `find` gives. If it gives none, show the message `missing`."""
        stepper = self._stepper
        stage = stepper.stage
        stepper.pause()

        def arrive(cell: Pair | None) -> None:
            if stage is not stepper.stage:
                return
            if cell:
                stepper.go_to_cell(*cell)
            else:
                stepper.session.tell(missing)

        if stage:
            self._jumping = stage, self._searcher.submit(lambda: find(stage), arrive)

    def _drop_stale_jump(self) -> None:
        if self._jumping and self._jumping[0] is not self._stepper.stage:
            self._jumping[1].cancel()
            self._jumping = None

    def _arm(self) -> None:
        """While playing, keep the stepper told of the next breakpoint."""
        stepper = self._stepper
        stage = stepper.stage
        breakpoints = stepper.view.breakpoints
        wanted = (stage, breakpoints) if stepper.playing and breakpoints else None
        if wanted == self._armed_for:
            return
        self._searcher.cancel()
        self._armed_for = wanted
        stepper.stop_at = None
        stepper.held = False
        if not (wanted and stage):
            return

        def armed(cell: Pair | None) -> None:
            if self._armed_for is wanted:
                stepper.stop_at = stage.steps.cell(*cell) if cell else None
                stepper.held = False

        row, column, term = stepper.position
        # A cell that is half done may itself be the next stop.
        is_half_done = term < stage.steps.terms - 1
        start = (row, column - 1 if is_half_done else column)
        stepper.held = True
        self._searcher.submit(lambda: next_stop(stage, breakpoints, start, True), armed)

    def _watch_pin(self) -> None:
        """Note the pinned cell's value, if it has changed."""
        stage = self._stepper.stage
        pin = self._stepper.view.pin
        if pin != self._pin:
            self._pin = pin
            self.pinned_values = ()
        if stage and pin:
            array = stage.stepped.array
            text = "outside the output"
            if pin == stage.steps.cell(*pin)[:2]:
                text = ", ".join(number_text(value, 6) for value in array.cell(*pin).shown[:3])
            if self.pinned_values[-1:] != (text,):
                self.pinned_values = (*self.pinned_values, text)[-REMEMBERED_VALUES:]
