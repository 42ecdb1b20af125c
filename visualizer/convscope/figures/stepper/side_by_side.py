"""Arrangements that set several maps beside the source at one size, with one window through them all."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells, corner_radius, draw_cells, shows_numbers
from convscope.figures.formula import draw_formula
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.stepper import marks
from convscope.figures.stepper.frame import StepperFrame
from convscope.figures.stepper.headings import describe_cell, describe_source, draw_key, title_of
from convscope.figures.stepper.layout import FOOTER, HEADING, LARGEST_CELL, PADDING, Pane, StepperLayout, in_its_colour
from convscope.figures.theme import text_width
from convscope_core.document.presets import KERNELS, preset_name
from convscope_core.explain.arrangements import MOST_COMPARED
from convscope_core.explain.filter_bank import FilterBank
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.ops.geometry import Pair

GAP = 28
ICON = 34
PATCH = (3, 5)
"""The rows and columns of pixels that are enlarged under each plane."""
PATCH_CELL = 38
_PLANES = ("Red", "Green", "Blue")


def _tiles(card: QRectF, count: int, shape: Pair, gap: float = GAP, across: int = 0) -> list[QRectF]:
    """Return equal rooms for grids of a shape, in as many rows as lets them be largest. Each has a heading over it."""
    room = card.adjusted(PADDING, 0, -PADDING, 0)

    def cell(across: int) -> float:
        height = room.height() / math.ceil(count / across) - HEADING - FOOTER
        return min(((room.width() + gap) / across - gap) / shape[1], height / shape[0], LARGEST_CELL)

    across = across or max(range(count, 0, -1), key=cell)
    height, width = (max(cell(across) * side, 20) for side in shape)
    pitch = QPointF(min((room.width() + gap) / across, max(width + 2 * gap, 190)), height + HEADING + FOOTER)
    left = room.center().x() - (across * pitch.x() - (pitch.x() - width)) / 2
    top = room.center().y() - math.ceil(count / across) * pitch.y() / 2 + HEADING
    return [
        QRectF(left + place % across * pitch.x(), top + place // across * pitch.y(), width, height)
        for place in range(count)
    ]


class _Tile(NamedTuple):
    room: QRectF
    title: str
    pane: Pane
    icon: GridView | None = None


class _TiledLayout(StepperLayout):
    """Grids in equal rooms, each with a title, a line of values and a legend."""

    _tiles: list[_Tile]

    def _heading(self, tile: _Tile) -> tuple[float, float]:
        """Return where a tile's words start, and how much room they have."""
        following = [each.room.left() for each in self._tiles if each.room.left() > tile.room.left()]
        x = tile.room.left() + (ICON + 8) * bool(tile.icon)
        return x, min(following, default=self.card.right()) - 8 - x

    def _draw_titles(self, canvas: Canvas) -> None:
        for tile in self._tiles:
            x, room = self._heading(tile)
            draw_formula(canvas, x, tile.room.top() - HEADING + 22, tile.title, 15, bold=True, room=room)
            draw_key(
                canvas,
                tile.pane.grid_view,
                QRectF(tile.room.left(), tile.room.bottom() + 4, tile.room.width(), FOOTER - 8),
            )
            if tile.icon:
                tile.icon.draw(canvas)

    def _draw_subtitle(self, canvas: Canvas, tile: _Tile, text: str, is_pointed: bool) -> None:
        x, room = self._heading(tile)
        tone = canvas.theme.accent if is_pointed else canvas.theme.muted
        text = text if text_width(text, 11) <= room else text.partition(", padded")[0]
        draw_formula(canvas, x, tile.room.top() - HEADING + 42, text, 12, tone, room=room)


class CompareLayout(_TiledLayout):
    """The source, and what each filter makes of it, or what each kind of pooling does."""

    def __init__(self, frame: StepperFrame, stage: Stage, card: QRectF) -> None:
        super().__init__(frame, stage, card)
        rivals = _rivals(frame, stage)
        shape = frame_shape(stage.window)
        first, *rooms = _tiles(card, len(rivals) + 1, shape)
        self.source = self.placed(
            stage.source, first, first.width() / shape[1], frame.channel_shown(stage.steps.taps[0]), stage.window
        )
        self._tiles = [_Tile(first, title_of(stage.source), Pane("source", None, self.source))]
        _, rows, columns = stage.result.array.shape
        # The results are here to be told apart, so a small one is enlarged to its room.
        cell = min(first.width() / columns, first.height() / rows, max(first.width() / shape[1], 48))
        self._enlargement = cell * shape[1] / first.width()
        shared = stage.result.colouring(frame.view.display) if isinstance(stage, PoolStage) else None
        for room, (index, title, kernel, result) in zip(rooms, rivals, strict=True):
            made = self.placed(result, room, cell, frame.channel_shown(result.array.shape[0]), colouring=shared)
            self._tiles.append(_Tile(room, title, Pane("result", index, made), _icon(kernel, room) if kernel else None))
            if result is stage.result:
                self.result = made
            if kernel:
                self.filters.append((room.adjusted(0, -HEADING + 8, 0, 0), index))
        self.panes = [tile.pane for tile in self._tiles]

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        self._draw_titles(canvas)
        self.source.draw(canvas)
        if (bank := self.stage.bank if isinstance(self.stage, SumStage) else None) and len(bank) > MOST_COMPARED:
            page = bank.page(MOST_COMPARED)
            note = f"Filters {page.start} to {page[-1]} of {len(bank):,}. F steps the next."
            canvas.text(self.card.right() - 14, self.card.top() + 9, note, 11, canvas.theme.muted, align="right")
        for tile in self._tiles[1:]:
            tile.pane.grid_view.draw_blank(canvas)
            if tile.icon and tile.pane.grid_view is self.result:
                canvas.box(tile.icon.box.adjusted(-2, -2, 2, 2), None, canvas.theme.accent, 4, 2)

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        hover = frame.hover if frame.hover and frame.is_filled(frame.hover) else None
        source, *results = self._tiles
        on_source = hover and hover.role == "source"
        text = describe_cell(self.source, *hover[2:]) if hover and on_source else describe_source(frame, self.source)
        self._draw_subtitle(canvas, source, text, bool(on_source))
        cell = hover[2:] if hover and not on_source else frame.position[:2]
        for tile in results:
            made = tile.pane.grid_view
            marks.draw_so_far(canvas, frame, made)
            marks.outline_cell(canvas, frame, made)
            text = describe_cell(made, *cell, briefly=True)
            if self._enlargement > 1.3 and not tile.icon:
                text += f" · drawn {self._enlargement:.2g}× as large"
            self._draw_subtitle(canvas, tile, text, bool(hover and not on_source))
        marks.draw_window(canvas, frame, self.source)
        marks.draw_pointing(canvas, frame, self)


def _rivals(frame: StepperFrame, stage: Stage) -> list[tuple[int, str, Grid | None, Grid]]:
    """List what is compared: the index, the title, any kernel, and the result."""
    if isinstance(stage, PoolStage):
        return [(index, pool.title, None, result) for index, (pool, result) in enumerate(stage.both_kinds)]
    assert isinstance(stage, SumStage)
    bank = stage.bank
    assert bank
    return [
        (
            index,
            _name(frame, bank, index),
            bank.kernel(index),
            stage.result if index == bank.selected else bank.result(index),
        )
        for index in bank.page(MOST_COMPARED)
    ]


def _name(frame: StepperFrame, bank: FilterBank, index: int) -> str:
    if bank.groups > 1:
        return f"Filter {index}, on {frame.run_name(bank.channels_read(index))}"
    slices = bank.kernel(index).array.whole()
    preset = preset_name(slices[0]) if (slices == slices[0]).all() else None
    return KERNELS[preset].title if preset else f"Filter {index}"


def _icon(kernel: Grid, room: QRectF) -> GridView:
    corner = QRectF(room.left(), room.top() - HEADING + 15, ICON, ICON)
    return GridView.plain(kernel, 0, corner, ICON / max(kernel.array.shape[1:]))


class PlanesLayout(_TiledLayout):
    """A colour picture, and its red, green and blue planes."""

    has_arithmetic = False

    def __init__(self, frame: StepperFrame, stage: Stage, card: QRectF) -> None:
        super().__init__(frame, stage, card)
        shape = frame_shape(stage.window)
        first, *rooms = _tiles(card, 4, shape, gap=36)
        self._has_patches = not shows_numbers(first.width() / shape[1], 1) and card.height() > 380
        if self._has_patches:
            first, *rooms = _tiles(card.adjusted(0, 0, 0, -PATCH[0] * PATCH_CELL - 16), 4, shape, gap=36, across=4)
        cell = first.width() / shape[1]
        self.source = self.placed(stage.whole_source, first, cell, None, stage.window)
        self.result = self.placed(stage.result, first, cell, 0)
        self._tiles = [_Tile(first, title_of(stage.whole_source), Pane("source", None, self.source))]
        away = 1 - (1 - frame.unfolded) ** 3
        for channel, room in enumerate(rooms):
            colouring = in_its_colour(stage.whole_source.colouring(), frame, channel)
            on_its_way = first.translated((room.topLeft() - first.topLeft()) * away)
            plane = self.placed(stage.whole_source, on_its_way, cell, channel, stage.window, colouring)
            self._tiles.append(_Tile(room, _PLANES[channel], Pane("source", channel, plane)))
        self.panes = [tile.pane for tile in self._tiles]

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        self._draw_titles(canvas)
        for before, tile, sign in zip(self._tiles, self._tiles[1:], "=++", strict=False):
            if before.room.top() == tile.room.top():
                marks.draw_sign(
                    canvas, QPointF((before.room.right() + tile.room.left()) / 2, tile.room.center().y()), sign, 24
                )
        for pane in reversed(self.panes):
            pane.grid_view.draw(canvas)

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        down, across = self.stage.window.axes
        row, column, _ = frame.position
        middle = down.start(row) + down.span // 2, across.start(column) + across.span // 2
        cell = frame.hover[2:] if frame.hover else middle
        for tile in self._tiles:
            self._draw_subtitle(
                canvas, tile, describe_cell(tile.pane.grid_view, *cell, briefly=True), bool(frame.hover)
            )
            if frame.unfolded == 1:
                marks.draw_window(canvas, frame, tile.pane.grid_view)
            if self._has_patches:
                _draw_patch(canvas, tile, cell)
        marks.draw_pointing(canvas, frame, self)


def _draw_patch(canvas: Canvas, tile: _Tile, cell: Pair) -> None:
    """Enlarge the pixels round a cell: those of a plane with their numbers, and the picture's as plain colours."""
    grid_view = tile.pane.grid_view
    spans = []
    for at, size, whole in zip(cell, PATCH, frame_shape(grid_view.frame), strict=True):
        first = max(min(at - size // 2, whole - size), 0)
        spans.append(range(first, min(first + size, whole)))
    rows, columns = spans
    side = min(PATCH_CELL, max(tile.room.width(), 150) / PATCH[1])
    corner = QPointF(tile.room.center().x() - side * len(columns) / 2, tile.room.bottom() + FOOTER + 4)
    values = grid_view.numbers(rows, columns)
    silent = np.full(values.shape[1:], grid_view.channel is None)
    draw_cells(canvas, corner, side, Cells(values, grid_view.colouring, cut=silent))
    middle = corner + QPointF(columns.index(cell[1]), rows.index(cell[0])) * side
    canvas.box(QRectF(middle.x(), middle.y(), side, side), None, canvas.theme.amber, corner_radius(side), 3)
