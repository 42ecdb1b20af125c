"""A page round the stepper: its keys, its menus, and taking a grid away."""

from functools import partial
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QMimeData, QPoint
from PySide6.QtWidgets import QApplication, QPushButton

from convscope.figures.grid_view import GridView
from convscope.figures.stepper.channels import ChannelLayout
from convscope.figures.stepper.frame import Spot, StepperFrame
from convscope.pages.page import Page
from convscope.state.breakpoints import BreakpointController
from convscope.state.jobs import Worker
from convscope.state.stepper import Stepper
from convscope.widgets.ask_bar import AskBar
from convscope.widgets.cell_editor import Writers
from convscope.widgets.commands import Command, pop_up
from convscope.widgets.controls import button
from convscope.widgets.dialogs import ask_where_to_save
from convscope.widgets.stepper_widget import StepperWidget
from convscope_core.document.views import StepperView
from convscope_core.explain.breakpoints import Breakpoints
from convscope_core.explain.colouring import DISPLAY_TITLES
from convscope_core.explain.grids import Grid
from convscope_core.formats.grids import grid_text, save_grid
from convscope_core.io.writing import Style

_STYLES: dict[Style, str] = {"spreadsheet": "For a spreadsheet", "numpy": "For NumPy", "latex": "For LaTeX"}
_CONDITIONS = {
    None: "Marked cells only",
    "above": "Above",
    "below": "Below",
    "not_finite": "Not finite",
    "padding": "Touches padding",
}


class SteppingPage(Page):
    """A page whose figure is the stepper's."""

    def __init__(self, stepper: Stepper, writers: Writers) -> None:
        session = stepper.session
        self.stepper = stepper
        self.breakpoints = BreakpointController(self.stepper)
        self.figure = StepperWidget(self.stepper, self.breakpoints, writers)
        super().__init__(session, self.stepper, self.figure)
        self.ask_bar = AskBar(self.stepper)
        self.column.insertWidget(1, self.ask_bar)
        self.worker = Worker(self)
        self.worker.refused.connect(session.complain)
        self.figure.menu_wanted.connect(self._show_menu)
        self._settings_shown: object = None
        self.stepper.changed.connect(self._refresh_form)

    def add_display_controls(self, *buttons: QPushButton) -> None:
        form = self.form
        stepper = self.stepper
        with form.fold("Display: colours, use counts", lambda: stepper.view.display or stepper.view.uses):
            form.choice(
                "Output",
                "How the output is coloured. The numbers never change.",
                lambda: {"": {None: "Automatic", **DISPLAY_TITLES}},
                lambda: stepper.view.display,
                lambda display: stepper.set(display=display),
                titled=True,
            )
            form.switch(
                "Whole output",
                "Also show the cells ahead of the window (W)",
                lambda: stepper.view.whole,
                lambda on: stepper.set(whole=on),
            )
            form.switch(
                "Use counts",
                "Show how often each pixel is used (U)",
                lambda: stepper.view.uses,
                lambda on: stepper.set(uses=on),
            )
            if buttons:
                form.buttons(*buttons)

    def add_debug_controls(self) -> None:
        form = self.form
        stepper = self.stepper
        breakpoints = self.breakpoints

        def current() -> Breakpoints:
            return stepper.view.breakpoints

        def change(**changes: Any) -> None:
            stepper.set(breakpoints=replace(current(), **changes))

        with form.fold("Debug: breakpoints, jumps, pin", lambda: current() or stepper.view.pin):
            form.choice(
                "Stop at",
                "Playing and Continue stop at marked cells, and where this holds",
                lambda: {"": _CONDITIONS},
                lambda: current().condition,
                lambda condition: change(condition=condition),
                titled=True,
            )
            with form.when(lambda: current().condition in ("above", "below")):
                form.number(
                    "Threshold",
                    "The value to compare with",
                    lambda: current().threshold,
                    lambda value: change(threshold=value),
                )
            form.buttons(
                button("Mark cell", "Set or remove a breakpoint on this cell (B)", breakpoints.toggle_breakpoint),
                button("Pin cell", "Watch this cell as the kernel changes (I)", breakpoints.toggle_pin),
                button("Clear", "Remove all breakpoints and the pin", breakpoints.clear),
            )
            form.buttons(
                button("‹ Back", "Continue back to a breakpoint (Shift+F5)", lambda: breakpoints.resume(False)),
                button("Continue ›", "Continue to the next breakpoint (F5)", lambda: breakpoints.resume(True)),
            )
            form.buttons(
                button("Smallest", "Jump to the smallest output (Shift+M)", lambda: breakpoints.jump_to_extreme(False)),
                button("Largest", "Jump to the largest output (M)", lambda: breakpoints.jump_to_extreme(True)),
            )

    def _refresh_form(self) -> None:
        """Refresh the sidebar if a setting in it has changed, and not for the position, which changes each frame."""
        view = self.stepper.view
        settings = (self.stepper.stage, view.display, view.whole, view.uses, view.breakpoints, view.pin)
        if settings != self._settings_shown:
            self._settings_shown = settings
            self.form.refresh()

    @property
    def view(self) -> StepperView:
        return self.stepper.settled_view

    def restore(self, view: StepperView) -> None:
        self.figure.editor.select(None)
        self.stepper.restore(view)

    @property
    def ready(self) -> bool:
        return not self.stepper.busy

    def set_active(self, active: bool) -> None:
        self.figure.editor.finish()
        self.stepper.set_active(active)

    def paste(self, clipboard: QMimeData) -> bool:
        editor = self.figure.editor
        if not (editor.editable(editor.selection) and clipboard.hasText() and not clipboard.hasUrls()):
            return False
        editor.paste_block(clipboard.text())
        return True

    def commands(self) -> list[Command]:
        return [
            *super().commands(),
            *self._step_commands(),
            *self._breakpoint_commands(),
            *self._question_commands(),
            *self._view_commands(),
            *self._grid_commands(),
        ]

    def _has_stage(self) -> bool:
        return bool(self.stepper.stage)

    def _step_commands(self) -> list[Command]:
        stepper = self.stepper
        return [
            Command("Step", "Window down", lambda: self._move_window(1), ("Down",)),
            Command("Step", "Window up", lambda: self._move_window(-1), ("Up",)),
            Command("Step", "Next product", lambda: stepper.step(1, "product"), ("Shift+Right",)),
            Command("Step", "Previous product", lambda: stepper.step(-1, "product"), ("Shift+Left",)),
            Command("Step:stage", "Next stage", lambda: stepper.next_stage(1), ("]",)),
            Command("Step:stage", "Previous stage", lambda: stepper.next_stage(-1), ("[",)),
        ]

    def _breakpoint_commands(self) -> list[Command]:
        breakpoints = self.breakpoints
        shown = self._has_stage
        return [
            Command("Step:debug", "Breakpoint on this cell", breakpoints.toggle_breakpoint, ("B", "F9"), enabled=shown),
            Command("Step:debug", "Continue", lambda: breakpoints.resume(True), ("F5",), enabled=shown),
            Command("Step:debug", "Continue back", lambda: breakpoints.resume(False), ("Shift+F5",), enabled=shown),
            Command(
                "Step:debug", "Jump to the largest", lambda: breakpoints.jump_to_extreme(True), ("M",), enabled=shown
            ),
            Command(
                "Step:debug",
                "Jump to the smallest",
                lambda: breakpoints.jump_to_extreme(False),
                ("Shift+M",),
                enabled=shown,
            ),
            Command("Step:debug", "Pin this cell", breakpoints.toggle_pin, ("I",), enabled=shown),
        ]

    def _question_commands(self) -> list[Command]:
        stepper = self.stepper
        return [
            Command(
                "Lessons:ask",
                "Ask the room for this cell",
                lambda: self.ask_bar.ask("cell"),
                ("Q",),
                enabled=self._can_ask,
            ),
            Command(
                "Lessons:ask",
                "Ask the room for the size",
                lambda: self.ask_bar.ask("size"),
                ("Shift+Q",),
                enabled=self._can_ask,
            ),
            Command(
                "Lessons:ask", "Reveal the answer", self.ask_bar.reveal, ("Return",), enabled=lambda: stepper.view.ask
            ),
        ]

    def _view_commands(self) -> list[Command]:
        figure = self.figure
        shown = self._has_stage
        return [
            Command("View:zoom", "Zoom in", lambda: figure.zoom_by(2), ("+", "=", "Ctrl++", "Ctrl+=")),
            Command("View:zoom", "Zoom out", lambda: figure.zoom_by(0.5), ("-", "Ctrl+-")),
            Command("View:zoom", "Numbers, or the whole picture", figure.zoom_to_numbers, ("Z",)),
            self._switch("Whole output", "whole", "W"),
            self._switch("Grids only, as large as they fit", "bare", "A"),
            self._switch("How often each pixel is used", "uses", "U"),
            Command("View:show", "Next arrangement of the grids", self._next_arrangement, ("Y",), enabled=shown),
            Command("View:show", "Next channel", self._next_channel, ("N",), enabled=self._hides_channels),
            Command(
                "View:show",
                "Next filter",
                self._next_filter,
                ("F",),
                enabled=self._has_filters,
            ),
        ]

    def _grid_commands(self) -> list[Command]:
        shown = self._has_stage
        return [
            Command("Edit:kernel", "Edit the kernel", self.figure.edit_kernel, ("K",), enabled=shown),
            Command(
                "Edit:clipboard",
                "Copy",
                lambda: self._copy(self._chosen.grid, "spreadsheet"),
                ("Ctrl+C",),
                enabled=shown,
            ),
            *(
                Command("Edit:clipboard/Copy as", title, partial(self._copy_chosen, style), enabled=shown)
                for style, title in _STYLES.items()
            ),
            Command(
                "File:export",
                "Save this stage's result…",
                lambda: self._save(self._chosen),
                ("Ctrl+E",),
                enabled=shown,
            ),
        ]

    def _can_ask(self) -> bool:
        return bool(self.stepper.stage and not self.stepper.stage.scatters)

    def _switch(self, title: str, setting: str, key: str) -> Command:
        """Return the command that turns a setting of the view on and off."""

        def is_on() -> bool:
            return bool(getattr(self.stepper.view, setting))

        return Command("View:show", title, lambda: self.stepper.set(**{setting: not is_on()}), (key,), checked=is_on)

    def _move_window(self, rows: int) -> None:
        row, column, _ = self.stepper.position
        self.stepper.go_to_cell(row + rows, column)

    def _frame(self) -> StepperFrame:
        assert self.stepper.trace
        return StepperFrame(self.stepper.trace, self.stepper.view)

    def _next_arrangement(self) -> None:
        frame = self._frame()
        choices = frame.arrangements
        self.stepper.arrange(choices[(choices.index(frame.arrangement) + 1) % len(choices)])

    def _hides_channels(self) -> bool:
        layout = self.figure.figure and self.figure.figure.layout
        return bool(layout.choice.others if isinstance(layout, ChannelLayout) else layout)

    def _next_channel(self) -> None:
        assert self.stepper.stage
        if isinstance(layout := self.figure.figure and self.figure.figure.layout, ChannelLayout):
            self.figure.scroll_rows(1 if layout.choice.first < layout.choice.others else -layout.choice.first)
            return
        count = self.stepper.stage.steps.taps[0]
        channel = self.stepper.view.channel
        order: list[int | None] = [None, 0, 1, 2] if count == 3 and self._frame().mixes_colours else list(range(count))
        place = order.index(channel) if channel in order else 0
        self.stepper.set(channel=order[(place + 1) % len(order)])

    def _has_filters(self) -> bool:
        return len(self.session.document.bank.weights) > 1

    def _next_filter(self) -> None:
        assert self.stepper.trace
        self.stepper.select_filter(self.stepper.trace.subject.selected + 1)

    # Taking a grid away

    def _grid_view_at(self, spot: Spot | None) -> GridView:
        """Return the grid view under a spot, or else the result's."""
        layout = self.figure.figure and self.figure.figure.layout
        assert layout
        return (spot and layout.grid_view_of(spot)) or layout.result

    @property
    def _chosen(self) -> GridView:
        return self._grid_view_at(self.figure.editor.selection)

    def _copy_chosen(self, style: Style) -> None:
        self._copy(self._chosen.grid, style)

    def _copy(self, grid: Grid, style: Style) -> None:
        def copied(text: str) -> None:
            QApplication.clipboard().setText(text)
            self.session.tell(f"Copied {grid.symbol}, {grid.shape_text}.")

        self.worker.submit(lambda: grid_text(grid, style), copied)

    def _save(self, grid_view: GridView) -> None:
        grid = grid_view.grid
        kinds = {".png": "Picture, as shown", ".npy": "NumPy array", ".csv": "Table"}
        writes = self.session.writes
        view = self.stepper.view
        if path := ask_where_to_save(self, f"Save {grid.symbol}", grid.role.lower(), kinds, writes.paths):
            writes.add([path], partial(save_grid, grid, path, view.display, grid_view.channel))

    def context_commands(self, spot: Spot | None) -> list[Command]:
        """List the commands of the menu that a right click on a spot opens."""
        grid_view = self._grid_view_at(spot)
        grid = grid_view.grid
        layout = self.figure.figure and self.figure.figure.layout
        commands = [
            *(
                Command(f"/Copy {grid.symbol}", title, partial(self._copy, grid, style))
                for style, title in _STYLES.items()
            ),
            Command("", f"Save {grid.symbol}…", lambda: self._save(grid_view)),
        ]
        if spot and layout and spot.role in layout.stepped_roles:
            view = self.stepper.view
            cell = (spot.row, spot.column)
            commands += [
                Command(
                    "cell",
                    "Breakpoint",
                    lambda: self.breakpoints.toggle_breakpoint(cell),
                    checked=lambda: cell in view.breakpoints.cells,
                ),
                Command(
                    "cell", "Pin and watch", lambda: self.breakpoints.toggle_pin(cell), checked=lambda: cell == view.pin
                ),
            ]
        return commands

    def _show_menu(self, spot: Spot | None, where: QPoint) -> None:
        if self.stepper.stage:
            pop_up(self, where, self.context_commands(spot), self.session.attempt)
