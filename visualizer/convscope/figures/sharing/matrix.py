"""The figure of a convolution as a mostly empty matrix, beside a dense layer's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from convscope.figures.canvas import Canvas, colour
from convscope.figures.cells import SMALLEST_TYPE, ink_on, luminance
from convscope.figures.formula import Word, draw_formula
from convscope.figures.sharing.matrix_layout import Block, MatrixLayout, Pointed
from convscope.figures.sums import equals, product_words, signed
from convscope.figures.theme import LIGHT, text_width
from convscope_core.demos.sharing.matrix import Matrix
from convscope_core.explain.grids import Grid
from convscope_core.ops.geometry import Pair
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import is_exact, number_text

_HUES = (0.2, 1.0)
"""The range of hues that weights have: all but the amber of the window."""
_NO_TWO_ALIKE = np.array([QColor.fromHsvF(hue, 0.45, 0.9).getRgb()[:3] for hue in np.linspace(*_HUES, 64)], np.uint8)  # type: ignore[index]


class _Tile(NamedTuple):
    """A numbered cell of a block."""

    cell: Pair
    value: float
    stripes: list[QColor]
    """Its colours, side by side."""
    ink: str


def _weight_colour(matrix: Matrix, weight: Pair) -> QColor:
    """Return a weight's own colour. Neighbours differ in depth as well as in hue."""
    place = weight[0] * matrix.kernel.shape[1] + weight[1]
    hue = _HUES[0] + (_HUES[1] - _HUES[0]) * place / matrix.kernel.size
    return QColor.fromHsvF(hue, 0.28 if place % 2 else 0.5, 1.0 if place % 2 else 0.93)


def _draw_tiles(canvas: Canvas, block: Block, grid: Grid, tiles: Sequence[_Tile]) -> None:
    """Draw tiles, with their numbers in the largest type that fits them all."""
    pitch = block.pitch
    gap = min(pitch.width() / 24, pitch.height() / 24, 1)
    texts = {value: grid.spellings.get(value) or number_text(value, 3, 6) for _, value, _, _ in tiles}
    widest = max((text_width(text, 100) for text in texts.values()), default=100)
    size = int(min(16, 0.8 * pitch.height(), 92 * pitch.width() / widest))
    for cell, value, stripes, ink in tiles:
        rect = block.cell(*cell).adjusted(gap, gap, -gap, -gap)
        for place, stripe in enumerate(stripes):
            canvas.painter.fillRect(rect.adjusted(place * rect.width() / len(stripes), 0, 0, 0), stripe)
        if size >= SMALLEST_TYPE:
            canvas.text(rect.center().x(), rect.center().y(), texts[value], size, ink, align="centre")


def _draw_vector(canvas: Canvas, block: Block, grid: Grid, values: Array) -> None:
    pixels = canvas.colours(grid.colouring(), values[None, None])[0]
    cells = zip(np.ndindex(block.shape), values.tolist(), pixels, strict=True)
    tiles = [
        _Tile((row, column), value, [QColor(*rgb.tolist())], ink_on(float(luminance(rgb))))
        for (row, column), value, rgb in cells
    ]
    _draw_tiles(canvas, block, grid, tiles)
    canvas.box(block.rect, None, canvas.theme.faint)


def _draw_sparse(canvas: Canvas, layout: MatrixLayout) -> None:
    theme = canvas.theme
    matrix = layout.matrix
    block = layout.sparse
    canvas.box(block.rect, theme.page)
    # Stronger rules part the image's rows, which is why the weights come in runs.
    for row in range(0, matrix.shape[0], 1 if block.pitch.height() > 6 else len(matrix.outputs[1])):
        edge = block.row(row)
        canvas.line(edge.topLeft(), edge.topRight(), theme.line if row % len(matrix.outputs[1]) else theme.faint)
    for column in range(matrix.shape[1]):
        tone = theme.line if column % len(matrix.pixels[1]) else theme.faint
        canvas.line(block.cell(0, column).topLeft(), block.cell(matrix.shape[0], column).topLeft(), tone)
    canvas.box(block.rect, None, theme.faint)
    tiles = [
        _Tile(at, float(matrix.values[at]), [_weight_colour(matrix, weight) for weight in weights[:4]], LIGHT.ink)
        for at, weights in matrix.entries.items()
    ]
    _draw_tiles(canvas, block, matrix.stage.kernel, tiles)


def _scope(matrix: Matrix) -> str:
    """Say which part of the matrix is drawn, unless all of it is."""
    channels = matrix.stage.source.array.shape[0]
    notes = []
    if matrix.shape != matrix.full_shape:
        top, left = matrix.output_cells[0]
        bottom, right = matrix.output_cells[-1]
        notes.append(f"{'a part' if top or left else 'a corner'}: outputs [{top}, {left}] to [{bottom}, {right}]")
    if channels > 1:
        notes.append(f"channel {matrix.channel} of {channels}")
    return ", ".join(notes) or "a row for each output, a column for each pixel"


def _draw_grids(canvas: Canvas, layout: MatrixLayout) -> None:
    theme = canvas.theme
    matrix = layout.matrix
    stage = matrix.stage
    canvas.card(layout.cards[0])
    for room, grid in zip(layout.rooms, (stage.source, stage.kernel, stage.result), strict=True):
        title_width = canvas.text(room.left(), room.top() - 19, f"{grid.role} {grid.symbol}", 17, bold=True)
        x = room.left() + title_width + 8
        shape = grid.shape_text
        if grid is stage.kernel and stage.turned:
            shape += ", used flipped"
        canvas.text(x, room.top() - 19, shape, 14, theme.muted, room=room.right() + 12 - x)
    layout.source.draw(canvas)
    layout.result.draw(canvas)
    weights = [((row, column), float(value)) for (row, column), value in np.ndenumerate(matrix.kernel)]
    tiles = [_Tile(at, value, [_weight_colour(matrix, at)], LIGHT.ink) for at, value in weights]
    _draw_tiles(canvas, layout.kernel, stage.kernel, tiles)


def _draw_matrices(canvas: Canvas, layout: MatrixLayout) -> None:
    theme = canvas.theme
    matrix = layout.matrix
    stage = matrix.stage
    card = layout.cards[1]
    canvas.card(card)
    entries = math.prod(matrix.full_shape)
    x = card.left() + 18
    room = card.width() - 36
    heading = f"Matrix W, {matrix.full_shape[0]:,} × {matrix.full_shape[1]:,}"
    end = x + canvas.text(x, card.top() + 23, heading, 17, bold=True) + 10
    canvas.text(end, card.top() + 23, _scope(matrix), 14, theme.muted, room=x + room - end)
    empty = 100 * (1 - matrix.filled / entries)
    summary = [
        Word(f"{matrix.kernel.size:,} shared weights", bold=True),
        Word(f" fill {matrix.filled:,} of {entries:,} entries: "),
        Word(f"{'over 99.9' if empty > 99.9 else number_text(empty, 3)}% is empty", bold=True),
    ]
    draw_formula(canvas, x, card.top() + 50, summary, 17, room=room)
    _draw_sparse(canvas, layout)
    _draw_vector(canvas, layout.x, stage.source, matrix.x)
    _draw_vector(canvas, layout.z, stage.result, matrix.z)
    above = layout.x.rect.center().y()
    canvas.text(x + 8, above, "x", 18, bold=True, align="centre")
    canvas.text(x + 8, layout.sparse.rect.center().y(), "W", 18, bold=True, align="centre")
    canvas.text(layout.z.rect.center().x(), above, "z", 18, bold=True, align="centre")

    shades = np.random.default_rng(0).integers(len(_NO_TWO_ALIKE), size=matrix.shape)
    canvas.image(layout.dense.rect, _NO_TWO_ALIKE[shades])
    words = layout.dense_words
    canvas.text(words.left(), words.top() + 10, "A dense layer", 17, bold=True)
    text = f"has {entries:,} weights: none shared, none empty."
    canvas.paragraph(words.adjusted(0, 26, 0, 0), text, 15, theme.muted, centred=False)


def _draw_output(
    canvas: Canvas, layout: MatrixLayout, cell: Pair, at: tuple[float, float], tone: str, width: float
) -> None:
    """Outline an output cell, its window and its row. The first two are drawn `at` a place on their way to it."""
    matrix = layout.matrix
    down, across = matrix.stage.window.axes
    if at == cell:
        layout.source.highlight(canvas, *matrix.stage.landing(*cell), tone, width)
    else:
        window = layout.source.mark(at[0] * down.stride, at[1] * across.stride, down.span, across.span)
        layout.source.outline(canvas, window, tone, width)
    layout.result.outline(canvas, layout.result.mark(*at), tone, width)
    if cell in matrix.output_cells:
        row = matrix.output_cells.index(cell)
        canvas.box(layout.sparse.row(row).united(layout.z.row(row)), None, tone, radius=2, width=width)
        canvas.box(layout.dense.row(row), None, tone, radius=1, width=width - 1)
        for column in matrix.columns_of(row):
            canvas.box(layout.x.cell(0, column), None, tone, radius=1, width=min(width, layout.x.pitch.width() / 4))


def _draw_pointed(canvas: Canvas, layout: MatrixLayout, pointed: Pointed) -> None:
    matrix = layout.matrix
    tone = canvas.theme.accent
    if pointed.output:
        _draw_output(canvas, layout, pointed.output, pointed.output, tone, 2.5)
    if pointed.pixel:
        places = [(axis, axis.position(at)) for axis, at in zip(matrix.stage.window.axes, pointed.pixel, strict=True)]
        layout.source.outline(canvas, layout.source.mark(places[0][1], places[1][1]), tone, 3.5)
        if not pointed.output:
            down, across = (axis.outputs_reading(at) for axis, at in places)
            layout.result.highlight(canvas, down, across, tone)
        if pointed.pixel in matrix.input_cells:
            column = matrix.input_cells.index(pointed.pixel)
            strip = layout.x.cell(0, column).united(layout.sparse.cell(matrix.shape[0] - 1, column))
            canvas.box(strip, colour(tone, 0.1), tone, radius=2, width=2)
    for weight in pointed.weights:
        canvas.box(layout.kernel.cell(*weight), None, canvas.theme.ink, radius=1, width=3)
    if not pointed.weights:
        return
    for at, weights in matrix.entries.items():
        if pointed.weights[0] in weights:
            width = min(2.5, layout.sparse.pitch.height() / 4)
            canvas.box(layout.sparse.cell(*at), None, canvas.theme.ink, width=width)


def _draw_sum(canvas: Canvas, layout: MatrixLayout, cell: Pair, tone: str) -> None:
    """Write out the sum that one row of the matrix makes."""
    matrix = layout.matrix
    stage = matrix.stage
    card = layout.cards[1]
    row = matrix.output_cells.index(cell)
    room = card.width() - 36
    terms = matrix.terms(row)
    rounded = not all(is_exact(factor) for term in terms for factor in term)
    rest = "" if matrix.is_complete(row) else " + the rest"
    if stage.bias:
        rest += signed(number_text(stage.bias), first=False)
    total = equals(float(matrix.z[row]), from_rounded=rounded)
    words = [
        Word(f"Z[{cell[0]}, {cell[1]}]", tone, bold=True),
        Word(" = "),
        *product_words(terms, 18, room - 150 - 9 * len(rest)),
        Word(rest),
        Word(f" {total}", tone, bold=True),
    ]
    draw_formula(canvas, card.left() + 18, card.bottom() - 25, words, 18, room=room)


def draw_matrix(
    canvas: Canvas, layout: MatrixLayout, cell: Pair, window_at: tuple[float, float], pointed: Pointed
) -> None:
    """Draw the whole figure, with the current cell and whatever is pointed at picked out."""
    theme = canvas.theme

    def draw_still(canvas: Canvas) -> None:
        _draw_grids(canvas, layout)
        _draw_matrices(canvas, layout)

    canvas.layer(layout.matrix, QRectF(QPointF(), layout.size), theme.page, draw_still)
    _draw_output(canvas, layout, cell, window_at, theme.amber, 3.5)
    _draw_pointed(canvas, layout, pointed)
    if pointed.output and pointed.output != cell and pointed.output in layout.matrix.output_cells:
        _draw_sum(canvas, layout, pointed.output, theme.accent)
    else:
        _draw_sum(canvas, layout, cell, theme.amber_ink)
