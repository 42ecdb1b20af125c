"""Painting a page on any device. `QWidget.render` would give cached pixmaps, and buttons."""

from typing import Protocol, runtime_checkable

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QImage, QPainter
from PySide6.QtWidgets import QAbstractButton, QLabel, QWidget

from convscope.figures.canvas import Canvas, LayerCache, colour
from convscope.pages.page import Page
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.style import current_theme


@runtime_checkable
class _Drawn(Protocol):
    """A widget that can draw itself on a canvas."""

    def draw(self, canvas: Canvas) -> None: ...


def figure_area(page: Page) -> QRect:
    """Return the part of a page that is neither sidebar nor transport."""
    area = page.column.geometry()
    if page.transport.isVisible():
        area.setBottom(page.transport.y() - 1)
    return area


def paint_page(painter: QPainter, page: Page, layers: LayerCache | None = None) -> None:
    """Paint `figure_area` at the painter's origin."""
    canvas = Canvas(painter, current_theme(), layers)
    area = figure_area(page)
    painter.save()
    painter.translate(-area.topLeft())
    painter.fillRect(area, colour(canvas.theme.page))
    for child in _visible_children(page):
        if child not in (page.form, page.transport):
            _paint_widget(canvas, child)
    painter.restore()


def blank_image(size: QSize) -> QImage:
    image = QImage(size, QImage.Format.Format_RGB32)
    image.fill(colour(current_theme().page))
    return image


def page_image(page: Page, scale: float) -> QImage:
    image = blank_image(figure_area(page).size() * scale)
    with QPainter(image) as painter:
        painter.scale(scale, scale)
        paint_page(painter, page)
    return image


def _visible_children(widget: QWidget) -> list[QWidget]:
    return [
        child
        for child in widget.children()
        if isinstance(child, QWidget) and child.isVisible() and not child.isWindow()
        if not isinstance(child, QAbstractButton)
    ]


def _paint_widget(canvas: Canvas, widget: QWidget) -> None:
    painter = canvas.painter
    area = QRectF(widget.rect())
    with canvas.clipped(QRectF(widget.geometry())):
        painter.translate(widget.pos())
        if isinstance(widget, FigureWidget):
            # Its only children are editors, whose cells it has drawn.
            painter.scale(widget.scale, widget.scale)
            widget.draw(canvas)
            return
        if isinstance(widget, _Drawn):
            widget.draw(canvas)
        elif isinstance(widget, QLabel):
            painter.setFont(widget.font())
            painter.setPen(widget.palette().color(widget.foregroundRole()))
            flags = int(widget.alignment())
            if widget.wordWrap():
                flags |= int(Qt.TextFlag.TextWordWrap)
            painter.drawText(QRectF(widget.contentsRect()), flags, widget.text())
        elif widget.objectName() == "card":
            canvas.card(area.adjusted(0.5, 0.5, -0.5, -0.5))
        elif widget.objectName() in ("banner", "question"):
            canvas.box(area, canvas.theme.accent_wash)
        for child in _visible_children(widget):
            _paint_widget(canvas, child)
