"""Bringing a picture to a network's input shape, in one way for training images and for those tried later."""

import numpy as np
from PIL import Image

from convscope_core.util.arrays import Array, Shape

MAX_SIDE = 64
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def fit_picture(pixels: Array, shape: Shape) -> Array:
    """Centre-crop and resize (H, W) or (C, H, W) on a 0..255 scale to uint8 of this shape."""
    channels, height, width = shape
    return as_bytes(with_channels(fit_planes(as_bytes(as_planes(pixels)), height, width), channels))


def fit_planes(planes: Array, height: int, width: int) -> Array:
    """Centre-crop and resize uint8 or float32 (C, H, W)."""
    rows, columns = planes.shape[1:]
    scale = min(rows / height, columns / width)
    tall, wide = max(1, round(height * scale)), max(1, round(width * scale))
    cropped = planes[:, (rows - tall) // 2 : (rows + tall) // 2, (columns - wide) // 2 : (columns + wide) // 2]
    return resized(cropped, height, width)


def within_max_side(shape: tuple[int, ...]) -> Shape:
    """Return the shape at which images are kept for networks that are trained from the start."""
    channels, height, width = shape
    if max(height, width) > MAX_SIDE:
        height = width = min(height, width, MAX_SIDE)
    return channels, height, width


def as_planes(pixels: Array) -> Array:
    """Return (H, W) or (C, H, W) as (C, H, W)."""
    return pixels.reshape(-1, *pixels.shape[-2:])


def as_bytes(values: Array) -> Array:
    """Round and clip values on a 0..255 scale to uint8."""
    if values.dtype != np.uint8:
        values = np.fmin(np.fmax(values, np.float32(0)), 255).round()  # fmax also turns NaN into 0.
    return np.ascontiguousarray(values, np.uint8)


def with_channels(planes: Array, channels: int) -> Array:
    """Return (C, H, W) with this many channels, all gray if it had another number."""
    if len(planes) == channels:
        return planes
    gray = np.einsum("c,chw->hw", _LUMA, planes) if len(planes) == 3 else planes.mean(axis=0)
    return np.broadcast_to(gray, (channels, *gray.shape))


def resized(planes: Array, height: int, width: int) -> Array:
    """Resize uint8 or float32 (C, H, W), with antialiasing."""
    if planes.shape[1:] == (height, width):
        return planes
    images = (Image.fromarray(plane) for plane in planes)
    return np.array([image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3) for image in images])
