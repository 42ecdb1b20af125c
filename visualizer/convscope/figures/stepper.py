"""The stepper's figure: a pure function of a frame and a size."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.arithmetic import draw_puzzle
from convscope.figures.canvas import Canvas
from convscope.figures.cells import SMALLEST_TILE
from convscope.figures.formula import draw_formula, formula_width
from convscope.figures.frame import Role, StepperFrame, cell_name
from convscope.figures.gradient_arithmetic import draw_panel
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.legend import draw_legend
from convscope.figures.marks import draw_marks
from convscope.figures.pipeline import chip_rects, draw_pipeline
from convscope.figures.stepper_layout import FOOTER, HEADING, Cards, StepperLayout, lay_out
from convscope.figures.theme import text_width
from convscope_core.explain.backward.stages import ScatterStage
from convscope_core.explain.colouring import DISPLAY_TITLES
from convscope_core.explain.stages import Stage, StageError, SumStage
from convscope_core.ops.conv import Convolution
from convscope_core.ops.linear import Dense
from convscope_core.util.arrays import shape_text
from convscope_core.util.numbers import full_digits, is_exact, number_text


class StepperFigure:
    def __init__(self, frame: StepperFrame, size: QSizeF) -> None:
        self.frame, self._rect = frame, QRectF(QPointF(), size)
        self._bare = frame.view.bare and not frame.view.ask
        self.cards = Cards.filling(size, self._bare)
        self.layout = lay_out(frame, frame.stage, self.cards.grids) if frame.stage else None

    def stage_at(self, point: QPointF) -> str | None:
        if self._bare:
            return None
        chips = zip(self.frame.trace.stages, chip_rects(self.frame.trace, self.cards.pipeline), strict=True)
        return next((stage.key for stage, rect in chips if rect.contains(point)), None)

    def paint(self, canvas: Canvas) -> None:
        frame, layout, stage = self.frame, self.layout, self.frame.stage
        grid_views = layout and (tuple(layout.grid_views()), tuple(layout.bank), frame.channel, frame.view.channel)
        canvas.layer(
            (frame.trace, frame.view.stage, grid_views, frame.view.ask, self._bare),
            self._rect,
            canvas.theme.page,
            self._draw_still,
        )
        if not (stage and layout):
            return
        if frame.view.ask:
            self._draw_question(canvas, stage, layout)
            return
        self._draw_result(canvas, stage, self._result_so_far(stage, layout.result))
        for role in layout.slots:
            self._draw_subtitle(canvas, stage, layout, role)
        draw_marks(canvas, frame, stage, layout)
        if self._bare:
            return
        panel = self.cards.arithmetic.adjusted(12, 4, -12, -4)
        key = (stage, frame.position, frame.by_product, frame.channel, frame.view.display, frame.pinned_values)
        canvas.layer(key, panel, canvas.theme.card, lambda inner: draw_panel(inner, panel, frame, stage))

    def _draw_question(self, canvas: Canvas, stage: Stage, layout: StepperLayout) -> None:
        """Show all that the room needs to work the answer out, and nothing that gives it away."""
        frame, theme, of_size = replace(self.frame, hover=None), canvas.theme, self.frame.view.ask == "size"
        for role in list(layout.slots)[: -1 if of_size else None]:
            self._draw_subtitle(canvas, stage, layout, role)
        rect = layout.result.mark(*frame.position[:2])
        if of_size:
            rect = QRectF(0, 0, *[min(layout.slots["result"].width(), layout.slots["result"].height(), 150)] * 2)
            rect.moveCenter(layout.slots["result"].center())
            canvas.box(rect, None, theme.amber, 12, 3, dashed=True)
        else:
            draw_marks(canvas, frame, stage, layout)
        size = int(min(0.5 * rect.height(), 44))
        canvas.text(
            rect.center().x(), rect.center().y(), "? × ?" if of_size else "?", size, theme.amber_ink, True, "centre"
        )
        draw_puzzle(canvas, self.cards.arithmetic.adjusted(12, 4, -12, -4), frame, stage)

    def _draw_still(self, canvas: Canvas) -> None:
        """Draw what does not change from one step to the next."""
        cards, layout, theme = self.cards, self.layout, canvas.theme
        stage = self.frame.trace.stage(self.frame.view.stage)
        ask = self.frame.view.ask
        if not self._bare:
            draw_pipeline(canvas, cards.pipeline, self.frame.trace, stage, hides_sizes=ask == "size")
        if isinstance(stage, StageError):
            waits = stage.key == "waiting"
            draw_message(
                canvas,
                cards.grids.united(cards.arithmetic),
                "Check my answer" if waits else "This cannot work yet",
                stage.message,
            )
            return
        assert layout
        for card in (cards.grids, cards.arithmetic)[: 2 - self._bare]:
            canvas.card(card)
        layout.source.draw(canvas)
        if ask != "size":
            layout.result.draw_blank(canvas)
        for grid_view in layout.kernels:
            grid_view.draw(canvas)
            if grid_view.grid.array.shape[0] > 1 and grid_view.channel is not None:
                name = self.frame.channel_name(grid_view.channel)
                canvas.text(grid_view.box.left() - 6, grid_view.box.top() + 9, name, 12, theme.muted, True, "right")
        for role, grid_view in dict(layout.grid_views()).items():
            title, slot = _title(layout, role), layout.slots[role]
            x = _heading_left(layout, role, text_width(title, 16, True))
            canvas.text(x, slot.top() - HEADING + 22, title, 16, bold=True, room=slot.right() + 40 - x)
            if role == "source" or (role == "result" and not ask):
                self._draw_legend(canvas, grid_view, slot)
        self._draw_operators(canvas, stage, layout)
        self._draw_turn(canvas, layout)
        self._draw_tabs(canvas, layout)
        if not ask:
            self._draw_bank(canvas, layout)

    def _draw_legend(self, canvas: Canvas, grid_view: GridView, slot: QRectF) -> None:
        colouring = grid_view.colouring
        title = DISPLAY_TITLES[colouring.display] if grid_view.grid.follows_display else ""
        if not grid_view.grid.follows_display and colouring.display == "stretch" and colouring.low > 0:
            title = DISPLAY_TITLES["stretch"]
        if colouring.display == "signed":
            title = "Zero is mid-gray" if grid_view.channel is None else ""
        rect = QRectF(slot.left() - 14, slot.bottom() + 4, slot.width() + 28, FOOTER - 8)
        draw_legend(canvas, rect, colouring, title, gray=grid_view.channel is None)

    def _draw_operators(self, canvas: Canvas, stage: Stage, layout: StepperLayout) -> None:
        muted, (centre, *others) = canvas.theme.muted, (rect.center() for rect in layout.operators)
        if self.frame.shows_uses:
            canvas.text(centre.x(), centre.y() - 9, "one window", 14, muted, align="centre")
            canvas.text(centre.x(), centre.y() + 9, "per output", 14, muted, align="centre")
            return
        if not layout.kernels:
            canvas.text(centre.x(), centre.y() - 13, stage.title, 14, muted, align="centre")
            canvas.text(centre.x(), centre.y() + 10, "→", 26, muted, align="centre")
            return
        sign = stage.pairing_sign or ("×" if stage.scatters or _is_dense(stage) else "⊛")
        for place, text in ((centre, sign), (others[0], "→" if stage.scatters else "=")):
            draw_formula(canvas, place.x() - formula_width(text, 26) / 2, place.y(), text, 26, muted)

    def _draw_turn(self, canvas: Canvas, layout: StepperLayout) -> None:
        if not layout.unturned:
            return
        layout.unturned.draw(canvas)
        above, below, theme = layout.unturned.box, layout.kernels[0].box, canvas.theme
        middle = (above.bottom() + below.top()) / 2
        canvas.text(above.center().x(), middle, "↓  turn 180°", 13, theme.accent, True, "centre")
        # The dot follows one corner round.
        for grid_view, corner, inward in (
            (layout.unturned, above.topLeft(), 1),
            (layout.kernels[0], below.bottomRight(), -1),
        ):
            canvas.dot(
                corner + QPointF(0.16, 0.16) * inward * grid_view.cell,
                max(0.07 * grid_view.cell, 2.5),
                theme.accent,
                theme.card,
            )

    def _draw_tabs(self, canvas: Canvas, layout: StepperLayout) -> None:
        theme = canvas.theme
        if layout.tabs:
            canvas.box(layout.tabs[0][0].united(layout.tabs[-1][0]).adjusted(-2, -2, 2, 2), theme.well, radius=7)
        shown = self.frame.channel_shown(self.frame.stage.steps.taps[0]) if self.frame.stage else None
        for rect, title, channel in layout.tabs:
            chosen = channel == shown
            if chosen:
                canvas.box(rect, theme.card, radius=5)
            canvas.text(
                rect.center().x(), rect.center().y(), title, 12, theme.ink if chosen else theme.muted, chosen, "centre"
            )

    def _draw_bank(self, canvas: Canvas, layout: StepperLayout) -> None:
        if not layout.bank:
            return
        theme, selected = canvas.theme, self.frame.trace.subject.selected
        x, top = layout.bank[0][0].box.left(), layout.slots["result"].top() - HEADING
        room = self.cards.grids.right() - 8 - x
        canvas.text(x, top + 22, f"{len(layout.bank)} filters", 16, bold=True, room=room)
        canvas.text(x, top + 42, "click one to step it", 12, theme.muted, room=room)
        for kernel, made in layout.bank:
            kernel.draw(canvas)
            made.draw(canvas)
        kernel, made = layout.bank[selected]
        canvas.box(kernel.box.united(made.box).adjusted(-3, -3, 3, 3), None, theme.accent, 5, 2)

    def _result_so_far(self, stage: Stage, grid_view: GridView) -> GridView:
        if isinstance(stage, ScatterStage) and not self.frame.view.whole and grid_view.cell >= SMALLEST_TILE:
            return replace(grid_view, grid=stage.so_far(self.frame.position))
        return grid_view

    def _draw_result(self, canvas: Canvas, stage: Stage, grid_view: GridView) -> None:
        """Fill in the cells that the window has passed."""
        row, column, term = self.frame.position
        done = column + (term == stage.steps.terms - 1)
        if self.frame.view.whole or self.frame.position == stage.steps.last or grid_view.grid is not stage.result:
            grid_view.draw(canvas)
            return
        parts = [grid_view.rect(0, 0, row, stage.steps.columns), grid_view.rect(row, 0, 1, done)]
        for part in (
            [grid_view.rect(0, 0, stage.window.rows.start(row), stage.window.columns.reach)]
            if stage.scatters
            else parts
        ):
            with canvas.clipped(part.intersected(grid_view.box)):
                grid_view.draw(canvas)

    def _draw_subtitle(self, canvas: Canvas, stage: Stage, layout: StepperLayout, role: Role) -> None:
        """Under each heading stands the grid's shape or, while the pointer is over it, that cell's value."""
        hover, slot = None if self.frame.view.ask else self.frame.hover, layout.slots[role]
        grid_view = layout.grid_view_of(hover) if hover and hover.role == role else None
        text, tone = self._description(stage, layout, role), canvas.theme.muted
        if (
            hover
            and grid_view
            and (role != "result" or self.frame.view.whole or stage.scatters or hover[2:] <= self.frame.position[:2])
        ):
            text, tone = (
                _reading(
                    self._result_so_far(stage, grid_view) if role == "result" else grid_view, hover.row, hover.column
                ),
                canvas.theme.accent,
            )
        x = _heading_left(layout, role, text_width(_title(layout, role), 16, True))
        x = max(min(x, slot.right() + 20 - text_width(text, 12)), slot.left() - 20)
        canvas.text(x, slot.top() - HEADING + 42, text, 12, tone, room=slot.right() + 24 - x)

    def _description(self, stage: Stage, layout: StepperLayout, role: Role) -> str:
        if role == "kernel" and isinstance(stage, SumStage) and isinstance(stage.op, Convolution):
            return f"{stage.kernel.shape_text}, {'used turned 180°' if stage.turned else 'not flipped'}"
        if role == "kernel":
            return layout.kernels[0].grid.shape_text
        grid_view = layout.source if role == "source" else layout.result
        text, (down, across) = grid_view.grid.shape_text, grid_view.frame.axes
        if frame_shape(grid_view.frame) != grid_view.frame.input_shape:
            verb = "cropped" if any(axis.padded < axis.size for axis in grid_view.frame.axes) else "padded"
            verb = "spread out" if max(down.spread, across.spread) > 1 else verb
            text += f", {verb} to {shape_text(frame_shape(grid_view.frame))}"
        return text + (
            f" · zoom {number_text(self.frame.view.zoom, 2)}×" if self.frame.view.zoom > 1 and role == "source" else ""
        )


def _is_dense(stage: Stage) -> bool:
    return isinstance(stage, SumStage) and isinstance(stage.op, Dense)


def _title(layout: StepperLayout, role: Role) -> str:
    grid = dict(layout.grid_views())[role].grid
    title = f"{grid.role} {grid.symbol}".strip()
    if text_width(title, 16, True) < layout.slots[role].width() + 24:
        return title
    return "Uses" if grid.counts_uses else grid.symbol or title


def _heading_left(layout: StepperLayout, role: Role, width: float) -> float:
    """Line a heading up with its grid, unless it would then run into its neighbour."""
    slot = layout.slots[role]
    end = layout.tabs[0][0].left() - 10 if role == "source" and layout.tabs else slot.right() + 16
    return max(min(dict(layout.grid_views())[role].box.left(), end - width), slot.left() - 14)


def _reading(grid_view: GridView, row: int, column: int) -> str:
    if grid_view.is_empty(row, column):
        return "your answer has no such cell"
    down, across = grid_view.frame.axes
    rows, columns = np.array([row]), np.array([column])
    values = grid_view.numbers(range(row, row + 1), range(column, column + 1))[:, 0, 0]
    text = ", ".join(grid_view.grid.spellings.get(value) or number_text(value, full_digits(value)) for value in values)
    sign = (
        "="
        if all(value in grid_view.grid.spellings or is_exact(value, full_digits(value)) for value in values)
        else "≈"
    )
    cell = cell_name(grid_view.grid, down.sources(rows)[0], across.sources(columns)[0])
    if down.is_real(rows)[0] and across.is_real(columns)[0]:
        times = "once" if text == "1" else f"{text} times"
        return f"{cell} is used {times}" if grid_view.grid.counts_uses else f"{cell} {sign} {text}"
    if down.mode != "zeros":
        return f"padding, a copy of {cell}" + f" {sign} {text}" * (not grid_view.grid.counts_uses)
    inside = 0 <= row - down.before < down.extent and 0 <= column - across.before < across.extent
    return "a zero put between pixels" if inside else "padding"


FIRST_LAUNCH = "On the first launch the engine is compiled for this computer, which takes up to half a minute."


def draw_message(canvas: Canvas, card: QRectF, title: str, text: str) -> None:
    canvas.card(card)
    middle, width = card.center(), min(card.width() - 60, 560)
    canvas.text(middle.x(), middle.y() - 44, title, 20, bold=True, align="centre")
    canvas.paragraph(QRectF(middle.x() - width / 2, middle.y() - 18, width, 200), text, 16, canvas.theme.muted)
