"""The array functions. Names, argument order and results follow PyTorch.

`x` is (H, W), (C, H, W) or (N, C, H, W). If `layout="hwc"` or its shape says that it is channels-last, so are the
results and `grad_output`; kernels keep their layout.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from convscope_core.io.layout import Layout, channels_first
from convscope_core.kernels import dots
from convscope_core.kernels.command_buffer import now
from convscope_core.ops.arguments import (
    AnyPadding,
    Size,
    as_array,
    as_images,
    as_padding,
    as_padding_mode,
    as_pair,
    as_whole_number,
    kernel_channels,
)
from convscope_core.ops.conv_runners import SHORT_ROW, Convolution
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Conv, Pool, PoolKind, check_range
from convscope_core.ops.pool_plan import PoolPlan
from convscope_core.util.arrays import Array, converted, shape_text, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory
from convscope_core.util.threads import DEFAULT_THREADS, share

LANES = 16
SMALL_IMAGE = 64 * 64


class Gradients(NamedTuple):
    input: Array
    kernel: Array
    bias: Array


@dataclass(frozen=True)
class _Problem:
    """A call brought to one form: (N, C, H, W) images and 4-D weights, with the way back to the caller's shapes."""

    x: Array
    kernel: Array
    images: Array
    weights: Array
    groups: int
    layout: Layout

    @classmethod
    def of(cls, x: Any, kernel: Any, groups: int, layout: Layout | None, *, transposed: bool = False) -> "_Problem":
        kernel = as_array(kernel, "kernel")
        wanted = kernel_channels(kernel, groups, transposed=transposed)
        x, layout = as_images(x, layout, wanted)
        groups = as_whole_number(groups, "groups")
        check_range("number of groups", (groups,), 1)
        images = x.reshape((1,) * (4 - x.ndim) + x.shape)
        channels = images.shape[1]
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
            raise InputError(
                f"The {shape_text(kernel.shape)} kernel is for {expected} channel{'s' * (expected != 1)}{grouped}, "
                f"but x has {channels}.{advice}"
            )
        if len(weights) % groups:
            raise InputError(f"{groups} groups do not divide the kernel's first axis, {len(weights)}.")
        dtype = working_dtype(x.dtype)
        check_memory(weights.size * dtype.itemsize, f"A {shape_text(kernel.shape)} kernel")
        return cls(x, kernel, images, np.require(weights, dtype, "W"), groups, layout)

    @property
    def each_channel(self) -> bool:
        return self.kernel.ndim == 2

    @property
    def count(self) -> int:
        """Of the volumes that pass through the loops."""
        return len(self.images) * (self.images.shape[1] if self.each_channel else 1)

    @property
    def lanes(self) -> int:
        """Many small images go through the loops side by side."""
        return LANES if self.count >= LANES and math.prod(self.images.shape[2:]) <= SMALL_IMAGE else 1

    def layer(self, stride: Size, padding: AnyPadding, dilation: Size, padding_mode: str = "zeros") -> Conv:
        return Conv(
            len(self.weights), (self.kernel.shape[-2], self.kernel.shape[-1]), as_pair(stride, "stride"),
            as_padding(padding), as_pair(dilation, "dilation"), self.groups, as_padding_mode(padding_mode),
        )  # fmt: skip

    def result_shape(self, maps: int, plane: tuple[int, int]) -> tuple[int, ...]:
        batch = self.x.shape[:-3]
        lead = self.x.shape[:-2] if self.each_channel else batch if self.kernel.ndim == 3 else (*batch, maps)
        shape = (*lead, *plane)
        # Spare lanes take room too.
        cells = (self.x.size + math.prod(shape)) // self.count * (self.count + -self.count % self.lanes)
        check_memory(cells * self.weights.itemsize, f"A {shape_text(shape)} result")
        return shape

    def bias(self, bias: Any, maps: int) -> Array:
        maps = self.images.shape[1] if self.each_channel else maps
        if bias is None:
            return np.zeros(maps, self.weights.dtype)
        values = as_array(bias, "bias").astype(self.weights.dtype)
        if values.size not in (1, maps) or values.size != max(values.shape, default=1):
            raise InputError(f"bias must be one number or one for each of the {maps} maps, not {values.shape}.")
        return np.resize(values, maps)

    def stack(self, images: Array, *, keep_bytes: bool = False) -> Array:
        """Lay (N, C, H, W) images out for the loops. `keep_bytes` leaves a photo's uint8 for staging to convert."""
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
        if stack.shape[-1] == 1:
            return stack.reshape(shape)
        return np.moveaxis(stack, -1, 1).ravel()[: math.prod(shape)].reshape(shape)

    def has_channels(self, rank: int) -> bool:
        return rank > 2 and self.kernel.ndim != 3

    def result(self, maps: Array) -> Array:
        return _in_layout(maps, self.layout if self.has_channels(maps.ndim) else None)


def _in_layout(images: Array, layout: Layout | None) -> Array:
    return np.moveaxis(images, -3, -1) if layout == "hwc" and images.ndim > 2 else images


def _output_gradient(grad_output: Any, shape: tuple[int, ...], layout: Layout | None) -> Array:
    gradient = as_array(grad_output, "grad_output")
    expected = _in_layout(np.broadcast_to(0, shape), layout).shape
    if gradient.shape != expected:
        raise InputError(f"grad_output must have the output's shape, {expected}, not {gradient.shape}.")
    return channels_first(gradient, layout or "chw")


def _map_totals(gradient: Array, dtype: np.dtype) -> Array:
    """Add up each map of (N, maps, H, W), as precisely as a kernel gradient is."""
    if gradient.shape[-1] > SHORT_ROW:
        return np.asarray(gradient.sum(axis=(0, 2, 3), dtype=np.float64))
    totals = np.empty(math.prod(gradient.shape[:2]))
    now(dots.line_sums, converted(gradient, dtype).reshape(len(totals), -1), totals)
    return np.asarray(totals.reshape(len(gradient), -1).sum(axis=0))


def _turned(weights: Array, flip: bool) -> Array:
    return weights[..., ::-1, ::-1] if flip else weights


def conv2d(
    x: ArrayLike,
    kernel: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Size = 1,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
    flip: bool = False,
    layout: Layout | None = None,
) -> Array:
    """Slide `kernel` over `x`, multiply and sum. As in a CNN, the kernel is turned 180° only with `flip`.

    A (kh, kw) kernel filters each channel on its own, a (C, kh, kw) kernel sums the channels into one map, and an
    (O, C/groups, kh, kw) kernel makes O maps.
    """
    problem = _Problem.of(x, kernel, groups, layout)
    window = problem.layer(stride, padding, dilation, padding_mode).window(*problem.images.shape[2:])
    shape = problem.result_shape(len(problem.weights), window.output_shape)
    biases = problem.bias(bias, len(problem.weights))
    convolution = Convolution(window, _turned(problem.weights, flip), problem.groups, problem.lanes)
    # Channels that are filtered on their own pass through the loops as one map, which has one bias.
    add_later = bias is not None and problem.each_channel and len(set(biases)) > 1
    stack = problem.stack(problem.images, keep_bytes=True)
    maps = problem.unstack(convolution.forward(stack, np.zeros_like(biases) if add_later else biases), shape)
    if add_later:
        maps += biases[:, None, None]
    return problem.result(maps)


def conv2d_shape(x: Array, kernel: Array, bias: Array, **sliding: Any) -> tuple[int, ...]:
    """Check channels-first arguments as `conv2d` does, and return the shape of its result."""
    problem = _Problem.of(x, kernel, 1, "chw")
    window = problem.layer(**sliding).window(*problem.images.shape[2:])
    problem.bias(bias, len(problem.weights))
    return problem.result_shape(len(problem.weights), window.output_shape)


def conv2d_backward(
    x: ArrayLike,
    kernel: ArrayLike,
    grad_output: ArrayLike,
    *,
    bias: ArrayLike | None = None,
    stride: Size = 1,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    groups: int = 1,
    padding_mode: str = "zeros",
    flip: bool = False,
    layout: Layout | None = None,
) -> Gradients:
    """Return ∂L/∂x, ∂L/∂kernel and ∂L/∂bias of `conv2d`, given ∂L/∂output. Each has its argument's shape.

    Only the shape of `bias` matters. Without it, ∂L/∂bias has a value for each filter of a 4-D kernel, and is
    otherwise a scalar.
    """
    problem = _Problem.of(x, kernel, groups, layout)
    window = problem.layer(stride, padding, dilation, padding_mode).window(*problem.images.shape[2:])
    shape = problem.result_shape(len(problem.weights), window.output_shape)
    check_memory(2 * (problem.x.size + math.prod(shape)) * problem.weights.itemsize, "This backward pass")
    gradient = _output_gradient(grad_output, shape, problem.layout if problem.has_channels(len(shape)) else None)
    gradient = gradient.reshape(len(problem.images), -1, *window.output_shape)
    grad_stack = problem.stack(gradient)
    convolution = Convolution(window, _turned(problem.weights, flip), problem.groups, problem.lanes)
    grad_x, grad_kernel = convolution.gradients(problem.stack(problem.images, keep_bytes=True), grad_stack)
    grad_x = problem.unstack(grad_x, problem.x.shape)

    problem.bias(bias, len(problem.weights))
    bias_shape = problem.kernel.shape[:-3] if bias is None else as_array(bias, "bias").shape
    per_map = _map_totals(gradient, problem.weights.dtype)
    grad_bias = np.reshape(per_map.sum() if math.prod(bias_shape) == 1 else per_map, bias_shape)
    grad_kernel = np.ascontiguousarray(_turned(grad_kernel, flip)).reshape(problem.kernel.shape)
    return Gradients(_in_layout(grad_x, problem.layout), grad_kernel, np.asarray(grad_bias, grad_x.dtype))


def _transposed(
    x: Any, kernel: Any, stride: Size, padding: AnyPadding, output_padding: Size, dilation: Size, groups: int,
    layout: Layout | None,
) -> tuple[_Problem, Convolution, tuple[int, ...]]:  # fmt: skip
    problem = _Problem.of(x, kernel, groups, layout, transposed=True)
    layer, extra = problem.layer(stride, padding, dilation), as_pair(output_padding, "output_padding")
    check_range("output padding", extra, 0)
    plane = (problem.images.shape[2], problem.images.shape[3])
    window = Window.producing(plane, layer.size, layer.stride, layer.padding, layer.dilation, extra)
    shape = problem.result_shape(problem.weights.shape[1] * problem.groups, window.input_shape)
    return problem, Convolution(window, problem.weights, problem.groups, problem.lanes), shape


def conv_transpose2d(
    x: ArrayLike,
    kernel: ArrayLike,
    bias: ArrayLike | None = None,
    *,
    stride: Size = 1,
    padding: AnyPadding = 0,
    output_padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    layout: Layout | None = None,
) -> Array:
    """Stamp the kernel, scaled by each cell of `x`, onto the output. A 4-D kernel is (C, O/groups, kh, kw)."""
    problem, convolution, shape = _transposed(x, kernel, stride, padding, output_padding, dilation, groups, layout)
    biases = problem.bias(bias, problem.weights.shape[1] * problem.groups)
    maps = problem.unstack(convolution.input_gradient(problem.stack(problem.images)), shape)
    if bias is not None:
        maps += biases[:, None, None] if len(biases) > 1 else biases[0]
    return problem.result(maps)


def conv_transpose2d_backward(
    x: ArrayLike,
    kernel: ArrayLike,
    grad_output: ArrayLike,
    *,
    stride: Size = 1,
    padding: AnyPadding = 0,
    output_padding: Size = 0,
    dilation: Size = 1,
    groups: int = 1,
    layout: Layout | None = None,
) -> Gradients:
    """Return the gradients of `conv_transpose2d`: ∂L/∂bias has a value a map for a 4-D kernel, else it is a scalar."""
    problem, convolution, shape = _transposed(x, kernel, stride, padding, output_padding, dilation, groups, layout)
    gradient = _output_gradient(grad_output, shape, problem.layout if problem.has_channels(len(shape)) else None)
    gradient = gradient.reshape(len(problem.images), -1, *shape[-2:])
    grad_stack, dtype = problem.stack(gradient), problem.weights.dtype
    grad_x, grad_kernel = convolution.transposed_gradients(problem.stack(problem.images), grad_stack)
    grad_x = problem.unstack(grad_x, problem.x.shape)
    per_map = _map_totals(gradient, dtype)
    grad_bias = per_map if problem.kernel.ndim == 4 else per_map.sum()
    return Gradients(
        _in_layout(grad_x, problem.layout), grad_kernel.reshape(problem.kernel.shape), np.asarray(grad_bias, dtype)
    )


def pool_layer(
    kind: PoolKind, size: Size, stride: Size | None, padding: AnyPadding, dilation: Size, ceil_mode: bool,
    count_include_pad: bool = True,
) -> Pool:  # fmt: skip
    return Pool(
        kind, as_pair(size, "size"), None if stride is None else as_pair(stride, "stride"), as_padding(padding),
        as_pair(dilation, "dilation"), bool(ceil_mode), bool(count_include_pad),
    )  # fmt: skip


def pool2d(pool: Pool, x: Any, layout: Layout | None = None, grad_output: Any = None, *, back: bool = False) -> Array:
    """Pool `x`, or with `back` carry `grad_output` back to it."""
    x, layout = as_images(x, layout)
    dtype, plane = working_dtype(x.dtype), pool.window(*x.shape[-2:]).output_shape
    shape = (*x.shape[:-2], *plane)
    check_memory((x.size * (1 + back) + 2 * math.prod(shape)) * dtype.itemsize, f"Pooling to {shape_text(shape)}")
    planes = x.reshape(-1, *x.shape[-2:], 1)
    out = np.empty((len(planes), *plane, 1), dtype)
    gradient = _output_gradient(grad_output, shape, layout).reshape(out.shape) if back else out
    grad_x = np.empty(planes.shape if back else 0, dtype)
    stretch = math.ceil(len(planes) / (4 * DEFAULT_THREADS)) if x.size > SMALL_IMAGE * 64 else len(planes)

    def work(_worker: int, number: int) -> None:
        part, pooling = slice(number * stretch, (number + 1) * stretch), PoolPlan.whole(pool, *x.shape[-2:])
        pooling.forward(converted(planes[part], dtype), out[part])
        if back:
            pooling.backward(converted(gradient[part], dtype), grad_x[part])

    share(work, math.ceil(len(planes) / stretch))
    return _in_layout(grad_x.reshape(x.shape) if back else out.reshape(shape), layout)


def max_pool2d(
    x: ArrayLike,
    size: Size,
    *,
    stride: Size | None = None,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    layout: Layout | None = None,
) -> Array:
    """Take the largest value of each window. The stride defaults to the size, and padding never wins."""
    return pool2d(pool_layer("max", size, stride, padding, dilation, ceil_mode), x, layout)


def max_pool2d_backward(
    x: ArrayLike,
    size: Size,
    grad_output: ArrayLike,
    *,
    stride: Size | None = None,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    layout: Layout | None = None,
) -> Array:
    """Return ∂L/∂x of `max_pool2d`. At a tie, the first cell in row order takes the gradient."""
    return pool2d(pool_layer("max", size, stride, padding, dilation, ceil_mode), x, layout, grad_output, back=True)


def avg_pool2d(
    x: ArrayLike,
    size: Size,
    *,
    stride: Size | None = None,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: Layout | None = None,
) -> Array:
    """Take the mean of each window. The stride defaults to the size."""
    return pool2d(pool_layer("avg", size, stride, padding, dilation, ceil_mode, count_include_pad), x, layout)


def avg_pool2d_backward(
    x: ArrayLike,
    size: Size,
    grad_output: ArrayLike,
    *,
    stride: Size | None = None,
    padding: AnyPadding = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    layout: Layout | None = None,
) -> Array:
    """Return ∂L/∂x of `avg_pool2d`."""
    pool = pool_layer("avg", size, stride, padding, dilation, ceil_mode, count_include_pad)
    return pool2d(pool, x, layout, grad_output, back=True)
