"""The widget that holds a figure, and scales it with the window."""

import time

from PySide6.QtCore import QPointF, QRect, QRectF, QSizeF, Qt, QTimer
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent, QSinglePointEvent
from PySide6.QtWidgets import QApplication, QWidget

from convscope.figures.canvas import Canvas, LayerCache
from convscope.widgets.style import current_theme

FRAME_BUDGET_SECONDS = 0.02
TIGHTEST = 0.77
"""The smallest part of its natural size at which a figure is laid out. With less room, it is scaled down."""


def card_scale(card: QWidget) -> float:
    """Return how much the type on a small card grows with the window, as the figure above it does."""
    size = card.window().size()
    return round(max(min(size.width() / 1280, size.height() / 720), 1), 1)


class FigureWidget(QWidget):
    """A widget that paints a figure. A subclass implements `draw`, in the units of `figure_size`."""

    natural_size = QSizeF(1180, 720)
    """The size that the figure is designed for. A larger widget enlarges the figure, type and all."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)
        self.setMinimumSize((self.natural_size * 0.3).toSize())
        self._layers = LayerCache()
        self._enlarged = False

    @property
    def scale(self) -> float:
        fit = min(self.width() / self.natural_size.width(), self.height() / self.natural_size.height())
        tightest = fit / TIGHTEST
        return tightest if self._enlarged else max(fit, min(tightest, 1))

    def set_enlarged(self, enlarged: bool) -> None:
        """Make the type as large as the layout can bear, for a hall, or put it back."""
        if enlarged != self._enlarged:
            self._enlarged = enlarged
            QApplication.sendEvent(self, QResizeEvent(self.size(), self.size()))
            self.update()

    @property
    def figure_size(self) -> QSizeF:
        return QSizeF(self.size()) / self.scale

    def point(self, event: QSinglePointEvent) -> QPointF:
        """Return where an event lies, in the figure's units."""
        return event.position() / self.scale

    def on_screen(self, rect: QRectF) -> QRect:
        """Convert a rectangle from the figure's units to the widget's."""
        return QRectF(rect.topLeft() * self.scale, rect.size() * self.scale).toRect()

    def draw(self, canvas: Canvas) -> None:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.scale(self.scale, self.scale)
            canvas = Canvas(painter, current_theme(), self._layers, time.monotonic() + FRAME_BUDGET_SECONDS)
            self.draw(canvas)
        self._layers.end_frame()
        if canvas.unfinished:
            QTimer.singleShot(0, self, self.update)
