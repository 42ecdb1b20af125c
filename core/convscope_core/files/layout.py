"""Which axis of a 3-D array holds the channels."""

import numpy as np

from convscope_core.arrays import Array, shape_text
from convscope_core.errors import ChoiceNeeded, InputError


def channels_first(values: Array, layout: str | None) -> Array:
    """Return a 3-D array as C-contiguous (C, H, W). Other ranks keep their axes."""
    if layout not in (None, "chw", "hwc"):
        raise InputError(f"The layout must be chw or hwc, not {layout!r}.")
    if values.ndim == 3 and (layout or _evident_layout(*values.shape)) == "hwc":
        values = values.transpose(2, 0, 1)
    return np.ascontiguousarray(values)


def _evident_layout(first: int, middle: int, last: int) -> str:
    could_be_pixels = last in (1, 3, 4)
    if could_be_pixels and min(first, middle) > 4:
        return "hwc"
    square_maps = middle == last != first
    if first == 1 or (not could_be_pixels and (first < last or square_maps)):
        return "chw"
    choices = {
        "chw": f"channels first: {first} of {middle} × {last}",
        "hwc": f"channels last: {last} of {first} × {middle}",
    }
    raise ChoiceNeeded(
        f"An array of {shape_text((first, middle, last))} can be read in two ways. "
        f"Give the layout: chw ({choices['chw']}) or hwc ({choices['hwc']}).",
        "layout",
        choices,
    )
