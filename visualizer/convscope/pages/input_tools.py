"""Painting on the input, and cropping it."""

import math
from collections.abc import Callable, Iterable

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.grid_view import GridView
from convscope.state.session import Session
from convscope.widgets.cell_editor import Corner
from convscope_core.document import edits
from convscope_core.document.document import Document
from convscope_core.explain.trace import input_array
from convscope_core.ops.geometry import Pair
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError

BRUSH_RADIUS = 6


def write_weights(document: Document, place: Corner, block: Array, fractions: Iterable[str]) -> Document:
    return edits.with_weights_at(document, (place[0][0], place[1], place[2]), block, fractions)


def write_input(document: Document, place: Corner, block: Array, fractions: Iterable[str]) -> Document:
    (channels, row, column), (height, width) = place, document.plane
    if row + len(block) > height or column + block.shape[1] > width:
        raise InputError(
            f"A {shape_text(block.shape)} block does not fit there. Press Esc and paste it as the whole input."
        )
    where = (np.array(channels), slice(row, row + len(block)), slice(column, column + block.shape[1]))
    return edits.with_input_at(document, input_array(document).values, where, block)


def _channels(channel: int | None) -> slice:
    return slice(None) if channel is None else slice(channel, channel + 1)


def _pixel(grid_view: GridView, point: QPointF) -> Pair:
    """Return the real pixel nearest to a point."""
    row, column = (
        min(max(math.floor((at - axis.before) / axis.spread), 0), axis.size - 1)
        for axis, at in zip(grid_view.frame.axes, grid_view.position_at(point), strict=True)
    )
    return row, column


class Brush:
    def __init__(self, session: Session) -> None:
        self._session, self.value = session, 0.0
        self._stroke: object = None
        self._last: Pair | None = None

    def drag(self, grid_view: GridView, start: QPointF, point: QPointF) -> None:
        here = _pixel(grid_view, point)
        if here == self._last:
            return
        if self._last is None:
            self._stroke = object()
        last, self._last = self._last or here, here
        # On a photo one pixel would be too fine to see.
        radius = int(BRUSH_RADIUS / grid_view.cell)
        disc = np.argwhere(np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius + 0.3) - radius
        path = np.linspace(last, here, math.ceil(math.dist(last, here) / max(radius / 2, 1)) + 1).round().astype(int)

        def paint(document: Document) -> Document:
            rows, columns = np.clip((path[:, None] + disc).reshape(-1, 2), 0, np.subtract(document.plane, 1)).T
            where = (_channels(grid_view.channel), rows, columns)
            return edits.with_input_at(document, input_array(document).values, where, np.array(self.value))

        self._session.edit(paint, self._stroke)

    def drop(self) -> None:
        self._last = None

    def draw(self, canvas: Canvas, grid_view: GridView) -> None:
        """A stroke shows in the input itself."""


class Crop:
    def __init__(self, session: Session, done: Callable[[], object]) -> None:
        self._session, self._done = session, done
        self._region: tuple[range, range] | None = None

    def drag(self, grid_view: GridView, start: QPointF, point: QPointF) -> None:
        rows, columns = (
            range(min(ends), max(ends) + 1)
            for ends in zip(_pixel(grid_view, start), _pixel(grid_view, point), strict=True)
        )
        self._region = rows, columns

    def drop(self) -> None:
        region, self._region = self._region, None
        if region and len(region[0]) * len(region[1]) > 1:
            self._session.edit(lambda document: edits.cropped(document, *region))
            self._done()

    def draw(self, canvas: Canvas, grid_view: GridView) -> None:
        if self._region:
            (rows, columns), (down, across), theme = self._region, grid_view.frame.axes, canvas.theme
            corner = down.position(rows.start), across.position(columns.start)
            rect = grid_view.rect(
                *corner, down.position(rows[-1]) + 1 - corner[0], across.position(columns[-1]) + 1 - corner[1]
            )
            grid_view.outline(canvas, rect, theme.accent, 2.5)
            canvas.box(QRectF(rect.left(), rect.top() - 24, 92, 20), theme.accent, radius=5)
            canvas.text(
                rect.left() + 46, rect.top() - 14, f"{len(rows)} × {len(columns)}", 12, theme.on_accent, True, "centre"
            )
