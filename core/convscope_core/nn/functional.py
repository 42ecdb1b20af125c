"""The array functions. Names, argument order and results follow PyTorch.

`x` is (H, W), (C, H, W) or (N, C, H, W). If `layout="hwc"` or its shape says that it is channels-last, so are the
results and `grad_output`; kernels keep their layout.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from convscope_core.io.layout import Layout
from convscope_core.nn.calls import ConvCall, in_layout, output_gradient
from convscope_core.nn.executor import Executor
from convscope_core.nn.graph import INPUT, Graph, chain
from convscope_core.ops.arguments import AnyPadding, Size, as_array, as_images, as_padding, as_padding_mode, as_pair
from convscope_core.ops.conv import Conv, Convolution, ConvTranspose
from convscope_core.ops.op import Op
from convscope_core.ops.pool import Pool, PoolKind
from convscope_core.util.arrays import Array, Shape, converted, shape_text, working_dtype
from convscope_core.util.limits import check_memory


class ConvGradients(NamedTuple):
    input: Array
    kernel: Array
    bias: Array


@functools.lru_cache(64)
def _graph_of(shape: Shape, *ops: Op) -> Graph:
    # Asked first, an op says why it does not fit without a layer's number.
    functools.reduce(lambda made, op: op.output_shape(made), ops, shape)
    return Graph(shape, chain(ops))


def convolved(call: ConvCall, op: Convolution, bias: Any, after: Sequence[Op] = ()) -> Array:
    """Run a call's convolution, and then some ops that have no parameters and keep the channels apart."""
    graph = _graph_of(call.volume_shape, op, *after)
    shape = call.result_shape(graph.shape(0))
    if after:
        shape = call.result_shape(graph.output_shape)
    biases = call.bias(bias, op.filters)
    if call.each_channel and bias is not None and len(set(biases)) > 1:
        # Channels that are filtered on their own pass through the loops as one map, which has one bias.
        return convolved(*_as_depthwise(call, op), biases, after)
    x = call.stack(call.images, keep_bytes=isinstance(op, Conv))
    made = Executor(graph, {0: {"weight": call.weights, "bias": biases[: op.filters]}}, x).forward()
    return in_layout(call.unstack(made, shape), call.result_layout)


def _as_depthwise(call: ConvCall, op: Convolution) -> tuple[ConvCall, Convolution]:
    channels = call.images.shape[1]
    kernel = np.repeat(call.weights, channels, axis=0)
    depthwise = ConvCall.of(call.x, kernel, channels, "chw", transposed=isinstance(op, ConvTranspose))
    return depthwise._replace(layout=call.layout), replace(op, filters=channels, groups=channels)


def _convolution_gradients(call: ConvCall, op: Convolution, grad_output: Any, bias: Any = None) -> ConvGradients:
    graph = _graph_of(call.volume_shape, op)
    shape = call.result_shape(graph.output_shape)
    dtype = call.weights.dtype
    check_memory(2 * (call.x.size + math.prod(shape)) * dtype.itemsize, "This backward pass")
    gradient = output_gradient(grad_output, shape, call.result_layout).reshape(len(call.images), -1, *shape[-2:])
    call.bias(bias, op.filters)

    parameters = {"weight": call.weights, "bias": np.zeros(op.filters, dtype)}
    grads = {name: np.empty(values.shape, dtype) for name, values in parameters.items()}
    x = call.stack(call.images, keep_bytes=isinstance(op, Conv))
    # A convolution's backward pass needs nothing from its forward pass.
    executor = Executor(graph, {0: parameters}, x, goes_back=True)
    grad_x = call.unstack(executor.backward(call.stack(gradient), {0: grads})[INPUT], call.x.shape)

    usual_shape = (op.filters,) if call.kernel.ndim == 4 else ()
    bias_shape = usual_shape if bias is None else as_array(bias, "bias").shape
    grad_bias = grads["bias"]
    if math.prod(bias_shape) == 1:
        grad_bias = grad_bias.sum(dtype=np.float64)
    elif call.each_channel:
        grad_bias = gradient.sum(axis=(0, 2, 3), dtype=np.float64)
    grad_kernel = grads["weight"].reshape(call.kernel.shape)
    return ConvGradients(in_layout(grad_x, call.layout), grad_kernel, np.asarray(grad_bias, dtype).reshape(bias_shape))


_conv = functools.lru_cache(64)(Conv)
"""Checking its settings takes longer than a small convolution does."""


def conv_op(
    call: ConvCall, stride: Size, padding: AnyPadding, dilation: Size, padding_mode: str, flip: bool = False
) -> Conv:
    return _conv(
        len(call.weights), call.kernel_size, as_pair(stride, "stride"), as_padding(padding),
        as_pair(dilation, "dilation"), call.groups, as_padding_mode(padding_mode), bool(flip),
    )  # fmt: skip


def _transposed_op(
    call: ConvCall, stride: Size, padding: AnyPadding, output_padding: Size, dilation: Size
) -> ConvTranspose:
    return ConvTranspose(
        call.weights.shape[1] * call.groups, call.kernel_size, as_pair(stride, "stride"), as_padding(padding),
        as_pair(dilation, "dilation"), call.groups, output_padding=as_pair(output_padding, "output_padding"),
    )  # fmt: skip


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
    call = ConvCall.of(x, kernel, groups, layout)
    return convolved(call, conv_op(call, stride, padding, dilation, padding_mode, flip), bias)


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
) -> ConvGradients:
    """Return ∂L/∂x, ∂L/∂kernel and ∂L/∂bias of `conv2d`, given ∂L/∂output. Each has its argument's shape.

    Only the shape of `bias` matters. Without it, ∂L/∂bias has a value for each filter of a 4-D kernel, and is
    otherwise a scalar.
    """
    call = ConvCall.of(x, kernel, groups, layout)
    return _convolution_gradients(call, conv_op(call, stride, padding, dilation, padding_mode, flip), grad_output, bias)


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
    call = ConvCall.of(x, kernel, groups, layout, transposed=True)
    return convolved(call, _transposed_op(call, stride, padding, output_padding, dilation), bias)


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
) -> ConvGradients:
    """Return the gradients of `conv_transpose2d`: ∂L/∂bias has a value a map for a 4-D kernel, else it is a scalar."""
    call = ConvCall.of(x, kernel, groups, layout, transposed=True)
    return _convolution_gradients(call, _transposed_op(call, stride, padding, output_padding, dilation), grad_output)


def pool_op(
    kind: PoolKind, size: Size, stride: Size | None, padding: AnyPadding, dilation: Size, ceil_mode: bool,
    count_include_pad: bool = True,
) -> Pool:  # fmt: skip
    return Pool(
        kind, as_pair(size, "size"), None if stride is None else as_pair(stride, "stride"), as_padding(padding),
        as_pair(dilation, "dilation"), bool(ceil_mode), bool(count_include_pad),
    )  # fmt: skip


def _pooling(pool: Pool, x: Array, *, goes_back: bool) -> tuple[Executor, tuple[int, ...]]:
    """Return an executor that takes each plane of `x` for a volume, and the shape of the result."""
    graph = _graph_of((1, x.shape[-2], x.shape[-1]), pool)
    shape = (*x.shape[:-2], *graph.output_shape[1:])
    cells = x.size * (2 if goes_back else 1) + 2 * math.prod(shape)
    check_memory(cells * working_dtype(x.dtype).itemsize, f"Pooling to {shape_text(shape)}")
    return Executor(graph, {}, x.reshape(-1, *graph.input_shape, 1), goes_back=goes_back), shape


def pool2d(pool: Pool, x: Any, layout: Layout | None = None) -> Array:
    x, layout = as_images(x, layout)
    executor, shape = _pooling(pool, x, goes_back=False)
    return in_layout(executor.forward().reshape(shape), layout)


def pool2d_backward(pool: Pool, x: Any, grad_output: Any, layout: Layout | None = None) -> Array:
    x, layout = as_images(x, layout)
    executor, shape = _pooling(pool, x, goes_back=True)
    gradient = converted(output_gradient(grad_output, shape, layout), executor.output.dtype)
    executor.forward()
    grad_x = executor.backward(gradient.reshape(executor.output.shape))[INPUT]
    return in_layout(grad_x.reshape(x.shape), layout)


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
    return pool2d(pool_op("max", size, stride, padding, dilation, ceil_mode), x, layout)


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
    return pool2d_backward(pool_op("max", size, stride, padding, dilation, ceil_mode), x, grad_output, layout)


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
    return pool2d(pool_op("avg", size, stride, padding, dilation, ceil_mode, count_include_pad), x, layout)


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
    pool = pool_op("avg", size, stride, padding, dilation, ceil_mode, count_include_pad)
    return pool2d_backward(pool, x, grad_output, layout)


def activate(activation: Op, values: Array) -> Array:
    """Return an activation of an array of any shape."""
    stack = np.ascontiguousarray(values).reshape(1, -1, 1, 1, 1)
    return Executor(_graph_of((values.size, 1, 1), activation), {}, stack).forward().reshape(values.shape)
