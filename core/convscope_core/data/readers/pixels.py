"""Bringing arrays of images, in any usual layout and scale, to uint8 (count, C, H, W)."""

import math

import numpy as np

from convscope_core.data.readers.raw import RawDataset
from convscope_core.data.resizing import as_bytes, fit_picture, within_max_side
from convscope_core.io.layout import channels_first, layout_of
from convscope_core.util.arrays import Array, Shape, shape_text
from convscope_core.util.errors import InputError

_CHANNELS = (1, 3)


def flat_shape(values: int) -> tuple[int, int] | None:
    """Return the channels and the side of a square gray or colour image with this many values."""
    sides = ((channels, math.isqrt(values // channels)) for channels in (1, 3))
    return next(((channels, side) for channels, side in sides if side > 1 and channels * side**2 == values), None)


def as_images(raw: RawDataset, shape: Shape | None) -> list[Array]:
    """Convert the splits alike, so that a value means the same in all of them. `shape` is that of a model's input."""
    splits = [split.images for split in raw.splits]
    if any(images.dtype.kind not in "biuf" or not images.size for images in splits):
        raise InputError("The images are empty, or are not numbers.")
    arranged = [_channels_first(images, splits[0]) for images in splits]
    if len(sizes := dict.fromkeys(shape_text(images.shape[1:]) for images in arranged)) > 1:
        raise InputError(f"The training and test images differ in size: {' and '.join(sizes)}.")
    black, white = _value_range(arranged, raw.notes)
    own = arranged[0].shape[1:]
    shape = shape or within_max_side(own)
    resizes = shape != own
    if resizes:
        raw.notes.append(f"resized from {shape_text(own[1:])}")
        raw.is_resized = True

    def convert(images: Array) -> Array:
        if images.dtype == np.uint8 and white == 255 and not resizes:
            return np.ascontiguousarray(images)
        result = np.empty((len(images), *shape), np.uint8)
        step = max(1, 2**20 // images[0].size)
        for start in range(0, len(images), step):
            part = as_bytes((images[start : start + step].astype(np.float64) - black) * (255 / (white - black)))
            result[start : start + step] = [fit_picture(one, shape) for one in part] if resizes else part
        return result

    return list(map(convert, arranged))


def _channels_first(images: Array, training: Array) -> Array:
    """Return a split as (count, C, H, W). The `training` images settle the order of a flat row's colours."""
    if images.ndim == 2:
        if not (shape := flat_shape(images.shape[1])):
            raise InputError(f"Each image has {images.shape[1]:,} values, which make no square, in gray or in colour.")
        channels, side = shape
        if channels == 3 and _interleaved(training):
            return images.reshape(-1, side, side, 3).transpose(0, 3, 1, 2)
        return images.reshape(-1, channels, side, side)
    if images.ndim == 3:
        return images[:, None]
    if images.ndim == 4 and (images.shape[1] in _CHANNELS or images.shape[3] in _CHANNELS):
        # Where both ends could be the channels, nobody can be asked, so PyTorch's order decides.
        in_doubt = images.shape[1] in _CHANNELS and images.shape[3] in _CHANNELS
        return channels_first(images, layout_of(images.shape, channels=_CHANNELS, in_call=in_doubt))
    raise InputError(f"An array of {shape_text(images.shape)} is not a stack of images with one or three channels.")


def _interleaved(rows: Array) -> bool:
    """Tell RGBRGB from CIFAR's three planes: read the right way, a pixel is like those beside and below it."""
    sample = rows[:200].reshape(len(rows[:200]), -1).astype(np.float32)
    side = math.isqrt(sample.shape[1] // 3)

    def roughness(step: int) -> float:
        return sum(float(abs(sample[:, gap:] - sample[:, :-gap]).mean()) for gap in (step, step * side))

    return roughness(3) < roughness(1)


def _value_range(splits: list[Array], notes: list[str]) -> tuple[float, float]:
    """Return the values that stand for black and for white. An unusual range is added to `notes`."""
    ends = np.array([(images.min(), images.max()) for images in splits], np.float64)
    if not np.isfinite(ends).all():
        raise InputError("Some pixels are NaN or infinite.")
    if (ends[:, 1] <= 1).any() and (ends[:, 1] > 16).any():
        raise InputError(
            f"The training pixels reach {ends[0, 1]:g} and the test pixels {ends[1, 1]:g}. Scale them alike."
        )
    low, high = float(ends.min()), float(ends.max())
    if low >= 0 and high <= 1.001:
        return 0, 1
    if low >= 0 and 32 < high <= 255:
        return 0, 255
    notes.append(f"values from {low:.4g} to {high:.4g} were scaled to 0..255")
    return (low, high) if low < high else (low, low + 1)
