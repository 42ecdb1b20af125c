"""The band above the figure that holds a lesson step's words."""

import math

from PySide6.QtCore import QRectF, QSizeF
from PySide6.QtGui import QResizeEvent

from convscope.figures.canvas import Canvas
from convscope.figures.caption import Caption
from convscope.widgets.figure_widget import FigureWidget

MOST_HEIGHT = 220


class CaptionWidget(FigureWidget):
    """Shows a caption, and is as tall as that needs."""

    natural_size = QSizeF(1280, 2)

    def __init__(self) -> None:
        super().__init__("Caption")
        self.setFocusPolicy(self.focusPolicy().NoFocus)
        self.setMinimumWidth(300)
        self.caption: Caption | None = None
        self.hide()

    @property
    def scale(self) -> float:
        return max(self.width() / self.natural_size.width(), 1)

    def show_caption(self, caption: Caption | None) -> None:
        self.caption = caption
        self.setVisible(caption is not None)
        self.setAccessibleDescription(f"{caption.title}. {caption.text}" if caption else "")
        self._fit()
        self.update()

    def _fit(self) -> None:
        if self.caption:
            height = self.caption.height(self.figure_size.width())
            self.setFixedHeight(math.ceil(min(height, MOST_HEIGHT) * self.scale))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def draw(self, canvas: Canvas) -> None:
        if caption := self.caption:
            area = QRectF(0, 0, self.figure_size.width(), self.figure_size.height())
            canvas.layer(caption, area, canvas.theme.card, lambda inner: caption.draw(inner, area))
