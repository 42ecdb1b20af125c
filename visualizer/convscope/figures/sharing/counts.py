"""The figure that weighs a dense layer against a convolution."""

import math
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.canvas import Canvas, colour
from convscope.figures.cells import draw_rules
from convscope.figures.formula import Word, draw_formula
from convscope_core.demos.sharing.counts import ZOOM, Counts, count_words, memory_words
from convscope_core.util.arrays import shape_text
from convscope_core.util.numbers import counted

_TILES = math.isqrt(ZOOM)
_UNITS_DRAWN = 6
_FINEST_GRID = 16


def _draw_image(canvas: Canvas, room: QRectF, counts: Counts) -> QRectF:
    """Draw the image, larger as it grows though far from in proportion, and return where it lies."""
    side = room.height() * (0.45 + 0.55 * math.log1p(counts.side) / math.log1p(counts.setup.side))
    image = QRectF(room.left(), room.center().y() - side / 2, side, side)
    cells = min(counts.side, _FINEST_GRID)
    for behind in reversed(range(min(counts.setup.channels, 3))):
        canvas.box(image.translated(4 * behind, -4 * behind), canvas.theme.well, canvas.theme.muted)
    draw_rules(canvas, image.topLeft(), side / cells, cells, cells, canvas.theme.faint)
    return image


def _draw_dense(canvas: Canvas, room: QRectF, counts: Counts) -> None:
    image = _draw_image(canvas, room, counts)
    count = min(counts.setup.units, _UNITS_DRAWN)
    tone = canvas.theme.accent
    for place in range(count):
        unit = QPointF(room.right() - 6, room.top() + (place + 0.5) / count * room.height())
        for down, across in np.ndindex(3, 2):
            pixel = image.topLeft() + QPointF(0.25 + 0.5 * across, 0.1 + 0.4 * down) * image.width()
            canvas.line(pixel, unit, f"#70{tone[1:]}")
        canvas.dot(unit, 6, tone)


def _draw_shared(canvas: Canvas, room: QRectF, counts: Counts) -> None:
    image = _draw_image(canvas, room, counts)
    tone = canvas.theme.amber
    side = image.width() * min(counts.setup.kernel / min(counts.side, _FINEST_GRID), 1)
    window = QRectF(image.topLeft(), QSizeF(side, side))
    unit = QPointF(room.right() - 6, room.center().y())
    for corner in (window.topRight(), window.bottomRight()):
        canvas.line(corner, unit, tone, 1.5)
    canvas.box(window, colour(tone, 0.6), tone, width=2)
    canvas.dot(unit, 6, tone)


def _draw_layer(canvas: Canvas, card: QRectF, counts: Counts, dense: bool) -> None:
    theme = canvas.theme
    setup = counts.setup
    if dense:
        title = "Dense layer"
        how = "every unit reads every pixel"
        weights = counts.dense
        side = counts.side
        count = setup.units
    else:
        title = "Convolution"
        how = "the same few weights, everywhere"
        weights = counts.shared
        side = setup.kernel
        count = setup.filters
    canvas.card(card)
    end = canvas.text(card.left() + 18, card.top() + 24, title, 18, bold=True)
    canvas.text(card.left() + 28 + end, card.top() + 24, how, 15, theme.muted)
    height = min(card.height() - 84, 0.24 * card.width())
    sketch = QRectF(card.left() + 20, card.center().y() + 16 - height / 2, 1.4 * height, height)
    (_draw_dense if dense else _draw_shared)(canvas, sketch, counts)
    x, middle = sketch.right() + 20, sketch.center().y()
    factors = f"{shape_text((side, side, setup.channels))} × {counted(count, 'unit' if dense else 'filter')}"
    lines = (
        (-48, Word(factors), 19),
        (-4, Word(f"{weights:,}", theme.accent if dense else theme.amber_ink, bold=True), 44),
        (34, Word(f"weights, and {counted(count, 'bias', 'es')}"), 17),
        (58, Word(f"{memory_words(weights)} as 32-bit floats", theme.muted), 15),
    )
    for down, word, size in lines:
        draw_formula(canvas, x, middle + down, word, size, room=card.right() - 16 - x)


class _Layer(NamedTuple):
    """One of the two layers that are compared."""

    weights: int
    name: str
    tone: str
    ink: str


def _verdict(large: _Layer, small: _Layer) -> list[Word] | str:
    if large.weights == small.weights:
        return "Both need the same"
    ratio = large.weights / small.weights
    times = f"{ratio:,.0f}" if ratio >= 100 else f"{ratio:.3g}"
    is_exact = float(times.replace(",", "")) == ratio
    return [
        Word(f"The {large.name} needs " if is_exact else f"The {large.name} needs about "),
        Word(f"{times} times", large.ink, bold=True),
        Word(" as many weights"),
    ]


def _draw_zooms(canvas: Canvas, card: QRectF, counts: Counts) -> None:
    """Draw both counts with area standing for weights.

    Each square is one tile of the square before it, until the smaller layer shows.
    """
    theme = canvas.theme
    levels = counts.zooms
    layers = [
        _Layer(counts.dense, "dense layer", theme.accent, theme.accent),
        _Layer(counts.shared, "convolution", theme.amber, theme.amber_ink),
    ]
    large, small = sorted(layers, key=lambda layer: -layer.weights)
    canvas.card(card)
    draw_formula(canvas, card.left() + 18, card.top() + 28, _verdict(large, small), 22, room=card.width() - 36)
    hint = f"Area stands for weights. Each square magnifies one of the {ZOOM} tiles of the square before it."
    canvas.text(card.left() + 18, card.top() + 56, hint, 15, theme.muted)
    pitch = (card.width() - 12) / max(len(levels), 5)
    side = min(0.8 * pitch, card.height() - 136)
    square = QRectF(card.left() + 20, card.top() + 78 + (card.height() - 136 - side) / 2, side, side)
    for level in levels:
        canvas.box(square, colour(large.tone, 0.45), large.tone, width=1.5)
        draw_rules(canvas, square.topLeft(), side / _TILES, _TILES, _TILES, theme.card)
        if level == levels[-1]:
            length = side * math.sqrt(small.weights / level)
            corner = QRectF(square.right() - length, square.top(), length, length)
            canvas.box(corner, small.tone, theme.ink, width=1.5)
        else:
            tile = QRectF(square.right() - side / _TILES, square.top(), side / _TILES, side / _TILES)
            canvas.box(tile, large.tone, theme.ink)
            canvas.line(tile.topRight(), square.topLeft() + QPointF(pitch, 0), theme.muted, dashed=True)
            canvas.line(tile.bottomRight(), square.bottomLeft() + QPointF(pitch, 0), theme.muted, dashed=True)
        below = square.bottom() + 18
        room = pitch - 8
        captions = []
        if level == levels[0]:
            captions.append((count_words(large.weights), f"the {large.name}", large.ink))
        elif level != levels[-1]:
            captions.append((count_words(level), "", large.ink))
        if level == levels[-1]:
            captions.append((count_words(small.weights), f"the {small.name}", small.ink))
        for place, (number, name, ink) in enumerate(captions):
            draw_formula(canvas, square.left() + place * pitch, below, Word(number, ink, bold=True), 18, room=room)
            draw_formula(canvas, square.left() + place * pitch, below + 22, Word(name, theme.muted), 15, room=room)
        square.translate(pitch, 0)


def draw_counts(canvas: Canvas, size: QSizeF, counts: Counts) -> None:
    """Draw a card for each layer, and the zooms that compare them."""
    page = QRectF(QPointF(), size)
    area = page.adjusted(16, 12, -16, -12)
    dense = QRectF(area.left(), area.top(), area.width() / 2 - 5, 0.4 * area.height())

    def draw(canvas: Canvas) -> None:
        _draw_layer(canvas, dense, counts, dense=True)
        _draw_layer(canvas, dense.translated(dense.width() + 10, 0), counts, dense=False)
        _draw_zooms(canvas, area.adjusted(0, dense.height() + 10, 0, 0), counts)

    canvas.layer(counts, page, canvas.theme.page, draw)
