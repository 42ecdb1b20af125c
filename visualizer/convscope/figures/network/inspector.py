"""The inspector's figure: a channel's filter and what excites it most, or the largest terms of a unit's sum."""

import math

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Word, draw_formula
from convscope.figures.network.frame import NetworkFrame
from convscope.figures.network.tiles import draw_kernels, draw_picture
from convscope.figures.rects import fitted
from convscope.figures.theme import text_width
from convscope_core.explain.colouring import SIGNED_PALETTES
from convscope_core.nn.inspection import Inspection
from convscope_core.ops.conv import Convolution
from convscope_core.ops.linear import Dense
from convscope_core.training.assessment import PATCHES, Patch
from convscope_core.util.numbers import number_text

LISTED_CONTRIBUTIONS = 8


def inspector_title(frame: NetworkFrame, index: int, channel: int) -> str:
    layers = frame.inspection.network.layers
    if index == len(layers) - 1:
        return f"The score of “{frame.class_name(channel)}”"
    kind = "unit" if frame.inspection.network.shape(index)[1:] == (1, 1) else "channel"
    return f"Layer {index + 1}, {layers[index].title}, {kind} {channel}"


def _parts(area: QRectF) -> tuple[QRectF, list[QRectF]]:
    """Return the room for the filter, and for each patch."""
    side = min(area.height() - 20, 0.26 * area.width())
    left = area.left() + side + 16
    pitch, rows = max(
        (min((area.height() - 16) / rows, (area.right() - left) * rows / PATCHES), rows) for rows in (1, 2)
    )
    places = np.ndindex(rows, PATCHES // rows)
    patches = [
        QRectF(left + column * pitch, area.top() + 18 + row * pitch, pitch - 4, pitch - 4) for row, column in places
    ]
    return QRectF(area.left(), area.top() + 18, side, side), patches


def patch_at(area: QRectF, point: QPointF) -> int | None:
    return next((place for place, rect in enumerate(_parts(area)[1]) if rect.contains(point)), None)


def draw_inspector(canvas: Canvas, area: QRectF, frame: NetworkFrame, intact: Inspection, patches: list[Patch]) -> None:
    """Draw the selected channel. Its filter is taken from `intact`, so it shows even while switched off."""
    assert frame.view.selected
    inspection = frame.inspection
    muted = canvas.theme.muted
    own = inspection.network.filter_behind(*frame.view.selected)
    if own and isinstance(inspection.network.layers[own[0]], Dense):
        _draw_contributions(canvas, area, frame, *own)
        return
    kernel, rects = _parts(area)
    if own and isinstance(inspection.network.layers[own[0]], Convolution):
        owner, channel = own
        weights = intact.kernels(owner)
        canvas.text(kernel.left(), area.top() + 7, "its filter", 12, muted)
        draw_kernels(canvas, [kernel], weights[channel : channel + 1])
    room = area.right() - rects[0].left()
    title = "what excites it most" if text_width("what excites it most", 12) <= room else "top patches"
    canvas.text(rects[0].left(), area.top() + 7, title, 12, muted, room=room)
    for rect, patch in zip(rects, patches, strict=False):
        picture = fitted(rect, *patch.pixels.shape[1:])
        draw_picture(canvas, picture, patch.pixels)
        canvas.box(picture, None, canvas.theme.line)


def _draw_contributions(canvas: Canvas, area: QRectF, frame: NetworkFrame, index: int, unit: int) -> None:
    inspection = frame.inspection
    theme = canvas.theme
    terms = np.nan_to_num(inspection.contributions(index, unit))
    weights = inspection.parameters[index]["weight"]
    bias = inspection.parameters[index]["bias"]
    largest = np.argsort(-np.abs(terms), axis=None, kind="stable")[:LISTED_CONTRIBUTIONS]
    listed = float(terms.ravel()[largest].sum())
    others = float(terms.sum(dtype=np.float64)) - listed
    total = float(inspection.values[index][unit, 0, 0])
    text = (
        f"{number_text(listed, 3)} from these, {number_text(others, 3)} from the other {terms.size - len(largest):,}, "
    )
    text += f"bias {number_text(bias[unit], 2)}: ≈ {number_text(total, 4)}"
    draw_formula(canvas, area.left(), area.top() + 7, Word(text, theme.muted), 12, room=area.width())
    rows = math.ceil(len(largest) / 2)
    pitch = min((area.height() - 20) / rows, 26)
    width = area.width() / 2
    top = float(np.abs(terms).max()) or 1.0
    for place, flat in enumerate(largest.tolist()):
        channel, row, column = np.unravel_index(flat, terms.shape)
        term = float(terms.flat[flat])
        x = area.left() + place // rows * width
        middle = area.top() + 20 + (place % rows + 0.5) * pitch
        tint = "#55{:02x}{:02x}{:02x}".format(*SIGNED_PALETTES[theme.is_dark][255 if term > 0 else 0])
        canvas.box(QRectF(x, middle - pitch / 2 + 1.5, (width - 10) * abs(term) / top, pitch - 3), tint, radius=3)
        name = f"unit {channel}" if terms.shape[1:] == (1, 1) else f"map {channel} [{row}, {column}]"
        factors = inspection.input_of(index).flat[flat], weights[unit, flat]
        product = " × ".join(number_text(float(factor), 2) for factor in factors) + " ≈ "
        value = number_text(term, 2)
        taken = canvas.text(x + 4, middle, name, 12)
        fits = text_width(product + value, 12) < width - taken - 24
        canvas.text(x + width - 14, middle, product + value if fits else value, 12, align="right")
