"""Where everything in the stepper's figure lies. Painting and pointing both read this."""

import dataclasses
import itertools
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.frame import Role, Spot, StepperFrame
from convscope.figures.grid_view import GridView, frame_shape, plain_frame
from convscope.figures.theme import text_width
from convscope_core.explain.backward.stages import CompareStage, RouteStage
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.ops.geometry import Pair, Window
from convscope_core.util.limits import MAX_KERNEL_SIDE

MARGIN = 18
GAP = 12
PADDING = 22
HEADING = 58
FOOTER = 34
OPERATOR = 48
LARGEST_CELL = 76
COMFORTABLE_CELL = 50
NARROWEST_SLOT = 150
SLICE_GAP = 8
TURN_GAP = 26
FEW_COLUMNS = 12


@dataclass(frozen=True)
class Cards:
    """The three cards of the figure, from top to bottom."""

    pipeline: QRectF
    grids: QRectF
    arithmetic: QRectF

    @classmethod
    def filling(cls, size: QSizeF, bare: bool = False) -> "Cards":
        width = size.width() - 2 * MARGIN
        if bare:
            return cls(QRectF(), QRectF(MARGIN, 14, width, size.height() - 28), QRectF())
        pipeline = QRectF(MARGIN, 14, width, 48)
        height = min(max(0.26 * size.height(), 150), 190)
        arithmetic = QRectF(MARGIN, size.height() - 14 - height, width, height)
        top = pipeline.bottom() + GAP
        return cls(pipeline, QRectF(MARGIN, top, width, arithmetic.top() - GAP - top), arithmetic)


class ChannelTab(NamedTuple):
    """A button that chooses the channel."""

    rect: QRectF
    title: str
    channel: int | None


@dataclass
class StepperLayout:
    """Where the grids of one stage lie."""

    source: GridView
    result: GridView
    slots: dict[Role, QRectF]
    """The column of the card that each grid has to itself."""
    kernels: list[GridView] = field(default_factory=list)
    """The kernel's slices, one for each channel on show."""
    bank: list[tuple[GridView, GridView]] = field(default_factory=list)
    """The kernel and the map of each filter."""
    tabs: list[ChannelTab] = field(default_factory=list)
    scatters: bool = False
    unturned: GridView | None = None
    """The kernel before it was turned."""

    @property
    def windowed(self) -> GridView:
        """The grid view that the window slides over."""
        return self.result if self.scatters else self.source

    @property
    def stepped(self) -> GridView:
        """The grid view whose cells are the steps."""
        return self.source if self.scatters else self.result

    def grid_views(self) -> list[tuple[Role, GridView]]:
        kernels: list[tuple[Role, GridView]] = [("kernel", grid_view) for grid_view in self.kernels]
        return [("source", self.source), *kernels, ("result", self.result)]

    @property
    def operators(self) -> list[QRectF]:
        """The room for the sign between each grid and the next."""
        boxes = [grid_view.box for grid_view in (self.source, *self.kernels[:1], self.result)]
        width, height = (28, 28) if self.kernels else (100, 50)
        level_with = self.kernels[0].box if self.unturned else self.slots["source"]
        middle = level_with.center().y()
        return [
            QRectF((left.right() + right.left() - width) / 2, middle - height / 2, width, height)
            for left, right in itertools.pairwise(boxes)
        ]

    def grid_view_of(self, spot: Spot) -> GridView | None:
        """Return the grid view that shows a spot, if there still is one."""
        for role, grid_view in self.grid_views():
            rows, columns = frame_shape(grid_view.frame)
            if role == spot.role and (len(self.kernels) == 1 or role != "kernel" or grid_view.channel == spot.channel):
                return grid_view if spot.row < rows and spot.column < columns else None
        return None

    def spot_at(self, point: QPointF) -> Spot | None:
        for role, grid_view in self.grid_views():
            if grid_view.box.contains(point):
                return Spot(role, grid_view.channel, *grid_view.cell_at(point))
        return None

    def filter_at(self, point: QPointF) -> int | None:
        for index, (kernel, result) in enumerate(self.bank):
            if kernel.halo.contains(point) or result.halo.contains(point):
                return index
        return None


def lay_out(frame: StepperFrame, stage: Stage, card: QRectF) -> StepperLayout:
    """Place a stage's grids on their card."""
    view = frame.view
    room = card.adjusted(PADDING, HEADING, -PADDING, -FOOTER)
    bank = stage.bank if isinstance(stage, SumStage) else ()
    bank_room = QRectF(room)
    if bank:
        room.setWidth(room.width() * (0.84 if len(bank) <= 4 else 0.76))
        bank_room.setLeft(room.right() + PADDING)
    # Use counts are no part of the sum, and with the kernel beside them they would read as if they were.
    source, kernel = (stage.uses, None) if frame.shows_uses else (stage.source, stage.partner)
    source_frame = plain_frame(source) if stage.scatters else stage.window
    result_frame = stage.window if stage.scatters else plain_frame(stage.result)
    source_shape = frame_shape(source_frame)
    result_shape = frame_shape(result_frame)
    unturned = stage.before_turning if kernel and isinstance(stage, SumStage) else None
    # A map between the two is shown and zoomed like them. A kernel has a grid view for each slice.
    is_map = kernel is not None and (bool(stage.pairing_sign) or max(kernel.array.shape[1:]) > MAX_KERNEL_SIDE)
    channels = _kernel_channels(frame, kernel, 0 if is_map or unturned else room.height())
    kernel_shape = (kernel.array.shape[1] * len(channels), kernel.array.shape[2]) if kernel else None
    slots, cells = _share_out(room, source_shape, kernel_shape, result_shape, len(channels), is_map)
    largest = max(*source_shape, *result_shape)

    def placed(role: Role, grid: Grid, window: Window, padding_text: str = "0") -> GridView:
        colouring = grid.colouring(view.display)
        channel = frame.channel_shown(grid.array.shape[0])
        zoom = view.zoom if max(frame_shape(window)) > min(largest / 20, 8) else 1
        return GridView.placed(
            grid, window, colouring, channel, slots[role], cells[role] * zoom, view.centre, padding_text
        )

    layout = StepperLayout(
        placed("source", source, source_frame, "" if frame.shows_uses else padding_text(stage)),
        placed("result", stage.result, result_frame, ""),
        slots,
        scatters=stage.scatters,
    )
    if isinstance(stage, CompareStage):
        # Where the answer has no cell, there is no difference either.
        layout.result = dataclasses.replace(layout.result, filled=stage.other.array.shape[1:])
    if kernel and is_map:
        layout.kernels = [placed("kernel", kernel, plain_frame(kernel))]
    elif kernel:
        slices = [(kernel, channel) for channel in channels]
        if unturned:
            # A kernel that is shown being turned stands under its earlier self.
            slices.insert(0, (unturned, channels[0]))
        layout.kernels = _stacked(slices, slots["kernel"], cells["kernel"], TURN_GAP if unturned else SLICE_GAP)
        if unturned:
            layout.unturned = layout.kernels.pop(0)
    layout.bank = _bank_views(frame, bank, bank_room)
    layout.tabs = _channel_tabs(frame, stage.steps.taps[0], slots["source"])
    return layout


def _stacked(slices: list[tuple[Grid, int]], slot: QRectF, largest_cell: float, gap: float) -> list[GridView]:
    """Place slices of a kernel, each a grid and a channel, one under another in the middle of a slot."""
    kernel, _ = slices[-1]
    rows = kernel.array.shape[1]
    cell = min(largest_cell, max(slot.height() - gap * (len(slices) - 1), 1) / len(slices) / rows)
    grid_views = []
    for place, (grid, channel) in enumerate(slices):
        room = slot.translated(0, (place - (len(slices) - 1) / 2) * (rows * cell + gap))
        grid_views.append(GridView.placed(grid, plain_frame(grid), grid.colouring(), channel, room, cell))
    return grid_views


def padding_text(stage: Stage) -> str:
    """Return what a cell of zero padding counts as."""
    if isinstance(stage, RouteStage):
        return padding_text(stage.forward)
    if not isinstance(stage, PoolStage):
        return "0"
    if stage.pool.takes_max:
        return "−∞"
    overhangs = frame_shape(stage.window) != stage.window.padded_shape
    return "0" if stage.pool.counts_padding and not overhangs else ""


def _kernel_channels(frame: StepperFrame, kernel: Grid | None, height: float) -> list[int]:
    """List the channels of the kernel that are shown: all if they fit, or else the current one."""
    if not kernel:
        return []
    depth, rows, _ = kernel.array.shape
    all_fit = depth <= 4 and (height - SLICE_GAP * depth) / (depth * rows) >= 22
    return list(range(depth)) if all_fit else [min(frame.channel, depth - 1)]


def _share_out(
    room: QRectF, source: Pair, kernel: Pair | None, result: Pair, slices: int, is_map: bool
) -> tuple[dict[Role, QRectF], dict[Role, float]]:
    """Give each grid a slot and a cell size: one size for all if they are small, else equal room for the pictures."""
    every: dict[Role, Pair | None] = {"source": source, "kernel": kernel, "result": result}
    shapes = {role: shape for role, shape in every.items() if shape}
    gaps = OPERATOR * 2 if kernel else OPERATOR * 2.5
    width, height = max(room.width() - gaps, 60), max(room.height(), 20)
    kernel_cell = (height - SLICE_GAP * (slices - 1)) / kernel[0] if kernel else 0

    def sized(cell: float) -> tuple[dict[Role, float], dict[Role, float]]:
        cells: dict[Role, float] = {role: min(cell, kernel_cell) if role == "kernel" else cell for role in shapes}
        return cells, {role: max(shapes[role][1] * cells[role], min(NARROWEST_SLOT, width / 4)) for role in shapes}

    cell = math.floor(min(LARGEST_CELL, height / max(source[0], result[0])))
    while cell >= 24 and sum(sized(cell)[1].values()) > width:
        cell -= 1
    cells, widths = sized(cell)
    if cell < 24:
        small = [
            role for role in list(shapes)[1:] if max(shapes[role]) <= FEW_COLUMNS or (role == "kernel" and not is_map)
        ]
        for role in small:
            rows, columns = shapes[role]
            tallest = kernel_cell if role == "kernel" else height / rows
            cells[role] = min(46, tallest, max(0.16 * width / columns, min(30, 0.26 * width / columns)))
            widths[role] = max(columns * cells[role], 110 if role == "kernel" else NARROWEST_SLOT)
        pictures = [role for role in shapes if role not in small]
        for role in pictures:
            widths[role] = max((width - sum(widths[each] for each in small)) / len(pictures), 10)
            cells[role] = min(widths[role] / shapes[role][1], height / shapes[role][0], LARGEST_CELL)
    else:
        # A kernel is for editing, and a pooled result for reading: neither need be as small as a large input's cells.
        for role in list(shapes)[1:]:
            rows, columns = shapes[role]
            free = width - sum(widths.values()) + widths[role]
            tallest = kernel_cell if role == "kernel" else height / rows
            cells[role] = max(cells[role], min(COMFORTABLE_CELL, tallest, free / columns))
            widths[role] = max(widths[role], columns * cells[role])
    spare = max(width - sum(widths.values()), 0) / (len(shapes) + 1)
    slots = {}
    x = room.left() + spare / 2
    for role in shapes:
        slots[role] = QRectF(x, room.top(), widths[role] + spare, height)
        x = slots[role].right() + gaps / (len(shapes) - 1)
    return slots, cells


def _bank_views(
    frame: StepperFrame, bank: tuple[tuple[Grid, Grid], ...], room: QRectF
) -> list[tuple[GridView, GridView]]:
    """Tile the filters' maps, each with its kernel beside it, as large as they fit."""
    if not bank:
        return []
    _, rows, columns = bank[0][1].array.shape

    def map_width(across: int) -> float:
        down = math.ceil(len(bank) / across)
        return min((room.width() / across - 8) / 1.35, (room.height() / down - 8) * columns / rows)

    across = max(range(1, len(bank) + 1), key=map_width)
    width = max(map_width(across), 3)
    height = width * rows / columns
    grid_views = []
    top = room.center().y() - (math.ceil(len(bank) / across) * (height + 8) - 8) / 2
    for index, (kernel, made) in enumerate(bank):
        x, y = room.left() + index % across * (1.35 * width + 8), top + index // across * (height + 8)
        icon_room = QRectF(x, y, 0.28 * width, height)
        icon_cell = min(0.28 * width, height) / max(kernel.array.shape[1:])
        icon = GridView.placed(kernel, plain_frame(kernel), kernel.colouring(), 0, icon_room, icon_cell)
        map_room = QRectF(x + 0.35 * width, y, width, height)
        colouring = made.colouring(frame.view.display)
        channel = frame.channel_shown(made.array.shape[0])
        result = GridView.placed(made, plain_frame(made), colouring, channel, map_room, width / columns)
        grid_views.append((icon, result))
    return grid_views


def _channel_tabs(frame: StepperFrame, channels: int, slot: QRectF) -> list[ChannelTab]:
    """Lay out the buttons that choose the channel, over the right end of the source's slot."""
    tabs: list[tuple[str, int | None]] = [(frame.channel_name(channel), channel) for channel in range(min(channels, 4))]
    if channels == 1:
        return []
    if channels == 3 and frame.is_colour:
        tabs.insert(0, ("All", None))
    elif channels > 4:
        here = frame.channel
        tabs = [("‹", (here - 1) % channels), (frame.channel_name(here), here), ("›", (here + 1) % channels)]
    widths = [max(text_width(title, 12) + 12, 22) for title, _ in tabs]
    x = slot.right() - sum(widths)
    placed = []
    for (title, channel), width in zip(tabs, widths, strict=True):
        placed.append(ChannelTab(QRectF(x, slot.top() - HEADING + 11, width, 22), title, channel))
        x += width
    return placed
