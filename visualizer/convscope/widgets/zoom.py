"""The controls grow in a large window. They do so in a few steps, since each one restyles every widget."""

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QApplication, QWidget

_STEPS = ((QSize(2400, 1300), 1.5), (QSize(1800, 950), 1.2))
_NATURAL_SIZE = "naturalSize"

_zoom = 1.0


def zoom_for(window: QSize) -> float:
    return next((zoom for least, zoom in _STEPS if window.expandedTo(least) == window), 1.0)


def current_zoom() -> float:
    return _zoom


def zoomed(length: float) -> int:
    return round(length * _zoom)


def fix_size(widget: QWidget, width: int = 0, height: int = 0) -> None:
    """Fix the sides that are given, as they are before zooming."""
    widget.setProperty(_NATURAL_SIZE, QSize(width, height))
    if width:
        widget.setFixedWidth(zoomed(width))
    if height:
        widget.setFixedHeight(zoomed(height))


def set_zoom(zoom: float) -> None:
    """Resize the controls that have fixed sizes. The type follows when the theme is next applied."""
    global _zoom
    _zoom = zoom
    for widget in QApplication.allWidgets():
        if (size := widget.property(_NATURAL_SIZE)) is not None:
            fix_size(widget, size.width(), size.height())
