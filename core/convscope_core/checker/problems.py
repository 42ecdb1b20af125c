"""What was asked of the student: the right answer, a way to compute it, and the sizes of its terms."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convscope_core.checker.reference import Quantity, ReferenceOp
from convscope_core.checker.scales import TermScale
from convscope_core.io.layout import channels_first
from convscope_core.nn import functional
from convscope_core.ops.arguments import as_array, as_images, as_padding, as_pair, kernel_channels, one_of
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

QUANTITIES: dict[str, tuple[Quantity, ...]] = {
    "conv2d": ("conv",),
    "conv2d_backward": ("dx", "dk", "db"),
    "conv_transpose2d": ("transposed",),
    "max_pool2d": ("max",),
    "max_pool2d_backward": ("max_dx",),
    "avg_pool2d": ("avg",),
    "avg_pool2d_backward": ("avg_dx",),
}
OPERANDS = ("x", "kernel", "bias", "grad_output")
NOTHING = np.zeros((1, 1, 1, 1))
"""Stands in for an operand that an op does not have."""


@dataclass(frozen=True, eq=False)
class Call:
    """A call of one of the array functions. For pooling, `kernel` is the size."""

    op: str
    x: Any
    kernel: Any
    bias: Any = None
    grad_output: Any = None
    options: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One array that a call should return, with all that is needed to judge an answer and to find its cause."""

    reference: ReferenceOp
    expected: Array
    """The right answer, in the caller's shape and layout."""
    channels_last: bool
    terms: Callable[[], Array]
    """Computes, for each cell of `expected`, the summed sizes of its terms, which set how far rounding can move it."""
    scale: TermScale
    count: int
    """How many terms a cell has."""
    is_whole: bool
    """Every term is a whole number."""
    has_float32: bool
    """Some of what was given had been rounded to float32."""
    is_narrow: bool
    """The engine would compute this input in float32."""
    in_float32: Callable[[], Array]
    """Computes the answer again, in float32."""


def problems_for(call: Call) -> list[Problem]:
    """Return a problem for each array that the call returns."""
    function = getattr(functional, one_of(call.op, list(QUANTITIES), "op"))
    operands = _operands(call, list(inspect.signature(function).parameters))
    size = {"size": call.kernel} if "pool" in call.op else {}
    compute = functools.partial(function, **call.options, **size)
    # The engine goes first, since it is what refuses bad arguments.
    results = _each(compute(**{name: values.astype(np.float64, copy=False) for name, values in operands.items()}))

    @functools.cache
    def all_terms() -> list[Array]:
        return [_finite_sizes(sums) for sums in _each(compute(**_sizes(call.op, operands)))]

    def terms(index: int) -> Array:
        return all_terms()[index]

    def in_float32(index: int) -> Array:
        return _each(compute(**{name: values.astype(np.float32) for name, values in operands.items()}))[index]

    floats = [values for values in operands.values() if values.dtype.kind == "f"]
    # The smallest go first, since one fraction settles it.
    is_whole = "avg" not in call.op and all(np.array_equal(each, each.round()) for each in sorted(floats, key=np.size))
    shared, channels_last = _reference_for(call)
    problems = []
    for index, (quantity, expected) in enumerate(zip(QUANTITIES[call.op], results, strict=True)):
        reference = replace(shared, quantity=quantity)
        if quantity == "db":
            reference = replace(reference, bias=expected)
        problem = Problem(
            reference=reference,
            expected=expected,
            channels_last=quantity in channels_last and expected.ndim > 2,
            terms=functools.partial(terms, index),
            scale=_scale(reference),
            count=_count(reference),
            is_whole=is_whole,
            has_float32=any(values.dtype == np.float32 for values in floats),
            is_narrow=working_dtype(operands["x"].dtype) == np.float32,
            in_float32=functools.partial(in_float32, index),
        )
        problems.append(problem)
    return problems


def _operands(call: Call, parameters: list[str]) -> dict[str, Array]:
    """Return the call's arrays by name. Refuse what a function with these parameters does not take, or lacks."""
    optional = {"bias": call.bias, "grad_output": call.grad_output}
    given = call.options | {name: value for name, value in optional.items() if value is not None}
    if unknown := given.keys() - parameters[2:]:
        raise InputError(f"{call.op} has no option {', '.join(sorted(unknown))}.")
    if "grad_output" in parameters and call.grad_output is None:
        raise InputError(f"{call.op} needs grad_output, the gradient that arrives at its output.")
    arrays = {"x": call.x, "kernel": call.kernel} | given
    return {name: as_array(arrays[name], name) for name in OPERANDS if name in arrays and name in parameters}


def _reference_for(call: Call) -> tuple[ReferenceOp, set[Quantity]]:
    """Return the call as a reference, which is channels-first, and the results that the caller has channels-last."""
    pools = "pool" in call.op
    groups = call.options.get("groups", 1)
    channels = () if pools else kernel_channels(call.kernel, groups, transposed=call.op == "conv_transpose2d")
    images, layout = as_images(call.x, call.options.get("layout"), channels)
    images = images.reshape((1,) * (4 - images.ndim) + images.shape)
    reference = _pooling(call, images) if pools else _convolving(call, images)
    border = math.prod(axis.padded for axis in reference.window.axes) - math.prod(reference.window.input_shape)
    check_memory(math.prod(reference.x.shape[:2]) * border * 8, "Checking an answer with this much padding")

    # One filter makes one map, which has no axis of channels.
    output_layout = layout if pools or np.ndim(call.kernel) != 3 else "chw"
    if call.grad_output is not None:
        grad = channels_first(as_array(call.grad_output, "grad_output"), output_layout)
        reference = replace(reference, grad=grad.reshape(len(images), -1, *grad.shape[-2:]))
    layouts: dict[Quantity, str] = {"dx": layout, "dk": "chw", "db": "chw"}
    return reference, {quantity for quantity in QUANTITIES[call.op] if layouts.get(quantity, output_layout) == "hwc"}


def _each(results: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def _sizes(op: str, operands: dict[str, Array]) -> dict[str, Array]:
    """Return the operands on which `op` adds up the sizes of its terms. A max pool must keep its winners."""
    sizes = {name: np.abs(values, dtype=np.float64) for name, values in operands.items()}
    return sizes | {"x": operands["x"].astype(np.float64)} if "max" in op else sizes


def _finite_sizes(sums: Array) -> Array:
    """Return the size of each sum, or 0 where it is not finite."""
    sizes = np.asarray(np.abs(sums))
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def _pooling(call: Call, images: Array) -> ReferenceOp:
    options = call.options
    size = as_pair(call.kernel, "size")
    stride = size if options.get("stride") is None else as_pair(options["stride"], "stride")
    padding = as_padding(options.get("padding", 0))
    dilation = as_pair(options.get("dilation", 1), "dilation")
    reference = ReferenceOp(
        quantity="max",
        window=Window.over(images.shape[2:], size, stride, padding, dilation, ceil_mode=bool(options.get("ceil_mode"))),
        x=images,
        weights=NOTHING,
        bias=NOTHING,
        grad=NOTHING,
        fill=-math.inf if "max" in call.op else 0,
    )
    if options.get("count_include_pad", True):
        return reference
    return replace(reference, counted=lambda axis, positions: axis.is_real(positions))


def _convolving(call: Call, images: Array) -> ReferenceOp:
    options = call.options
    transposed = call.op == "conv_transpose2d"
    weights = kernel = as_array(call.kernel, "kernel").astype(np.float64)
    groups = options.get("groups", 1)
    if kernel.ndim == 2:
        groups = images.shape[1]
        weights = np.broadcast_to(kernel, (groups, 1, *kernel.shape))
    elif kernel.ndim == 3:
        weights = kernel[:, None] if transposed else kernel[None]
    stride, dilation = (as_pair(options.get(name, 1), name) for name in ("stride", "dilation"))
    sliding = (images.shape[2:], kernel.shape[-2:], stride, as_padding(options.get("padding", 0)), dilation)
    if transposed:
        window = Window.producing(*sliding, as_pair(options.get("output_padding", 0), "output_padding"))
        x = np.broadcast_to(0.0, (len(images), weights.shape[1] * groups, *window.input_shape))
    else:
        window = Window.over(*sliding, options.get("padding_mode", "zeros"))
        x = images
    bias = as_array(0 if call.bias is None else call.bias, "bias")
    return ReferenceOp(
        quantity="conv",
        window=window,
        x=x,
        weights=weights,
        bias=bias.astype(np.float64).reshape(1, -1, 1, 1),
        grad=images if transposed else NOTHING,
        groups=groups,
        flip=bool(options.get("flip")),
        shared_kernel=kernel.ndim == 2,
    )


def _scale(reference: ReferenceOp) -> TermScale:
    def gain(weights: Array, axes: tuple[int, ...]) -> float:
        return float(np.abs(weights, dtype=np.float64).sum(axes, where=np.isfinite(weights)).max())

    match reference.quantity:
        case "conv":
            return TermScale.of(reference.x, gain(reference.weights, (1, 2, 3)), gain(reference.bias, ()))
        case "dx" | "transposed":
            bias = gain(reference.bias, ()) if reference.quantity == "transposed" else 0
            return TermScale.of(reference.grad, gain(reference.weights, (0, 2, 3)) / reference.groups, bias)
        case "dk":
            return TermScale.of(reference.x, gain(reference.grad, (0, 2, 3)))
        case "db":
            return TermScale.of(reference.grad, _count(reference))
        case "max_dx" | "avg_dx":
            return TermScale.of(reference.grad)
    return TermScale.of(reference.x)


def _count(reference: ReferenceOp) -> int:
    """Return how many terms a cell of the answer has."""
    taps = math.prod(reference.window.size)
    match reference.quantity:
        case "conv":
            return int(reference.weights[0].size)
        case "dx" | "transposed":
            return taps * len(reference.weights) // reference.groups
        case "dk" | "db":
            return int(reference.grad.size if reference.shared_kernel else reference.grad[:, 0].size)
        case "max":
            return 0
    return taps
