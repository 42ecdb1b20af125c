"""A square to draw in with the pointer."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from convscope.figures.canvas import Canvas
from convscope.widgets.controls import describe
from convscope.widgets.style import current_theme
from convscope.widgets.zoom import current_zoom, fix_size, zoomed
from convscope_core.util.arrays import Array

STROKE = 14


class DrawingPad(QWidget):
    """White paper that the pointer draws on in black. `pixels` gives the drawing."""

    drawn = Signal()

    def __init__(self, width: int, height: int) -> None:
        super().__init__()
        fix_size(self, width, height)
        self.setCursor(Qt.CursorShape.CrossCursor)
        describe(self, "Drawing pad", "Draw with the left button; the right button clears")
        self._paper = QImage(width, height, QImage.Format.Format_Grayscale8)
        self._paper.fill(Qt.GlobalColor.white)
        self._last: QPointF | None = None

    @property
    def pixels(self) -> Array:
        rows = np.frombuffer(self._paper.constBits(), np.uint8).reshape(self._paper.height(), -1)
        return rows[:, : self._paper.width()].copy()

    def clear(self) -> None:
        self._paper.fill(Qt.GlobalColor.white)
        self._last = None
        self.update()
        self.drawn.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self.clear()
        else:
            self._last = event.position() / current_zoom() + QPointF(0.1, 0)
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position() / current_zoom()
        if self._last is not None:
            with QPainter(self._paper) as painter:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                painter.setPen(QPen(Qt.GlobalColor.black, STROKE, c=Qt.PenCapStyle.RoundCap))
                painter.drawLine(self._last, point)
            self._last = point
            self.update()
            self.drawn.emit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            canvas = Canvas(painter, current_theme())
            rect = QRectF(self.rect())
            painter.drawImage(rect, self._paper)
            canvas.box(rect.adjusted(0.5, 0.5, -0.5, -0.5), None, canvas.theme.faint, dashed=True)
            if self._last is None:
                canvas.text(rect.center().x(), rect.center().y(), "Draw here", zoomed(14), "#596379", align="centre")
