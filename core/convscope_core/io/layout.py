"""Which axis of an image or a batch holds the channels: the one rule for files, pasted text and function calls."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import ChoiceNeeded, InputError

Layout = Literal["chw", "hwc"]

_PIXEL_DEPTHS = (1, 3, 4)
"""Gray, colour, and colour with alpha."""
_SMALL_MAP_SIDE = 16


def layout_of(
    shape: tuple[int, ...], given: str | None = None, *, channels: Collection[int] = (), in_call: bool = False
) -> Layout:
    """Return the layout of an array of this shape, or raise ChoiceNeeded where both fit.

    `channels` are the counts that the kernel or the network takes. The array functions follow PyTorch, so `in_call`
    a shape that points neither way is channels-first. A file has no such convention.
    """
    if given not in (None, "chw", "hwc"):
        raise InputError(f'layout must be "chw" or "hwc", not {given!r}.')
    if given == "hwc":
        return "hwc"
    if given == "chw" or len(shape) < 3:
        return "chw"
    first, middle, last = shape[-3:]
    if first in channels and last not in channels:
        return "chw"
    if _is_picture(shape):
        return "hwc"
    if not _suggests_channels_last(shape) and (in_call or _is_stack_of_maps(shape)):
        return "chw"
    if channels and first not in channels:
        # If neither end fits, the caller's own complaint about the count is of more use than a question.
        return "hwc" if last in channels else "chw"
    choices = {
        "chw": f"channels first: {first} of {middle} × {last}",
        "hwc": f"channels last: {last} of {first} × {middle}",
    }
    raise ChoiceNeeded(f"An array of {shape_text(shape)} can be read in two ways.", "layout", choices)


def _is_picture(shape: tuple[int, ...]) -> bool:
    """Say whether a shape is plainly channels-last, as 28 × 28 × 1 and 480 × 640 × 3 are."""
    rows, columns, depth = shape[-3:]
    if depth not in _PIXEL_DEPTHS or min(rows, columns) <= 4:
        return False
    # Networks also make batches of narrow maps, such as N × 6 × 6 × 3, N × 64 × 32 × 4 and N × 64 × 100 × 1.
    if len(shape) == 3 or depth == 4:
        return len(shape) == 3
    return rows == columns > 8 or (depth == 3 and min(rows, columns) > _SMALL_MAP_SIDE)


def _suggests_channels_last(shape: tuple[int, ...]) -> bool:
    """Say whether a shape makes as good sense channels-last, as 4 × 4 × 3, 28 × 28 × 8 and 7 × 7 × 64 do."""
    rows, columns, depth = shape[-3:]
    if rows <= 4:
        return rows == columns and rows in (2, 4) and depth in (1, 3)
    if columns <= 4:
        return len(shape) == 3 and depth in (3, 4)
    if depth in _PIXEL_DEPTHS:
        return True
    # Test cases are small and of every proportion, and a layer's channels mostly come in eights.
    if max(rows, columns, depth) <= _SMALL_MAP_SIDE or rows % 8 == 0:
        return False
    if rows == columns:
        return depth < rows or depth >= 2 * rows
    return 3 * depth <= min(rows, columns)


def _is_stack_of_maps(shape: tuple[int, ...]) -> bool:
    """Say whether a shape is plainly channels-first, as 3 × 480 × 640 and 64 × 7 × 7 are."""
    count, rows, columns = shape[-3:]
    return count == 1 or (columns not in _PIXEL_DEPTHS and (count < columns or rows == columns != count))


def channels_first(values: Array, layout: Layout) -> Array:
    """Return a view of an image or a batch with its channels before its rows."""
    return np.moveaxis(values, -1, -3) if layout == "hwc" and values.ndim > 2 else values


def holds_colour(values: Array, layout: Layout) -> bool:
    """Say whether a bare array, which came in this layout and is now (C, H, W), is a picture in red, green and blue."""
    if values.shape[:-2] != (3,) or values.min() < 0:
        return False
    if layout == "hwc" or values.dtype == np.uint8:
        return True
    # This is how `load` gives a photo. One row of each channel is enough to tell it from a layer's responses.
    row = values[:, values.shape[1] // 2]
    return min(values.shape[1:]) > _SMALL_MAP_SIDE and values.max() <= 255 and np.array_equal(row, row.round())


def as_input(loaded: Loaded, name: str, layout: str | None, channels: Collection[int] = ()) -> Loaded:
    """Return what a file or pasted text held as one C-contiguous input, (H, W) or (C, H, W)."""
    if loaded.page:
        return loaded  # An image file says for itself where its channels are.
    values = np.atleast_2d(loaded.values)
    while values.ndim > 3 and len(values) == 1:
        values = values[0]
    if values.ndim > 3:
        raise InputError(
            f"{name} holds an array of {shape_text(values.shape)}. "
            "An input is one matrix or image, with two or three axes: take one item of the batch."
        )
    layout = layout_of(values.shape, layout, channels=channels)
    values = np.ascontiguousarray(channels_first(values, layout))
    return replace(loaded, values=values, is_colour=holds_colour(values, layout))
