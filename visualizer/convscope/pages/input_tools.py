"""Painting on the input, and cropping it."""

import math
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.grid_view import GridView
from convscope.state.session import Session
from convscope_core.document import edits
from convscope_core.document.document import Document
from convscope_core.document.traces import input_array
from convscope_core.ops.geometry import Pair

BRUSH_RADIUS = 6


def _pixel(grid_view: GridView, point: QPointF) -> Pair:
    """Return the real pixel nearest to a point."""
    row, column = (
        min(max(math.floor((at - axis.before) / axis.spread), 0), axis.size - 1)
        for axis, at in zip(grid_view.frame.axes, grid_view.position_at(point), strict=True)
    )
    return row, column


class Brush:
    """The tool that paints one value on the input. A stroke is one edit."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.value = 0.0
        self._stroke: object = None
        self._last: Pair | None = None

    def drag(self, grid_view: GridView, start: QPointF, point: QPointF) -> None:
        here = _pixel(grid_view, point)
        if here == self._last:
            return
        if self._last is None:
            self._stroke = object()
        last = self._last or here
        self._last = here
        # On a photo one pixel would be too fine to see.
        radius = int(BRUSH_RADIUS / grid_view.cell)
        disc = np.argwhere(np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius + 0.3) - radius
        path = np.linspace(last, here, math.ceil(math.dist(last, here) / max(radius / 2, 1)) + 1).round().astype(int)

        def paint(document: Document) -> Document:
            rows, columns = np.clip((path[:, None] + disc).reshape(-1, 2), 0, np.subtract(document.plane, 1)).T
            where = (np.array(grid_view.channels)[:, None], rows, columns)
            return edits.with_input_at(document, input_array(document).values, where, np.array(self.value))

        self._session.edit(paint, self._stroke)

    def drop(self) -> None:
        self._last = None

    def draw(self, canvas: Canvas, grid_view: GridView) -> None:
        """Draw nothing, since a stroke shows in the input itself."""


class Crop:
    """The tool that keeps the dragged rectangle of the input."""

    def __init__(self, session: Session, done: Callable[[], object]) -> None:
        self._session = session
        self._done = done
        self._region: tuple[range, range] | None = None

    def drag(self, grid_view: GridView, start: QPointF, point: QPointF) -> None:
        rows, columns = (
            range(min(ends), max(ends) + 1)
            for ends in zip(_pixel(grid_view, start), _pixel(grid_view, point), strict=True)
        )
        self._region = rows, columns

    def drop(self) -> None:
        region = self._region
        self._region = None
        if region and len(region[0]) * len(region[1]) > 1:
            self._session.edit(lambda document: edits.cropped(document, *region))
            self._done()

    def draw(self, canvas: Canvas, grid_view: GridView) -> None:
        if not self._region:
            return
        theme = canvas.theme
        rows, columns = self._region
        down, across = grid_view.frame.axes
        top, left = down.position(rows.start), across.position(columns.start)
        height, width = down.position(rows[-1]) + 1 - top, across.position(columns[-1]) + 1 - left
        rect = grid_view.rect(top, left, height, width)
        grid_view.outline(canvas, rect, theme.accent, 2.5)
        canvas.box(QRectF(rect.left(), rect.top() - 24, 92, 20), theme.accent, radius=5)
        size_text = f"{len(rows)} × {len(columns)}"
        canvas.text(rect.left() + 46, rect.top() - 14, size_text, 12, theme.on_accent, bold=True, align="centre")
