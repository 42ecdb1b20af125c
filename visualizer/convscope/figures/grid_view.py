"""One grid on screen, at any zoom from a whole photo to numbered cells."""

import functools
import math
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainterPath

from convscope.figures.canvas import Canvas, colour
from convscope.figures.cells import (
    HATCHING,
    SMALLEST_TILE,
    Cells,
    corner_radius,
    draw_cells,
    draw_rules,
    shows_numbers,
    tile,
)
from convscope.figures.theme import text_width
from convscope_core.explain.colouring import Colouring
from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import StoredArray
from convscope_core.ops.geometry import Axis, Pair, Window
from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.numbers import number_text

MOST_OUTLINES = 400
SMALLEST_MARK = 13
THINNEST = 20


def plain_frame(grid: Grid) -> Window:
    """Return the frame of a grid that has no padding."""
    return Window(Axis(grid.array.shape[1], 1), Axis(grid.array.shape[2], 1))


_unreached = functools.lru_cache(32)(Axis.unreached)


def frame_shape(frame: Window) -> Pair:
    """Return the rows and columns of a grid with its padding."""
    return frame.rows.reach, frame.columns.reach


def _pitch(shape: Pair, cell: float) -> tuple[float, float]:
    """Return a cell's height and width. A signal such as 1 × 5000 is thickened, or it would be no more than a hair."""
    if cell >= SMALLEST_TILE or max(shape) < THINNEST * min(shape):
        return cell, cell
    thick = max(cell, THINNEST / min(shape))
    return (thick, cell) if shape[0] < shape[1] else (cell, thick)


@dataclass(frozen=True)
class GridView:
    """A grid placed in a figure: where each cell lies, and how to paint it.

    Rows and columns here are positions in the padded frame. Equal grid views paint alike.
    """

    grid: Grid
    frame: Window
    colouring: Colouring
    channel: int | None
    """The channel on show. None shows three channels as colour."""
    cell: float
    """The side of a cell."""
    origin: tuple[float, float]
    """The x and y of the grid's top left corner, which may lie out of view."""
    bounds: tuple[float, float, float, float]
    """The x, y, width and height of `box`, in a form that can be hashed."""
    padding_text: str = "0"
    filled: Pair | None = None
    """How many rows and columns hold values, if the rest are left empty."""
    is_unread: bool = False
    """Whether it is a channel that no window reads, and so is hatched all over."""

    @classmethod
    def plain(
        cls, grid: Grid, channel: int | None, room: QRectF, cell: float, colouring: Colouring | None = None
    ) -> "GridView":
        """Place a grid that is neither padded nor zoomed, by default in its own colours."""
        return cls.placed(grid, plain_frame(grid), colouring or grid.colouring(), channel, room, cell)

    @classmethod
    def placed(
        cls,
        grid: Grid,
        frame: Window,
        colouring: Colouring,
        channel: int | None,
        room: QRectF,
        cell: float,
        centre: tuple[float, float] = (0.5, 0.5),
        padding_text: str = "0",
    ) -> "GridView":
        """Place a grid with the point `centre` in the middle of `room`, as nearly as the grid's edges allow."""
        rows, columns = frame_shape(frame)
        height, width = _pitch(frame_shape(frame), cell)

        def start(low: float, length: float, size: float, fraction: float) -> float:
            if size <= length:
                return low + (length - size) / 2
            return min(max(low + length / 2 - fraction * size, low + length - size), low)

        x = start(room.left(), room.width(), columns * width, centre[1])
        y = start(room.top(), room.height(), rows * height, centre[0])
        box = QRectF(x, y, columns * width, rows * height).intersected(room)
        bounds = (box.x(), box.y(), box.width(), box.height())
        return cls(grid, frame, colouring, channel, cell, (x, y), bounds, padding_text)

    @property
    def box(self) -> QRectF:
        """The part of the grid that shows."""
        return QRectF(*self.bounds)

    @property
    def halo(self) -> QRectF:
        """The box, with room for an outline round its outermost cells."""
        return self.box.adjusted(-4, -4, 4, 4)

    @property
    def centre(self) -> tuple[float, float]:
        down, across = self.position_at(self.box.center())
        rows, columns = frame_shape(self.frame)
        return down / rows, across / columns

    @cached_property
    def _cell_size(self) -> tuple[float, float]:
        return _pitch(frame_shape(self.frame), self.cell)

    def rect(self, row: float, column: float, rows: float = 1, columns: float = 1) -> QRectF:
        x, y = self.origin
        height, width = self._cell_size
        return QRectF(x + column * width, y + row * height, columns * width, rows * height)

    def position_at(self, point: QPointF) -> tuple[float, float]:
        x, y = self.origin
        height, width = self._cell_size
        return (point.y() - y) / height, (point.x() - x) / width

    def cell_at(self, point: QPointF) -> Pair:
        down, across = self.position_at(point)
        rows, columns = frame_shape(self.frame)
        return min(max(math.floor(down), 0), rows - 1), min(max(math.floor(across), 0), columns - 1)

    def visible(self) -> tuple[range, range]:
        return self._visible

    @cached_property
    def _visible(self) -> tuple[range, range]:
        inner = self.box.adjusted(0.01, 0.01, -0.01, -0.01)
        top, left = self.cell_at(inner.topLeft())
        bottom, right = self.cell_at(inner.bottomRight())
        return range(top, bottom + 1), range(left, right + 1)

    @property
    def channels(self) -> list[int]:
        """The channels on show, numbered as in the array that the grid may be a part of."""
        numbers = list(self.grid.origin or range(self.grid.array.shape[0]))
        return numbers if self.channel is None else [numbers[self.channel]]

    def shown(self, values: Array) -> Array:
        """Keep the channels that this grid view shows."""
        return values if self.channel is None else values[self.channel : self.channel + 1]

    def is_empty(self, row: Array | int, column: Array | int) -> Array:
        rows, columns = self.filled or frame_shape(self.frame)
        return np.asarray((row >= rows) | (column >= columns))

    # Painting the values

    def draw(self, canvas: Canvas) -> None:
        canvas.layer(self, self.box.adjusted(-1, -1, 1, 1), canvas.theme.card, self._draw)

    def draw_blank(self, canvas: Canvas) -> None:
        """Draw the grid as it is before any cell is filled in."""
        rows, columns = self.visible()
        theme = canvas.theme
        corner = self.rect(rows.start, columns.start).topLeft()
        with canvas.clipped(self.box):
            if self.cell < SMALLEST_TILE:
                canvas.box(self.box, theme.page, theme.line)
            elif len(rows) * len(columns) > MOST_OUTLINES:
                draw_rules(canvas, corner, self.cell, len(rows), len(columns), theme.line)
            else:
                for row, column in np.ndindex(len(rows), len(columns)):
                    canvas.box(tile(corner, self.cell, row, column), None, theme.line, radius=corner_radius(self.cell))

    def _draw(self, canvas: Canvas) -> None:
        with canvas.clipped(self.box):
            if self.cell >= SMALLEST_TILE:
                self._draw_cells(canvas)
            else:
                self._draw_picture(canvas)
                self._hatch_unreached(canvas)
                self._name_constant(canvas)

    def _sources(self, rows: range, columns: range) -> tuple[Array, Array]:
        down, across = (np.arange(cells.start, cells.stop, cells.step) for cells in (rows, columns))
        return self.frame.rows.sources(down), self.frame.columns.sources(across)

    def _padded_values(self, rows: range, columns: range) -> Array:
        return self.shown(self.grid.array.take(*self._sources(rows, columns)))

    def numbers(self, rows: range, columns: range) -> Array:
        """Return what these cells read."""
        return self.grid.array.estimate_at(*self._sources(rows, columns)).map(self.shown).shown

    def _cell_values(self, rows: range, columns: range) -> Array:
        channels = self.grid.array.shape[0] if self.channel is None else 1
        return (self.numbers if shows_numbers(self.cell, channels) else self._padded_values)(rows, columns)

    def _draw_cells(self, canvas: Canvas) -> None:
        rows, columns = self.visible()
        down, across = self.frame.axes
        real = down.is_real(np.array(rows))[:, None] & across.is_real(np.array(columns))
        unreached = _among(rows, _unreached(down))[:, None] | _among(columns, _unreached(across))
        top, left = self.position_at(self.box.topLeft())
        bottom, right = self.position_at(self.box.bottomRight())
        cut = _cut(rows, top, bottom)[:, None] | _cut(columns, left, right)
        cells = Cells(
            self._cell_values(rows, columns),
            self.colouring,
            self.grid.spellings,
            padding=~real,
            padding_text=self.padding_text if down.mode == "zeros" else None,
            unreached=unreached | self.is_unread,
            cut=cut,
            blank=self.is_empty(np.array(rows)[:, None], np.array(columns)),
        )
        draw_cells(canvas, self.rect(rows.start, columns.start).topLeft(), self.cell, cells)

    def _draw_picture(self, canvas: Canvas) -> None:
        array = self.grid.array
        down, across = self.frame.axes
        theme = canvas.theme
        cells_per_pixel = 1 / (self.cell * canvas.pixels_per_unit)
        real = self.rect(down.before, across.before, down.extent, across.extent)
        if down.mode != "zeros" or (max(down.spread, across.spread) > 1 and cells_per_pixel <= 1):
            step = max(1, round(cells_per_pixel))
            rows, columns = (cells[::step] for cells in self.visible())
            rect = self.rect(rows.start, columns.start, len(rows) * step, len(columns) * step)
            canvas.image(rect, canvas.colours(self.colouring, self._padded_values(rows, columns)))
        else:
            wanted = cells_per_pixel / min(down.spread, across.spread)
            step = array.overview_step if wanted > 0.6 * array.overview_step else 2 ** max(0, round(math.log2(wanted)))
            with canvas.clipped(real):
                if not self._draw_sampled(canvas, step):
                    canvas.unfinished = True
                    self._draw_sampled(canvas, array.overview_step)
        if frame_shape(self.frame) != self.frame.input_shape:
            canvas.box(self.rect(0, 0, *frame_shape(self.frame)), None, theme.faint, dashed=True)
            if down.mode != "zeros" and self.cell * max(down.before, across.before) > 3:
                canvas.box(real, None, theme.card, width=1.5, dashed=True)
        else:
            canvas.box(real, None, theme.line)

    def _draw_sampled(self, canvas: Canvas, step: int) -> bool:
        """Draw every `step`th cell as a picture. Return False if the values are not ready by the deadline."""
        spans = []
        for axis, seen in zip(self.frame.axes, self.visible(), strict=True):
            first, last = (min(max((at - axis.before) // axis.spread, 0), axis.size - 1) for at in (seen[0], seen[-1]))
            spans.append(range(first - first % step, last + 1, step))
        values = self.grid.array.view(spans[0], spans[1], canvas.deadline)
        if values is not None:
            down, across = self.frame.axes
            rows, columns = spans
            height, width = len(rows) * step * down.spread, len(columns) * step * across.spread
            rect = self.rect(down.position(rows.start), across.position(columns.start), height, width)
            pixels = canvas.colours(self.colouring, self.shown(values))
            if self.filled:
                pixels[self.is_empty(np.array(rows)[:, None], np.array(columns))] = canvas.paper
            canvas.image(rect, pixels)
        return values is not None

    def _name_constant(self, canvas: Canvas) -> None:
        """A picture of one value would seem to be an empty pane, so it says what it holds."""
        array = self.grid.array
        if isinstance(array, StoredArray) and array.low == array.high and np.isfinite(array.overview).all():
            text = f"{number_text(array.low)} everywhere"
            rect = QRectF(0, 0, text_width(text, 13) + 14, 24)
            rect.moveCenter(self.box.center())
            if self.box.contains(rect):
                canvas.box(rect, canvas.theme.card, radius=6)
                canvas.text(rect.center().x(), rect.center().y(), text, 13, align="centre")

    def _hatch_unreached(self, canvas: Canvas) -> None:
        if not (self.is_unread or any(_unreached(axis).size for axis in self.frame.axes)):
            return
        rows, columns = self.visible()
        area = QPainterPath()
        area.setFillRule(Qt.FillRule.WindingFill)
        for across, (axis, seen) in enumerate(zip(self.frame.axes, (rows, columns), strict=True)):
            runs = _runs(_unreached(axis), seen)
            for start, count in runs if len(runs) <= MOST_OUTLINES / 4 else runs[-1:]:
                strip = (rows.start, start, len(rows), count) if across else (start, columns.start, count, len(columns))
                area.addRect(self.rect(*strip))
        if self.is_unread:
            area.addRect(self.box)
        if not area.isEmpty():
            canvas.painter.fillPath(area, colour(canvas.theme.card, 0.6))
            canvas.hatch(area, HATCHING, 6)

    # Pointing at cells

    def mark(self, row: float, column: float, rows: float = 1, columns: float = 1) -> QRectF:
        """Return a block's rectangle, grown if need be to be seen on a photo."""
        rect = self.rect(row, column, rows, columns)
        least = min(SMALLEST_MARK, max(self.bounds[2:]) / 5)
        wider, taller = (max(least - side, 0) / 2 for side in (rect.width(), rect.height()))
        return rect.adjusted(-wider, -taller, wider, taller)

    def outline(self, canvas: Canvas, rect: QRectF, tone: str, width: float, dashed: bool = False) -> None:
        radius = max(corner_radius(self.cell), 2)
        with canvas.clipped(self.halo):
            if self.cell < SMALLEST_TILE:
                canvas.box(rect, None, "#90000000", radius=radius, width=min(width, 2.5) + 2)
                width = min(width, 2.5)
            elif self.channel is None and not dashed:
                # Any colour may lie under the outline, its own too.
                canvas.box(rect, None, "#c0000000", radius=radius, width=width + 3)
            canvas.box(rect, None, tone, radius=radius, width=width, dashed=dashed)

    def highlight(self, canvas: Canvas, rows: Array, columns: Array, tone: str, width: float = 2.5) -> None:
        """Outline every cell in these rows and columns: blocks as blocks, and a dense lattice as its bounds."""
        down, across = (_runs(cells, seen) for cells, seen in zip((rows, columns), self.visible(), strict=True))
        if len(down) * len(across) > MOST_OUTLINES or (self.cell < 4 and down and across):
            down, across = ([(runs[0][0], sum(runs[-1]) - runs[0][0])] for runs in (down, across))
        for top, height in down:
            for left, length in across:
                self.outline(canvas, self.mark(top, left, height, length), tone, width)


def _among(cells: range, marked: Array) -> Array:
    return np.isin(cells, marked) if marked.size else np.zeros(len(cells), bool)


def _cut(cells: range, low: float, high: float) -> Array:
    """Say which cells lose more than their margin to a view from `low` to `high`."""
    return np.asarray((np.array(cells) < low - 0.1) | (np.array(cells) + 1 > high + 0.1))


def _runs(cells: Array, seen: range) -> list[Pair]:
    """Return (start, count) for each unbroken run of the sorted cells that are in or next to `seen`."""
    cells = cells[(cells >= seen.start - 1) & (cells <= seen.stop)]
    starts = np.flatnonzero(np.diff(cells, prepend=-9) != 1)
    return list(zip(cells[starts].tolist(), np.diff(starts, append=len(cells)).tolist(), strict=True))
