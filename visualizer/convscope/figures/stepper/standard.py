"""The standard arrangement: the source, the kernel and the result in a row, a channel at a time."""

import dataclasses
import itertools
import math
from collections.abc import Hashable

from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import SMALLEST_TILE
from convscope.figures.grid_view import GridView, frame_shape, plain_frame
from convscope.figures.stepper import marks
from convscope.figures.stepper.frame import Role, StepperFrame
from convscope.figures.stepper.headings import describe_cell, describe_kernel, describe_map, draw_key, title_of
from convscope.figures.stepper.layout import (
    FOOTER,
    HEADING,
    PADDING,
    Pane,
    StepperLayout,
    Tab,
    draw_tabs,
    stacked,
    tab_row,
    window_rect,
)
from convscope.figures.stepper.standard_slots import SLICE_GAP, share_out
from convscope.figures.theme import text_width
from convscope_core.explain.arrangements import has_filters
from convscope_core.explain.backward.stages import CompareStage, ScatterStage
from convscope_core.explain.filter_bank import MOST_THUMBNAILS, FilterBank
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import Stage, SumStage
from convscope_core.util.limits import MAX_KERNEL_SIDE

TURN_GAP = 26


class StandardLayout(StepperLayout):
    """Each grid has a slot to itself. Several filters stand in a column at the right."""

    def __init__(self, frame: StepperFrame, stage: Stage, card: QRectF) -> None:
        super().__init__(frame, stage, card)
        room = card.adjusted(PADDING, HEADING, -PADDING, -FOOTER)
        self._bank = stage.bank if isinstance(stage, SumStage) and has_filters(stage) else None
        self.thumbnails: dict[int, tuple[GridView, GridView]] = {}
        """The kernel and the map of each filter on show."""
        self.unturned: GridView | None = None
        """The kernel before it was turned."""
        if self._bank:
            width = room.width() * (0.84 if len(self._bank) <= 4 else 0.76)
            self.thumbnails = _thumbnails(frame, self._bank, room.adjusted(width + PADDING, 0, 0, 0))
            self.filters = [(kernel.halo.united(made.halo), index) for index, (kernel, made) in self.thumbnails.items()]
            room.setWidth(width)
        self._place_grids(frame, room)
        self.tabs = _channel_tabs(frame, stage.steps.taps[0], self.slots["source"])
        self._channel = frame.channel

    def _place_grids(self, frame: StepperFrame, room: QRectF) -> None:
        stage = self.stage
        # Use counts are no part of the sum, and with the kernel beside them they would read as if they were.
        source, kernel = (stage.uses, None) if frame.shows_uses else (stage.source, stage.partner)
        source_frame = plain_frame(source) if stage.scatters else stage.window
        result_frame = stage.window if stage.scatters else plain_frame(stage.result)
        unturned = stage.before_turning if kernel and isinstance(stage, SumStage) else None
        # A map between the two is shown and zoomed like them. A kernel has a grid view for each slice.
        is_map = kernel is not None and (bool(stage.pairing_sign) or max(kernel.array.shape[1:]) > MAX_KERNEL_SIDE)
        channels = _kernel_channels(frame, kernel, 0 if is_map or unturned else room.height())
        kernel_shape = (kernel.array.shape[1] * len(channels), kernel.array.shape[2]) if kernel else None
        shapes = frame_shape(source_frame), kernel_shape, frame_shape(result_frame)
        self.slots, cells = share_out(room, *shapes, len(channels), is_map, stage.keeps_scale)

        def placed(role: Role, grid: Grid, is_padded: bool = False) -> GridView:
            channel = frame.channel_shown(grid.array.shape[0])
            return self.placed(grid, self.slots[role], cells[role], channel, stage.window if is_padded else None)

        self.source = placed("source", source, not stage.scatters)
        self.result = placed("result", stage.result, stage.scatters)
        if isinstance(stage, CompareStage):
            # Where the answer has no cell, there is no difference either.
            self.result = dataclasses.replace(self.result, filled=stage.other.array.shape[1:])
        kernels = []
        if kernel and is_map:
            kernels = [placed("kernel", kernel)]
        elif kernel and unturned:
            # A kernel that is shown being turned stands under its earlier self.
            slices = [(unturned, channels[0]), (kernel, channels[0])]
            self.unturned, *kernels = stacked(slices, self.slots["kernel"], cells["kernel"], TURN_GAP)
        elif kernel:
            kernels = stacked([(kernel, each) for each in channels], self.slots["kernel"], cells["kernel"], SLICE_GAP)
        self.panes = [
            Pane("source", self.source.channel, self.source),
            *(Pane("kernel", each.channel, each) for each in kernels),
            Pane("result", self.result.channel, self.result),
        ]

    @property
    def operators(self) -> list[QRectF]:
        """The room for the sign between each grid and the next."""
        kernels = self.kernels
        boxes = [grid_view.box for grid_view in (self.source, *kernels[:1], self.result)]
        width, height = (28, 28) if kernels else (100, 50)
        middle = (kernels[0].box if self.unturned else self.slots["source"]).center().y()
        return [
            QRectF((left.right() + right.left() - width) / 2, middle - height / 2, width, height)
            for left, right in itertools.pairwise(boxes)
        ]

    # What stands still

    @property
    def still_key(self) -> Hashable:
        return super().still_key, tuple(self.thumbnails.values()), self._channel, self._view.channel

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        ask = frame.view.ask
        self.source.draw(canvas)
        if ask != "size":
            self.result.draw_blank(canvas)
        for grid_view in self.kernels:
            grid_view.draw(canvas)
            if grid_view.grid.array.shape[0] > 1 and grid_view.channel is not None:
                name = frame.channel_name(grid_view.channel)
                canvas.text(
                    grid_view.box.left() - 6, grid_view.box.top() + 9, name, 12, canvas.theme.muted, True, "right"
                )
        for role, slot in self.slots.items():
            title = self._title(role)
            x = self._heading_left(role)
            canvas.text(x, slot.top() - HEADING + 22, title, 16, bold=True, room=slot.right() + 40 - x)
            if role == "source" or (role == "result" and not ask):
                rect = QRectF(slot.left() - 14, slot.bottom() + 4, slot.width() + 28, FOOTER - 8)
                draw_key(canvas, self.views(role)[0], rect)
        self._draw_operators(canvas, frame)
        self._draw_turn(canvas)
        draw_tabs(canvas, self.tabs, frame.channel_shown(self.stage.steps.taps[0]))
        if self._bank and not ask:
            self._draw_bank(canvas, self._bank)

    def _title(self, role: Role) -> str:
        grid = self.views(role)[-1].grid
        title = title_of(grid)
        if text_width(title, 16, True) < self.slots[role].width() + 24:
            return title
        return "Uses" if grid.counts_uses else grid.symbol or title

    def _heading_left(self, role: Role) -> float:
        """Line a heading up with its grid, unless it would then run into its neighbour."""
        slot = self.slots[role]
        end = self.tabs[0].rect.left() - 10 if role == "source" and self.tabs else slot.right() + 16
        width = text_width(self._title(role), 16, True)
        return max(min(self.views(role)[-1].box.left(), end - width), slot.left() - 14)

    def _draw_operators(self, canvas: Canvas, frame: StepperFrame) -> None:
        muted = canvas.theme.muted
        stage = self.stage
        centre, *others = (rect.center() for rect in self.operators)
        if frame.shows_uses:
            canvas.text(centre.x(), centre.y() - 9, "one window", 14, muted, align="centre")
            canvas.text(centre.x(), centre.y() + 9, "per output", 14, muted, align="centre")
        elif not self.kernels:
            canvas.text(centre.x(), centre.y() - 13, stage.title, 14, muted, align="centre")
            canvas.text(centre.x(), centre.y() + 10, "→", 26, muted, align="centre")
        else:
            marks.draw_sign(canvas, centre, marks.sign_of(stage), 26)
            marks.draw_sign(canvas, others[0], "→" if stage.scatters else "=", 26)

    def _draw_turn(self, canvas: Canvas) -> None:
        if not self.unturned:
            return
        turned = self.kernels[0]
        above, below = self.unturned.box, turned.box
        theme = canvas.theme
        self.unturned.draw(canvas)
        canvas.text(
            above.center().x(), (above.bottom() + below.top()) / 2, "↓  turn 180°", 13, theme.accent, True, "centre"
        )
        # The dot follows one corner round.
        for corner, inward in ((above.topLeft(), 1), (below.bottomRight(), -1)):
            centre = corner + QPointF(0.16, 0.16) * inward * turned.cell
            canvas.dot(centre, max(0.07 * turned.cell, 2.5), theme.accent, theme.card)

    def _draw_bank(self, canvas: Canvas, bank: FilterBank) -> None:
        theme = canvas.theme
        page = bank.page(MOST_THUMBNAILS)
        x = self.thumbnails[page.start][0].box.left()
        room = self.card.right() - 8 - x
        hint = "click one to step it" if len(page) == len(bank) else f"{page.start} to {page[-1]}; F steps the next"
        canvas.text(x, self.card.top() + 22, f"{len(bank):,} filters", 16, bold=True, room=room)
        canvas.text(x, self.card.top() + 42, hint, 12, theme.muted, room=room)
        for kernel, made in self.thumbnails.values():
            kernel.draw(canvas)
            made.draw(canvas)
        kernel, made = self.thumbnails[bank.selected]
        canvas.box(kernel.box.united(made.box).adjusted(-3, -3, 3, 3), None, theme.accent, 5, 2)

    # What moves

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        if frame.view.ask == "size":
            self._draw_size_question(canvas, frame)
            return
        if not frame.view.ask:
            marks.draw_so_far(canvas, frame, self._result_so_far(frame))
        for role in self.slots:
            self._draw_subtitle(canvas, frame, role)
        if isinstance(self.stage, CompareStage):
            marks.mark_wrong_cells(canvas, self.stage, self.kernels[0])
        self._draw_kernel_and_guides(canvas, frame)
        marks.draw_window(canvas, frame, self.windowed)
        marks.draw_cell(canvas, frame, self.stepped)
        marks.draw_pointing(canvas, frame, self)

    def _draw_size_question(self, canvas: Canvas, frame: StepperFrame) -> None:
        for role in list(self.slots)[:-1]:
            self._draw_subtitle(canvas, frame, role)
        slot = self.slots["result"]
        side = min(slot.width(), slot.height(), 150)
        rect = QRectF(0, 0, side, side)
        rect.moveCenter(slot.center())
        canvas.box(rect, None, canvas.theme.amber, 12, 3, dashed=True)
        marks.draw_question(canvas, rect, "? × ?")

    def _result_so_far(self, frame: StepperFrame) -> GridView:
        if isinstance(self.stage, ScatterStage) and not frame.view.whole and self.result.cell >= SMALLEST_TILE:
            return dataclasses.replace(self.result, grid=self.stage.so_far(frame.position))
        return self.result

    def _draw_subtitle(self, canvas: Canvas, frame: StepperFrame, role: Role) -> None:
        """Write a grid's shape under its title or, while the pointer is over a cell that has one, that cell's value."""
        hover = frame.hover
        tone = canvas.theme.muted
        grid_view = self.views(role)[0]
        if hover and hover.role == role and (pointed := self.grid_view_of(hover)) and frame.is_filled(hover):
            text = describe_cell(self._result_so_far(frame) if role == "result" else pointed, hover.row, hover.column)
            tone = canvas.theme.accent
        elif role == "kernel":
            text = describe_kernel(self.stage, grid_view.grid)
        elif role == "source":
            text = frame.group_text + describe_map(grid_view, frame.view.zoom)
        else:
            text = describe_map(grid_view)
        slot = self.slots[role]
        x = max(min(self._heading_left(role), slot.right() + 20 - text_width(text, 12)), slot.left() - 20)
        canvas.text(x, slot.top() - HEADING + 42, text, 12, tone, room=slot.right() + 24 - x)

    def _draw_kernel_and_guides(self, canvas: Canvas, frame: StepperFrame) -> None:
        """Outline the kernel, and join it to the window and the current cell."""
        stage = self.stage
        kernels = self.kernels
        kernel = next((each for each in kernels if each.channel == frame.channel), kernels[0] if kernels else None)
        stops = [
            (self.windowed, window_rect(self.windowed, frame.window_cell)),
            (self.stepped, self.stepped.mark(*frame.window_cell)),
        ]
        if kernel and stage.pairing_sign:
            partner = kernel.mark(*frame.window_cell)
            stops.insert(1, (kernel, partner))
            kernel.outline(canvas, partner, canvas.theme.amber, 4)
        elif kernel:
            block = kernel.box if frame.within_cell else kernels[0].box.united(kernels[-1].box)
            stops.insert(1, (kernel, block))
            marks.outline_kernel(canvas, frame, kernel, block)
        area = self.slots["source"].united(self.slots["result"])
        marks.draw_guides(canvas, area, self.operators, stops[::-1] if stage.scatters else stops)


def _kernel_channels(frame: StepperFrame, kernel: Grid | None, height: float) -> list[int]:
    """List the channels of the kernel that are shown: all if they fit, or else the current one."""
    if not kernel:
        return []
    depth, rows, _ = kernel.array.shape
    all_fit = depth <= 4 and (height - SLICE_GAP * depth) / (depth * rows) >= 22
    return list(range(depth)) if all_fit else [min(frame.channel, depth - 1)]


def _thumbnails(frame: StepperFrame, bank: FilterBank, room: QRectF) -> dict[int, tuple[GridView, GridView]]:
    """Tile the filters' maps, each with its kernel beside it, as large as they fit."""
    page = bank.page(MOST_THUMBNAILS)
    _, rows, columns = bank.thumbnail(bank.selected).array.shape

    def map_width(across: int) -> float:
        down = math.ceil(len(page) / across)
        return min((room.width() / across - 8) / 1.35, (room.height() / down - 8) * columns / rows)

    across = max(range(1, len(page) + 1), key=map_width)
    width = max(map_width(across), 3)
    height = width * rows / columns
    grid_views = {}
    top = room.center().y() - (math.ceil(len(page) / across) * (height + 8) - 8) / 2
    for place, index in enumerate(page):
        kernel, made = bank.kernel(index), bank.thumbnail(index)
        x, y = room.left() + place % across * (1.35 * width + 8), top + place // across * (height + 8)
        icon_room = QRectF(x, y, 0.28 * width, height)
        icon_cell = min(0.28 * width, height) / max(kernel.array.shape[1:])
        icon = GridView.plain(kernel, 0, icon_room, icon_cell)
        map_room = QRectF(x + 0.35 * width, y, width, height)
        colouring = made.colouring(frame.view.display)
        channel = frame.channel_shown(made.array.shape[0])
        grid_views[index] = (icon, GridView.plain(made, channel, map_room, width / columns, colouring))
    return grid_views


def _channel_tabs(frame: StepperFrame, channels: int, slot: QRectF) -> list[Tab[int | None]]:
    """Lay out the buttons that choose the channel, over the right end of the source's slot."""
    tabs: list[tuple[str, int | None]] = [(frame.channel_name(channel), channel) for channel in range(min(channels, 4))]
    if channels == 1:
        return []
    if channels == 3 and frame.mixes_colours:
        tabs.insert(0, ("All", None))
    elif channels > 4:
        here = frame.channel
        tabs = [("‹", (here - 1) % channels), (frame.channel_name(here), here), ("›", (here + 1) % channels)]
    return tab_row(tabs, slot.right(), slot.top() - HEADING + 22)
