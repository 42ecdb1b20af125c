"""Where the parts of the matrix figure lie, and what is under the pointer."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.grid_view import GridView, frame_shape, plain_frame
from convscope_core.demos.sharing.matrix import Matrix
from convscope_core.explain.grids import Grid
from convscope_core.ops.geometry import NO_PIXEL, Pair, Window

LARGEST_CELL = 44
SMALLEST_CELL = 9
MAGNIFIED_CELL = 26
"""The size of a cell, with room for its number, in a grid too large to show whole. That is shown round the window."""


@dataclass(frozen=True)
class Block:
    """Rows and columns of equal cells."""

    rect: QRectF
    shape: Pair

    @classmethod
    def fitted(cls, room: QRectF, shape: Pair, stretch: float = 1) -> "Block":
        """Fill the room from its top left, with cells at most `stretch` times as long one way as the other."""
        height, width = min(room.height() / shape[0], LARGEST_CELL), min(room.width() / shape[1], LARGEST_CELL)
        height, width = min(height, stretch * width), min(width, stretch * height)
        return cls(QRectF(room.left(), room.top(), width * shape[1], height * shape[0]), shape)

    @property
    def pitch(self) -> QSizeF:
        return QSizeF(self.rect.width() / self.shape[1], self.rect.height() / self.shape[0])

    def cell(self, row: int, column: int) -> QRectF:
        pitch = self.pitch
        return QRectF(self.rect.topLeft() + QPointF(column * pitch.width(), row * pitch.height()), pitch)

    def row(self, row: int) -> QRectF:
        return self.cell(row, 0).united(self.cell(row, self.shape[1] - 1))

    def cell_at(self, point: QPointF) -> Pair:
        inside = point - self.rect.topLeft()
        pitch = self.pitch
        row, column = int(inside.y() / pitch.height()), int(inside.x() / pitch.width())
        return min(row, self.shape[0] - 1), min(column, self.shape[1] - 1)


@dataclass(frozen=True)
class Pointed:
    """What the pointer picks out: any of an output cell, a pixel and some cells of the kernel."""

    output: Pair | None = None
    pixel: Pair | None = None
    weights: tuple[Pair, ...] = ()


def _grid_view(grid: Grid, frame: Window, channel: int, room: QRectF, middle: tuple[float, float]) -> GridView:
    rows, columns = frame_shape(frame)
    cell = min(room.height() / rows, room.width() / columns, LARGEST_CELL)
    if cell < SMALLEST_CELL:
        cell = MAGNIFIED_CELL
    return GridView.placed(grid, frame, grid.colouring(), channel, room, cell, (middle[0] / rows, middle[1] / columns))


@dataclass(frozen=True)
class MatrixLayout:
    """Where the grids, the matrix W, its vectors x and z, and a dense layer's matrix lie."""

    size: QSizeF
    matrix: Matrix
    cards: tuple[QRectF, QRectF]
    rooms: tuple[QRectF, QRectF, QRectF]
    """The room for the input, the kernel and the output."""
    source: GridView
    kernel: Block
    result: GridView
    sparse: Block
    x: Block
    z: Block
    dense: Block
    dense_words: QRectF

    @classmethod
    def of(cls, size: QSizeF, matrix: Matrix) -> "MatrixLayout":
        area = QRectF(QPointF(), size).adjusted(16, 12, -16, -12)
        stage = matrix.stage
        left = QRectF(area.left(), area.top(), 226, area.height())
        right = area.adjusted(left.width() + 10, 0, 0, 0)
        rooms = []
        top = left.top()
        for share in (0.46, 0.25, 0.29):
            rooms.append(QRectF(left.left() + 16, top + 42, left.width() - 32, share * (left.height() - 3 * 42 - 14)))
            top = rooms[-1].bottom()
        middle = [(outputs.start + outputs.stop - 1) / 2 for outputs in matrix.outputs]
        down, across = (axis.stride * at + axis.span / 2 for axis, at in zip(stage.window.axes, middle, strict=True))
        source = _grid_view(stage.source, stage.window, matrix.channel, rooms[0], (down, across))
        result = _grid_view(
            stage.result, plain_frame(stage.result), matrix.result_channel, rooms[2], (middle[0] + 0.5, middle[1] + 0.5)
        )
        kernel = Block.fitted(rooms[1], (matrix.kernel.shape[0], matrix.kernel.shape[1]))
        kernel.rect.moveCenter(rooms[1].center())

        room = right.adjusted(42, 112, -18, -52)
        rows, columns = matrix.shape
        if columns > 1.6 * rows:
            sparse = Block.fitted(room.adjusted(0, 0, -62, -0.3 * room.height()), matrix.shape, 1.5)
            below = QRectF(room.left(), sparse.rect.bottom() + 18, 0.5 * room.width(), 0)
            below.setBottom(room.bottom())
            dense = Block.fitted(below, matrix.shape)
            words = QRectF(QPointF(dense.rect.right() + 18, below.top()), room.bottomRight())
        else:
            sparse = Block.fitted(room.adjusted(0, 0, -232, 0), matrix.shape, 8)
            words = QRectF(room.right() - 150, room.top(), 150, 140)
            dense = Block.fitted(QRectF(words.bottomLeft(), room.bottomRight()), matrix.shape, 8)
        rect = sparse.rect
        x = Block(QRectF(rect.left(), rect.top() - 36, rect.width(), 28), (1, columns))
        z = Block(QRectF(rect.right() + 10, rect.top(), 52, rect.height()), (rows, 1))
        return cls(
            size=size,
            matrix=matrix,
            cards=(left, right),
            rooms=(rooms[0], rooms[1], rooms[2]),
            source=source,
            kernel=kernel,
            result=result,
            sparse=sparse,
            x=x,
            z=z,
            dense=dense,
            dense_words=words,
        )

    def pointed(self, point: QPointF) -> Pointed:
        """Return what is under a point."""
        matrix = self.matrix
        if self.source.box.contains(point):
            axes = matrix.stage.window.axes
            cell = self.source.cell_at(point)
            row, column = (int(axis.sources(np.array(at))) for axis, at in zip(axes, cell, strict=True))
            return Pointed(pixel=None if NO_PIXEL in (row, column) else (row, column))
        if self.result.box.contains(point):
            return Pointed(output=self.result.cell_at(point))
        if self.kernel.rect.contains(point):
            return Pointed(weights=(self.kernel.cell_at(point),))
        if self.x.rect.contains(point):
            return Pointed(pixel=matrix.input_cells[self.x.cell_at(point)[1]])
        if self.z.rect.contains(point):
            return Pointed(output=matrix.output_cells[self.z.cell_at(point)[0]])
        if self.sparse.rect.contains(point):
            at = self.sparse.cell_at(point)
            return Pointed(matrix.output_cells[at[0]], matrix.input_cells[at[1]], tuple(matrix.entries.get(at, ())))
        return Pointed()
