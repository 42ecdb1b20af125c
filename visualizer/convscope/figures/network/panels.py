"""The small figures round the network: the confusion matrix, the gallery of test images, and the inspector."""

import math
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Word, draw_formula
from convscope.figures.network.frame import NetworkFrame
from convscope.figures.network.tiles import draw_kernels, draw_picture, fitted
from convscope.figures.theme import text_width
from convscope_core.explain.colouring import SIGNED_PALETTE, Colouring
from convscope_core.nn.graph import GraphParameters
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import Pair
from convscope_core.ops.linear import Dense
from convscope_core.training.assessment import PATCHES, Assessment, Patch
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import number_text

GALLERY_COLUMNS, GALLERY_ROWS = 5, 4
LISTED_CONTRIBUTIONS = 8


def confusion_square(card: QRectF) -> QRectF:
    return fitted(card.adjusted(26, 34, -10, -22), 1, 1)


def confusion_cell(card: QRectF, classes: int, point: QPointF) -> Pair | None:
    square = confusion_square(card)
    if not square.contains(point):
        return None
    offset = (point - square.topLeft()) * classes / square.width()
    return min(int(offset.y()), classes - 1), min(int(offset.x()), classes - 1)


def draw_confusion(canvas: Canvas, card: QRectF, assessment: Assessment | None, marked: Sequence[Pair | None]) -> None:
    theme, square = canvas.theme, confusion_square(card)
    canvas.card(card)
    canvas.text(card.left() + 16, card.top() + 19, "Confusion", 14, bold=True)
    if not assessment:
        return
    counts = assessment.confusion()
    # A square root, or the few mistakes of a good network would not show. Mistakes are red.
    share = np.sqrt(counts / max(counts.sum(axis=1).max(), 1)) * np.where(np.eye(len(counts)), 1, -1)
    canvas.image(square, Colouring("signed", -1, 1).colours(share[None]))
    canvas.box(square, None, theme.line)
    canvas.text(square.center().x(), square.bottom() + 10, "predicted", 11, theme.muted, align="centre")
    canvas.painter.save()
    canvas.painter.translate(square.left() - 10, square.center().y())
    canvas.painter.rotate(-90)
    canvas.text(0, 0, "true", 11, theme.muted, align="centre")
    canvas.painter.restore()
    side = square.width() / len(counts)
    for cell, name in zip(marked, (theme.amber, theme.accent), strict=False):
        if cell:
            canvas.box(
                QRectF(square.left() + cell[1] * side, square.top() + cell[0] * side, side, side), None, name, 1, 2
            )


def gallery_rects(area: QRectF) -> list[QRectF]:
    pitch = area.width() / GALLERY_COLUMNS
    places = np.ndindex(GALLERY_ROWS, GALLERY_COLUMNS)
    return [
        QRectF(area.left() + column * pitch + 1.5, area.top() + row * pitch + 1.5, pitch - 3, pitch - 3)
        for row, column in places
    ]


def draw_gallery(canvas: Canvas, area: QRectF, images: Array, wrong: Sequence[bool], chosen: int | None) -> None:
    """Images that the network gets wrong carry a cross."""
    theme, rects = canvas.theme, gallery_rects(area)
    canvas.box(area, theme.card)
    for rect, image, is_wrong in zip(rects, images, wrong, strict=False):
        draw_picture(canvas, fitted(rect, *image.shape[1:]), image)
        if is_wrong:
            corner = rect.topRight() + QPointF(-6, 6)
            canvas.dot(corner, 5, "#c0261c")
            for arm in (QPointF(2, 2), QPointF(2, -2)):
                canvas.line(corner - arm, corner + arm, "#ffffff", 1.2)
    if chosen is not None:
        canvas.box(rects[chosen], None, theme.amber, 3, 3)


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


def draw_inspector(
    canvas: Canvas, area: QRectF, frame: NetworkFrame, parameters: GraphParameters, patches: list[Patch]
) -> None:
    """The filter is taken from `parameters`, so that it shows even while its channel is switched off."""
    assert frame.view.selected
    (index, channel), inspection, muted = frame.view.selected, frame.inspection, canvas.theme.muted
    owner = inspection.network.owner(index)
    if owner is not None and isinstance(inspection.network.layers[owner], Dense):
        _draw_contributions(canvas, area, frame, owner, channel)
        return
    kernel, rects = _parts(area)
    if owner is not None and isinstance(inspection.network.layers[owner], Conv):
        weights = parameters[owner]["weight"]
        canvas.text(kernel.left(), area.top() + 7, "its filter", 12, muted)
        draw_kernels(canvas, [kernel], weights[channel : channel + 1])
    room = area.right() - rects[0].left()
    title = "what excites it most" if text_width("what excites it most", 12) <= room else "top patches"
    canvas.text(rects[0].left(), area.top() + 7, title, 12, muted, room=room)
    for rect, patch in zip(rects, patches, strict=False):
        draw_picture(canvas, fitted(rect, *patch.pixels.shape[1:]), patch.pixels)
        canvas.box(fitted(rect, *patch.pixels.shape[1:]), None, canvas.theme.line)


def _draw_contributions(canvas: Canvas, area: QRectF, frame: NetworkFrame, index: int, unit: int) -> None:
    inspection, theme = frame.inspection, canvas.theme
    terms = np.nan_to_num(inspection.contributions(index, unit))
    weights, bias = (inspection.parameters[index][name] for name in ("weight", "bias"))
    largest = np.argsort(-np.abs(terms), axis=None, kind="stable")[:LISTED_CONTRIBUTIONS]
    listed = float(terms.ravel()[largest].sum())
    others, total = float(terms.sum(dtype=np.float64)) - listed, float(inspection.values[index][unit, 0, 0])
    text = (
        f"{number_text(listed, 3)} from these, {number_text(others, 3)} from the other {terms.size - len(largest):,}, "
    )
    text += f"bias {number_text(bias[unit], 2)}: ≈ {number_text(total, 4)}"
    draw_formula(canvas, area.left(), area.top() + 7, Word(text, theme.muted), 12, room=area.width())
    rows = math.ceil(len(largest) / 2)
    pitch, width, top = min((area.height() - 20) / rows, 26), area.width() / 2, float(np.abs(terms).max()) or 1.0
    for place, flat in enumerate(largest.tolist()):
        (channel, row, column), term = np.unravel_index(flat, terms.shape), float(terms.flat[flat])
        x, middle = area.left() + place // rows * width, area.top() + 20 + (place % rows + 0.5) * pitch
        tint = "#55{:02x}{:02x}{:02x}".format(*SIGNED_PALETTE[255 if term > 0 else 0])
        canvas.box(QRectF(x, middle - pitch / 2 + 1.5, (width - 10) * abs(term) / top, pitch - 3), tint, radius=3)
        name = f"unit {channel}" if terms.shape[1:] == (1, 1) else f"map {channel} [{row}, {column}]"
        factors = inspection.input_of(index).flat[flat], weights[unit, flat]
        product = " × ".join(number_text(float(factor), 2) for factor in factors) + " ≈ "
        value = number_text(term, 2)
        taken = canvas.text(x + 4, middle, name, 12)
        fits = text_width(product + value, 12) < width - taken - 24
        canvas.text(x + width - 14, middle, product * fits + value, 12, align="right")
