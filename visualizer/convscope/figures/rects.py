"""Placing a picture in the room that it has."""

from PySide6.QtCore import QRectF


def fitted(rect: QRectF, rows: int, columns: int) -> QRectF:
    """Return the largest grid of square cells that fits in a rectangle, centred there."""
    cell = min(rect.width() / columns, rect.height() / rows)
    inner = QRectF(0, 0, columns * cell, rows * cell)
    inner.moveCenter(rect.center())
    return inner
