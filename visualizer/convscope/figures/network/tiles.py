"""Many small maps and kernels, drawn quickly."""

import math

import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from convscope.figures.canvas import Canvas, image_of
from convscope.figures.cells import draw_legend
from convscope.figures.theme import text_width
from convscope_core.arrays import Array
from convscope_core.colouring import Colouring, finite_range
from convscope_core.numbers import number_text

PIXELS = Colouring("clip", 0, 255)


def shared_scale(values: Array) -> Colouring:
    top = max(map(abs, finite_range(values))) or 1.0
    return Colouring("signed", -top, top)


def draw_scale(canvas: Canvas, rect: QRectF, colouring: Colouring) -> None:
    """Draw a signed scale's legend: in full if there is room, else as a short bar and its reach."""
    if sum(text_width(label, 12) for label in colouring.labels) + 56 <= rect.width():
        draw_legend(canvas, rect, colouring)
        return
    reach, left, middle = f"±{number_text(colouring.high, 2)}", rect.left() + 6, rect.center().y()
    length = min(rect.width() - text_width(reach, 11) - 12, 48)
    if length >= 12:
        canvas.image(QRectF(left, middle - 4, length, 8), colouring.palette[None])
        left += length + 4
    canvas.text(left, middle, reach, 11, canvas.theme.muted, room=rect.right() - left)


def draw_maps(canvas: Canvas, rects: list[QRectF], volume: Array, colouring: Colouring) -> None:
    """Draw each channel in its rectangle, from one image of them all."""
    (_, height, width), painter = volume.shape, canvas.painter
    strip = image_of(colouring.colours(volume[: len(rects)].reshape(1, -1, width)))
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
    painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, rects[0].width() * canvas.pixels_per_unit < width)
    for channel, rect in enumerate(rects):
        painter.drawImage(rect, strip, QRectF(0, channel * height, width, height))
    painter.restore()


def fitted(rect: QRectF, rows: int, columns: int) -> QRectF:
    cell = min(rect.width() / columns, rect.height() / rows)
    inner = QRectF(0, 0, columns * cell, rows * cell)
    inner.moveCenter(rect.center())
    return inner


def draw_picture(canvas: Canvas, rect: QRectF, image: Array) -> None:
    """Draw a uint8 (C, H, W) image: as colour if it has three channels, else its first."""
    canvas.image(rect, PIXELS.colours(image if len(image) == 3 else image[:1]))


def mosaic(kernel: Array) -> Array:
    """Lay the slices of a (C, kh, kw) filter out in a square, with NaN in the gaps between them."""
    depth, height, width = kernel.shape
    across = math.ceil(math.sqrt(depth))
    down, gap = math.ceil(depth / across), int(depth > 1 and height * width > 1)
    padded = np.full((down * across, height + gap, width + gap), np.nan, kernel.dtype)
    padded[:depth, :height, :width] = kernel
    plane = padded.reshape(down, across, height + gap, width + gap).swapaxes(1, 2).reshape(down * (height + gap), -1)
    return plane[: len(plane) - gap, : plane.shape[1] - gap]


def draw_kernels(canvas: Canvas, rects: list[QRectF], weights: Array, as_colour: bool = False) -> None:
    """Draw each filter of (O, C, kh, kw) weights, all on one scale. In colour, zero is mid-gray."""
    colouring = shared_scale(weights)
    if as_colour and weights.shape[1] == 3:
        for rect, kernel in zip(rects, weights, strict=False):
            canvas.image(fitted(rect, *kernel.shape[1:]), colouring.colours(kernel))
        return
    planes = np.stack([mosaic(kernel) for kernel in weights[: len(rects)]])
    draw_maps(canvas, [fitted(rect, *planes.shape[1:]) for rect in rects], planes, colouring)
