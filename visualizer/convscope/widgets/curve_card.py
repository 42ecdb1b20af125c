"""A card with one training curve, and those of earlier runs behind it."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, Qt
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout

from convscope.figures.canvas import colour
from convscope.figures.theme import font
from convscope.widgets.controls import describe, label
from convscope.widgets.style import current_theme
from convscope_core.arrays import Array

BINS = 160
MOST_EARLIER = 4
SHORTEST_AXIS = 20


def binned(points: Array, end: float) -> Array:
    """Average points into about as many as the plot can show; drawing every one of a long noisy run takes seconds."""
    points = points[np.isfinite(points[:, 1])]
    starts = np.flatnonzero(np.diff((points[:, 0] * BINS / end).astype(int), prepend=-1))
    if len(points) <= BINS:
        return points
    means = np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
    return np.concatenate((points[:1], means[1:]))


def round_up(value: float) -> float:
    """Axes grow in a few jumps, so that they stand still most of the time."""
    decade = 10 ** np.floor(np.log10(value))
    return float(
        decade * next(step for step in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10) if step * decade >= value * (1 - 1e-9))
    )


class CurveCard(QFrame):
    def __init__(self, title: str, tick_text: Callable[[float], str], top: float | None = None) -> None:
        super().__init__()
        self.setObjectName("card")
        self._tick_text, self._top, self._range = tick_text, top, (0.0, 0.0)
        self.value = label(style="title")
        self.plot = pg.PlotWidget(enableMenu=False)
        describe(self.plot, title)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setMinimumSize(60, 50)
        self._earlier = [self._curve() for _ in range(MOST_EARLIER)]
        self.curve, self._marker = self._curve(), pg.InfiniteLine()
        self.plot.addItem(self._marker)
        head = QHBoxLayout()
        head.setContentsMargins(8, 0, 4, 0)
        head.addWidget(label(title, "title"), 1)
        head.addWidget(self.value)
        column = QVBoxLayout(self)
        column.setContentsMargins(8, 9, 12, 4)
        column.setSpacing(2)
        column.addLayout(head)
        column.addWidget(self.plot, 1)
        self._restyle()

    def _curve(self) -> pg.PlotCurveItem:
        curve = pg.PlotCurveItem(antialias=True)
        curve.setSegmentedLineMode("on")
        self.plot.addItem(curve)
        return curve

    def _restyle(self) -> None:
        theme = current_theme()
        self.plot.setBackground(theme.card)
        self.curve.setPen(pg.mkPen(theme.accent, width=1.8, cosmetic=True))
        self._marker.setPen(pg.mkPen(theme.amber, width=2))
        for age, curve in enumerate(self._earlier):
            curve.setPen(pg.mkPen(colour(theme.muted, 0.7 - 0.13 * age), width=1))
        for side in ("left", "bottom"):
            axis = self.plot.getAxis(side)
            axis.setPen(theme.line if side == "bottom" else None)
            axis.setTickPen(theme.line)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=font(11), tickLength=0, hideOverlappingLabels=False)
            axis.setZValue(-1000)
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
        self.plot.getAxis("left").setGrid(255)
        self.plot.getAxis("left").setWidth(40)

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_marker"):
            self._restyle()
        super().changeEvent(event)

    def show_curves(self, points: Array, earlier: list[Array], last_step: int, marked: int | None) -> None:
        """`earlier` runs come newest first. A long one is cut short while the present run is young."""
        longest = max((each[-1, 0] for each in earlier if len(each)), default=0)
        end = round_up(max(last_step, SHORTEST_AXIS, min(longest, max(4 * last_step, 500))))
        shown = [binned(each[each[:, 0] <= end], end) for each in (points, *earlier[:MOST_EARLIER])]
        first = max((each[:3, 1].max() for each in shown if len(each)), default=2.4)
        # A run that blows up must not flatten the rest.
        top = self._top or round_up(
            min(max((each[:, 1].max() for each in shown if len(each)), default=first), 4 * first, 1e30) or 1
        )
        for curve, each in zip((self.curve, *self._earlier), shown + [points[:0]] * MOST_EARLIER, strict=False):
            if len(each) or curve.xData is None or len(curve.xData):
                curve.setData(each[:, 0], np.minimum(each[:, 1], 2 * top))
        self._marker.setVisible(marked is not None)
        self._marker.setValue(marked or 0)
        if self._range != (end, top):
            self._range = end, top
            self.plot.setRange(xRange=(0, end * 1.07), yRange=(-0.02 * top, 1.08 * top), padding=0)
            self.plot.getAxis("left").setTicks([[(part * top, self._tick_text(part * top)) for part in (0, 0.5, 1)]])
            self.plot.getAxis("bottom").setTicks([[(end / 2, f"step {end / 2:,.0f}"), (end, f"{end:,.0f}")]])
