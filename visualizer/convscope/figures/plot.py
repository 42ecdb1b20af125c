"""The painter of plots: a pair of axes, and the ways to draw a function on them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt

from convscope.figures.canvas import Canvas, colour
from convscope.figures.formula import Word, draw_formula
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import number_text

LABEL = 14
FEW_POINTS = 200
"""The most points that a curve has before it is thinned."""
_Numbers = TypeVar("_Numbers", float, Array)


def value_range(*curves: Array) -> tuple[float, float]:
    """Return ends that hold zero and every value, rounded outwards to be easy to read."""
    low, high = min(0, *(float(each.min()) for each in curves)), max(0, *(float(each.max()) for each in curves))
    if high - low < 1e-9:
        return 0, 1
    step = 10.0 ** math.floor(math.log10(max(-low, high))) / 2
    return math.floor(low / step + 0.02) * step, math.ceil(high / step - 0.02) * step


def draw_title(canvas: Canvas, x: float, middle: float, title: Word, remark: str, room: float) -> None:
    end = draw_formula(canvas, x, middle, title._replace(bold=True), 17) + 10
    canvas.text(end, middle, remark, 14, canvas.theme.muted, room=x + room - end)


@dataclass(frozen=True)
class Plot:
    """A rectangle that stands for a range of places `across` and a range of values `up`."""

    rect: QRectF
    across: tuple[float, float]
    up: tuple[float, float]

    def _x(self, places: _Numbers) -> _Numbers:
        return self.rect.left() + (places - self.across[0]) / (self.across[1] - self.across[0]) * self.rect.width()

    def _y(self, values: _Numbers) -> _Numbers:
        return self.rect.bottom() - (values - self.up[0]) / (self.up[1] - self.up[0]) * self.rect.height()

    def point(self, place: float, value: float) -> QPointF:
        return QPointF(self._x(place), self._y(value))

    def read(self, point: QPointF) -> tuple[float, float]:
        """Return the place and the value under a point."""
        first, last = self.across
        low, high = self.up
        rect = self.rect
        return (
            first + (point.x() - rect.left()) / rect.width() * (last - first),
            low + (rect.bottom() - point.y()) / rect.height() * (high - low),
        )

    def strip(self, first: float, last: float) -> QRectF:
        """Return the plot's full height between two places."""
        corners = self.point(first, self.up[1]), self.point(last, self.up[0])
        return QRectF(*corners).intersected(self.rect)

    def level(self, canvas: Canvas, value: float, tone: str, width: float = 1) -> None:
        """Rule a line across the plot."""
        canvas.line(self.point(self.across[0], value), self.point(self.across[1], value), tone, width)

    def upright(self, canvas: Canvas, place: float, tone: str, width: float = 1, dashed: bool = False) -> None:
        """Rule a line down the plot."""
        canvas.line(self.point(place, self.up[1]), self.point(place, self.up[0]), tone, width, dashed)

    def label_place(self, canvas: Canvas, place: float, text: str, size: int = LABEL) -> None:
        canvas.text(self._x(place), self.rect.bottom() + size + 1, text, size, canvas.theme.muted, align="centre")

    def label_value(self, canvas: Canvas, value: float, text: str, size: int = LABEL) -> None:
        canvas.text(self.rect.left() - size / 2, self._y(value), text, size, canvas.theme.muted, align="right")

    def draw_cross(self, canvas: Canvas, tone: str) -> None:
        """Draw bare axes through the origin."""
        self.level(canvas, 0, tone)
        self.upright(canvas, 0, tone)

    def draw_axes(self, canvas: Canvas, ticks: Iterable[float], name: str = "") -> None:
        """Draw the grid and the labels of values. With a `name` for the horizontal axis, its ticks are labelled too."""
        theme = canvas.theme
        rect = self.rect
        for tick in ticks:
            self.upright(canvas, tick, theme.well)
            if name:
                self.label_place(canvas, tick, number_text(tick))
        self.level(canvas, 0, theme.faint, 1.2)
        canvas.text(rect.right() + 4, rect.bottom() + 15, name, LABEL, theme.muted, align="right")
        for value in {0, *self.up}:
            if value == 0 or abs(self._y(value) - self._y(0)) > LABEL:
                self.label_value(canvas, value, number_text(value, 3))

    def _points(self, places: Array, values: Array, thinned: bool = False) -> list[QPointF]:
        shown = (places >= self.across[0]) & (places <= self.across[1])
        x, y = self._x(places[shown]), self._y(values[shown])
        if thinned and len(y) > FEW_POINTS:
            # Stroking is slow, so only corners are kept, and a point each time the curve has bent enough to see.
            bends = np.abs(np.diff(y, 2))
            corners = np.abs(np.diff(bends, prepend=0)) > 0.01
            bent = np.diff(np.floor(np.cumsum(np.sqrt(bends))), prepend=0) > 0
            kept = np.concatenate(([True], corners | bent, [True]))
            x, y = x[kept], y[kept]
        return list(map(QPointF, x.tolist(), y.tolist()))

    def curve(self, canvas: Canvas, places: Array, values: Array, tone: str, width: float = 2.5) -> None:
        canvas.polyline(self._points(places, values, thinned=True), tone, width)

    def shade(self, canvas: Canvas, places: Array, values: Array, tone: str, alpha: float) -> None:
        if points := self._points(places, values, thinned=True):
            zero = self.point(0, 0).y()
            canvas.painter.setPen(Qt.PenStyle.NoPen)
            canvas.painter.setBrush(colour(tone, alpha))
            canvas.painter.drawPolygon([QPointF(points[0].x(), zero), *points, QPointF(points[-1].x(), zero)])

    def bars(self, canvas: Canvas, places: Array, values: Array, tone: str, width: float) -> None:
        zero = self.point(0, 0).y()
        for top in self._points(places, values):
            bar = QRectF(top.x() - width / 2, top.y(), width, zero - top.y())
            canvas.painter.fillRect(bar.normalized(), colour(tone))

    def stems(self, canvas: Canvas, places: Array, values: Array, tone: str, hollow: bool = False) -> None:
        """Draw a sequence as stems.

        Hollow heads are larger, so that two sequences can share a place and both be seen.
        """
        places, values = places[values != 0], values[values != 0]
        self.bars(canvas, places, values, tone, 2)
        for top in self._points(places, values):
            if hollow:
                canvas.dot(top, 7.5, None, tone, width=2.2)
            else:
                canvas.dot(top, 4.5, tone)

    def arrow(self, canvas: Canvas, place: float, area: float, tone: str, width: float = 3) -> None:
        """Draw an impulse as tall as its area."""
        foot = self.point(place, 0)
        tip = self.point(place, area)
        back = math.copysign(min(11, abs(foot.y() - tip.y())), area)
        canvas.line(foot, tip, tone, width)
        canvas.polyline([tip + QPointF(-0.6 * back, back), tip, tip + QPointF(0.6 * back, back)], tone, width)
