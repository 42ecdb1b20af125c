"""The arrays of a call to an array function, checked and brought to the one form that the executor takes."""

import math
from typing import Any, NamedTuple

import numpy as np

from convscope_core.io.layout import Layout, channels_first
from convscope_core.nn.evaluation import LANES
from convscope_core.ops.arguments import as_array, as_images, as_whole_number, kernel_channels
from convscope_core.ops.geometry import Pair
from convscope_core.util.arrays import Array, Shape, converted, shape_text, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_ARRAY_BYTES, check_memory, check_range

SMALL_IMAGE = 64 * 64


class ConvCall(NamedTuple):
    """The input and the kernel of a convolution, with the way back to the caller's shapes."""

    x: Array
    kernel: Array
    images: Array
    """`x` as (N, C, H, W)."""
    weights: Array
    """`kernel` with four axes, in the working precision."""
    groups: int
    layout: Layout
    each_channel: bool
    """A 2-D kernel filters each channel on its own, so each is a volume."""
    volumes: int
    lanes: int
    """Many small volumes go through the loops side by side."""

    @classmethod
    def of(cls, x: Any, kernel: Any, groups: int, layout: Layout | None, *, transposed: bool = False) -> "ConvCall":
        kernel = as_array(kernel, "kernel")
        wanted = kernel_channels(kernel, groups, transposed=transposed)
        x, layout = as_images(x, layout, wanted)
        groups = as_whole_number(groups, "groups")
        check_range("number of groups", (groups,), 1)
        images = x.reshape((1,) * (4 - x.ndim) + x.shape)
        count, channels, height, width = images.shape
        if not 2 <= kernel.ndim <= 4:
            hint = " For one row, write [[1, 2, 1]]." if kernel.ndim == 1 else ""
            raise InputError(f"kernel must have 2, 3 or 4 axes, but its shape is {kernel.shape}.{hint}")
        if kernel.ndim < 4 and groups != 1:
            raise InputError("groups needs a 4-D kernel.")
        weights = kernel.reshape((1,) * (4 - kernel.ndim) + kernel.shape)
        if transposed and kernel.ndim == 3:
            weights = kernel[:, None]
        if wanted and (expected := wanted[0]) != channels:
            fits_last = layout == "chw" and x.ndim > 2 and x.shape[-1] == expected
            advice = ' If its channels are last, pass layout="hwc".' if fits_last else ""
            grouped = f" in {groups} groups" if groups > 1 and not transposed else ""
            noun = "channel" if expected == 1 else "channels"
            raise InputError(
                f"The {shape_text(kernel.shape)} kernel is for {expected} {noun}{grouped}, "
                f"but x has {channels}.{advice}"
            )
        if len(weights) % groups:
            raise InputError(f"{groups} groups do not divide the kernel's first axis, {len(weights)}.")
        dtype = working_dtype(x.dtype)
        _check_size(weights.size * dtype.itemsize, kernel.shape, "kernel")
        # The loops are compiled anew for an array that is read-only.
        weights = weights.astype(dtype, copy=not weights.flags.writeable)
        each_channel = kernel.ndim == 2
        volumes = count * channels if each_channel else count
        lanes = LANES if volumes >= LANES and height * width <= SMALL_IMAGE else 1
        return cls(x, kernel, images, weights, groups, layout, each_channel, volumes, lanes)

    @property
    def kernel_size(self) -> Pair:
        return self.kernel.shape[-2], self.kernel.shape[-1]

    @property
    def volume_shape(self) -> Shape:
        _, channels, height, width = self.images.shape
        return 1 if self.each_channel else channels, height, width

    @property
    def result_layout(self) -> Layout | None:
        """A 3-D kernel sums the channels, so its result has none to lay out."""
        return None if self.kernel.ndim == 3 else self.layout

    def result_shape(self, volume: Shape) -> tuple[int, ...]:
        """Return the shape of the result, channels first, given that of each volume of it."""
        lead = self.x.shape[:-2] if self.each_channel else self.x.shape[:-3]
        shape = (*lead, *(volume if self.kernel.ndim == 4 else volume[1:]))
        # Spare lanes take room too.
        cells = (self.x.size + math.prod(shape)) // self.volumes * (self.volumes + -self.volumes % self.lanes)
        _check_size(cells * self.weights.itemsize, shape, "result")
        return shape

    def bias(self, bias: Any, filters: int) -> Array:
        """Return a value for each map of the result."""
        maps = self.images.shape[1] if self.each_channel else filters
        if bias is None:
            return np.zeros(maps, self.weights.dtype)
        values = as_array(bias, "bias").astype(self.weights.dtype)
        if values.size not in (1, maps) or values.size != max(values.shape, default=1):
            raise InputError(f"bias must be one number or one for each of the {maps} maps, not {values.shape}.")
        return values.ravel().repeat(maps // values.size)

    def stack(self, images: Array, *, keep_bytes: bool = False) -> Array:
        """Lay (N, C, H, W) images out for the loops. `keep_bytes` leaves a photo's uint8 for packing to convert."""
        dtype = images.dtype if keep_bytes and images.dtype == np.uint8 else self.weights.dtype
        images = converted(images, dtype)
        if self.each_channel:
            images = images.reshape(-1, 1, *images.shape[2:])
        if self.lanes == 1:
            return images[..., None]
        stack = np.zeros((math.ceil(len(images) / LANES), *images.shape[1:], LANES), dtype)
        for index, volume in enumerate(stack):
            part = images[index * LANES : (index + 1) * LANES]
            volume[..., : len(part)] = np.moveaxis(part, 0, -1)
        return stack

    def unstack(self, stack: Array, shape: tuple[int, ...]) -> Array:
        if self.lanes == 1:
            return stack.reshape(shape)
        return np.moveaxis(stack, -1, 1).ravel()[: math.prod(shape)].reshape(shape)


def _check_size(byte_count: int, shape: tuple[int, ...], noun: str) -> None:
    # Writing the message would take longer than a small convolution does.
    if byte_count > MAX_ARRAY_BYTES:
        check_memory(byte_count, f"A {shape_text(shape)} {noun}")


def in_layout(images: Array, layout: Layout | None) -> Array:
    return np.moveaxis(images, -3, -1) if layout == "hwc" and images.ndim > 2 else images


def output_gradient(grad_output: Any, shape: tuple[int, ...], layout: Layout | None) -> Array:
    """Check a gradient against the channels-first shape of the output, and return it channels first."""
    gradient = as_array(grad_output, "grad_output")
    expected = (*shape[:-3], *shape[-2:], shape[-3]) if layout == "hwc" and len(shape) > 2 else shape
    if gradient.shape != expected:
        raise InputError(f"grad_output must have the output's shape, {expected}, not {gradient.shape}.")
    return channels_first(gradient, layout or "chw")
