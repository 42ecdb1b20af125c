"""The arrangement by channel: a row for each slice of the input, the filter and the partial sums, then the sum."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells, corner_radius, draw_cells, shows_numbers
from convscope.figures.grid_view import GridView
from convscope.figures.legend import draw_legend
from convscope.figures.stepper import marks
from convscope.figures.stepper.blocks import Blocks
from convscope.figures.stepper.channel_headings import HEADING, ChannelHeadings, row_noun
from convscope.figures.stepper.channel_rows import ChannelChoice, RowPlan
from convscope.figures.stepper.channel_sum import ChannelSum, tone_of
from convscope.figures.stepper.frame import Spot, StepperFrame
from convscope.figures.stepper.headings import draw_key
from convscope.figures.stepper.layout import Pane, StepperLayout, in_its_colour, window_rect
from convscope.figures.theme import text_width
from convscope_core.explain.colouring import Colouring
from convscope_core.explain.grids import common_scale
from convscope_core.explain.stages import Stage, SumStage
from convscope_core.util.limits import MAX_KERNEL_SIDE
from convscope_core.util.numbers import counted

SUM_HEIGHT = 62
BLOCKS_WIDTH = 168
KEYS_WIDTH = 216
ROOMY_WIDTH = 860
"""The least width of a card that also has room for the blocks."""
PLUS_RADIUS = 13
BIAS_CELL = 38


class Row(NamedTuple):
    """A channel that the filter reads."""

    place: int
    channel: int
    """Its number in the stage's source."""
    source: GridView
    kernel: GridView
    made: GridView
    """Its partial sums or, where channels do not add up, its slice of the result."""


class ChannelLayout(StepperLayout):
    """Rows of channels, wired to their sum, with the same thing as blocks beside them."""

    has_arithmetic = False
    stage: SumStage

    def __init__(self, frame: StepperFrame, stage: Stage, card: QRectF) -> None:
        assert isinstance(stage, SumStage)
        super().__init__(frame, stage, card)
        self._area = QRectF(card)
        self.blocks = None
        if stage.bank and stage.makes_one_map and card.width() >= ROOMY_WIDTH:
            self._area.setRight(card.right() - BLOCKS_WIDTH)
            self.blocks = Blocks(stage.bank, stage.window, card.adjusted(self._area.width(), 0, 0, 0))
            self.filters = self.blocks.buttons
        room = self._area.adjusted(16, HEADING, -16, -SUM_HEIGHT)
        self.choice = ChannelChoice.of(frame, stage, room.height())
        self._joins = stage.makes_one_map or (stage.key == "conv" and frame.trace.subject.is_colour_photo)
        """Whether the rows lead to one grid: their sum, or the colour picture that they are the planes of."""
        self.plan = RowPlan(stage, self.choice, room, self._joins)
        self.rows: list[Row] = []
        self.rest: GridView | None = None
        """What the channels without a row come to."""
        self._place_rows(frame)
        self.source, self.result = self.rows[0].source, self.rows[0].made
        if self._joins:
            self._place_result()

    @property
    def _headings(self) -> ChannelHeadings:
        return ChannelHeadings(self, self.choice, self.plan, self._area.right(), self._joins)

    def _place_rows(self, frame: StepperFrame) -> None:
        stage, choice, plan = self.stage, self.choice, self.plan
        whole = stage.whole_source
        scale = self._scale(of_total=False)
        for place, number in enumerate(choice.rows):
            colouring = in_its_colour(whole.colouring(self._view.display), frame, number)
            channel = number if stage.bank else choice.read.index(number)
            source = self.placed(whole, plan.rect("source", place), plan.cells.source, channel, stage.window, colouring)
            self.panes.append(Pane("source", number, replace(source, is_unread=number not in choice.read)))
            if number in choice.read:
                channel = choice.read.index(number)
                row = Row(
                    place, channel, source, self._kernel(place, channel), self._made(frame, place, channel, scale)
                )
                self.rows.append(row)
                self.panes += [
                    Pane("kernel", number, row.kernel),
                    Pane("partial" if self._joins else "result", number, row.made),
                ]
        if choice.others and scale:
            rest = stage.partial_maps.of_all_but(frozenset(choice.live))
            room = plan.rect("made", len(choice.rows))
            self.rest = self.placed(rest, room, plan.cells.made, 0, colouring=self._scale(of_total=True))
            self.panes.append(Pane("partial", None, self.rest))

    def _scale(self, *, of_total: bool) -> Colouring | None:
        """Return the scale of the partial sums, or of their total. Where they show numbers, that is one scale."""
        stage = self.stage
        if not stage.makes_one_map:
            return None
        parts = [stage.partial_maps.of_channel(channel) for channel in self.choice.live]
        if shows_numbers(self.plan.cells.made, 1):
            return common_scale([*parts, stage.result])
        # As pictures, a few parts of many would be faint on the scale of their total.
        return common_scale([stage.result] if of_total else parts)

    def _kernel(self, place: int, channel: int) -> GridView:
        kernel = self.stage.kernel_as_used
        room, cell = self.plan.rect("kernel", place), self.plan.cells.kernel
        own = min(channel, kernel.array.shape[0] - 1)
        if max(kernel.array.shape[1:]) > MAX_KERNEL_SIDE:
            return self.placed(kernel, room, cell, own)
        return GridView.plain(kernel, own, room, cell)

    def _made(self, frame: StepperFrame, place: int, channel: int, scale: Colouring | None) -> GridView:
        stage = self.stage
        room, cell = self.plan.rect("made", place), self.plan.cells.made
        if scale:
            return self.placed(stage.partial_maps.of_channel(channel), room, cell, 0, colouring=scale)
        colouring = in_its_colour(stage.result.colouring(self._view.display), frame, channel)
        return self.placed(stage.result, room, cell, channel, colouring=colouring)

    def _place_result(self) -> None:
        stage, plan = self.stage, self.plan
        colouring = stage.result.colouring(self._view.display)
        scale = self._scale(of_total=True)
        if scale and colouring.display == "signed":
            colouring = scale
        column = plan.columns["result"]
        height = min(plan.cells.result * stage.result.array.shape[1], column.height() - 100)
        cell = height / stage.result.array.shape[1]
        room = QRectF(column.left(), column.center().y() - height / 2, column.width(), height)
        self.result = self.placed(stage.result, room, cell, 0 if stage.makes_one_map else None, colouring=colouring)
        self.panes.append(Pane("result", None, self.result))
        if stage.bank and scale:
            room = QRectF(0, 0, BIAS_CELL, BIAS_CELL)
            room.moveCenter(self._plus + QPointF(0, 72))
            bias = stage.bias_grid
            self.panes.append(Pane("bias", None, GridView.plain(bias, 0, room, BIAS_CELL, scale)))

    @property
    def _plus(self) -> QPointF:
        column = self.plan.columns["join"]
        return QPointF(column.right() - PLUS_RADIUS - 20, column.center().y())

    @property
    def scroller(self) -> QRectF:
        """The track of the scroll bar, which is empty if every channel that is read has a row."""
        if not self.choice.others:
            return QRectF()
        rows = self.plan.rect("name", 0).united(self.plan.rect("name", len(self.choice.rows) - 1))
        return QRectF(rows.left() - 13, rows.top(), 12, rows.height())

    def _patch_box(self, row: Row) -> QRectF:
        """Return where a row's window is enlarged, which is nowhere if its input shows numbers."""
        box = row.kernel.box
        box.moveRight(self.plan.columns["patch"].right())
        return box if self.plan.columns["patch"].width() else QRectF()

    def spot_at(self, point: QPointF) -> Spot | None:
        """A cell of an enlarged window stands for that cell of the input."""
        for row in self.rows:
            if (box := self._patch_box(row)).contains(point):
                i, j = row.kernel.cell_at(point + row.kernel.box.topLeft() - box.topLeft())
                rows, columns = self.stage.landing(*self.stage.steps.clamped(self._view.position)[:2])
                return Spot("source", self.choice.read[row.channel], int(rows[i]), int(columns[j]))
        return super().spot_at(point)

    def scrolls_at(self, point: QPointF) -> bool:
        """Say whether the wheel moves the rows here."""
        return bool(self.choice.others) and point.x() < self.plan.columns["value"].right() and self.card.contains(point)

    # What stands still

    @property
    def still_key(self) -> Hashable:
        # The rows may change with every step, and are drawn with what moves.
        cut = tuple(pane for pane in self.panes if pane.is_cut)
        blanks = tuple((each.bounds, each.origin, each.cell) for each in self.views("partial", "result"))
        return self.plan.height, cut, blanks

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        stage, plan = self.stage, self.plan
        self._headings.draw_titles(canvas)
        for row in self.rows:
            marks.draw_sign(canvas, plan.rect("sign", row.place).center(), marks.sign_of(stage), 21)
            marks.draw_sign(canvas, plan.rect("equals", row.place).center(), "=", 21)
        for grid_view in self.views("partial", "result"):
            grid_view.draw_blank(canvas)
        for place, number in enumerate(self.choice.rows):
            if number not in self.choice.read:
                self._draw_cut_row(canvas, frame, place, number)
        self._draw_notes(canvas)
        if self._joins:
            self._draw_join(canvas)
        if self.blocks:
            self.blocks.draw_still(canvas, frame)

    def _draw_cut_row(self, canvas: Canvas, frame: StepperFrame, place: int, number: int) -> None:
        source = next(pane.grid_view for pane in self.panes if pane.is_cut and pane.key == number)
        source.draw(canvas)
        self._draw_name(canvas, place, frame.name_in_input(number), canvas.theme.muted)
        self._draw_cut_wire(canvas, place, source.box.right() + 10, "another group: not read")

    def _draw_cut_wire(self, canvas: Canvas, place: int, left: float, words: str) -> None:
        theme = canvas.theme
        y = self.plan.rect("name", place).center().y()
        cross = QPointF(self.plan.columns["value"].center().x(), y)
        start = QPointF(left + canvas.text(left, y, words, 13, theme.muted, room=cross.x() - left - 20) + 8, y)
        canvas.line(start, cross - QPointF(10, 0), theme.faint, 1.5, dashed=True)
        for arm in (QPointF(4.5, 4.5), QPointF(4.5, -4.5)):
            canvas.line(cross - arm, cross + arm, theme.danger, 2)

    def _draw_notes(self, canvas: Canvas) -> None:
        """Write the rows that stand for many channels."""
        choice, plan = self.choice, self.plan
        left = plan.columns["source"].left()
        if choice.others:
            y = plan.rect("name", len(choice.rows)).center().y()
            words = counted(choice.others, f"other {row_noun(self.stage)}")
            room = plan.columns["equals"].left() - left
            width = canvas.text(left, y, words, 14, bold=True, room=room)
            hint = "  scroll to see them"
            if canvas.is_live and width + text_width(hint, 12) < room:
                canvas.text(left + width, y, hint, 12, canvas.theme.muted)
            if self.rest and not shows_numbers(plan.cells.made, 1) and plan.bands[len(choice.rows)][1] > 50:
                canvas.text(left, y + 19, "together, on the scale of the sum", 12, canvas.theme.muted, room=room)
            if self.rest:
                marks.draw_sign(canvas, plan.rect("equals", len(choice.rows)).center(), "=", 21)
        if choice.hidden_cut:
            self._draw_cut_wire(
                canvas, len(plan.bands) - 1, left, f"{choice.hidden_cut:,} channels in other groups: not read"
            )

    def _draw_join(self, canvas: Canvas) -> None:
        theme = canvas.theme
        plus = self._plus
        canvas.line(plus, QPointF(self.result.box.left() - 5, plus.y()), theme.ink, 2)
        for bias in self.views("bias"):
            canvas.line(plus, QPointF(plus.x(), bias.box.top() - 2), theme.faint, 2)
            canvas.text(plus.x(), bias.box.bottom() + 11, "bias", 12, theme.muted, align="centre")

    def _draw_name(self, canvas: Canvas, place: int, name: str, tone: str) -> None:
        rect = self.plan.rect("name", place)
        canvas.text(rect.right() - 7, rect.center().y(), name, 17 if len(name) == 1 else 12, tone, True, "right")

    # What moves

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        # Without a result at the right, the rows are in the middle, and so must their line be.
        panel = self._area.adjusted(
            KEYS_WIDTH, self._area.height() - SUM_HEIGHT, -4 if self._joins else -KEYS_WIDTH, -2
        )
        total = ChannelSum(canvas, panel, frame, self.stage, self.choice)
        for row in self.rows:
            self._draw_row(canvas, frame, row, total)
        if self.rest:
            self._draw_made(canvas, frame, self.rest, total.complete, is_current=not frame.within_cell)
            self._draw_wire(canvas, len(self.choice.rows), total.rest, canvas.theme.muted)
        if self._joins:
            self._draw_result(canvas, frame)
        self._headings.draw_subtitles(canvas, frame)
        self._draw_keys(canvas, frame, panel)
        self._draw_scroller(canvas)
        if self.blocks:
            self.blocks.draw_step(canvas, frame)
        marks.draw_pointing(canvas, frame, self)
        total.write_out()

    def _draw_row(self, canvas: Canvas, frame: StepperFrame, row: Row, total: ChannelSum) -> None:
        is_current = not frame.within_cell or row.channel == frame.channel
        tone = tone_of(canvas, frame, self.choice.read[row.channel])
        self._draw_name(canvas, row.place, frame.channel_name(row.channel), tone)
        row.source.draw(canvas)
        row.kernel.draw(canvas)
        self._draw_made(canvas, frame, row.made, total.is_done(row.channel), is_current)
        if is_current and not total.is_done(row.channel) and not frame.view.ask:
            marks.draw_running_sum(canvas, frame, row.made, lambda: total.values[row.channel])
            marks.outline_cell(canvas, frame, row.made)
        marks.draw_window(canvas, frame, row.source, is_current)
        if is_current and frame.within_cell:
            marks.outline_kernel(canvas, frame, row.kernel, row.kernel.box)
        if self.plan.columns["patch"].width():
            self._draw_patch(canvas, frame, row, total, is_current)
        self._draw_wire(canvas, row.place, "" if frame.view.ask else total.texts.get(row.channel, ""), tone)

    def _draw_made(self, canvas: Canvas, frame: StepperFrame, made: GridView, is_done: bool, is_current: bool) -> None:
        if not frame.view.ask:
            marks.draw_so_far(canvas, frame, made, is_done)
        elif not self._joins:
            marks.draw_question(canvas, made.mark(*frame.position[:2]))
        marks.outline_cell(canvas, frame, made, is_current)

    def _draw_patch(self, canvas: Canvas, frame: StepperFrame, row: Row, total: ChannelSum, is_current: bool) -> None:
        """Enlarge the window beside its input, to the size of the filter's slice."""
        amber = canvas.theme.amber
        box = self._patch_box(row)
        cell = row.kernel.cell
        window = window_rect(row.source, frame.window_cell).intersected(row.source.halo)
        if not window.isEmpty():
            canvas.line(window.topRight(), box.topLeft(), amber, 1, dashed=True)
            canvas.line(window.bottomRight(), box.bottomLeft(), amber, 1, dashed=True)
        text = "0" if self.stage.window.rows.mode == "zeros" else None
        values = total.cell.window[row.channel][None].shown
        cells = Cells(values, row.source.colouring, padding=~total.cell.real, padding_text=text)
        key = (self.stage, frame.position[:2], row.channel, row.source.colouring)
        canvas.layer(key, box, canvas.theme.card, lambda inner: draw_cells(inner, box.topLeft(), cell, cells))
        canvas.box(box, None, amber, corner_radius(cell), 2 if is_current else 1)
        if is_current and frame.by_product:
            _, i, j = self.stage.steps.tap(frame.position)
            canvas.box(
                QRectF(box.left() + j * cell, box.top() + i * cell, cell, cell), None, amber, corner_radius(cell), 4
            )

    def _draw_wire(self, canvas: Canvas, place: int, value: str, tone: str) -> None:
        """Write what a row comes to on the wire that carries it to the sum. With no value yet, the wire is faint."""
        theme = canvas.theme
        rect = self.plan.rect("value", place)
        y = rect.center().y()
        if self._joins or not shows_numbers(self.plan.cells.made, 1):
            canvas.text(rect.left() + 8, y - 11 * self._joins, value, 14, tone, True, room=rect.width() + 24)
        if self._joins:
            wire = (theme.muted if tone == theme.ink else tone) if value else theme.line
            end = self._plus - QPointF(PLUS_RADIUS * self.stage.makes_one_map, 0)
            canvas.line(QPointF(rect.left() + 6, y), QPointF(rect.right() - 6, y), wire, 2)
            canvas.curve(QPointF(rect.right() - 6, y), end, wire, 2)

    def _draw_result(self, canvas: Canvas, frame: StepperFrame) -> None:
        if self.stage.makes_one_map:
            for bias in self.views("bias"):
                bias.draw(canvas)
            plus = self._plus
            canvas.dot(plus, PLUS_RADIUS, canvas.theme.card, canvas.theme.ink, 1.6)
            for arm in (QPointF(5.5, 0), QPointF(0, 5.5)):
                canvas.line(plus - arm, plus + arm, canvas.theme.ink, 1.6)
        if not frame.view.ask:
            marks.draw_so_far(canvas, frame, self.result)
        marks.draw_cell(canvas, frame, self.result)

    def _draw_keys(self, canvas: Canvas, frame: StepperFrame, panel: QRectF) -> None:
        """Draw the legends of the rows beside the sum, and the result's under the result."""
        made = self.rows[0].made
        keyed = [self.source]
        if not frame.view.ask and (
            not self._joins or (self.stage.makes_one_map and made.colouring != self.result.colouring)
        ):
            keyed.append(made)
        left = self._area.left() + 16
        for line, grid_view in enumerate(keyed):
            rect = QRectF(left, panel.top() + 14 + 22 * line, KEYS_WIDTH - 40, 16)
            width = canvas.text(left, rect.center().y(), grid_view.grid.symbol, 12, canvas.theme.muted, True)
            draw_legend(canvas, rect.adjusted(width + 8, 0, 0, 0), replace(grid_view.colouring, plane=None))
        if self._joins and not frame.view.ask:
            column = self.plan.columns["result"]
            draw_key(
                canvas, self.result, QRectF(column.left() - 4, self.result.box.bottom() + 6, column.width() + 12, 16)
            )

    def _draw_scroller(self, canvas: Canvas) -> None:
        track = self.scroller.adjusted(4, 0, -4, 0)
        if not (self.choice.others and canvas.is_live):
            return
        length = max(track.height() * len(self.rows) / len(self.choice.read), 22)
        top = track.top() + (track.height() - length) * self.choice.first / self.choice.others
        canvas.box(track, canvas.theme.well, radius=2)
        canvas.box(QRectF(track.left(), top, track.width(), length), canvas.theme.faint, radius=2)
