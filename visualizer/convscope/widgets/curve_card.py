"""A card with one training curve, and those of earlier runs behind it."""

from collections.abc import Callable

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QVBoxLayout, QWidget

from convscope.figures.canvas import Canvas, colour
from convscope.figures.plot import Plot
from convscope.figures.theme import font, text_width
from convscope.widgets.controls import describe, label
from convscope.widgets.figure_widget import card_scale
from convscope.widgets.style import current_theme
from convscope_core.util.arrays import Array

BINS = 160
EARLIER_COLOURS = ("#14a394", "#d6609f", "#8791a5", "#9a9a2e")
"""The earlier runs' colours. They show on both themes, and none has another meaning in the figures."""
MOST_EARLIER = len(EARLIER_COLOURS)
SHORTEST_AXIS = 20
_ROUND_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10)
TITLE_TYPE = 14
TICK_TYPE = 11
Ticks = list[tuple[float, str]]


def binned(points: Array, end: float) -> Array:
    """Average points into about as many as the plot can show; drawing every one of a long noisy run takes seconds."""
    points = points[np.abs(points[:, 1]) < 1e300]  # Neither NaN, nor so large that a sum overflows.
    starts = np.flatnonzero(np.diff((points[:, 0] * BINS / end).astype(int), prepend=-1))
    if len(points) <= BINS:
        return points
    means = np.add.reduceat(points, starts) / np.diff(starts, append=len(points))[:, None]
    return np.concatenate((points[:1], means[1:]))


def round_up(value: float) -> float:
    """Round an axis's end up to one of a few values in each decade, so that it stands still most of the time."""
    decade = 10 ** np.floor(np.log10(value))
    step = next(step for step in _ROUND_STEPS if step * decade >= value * (1 - 1e-9))
    return float(decade * step)


class _Key(QWidget):
    """The legend of the earlier runs. It is in the lower right corner, which a rising curve leaves free."""

    def __init__(self) -> None:
        super().__init__()
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.entries: list[tuple[str, str]] = []

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            self.draw(Canvas(painter, current_theme()))

    def draw(self, canvas: Canvas) -> None:
        if not self.entries:
            return
        theme = canvas.theme
        scale = card_scale(self)
        right = self.width() - 4
        pitch = 14 * scale
        size = round(TICK_TYPE * scale)
        widest = min(max(text_width(title, size) for title, _ in self.entries), self.width() - 130 * scale)
        left, top = right - widest - 62 * scale, self.height() - 27 * scale - pitch * len(self.entries)
        canvas.box(QRectF(left - 4, top, right - left + 8, pitch * len(self.entries)), colour(theme.card, 0.85))
        for row, ((title, value), ink) in enumerate(zip(self.entries, EARLIER_COLOURS, strict=False)):
            middle = top + (row + 0.5) * pitch
            canvas.line(QPointF(left, middle), QPointF(left + 14, middle), ink, 2)
            canvas.text(left + 19, middle, title, size, theme.muted, room=widest + 1)
            canvas.text(right, middle, value, size, theme.muted, align="right")


class _LivePlot(pg.PlotWidget):  # type: ignore[misc]
    """The plot of a curve card.

    pyqtgraph paints the curves on screen, where they grow. An export gets them from `draw`, as vectors.
    """

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self._steps: Ticks = []
        self._values: Ticks = []

    def set_ticks(self, steps: Ticks, values: Ticks) -> None:
        self._steps = steps
        self._values = values
        self.getAxis("bottom").setTicks([steps])
        self.getAxis("left").setTicks([values])

    def draw(self, canvas: Canvas) -> None:
        box = self.getViewBox()
        size = round(TICK_TYPE * card_scale(self))
        plot = Plot(box.sceneBoundingRect(), *box.viewRange())
        for step, text in self._steps:
            plot.label_place(canvas, step, text, size)
        for value, text in self._values:
            plot.level(canvas, value, canvas.theme.line)
            plot.label_value(canvas, value, text, size)
        with canvas.clipped(plot.rect):
            for item in self.getPlotItem().items:
                if isinstance(item, pg.PlotCurveItem):
                    pen = item.opts["pen"]
                    steps, values = item.getData()
                    plot.curve(canvas, steps, values, pen.color().name(QColor.NameFormat.HexArgb), pen.widthF())
                elif item.isVisible():
                    plot.upright(canvas, item.value(), item.pen.color().name(), item.pen.widthF())


class CurveCard(QFrame):
    """A titled plot of one quantity against the training step, with its latest value."""

    def __init__(self, title: str, tick_text: Callable[[float], str], top: float | None = None) -> None:
        super().__init__()
        self.setObjectName("card")
        self._tick_text = tick_text
        self._top = top
        self._range = (0.0, 0.0)
        self._scale = 1.0
        self.title = label(title, "title")
        self.value = label(style="title")
        self.plot = _LivePlot()
        describe(self.plot, title)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.setMinimumSize(60, 50)
        self._earlier = [self._curve() for _ in range(MOST_EARLIER)]
        self.curve = self._curve()
        self._marker = pg.InfiniteLine()
        self.plot.addItem(self._marker)
        self.key = _Key()
        over = QVBoxLayout(self.plot)
        over.setContentsMargins(0, 0, 0, 0)
        over.addWidget(self.key)
        head = QHBoxLayout()
        head.setContentsMargins(8, 0, 4, 0)
        head.addWidget(self.title, 1)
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
        for each in (self.title, self.value):
            each.setStyleSheet(f"font-size: {round(TITLE_TYPE * self._scale)}px")
        self.plot.setBackground(theme.card)
        self.curve.setPen(pg.mkPen(theme.accent, width=1.8, cosmetic=True))
        self._marker.setPen(pg.mkPen(theme.amber, width=2))
        for ink, curve in zip(EARLIER_COLOURS, self._earlier, strict=True):
            curve.setPen(pg.mkPen(colour(ink, 0.8), width=1))
        for side in ("left", "bottom"):
            axis = self.plot.getAxis(side)
            axis.setPen(None)
            axis.setTickPen(theme.line)
            axis.setTextPen(theme.muted)
            axis.setStyle(tickFont=font(round(TICK_TYPE * self._scale)), tickLength=0, hideOverlappingLabels=False)
            axis.setZValue(-1000)
            axis.setCacheMode(axis.CacheMode.DeviceCoordinateCache)
        self.plot.getAxis("left").setGrid(255)
        self.plot.getAxis("left").setWidth(40 * self._scale)
        self.plot.getAxis("bottom").setHeight(20 * self._scale)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._scale != card_scale(self):
            self._scale = card_scale(self)
            self._restyle()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and hasattr(self, "_marker"):
            self._restyle()
        super().changeEvent(event)

    def show_key(self, entries: list[tuple[str, str]]) -> None:
        """Give a name and a final value for each earlier curve."""
        if entries != self.key.entries:
            self.key.entries = entries
            describe(self.plot, self.plot.accessibleName(), "; ".join(f"{name}: {value}" for name, value in entries))
            self.key.update()

    def show_curves(self, points: Array, earlier: list[Array], last_step: int, marked: int | None) -> None:
        """Plot the (step, value) points of the present run and of earlier ones.

        `earlier` runs come newest first. A long one is cut short while the present run is young.
        """
        longest = max((each[-1, 0] for each in earlier if len(each)), default=0)
        end = round_up(max(last_step, SHORTEST_AXIS, min(longest, max(4 * last_step, 500))))
        shown = [binned(each[each[:, 0] <= end], end) for each in (points, *earlier[:MOST_EARLIER])]
        first = max((each[0, 1] for each in shown if len(each)), default=2.4)
        # A run that blows up must not flatten the rest.
        highest = max((each[:, 1].max() for each in shown if len(each)), default=first)
        top = self._top or round_up(np.clip(min(highest, 4 * first), 1e-6, 1e30))
        for curve, each in zip((self.curve, *self._earlier), shown + [points[:0]] * MOST_EARLIER, strict=False):
            if len(each) or curve.xData is None or len(curve.xData):
                curve.setData(each[:, 0], np.clip(each[:, 1], 0, 2 * top))
        self._marker.setVisible(marked is not None)
        self._marker.setValue(marked or 0)
        if self._range != (end, top):
            self._range = end, top
            self.plot.setRange(xRange=(0, end * 1.07), yRange=(-0.08 * top, 1.09 * top), padding=0)
            steps = [(end / 2, f"step {end / 2:,.0f}"), (end, f"{end:,.0f}")]
            self.plot.set_ticks(steps, [(part * top, self._tick_text(part * top)) for part in (0, 0.5, 1)])
