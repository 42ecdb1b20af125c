"""A block of numbered cells: the one way that any figure draws values large enough to read."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainterPath

from convscope.figures.canvas import Canvas, colour
from convscope.figures.theme import LIGHT, text_width
from convscope_core.explain.colouring import Colouring
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import MINUS, number_text

SMALLEST_TILE = 12
"""The least size at which a cell is a tile. Below it, a cell is a pixel of a picture."""
SMALLEST_TYPE = 8
HATCHING = "#80808898"
_FADED = 0.25
"""How much of its colour a copy in the padding, or a cell that is never read, keeps."""
_MOST_TILES = 260
"""More cells than this are drawn as one ruled picture."""
_MOST_BARE_TILES = 36
"""The same, for cells that are too small for numbers."""
_SHORTER_FORMS = ((4, 4, 9), (4, 2, 9), (3, 3, 6), (3, 2, 6), (2, 2, 5))
"""How many digits a number has: in all, if it is too large to write out, and before its point."""
_LINEAR = np.where(np.arange(256) <= 10, np.arange(256) / 3294.6, ((np.arange(256) / 255 + 0.055) / 1.055) ** 2.4)


@dataclass(frozen=True, eq=False)
class Cells:
    """The values of a block of cells, and the masks that say how each is drawn."""

    values: Array
    """The numbers to show, without noise: (1 or 3, rows, columns)."""
    colouring: Colouring
    spellings: Mapping[float, str] = field(default_factory=dict)
    padding: Array | None = None
    """Which cells are not real, (rows, columns). They are dashed."""
    padding_text: str | None = None
    """What they say in place of their values. Without it they also keep their colours."""
    blank: Array | None = None
    """Which cells are yet to be filled in."""
    unreached: Array | None = None
    """Which cells no window reads. They are hatched."""
    cut: Array | None = None
    """Which cells the edge of the view cuts through. They say nothing, since half of −152 would read as 52."""


def luminance(pixels: Array) -> Array:
    return np.asarray(_LINEAR[pixels] @ (0.2126, 0.7152, 0.0722))


def ink_on(lightness: float) -> str:
    """Return the colour for a number on a cell. Whatever the cell's colour, the contrast is at least 4.5."""
    return "#ffffff" if lightness < 0.18 else "#000000" if lightness < 0.4 else LIGHT.ink


def tile(origin: QPointF, size: float, row: float, column: float) -> QRectF:
    """Return a cell's rectangle, less the gap round it."""
    gap = min(max(size / 44, 0.5), 1.5)
    return QRectF(origin.x() + column * size + gap, origin.y() + row * size + gap, size - 2 * gap, size - 2 * gap)


def corner_radius(size: float) -> float:
    return min(size / 11, 6)


def draw_cells(canvas: Canvas, origin: QPointF, size: float, cells: Cells) -> None:
    theme = canvas.theme
    _, rows, columns = cells.values.shape
    pixels = canvas.colours(cells.colouring, cells.values)
    padding, blank, unreached, cut = (
        np.zeros((rows, columns), bool) if mask is None else mask
        for mask in (cells.padding, cells.blank, cells.unreached, cells.cut)
    )
    card = np.array(canvas.paper)
    faded = padding | unreached
    pixels[faded] = _FADED * pixels[faded] + (1 - _FADED) * card
    pixels[blank | (padding & (cells.padding_text is not None))] = card
    radius = corner_radius(size)
    if rows * columns <= (_MOST_TILES if shows_numbers(size, 1) else _MOST_BARE_TILES):
        # A cell of the card's own colour needs an edge to be seen.
        faint = np.abs(pixels.astype(int) - card).max(axis=2) < 24
        for row, column in np.ndindex(rows, columns):
            edge = theme.line if faint[row, column] and not padding[row, column] else None
            canvas.box(tile(origin, size, row, column), QColor(*pixels[row, column].tolist()), edge, radius=radius)
    else:
        canvas.image(QRectF(origin.x(), origin.y(), columns * size, rows * size), pixels)
        draw_rules(canvas, origin, size, rows, columns, "#40808080")
    for row, column in np.argwhere(padding):
        canvas.box(tile(origin, size, row, column), None, theme.faint, radius=radius, dashed=True)
    if unreached.any():
        area = QPainterPath()
        for row, column in np.argwhere(unreached):
            area.addRect(tile(origin, size, row, column))
        canvas.hatch(area, HATCHING, max(size / 6, 6))
    _draw_numbers(canvas, origin, size, cells, luminance(pixels), padding, blank | cut)


def draw_rules(canvas: Canvas, origin: QPointF, size: float, rows: int, columns: int, tone: str) -> None:
    """Draw hairlines between the cells of a block."""
    thickness = 1 / canvas.pixels_per_unit
    for row in range(rows + 1):
        canvas.painter.fillRect(QRectF(origin.x(), origin.y() + row * size, columns * size, thickness), colour(tone))
    for column in range(columns + 1):
        canvas.painter.fillRect(QRectF(origin.x() + column * size, origin.y(), thickness, rows * size), colour(tone))


def _fitted_texts(
    values: Array, spellings: Mapping[float, str], size: float, lines: int, scale: float
) -> tuple[list[str], int]:
    """Write distinct values in one size of type, giving up digits before legibility.

    `scale` is the top of their colour scale, so that all the slices of one grid are written alike.
    """
    best = min(max(0.27 * size + 3.5, min(0.52 * size, 14)), size / (1.25 * lines + 0.5))
    texts = [""]
    type_size = -1
    forms = _SHORTER_FORMS if (np.abs(values) >= 1e6).any() else _SHORTER_FORMS[::2]
    for digits, exponent_digits, whole_digits in forms:
        shorter = [
            spellings.get(value)
            or number_text(value, digits if abs(value) < 10**whole_digits else exponent_digits, whole_digits)
            for value in values.tolist()
        ]
        # Digits are wider than signs and points, so the longest text need not be the widest.
        widest = max(text_width(text, 100) for text in heapq.nlargest(8, shorter, key=len)) / 100
        # Where one long value sets the size of type, the others gain nothing by losing digits.
        if (larger := int(min(best, 0.82 * size / widest))) > type_size:
            texts = shorter
            type_size = larger
        if type_size >= min(0.8 * best, 12):
            break
    largest = np.abs(values).max()
    if type_size < min(0.8 * best, 11) and 0.002 < largest < 10:
        # Learned weights: the smallest would take the most room, so all get three digits, as in 0.25 or .025.
        decimals, start = (2, "0.") if scale >= 0.25 else (3, ".")
        written = (f"{value:z.{decimals}f}".replace("-", MINUS).replace("0.", start) for value in values.tolist())
        texts = [text if value else "0" for value, text in zip(values, written, strict=True)]
        type_size = int(min(best, 86 * size / text_width(f"{MINUS}0.00", 100)))
    return texts, type_size


def shows_numbers(size: float, channels: int) -> bool:
    """Say whether a cell of this size has room for a number from each channel."""
    return bool(size >= 18 * channels**0.65)


def _draw_numbers(
    canvas: Canvas, origin: QPointF, size: float, cells: Cells, lightness: Array, padding: Array, silent: Array
) -> None:
    lines = len(cells.values)
    if not shows_numbers(size, lines):
        return
    distinct, which = np.unique(cells.values, return_inverse=True)
    texts, type_size = _fitted_texts(distinct, cells.spellings, size, lines, cells.colouring.high)
    if type_size < SMALLEST_TYPE:
        return
    for row, column in np.argwhere(~silent).tolist():
        x, middle = origin.x() + (column + 0.5) * size, origin.y() + (row + 0.5) * size
        if padding[row, column] and cells.padding_text is not None:
            canvas.text(x, middle, cells.padding_text, type_size, canvas.theme.muted, align="centre")
            continue
        ink = ink_on(lightness[row, column])
        for line in range(lines):
            shift = (line - (lines - 1) / 2) * 1.2 * type_size
            canvas.text(x, middle + shift, texts[which[line, row, column]], type_size, ink, align="centre")
