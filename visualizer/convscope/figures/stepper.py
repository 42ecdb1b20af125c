"""The stepper's figure: a pure function of a frame and a size."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.arithmetic import draw_puzzle
from convscope.figures.canvas import Canvas
from convscope.figures.cells import SMALLEST_TILE
from convscope.figures.formula import draw_formula, formula_width
from convscope.figures.frame import Role, StepperFrame
from convscope.figures.gradient_arithmetic import draw_panel
from convscope.figures.grid_view import GridView
from convscope.figures.legend import draw_legend
from convscope.figures.marks import draw_marks
from convscope.figures.message import draw_message
from convscope.figures.pipeline import chip_rects, draw_pipeline
from convscope.figures.stepper_headings import describe_cell, describe_grid, draw_subtitle, draw_title
from convscope.figures.stepper_layout import FOOTER, HEADING, Cards, StepperLayout, lay_out
from convscope_core.explain.backward.stages import ScatterStage
from convscope_core.explain.colouring import DISPLAY_TITLES
from convscope_core.explain.stages import Stage, StageError, SumStage
from convscope_core.ops.linear import Dense


class StepperFigure:
    """A frame laid out at one size, ready to be painted or pointed at."""

    def __init__(self, frame: StepperFrame, size: QSizeF) -> None:
        self.frame = frame
        self._rect = QRectF(QPointF(), size)
        self._bare = frame.view.bare and not frame.view.ask
        self.cards = Cards.filling(size, self._bare)
        self.layout = lay_out(frame, frame.stage, self.cards.grids) if frame.stage else None

    def stage_at(self, point: QPointF) -> str | None:
        if self._bare:
            return None
        chips = zip(self.frame.trace.stages, chip_rects(self.frame.trace, self.cards.pipeline), strict=True)
        return next((stage.key for stage, rect in chips if rect.contains(point)), None)

    def paint(self, canvas: Canvas) -> None:
        frame = self.frame
        layout = self.layout
        stage = self.frame.stage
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
        frame = replace(self.frame, hover=None)
        theme = canvas.theme
        of_size = self.frame.view.ask == "size"
        roles = list(layout.slots)
        for role in roles[:-1] if of_size else roles:
            self._draw_subtitle(canvas, stage, layout, role)
        rect = layout.result.mark(*frame.position[:2])
        if of_size:
            slot = layout.slots["result"]
            side = min(slot.width(), slot.height(), 150)
            rect = QRectF(0, 0, side, side)
            rect.moveCenter(slot.center())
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
        cards = self.cards
        layout = self.layout
        theme = canvas.theme
        stage = self.frame.trace.stage(self.frame.view.stage)
        ask = self.frame.view.ask
        if not self._bare:
            draw_pipeline(canvas, cards.pipeline, self.frame.trace, stage, hides_sizes=ask == "size")
        if isinstance(stage, StageError):
            title = "Check my answer" if stage.key == "waiting" else "This cannot work yet"
            draw_message(canvas, cards.grids.united(cards.arithmetic), title, stage.message)
            return
        assert layout
        canvas.card(cards.grids)
        if not self._bare:
            canvas.card(cards.arithmetic)
        layout.source.draw(canvas)
        if ask != "size":
            layout.result.draw_blank(canvas)
        for grid_view in layout.kernels:
            grid_view.draw(canvas)
            if grid_view.grid.array.shape[0] > 1 and grid_view.channel is not None:
                name = self.frame.channel_name(grid_view.channel)
                canvas.text(grid_view.box.left() - 6, grid_view.box.top() + 9, name, 12, theme.muted, True, "right")
        for role, grid_view in dict(layout.grid_views()).items():
            draw_title(canvas, layout, role)
            if role == "source" or (role == "result" and not ask):
                self._draw_legend(canvas, grid_view, layout.slots[role])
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
        muted = canvas.theme.muted
        centre, *others = (rect.center() for rect in layout.operators)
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
        above = layout.unturned.box
        below = layout.kernels[0].box
        theme = canvas.theme
        middle = (above.bottom() + below.top()) / 2
        canvas.text(above.center().x(), middle, "↓  turn 180°", 13, theme.accent, True, "centre")
        # The dot follows one corner round.
        for grid_view, corner, inward in (
            (layout.unturned, above.topLeft(), 1),
            (layout.kernels[0], below.bottomRight(), -1),
        ):
            centre = corner + QPointF(0.16, 0.16) * inward * grid_view.cell
            canvas.dot(centre, max(0.07 * grid_view.cell, 2.5), theme.accent, theme.card)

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
        theme = canvas.theme
        selected = self.frame.trace.subject.selected
        x = layout.bank[0][0].box.left()
        top = layout.slots["result"].top() - HEADING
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
        done = column + 1 if term == stage.steps.terms - 1 else column
        if self.frame.view.whole or self.frame.position == stage.steps.last or grid_view.grid is not stage.result:
            grid_view.draw(canvas)
            return
        if stage.scatters:
            parts = [grid_view.rect(0, 0, stage.window.rows.start(row), stage.window.columns.reach)]
        else:
            parts = [grid_view.rect(0, 0, row, stage.steps.columns), grid_view.rect(row, 0, 1, done)]
        for part in parts:
            with canvas.clipped(part.intersected(grid_view.box)):
                grid_view.draw(canvas)

    def _draw_subtitle(self, canvas: Canvas, stage: Stage, layout: StepperLayout, role: Role) -> None:
        """Write a grid's shape under its title or, while the pointer is over a cell that has one, that cell's value."""
        view = self.frame.view
        hover = None if view.ask else self.frame.hover
        if hover and hover.role == role and (grid_view := layout.grid_view_of(hover)):
            is_filled = role != "result" or view.whole or stage.scatters or hover[2:] <= self.frame.position[:2]
            if is_filled:
                shown = self._result_so_far(stage, grid_view) if role == "result" else grid_view
                draw_subtitle(canvas, layout, role, describe_cell(shown, hover.row, hover.column), canvas.theme.accent)
                return
        draw_subtitle(canvas, layout, role, describe_grid(stage, layout, role, view.zoom), canvas.theme.muted)


def _is_dense(stage: Stage) -> bool:
    return isinstance(stage, SumStage) and isinstance(stage.op, Dense)
