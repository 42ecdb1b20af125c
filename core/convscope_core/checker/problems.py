"""What was asked of the student: the right answer, a way to compute it, and the sizes of its terms."""

import functools
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convscope_core.checker.reference import Quantity, ReferenceOp
from convscope_core.checker.scales import TermScale
from convscope_core.io.layout import channels_first
from convscope_core.ops import functional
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


@dataclass(frozen=True)
class Problem:
    reference: ReferenceOp
    expected: Array
    """In the caller's shape and layout."""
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


def problems_for(op: str, x: Any, kernel: Any, bias: Any, grad_output: Any, options: dict[str, Any]) -> list[Problem]:
    """Return a problem for each array that `op` returns."""
    function = getattr(functional, one_of(op, list(QUANTITIES), "op"))
    given = options | {name: v for name, v in (("bias", bias), ("grad_output", grad_output)) if v is not None}
    parameters = inspect.signature(function).parameters
    if unknown := given.keys() - list(parameters)[2:]:
        raise InputError(f"{op} has no option {', '.join(sorted(unknown))}.")
    if "grad_output" in parameters and grad_output is None:
        raise InputError(f"{op} needs grad_output, the gradient that arrives at its output.")
    arrays = {"x": x, "kernel": kernel} | given
    operands = {name: as_array(arrays[name], name) for name in OPERANDS if name in arrays and name in parameters}
    compute = functools.partial(function, **options, **{"size": kernel} if "size" in parameters else {})
    # The engine goes first, since it is what refuses bad arguments.
    results = _each(compute(**{name: values.astype(np.float64, copy=False) for name, values in operands.items()}))

    @functools.cache
    def terms() -> list[Array]:
        return [np.asarray(np.nan_to_num(np.abs(sizes), posinf=0)) for sizes in _each(compute(**_sizes(op, operands)))]

    def terms_of(index: int) -> Array:
        return terms()[index]

    def in_float32(index: int) -> Array:
        return _each(compute(**{name: values.astype(np.float32) for name, values in operands.items()}))[index]

    is_narrow = working_dtype(operands["x"].dtype) == np.float32
    floats = [values for values in operands.values() if values.dtype.kind == "f"]
    is_whole = "avg" not in op and all(np.array_equal(values, values.round()) for values in floats)
    has_float32 = any(values.dtype == np.float32 for values in floats)

    pools = "pool" in op
    channels = () if pools else kernel_channels(kernel, options.get("groups", 1), transposed=op == "conv_transpose2d")
    images, layout = as_images(x, options.get("layout"), channels)
    last = layout == "hwc"
    maps_last = last and (pools or np.ndim(kernel) != 3)
    images = images.reshape((1,) * (4 - images.ndim) + images.shape)
    reference = _pooling(op, images, kernel, options) if pools else _convolving(op, images, kernel, bias, options)
    border = math.prod(axis.padded for axis in reference.window.axes) - math.prod(reference.window.input_shape)
    check_memory(math.prod(reference.x.shape[:2]) * border * 8, "Checking an answer with this much padding")
    if grad_output is not None:
        grad = channels_first(as_array(grad_output, "grad_output"), "hwc" if maps_last else "chw")
        reference = replace(reference, grad=grad.reshape(len(images), -1, *grad.shape[-2:]))
    asked = []
    for index, (quantity, expected) in enumerate(zip(QUANTITIES[op], results, strict=True)):
        own = replace(reference, quantity=quantity)
        if quantity == "db":
            own = replace(own, bias=expected)
        is_last = {"dx": last, "dk": False, "db": False}.get(quantity, maps_last) and expected.ndim > 2
        own_terms, again = functools.partial(terms_of, index), functools.partial(in_float32, index)
        asked.append(
            Problem(
                own, expected, is_last, own_terms, _scale(own), _count(own), is_whole, has_float32, is_narrow, again
            )
        )
    return asked


def _each(results: Array | tuple[Array, ...]) -> tuple[Array, ...]:
    return results if isinstance(results, tuple) else (results,)


def _sizes(op: str, operands: dict[str, Array]) -> dict[str, Array]:
    """Return the operands on which `op` adds up the sizes of its terms. A max pool must keep its winners."""
    sizes = {name: np.abs(values, dtype=np.float64) for name, values in operands.items()}
    return sizes | {"x": operands["x"].astype(np.float64)} if "max" in op else sizes


def _pooling(op: str, images: Array, size: Any, options: dict[str, Any]) -> ReferenceOp:
    size, stride = as_pair(size, "size"), options.get("stride")
    window = Window.over(
        images.shape[2:], size, size if stride is None else as_pair(stride, "stride"),
        as_padding(options.get("padding", 0)), as_pair(options.get("dilation", 1), "dilation"),
        ceil_mode=bool(options.get("ceil_mode")),
    )  # fmt: skip
    reference = ReferenceOp("max", window, images, NOTHING, NOTHING, NOTHING, fill=-math.inf if "max" in op else 0)
    if options.get("count_include_pad", True):
        return reference
    return replace(reference, counted=lambda axis, positions: axis.is_real(positions))


def _convolving(op: str, images: Array, kernel: Any, bias: Any, options: dict[str, Any]) -> ReferenceOp:
    kernel, transposed = as_array(kernel, "kernel").astype(np.float64), op == "conv_transpose2d"
    weights, groups = kernel, options.get("groups", 1)
    if kernel.ndim == 2:
        groups = images.shape[1]
        weights = np.broadcast_to(kernel, (groups, 1, *kernel.shape))
    elif kernel.ndim == 3:
        weights = kernel[:, None] if transposed else kernel[None]
    stride, dilation = (as_pair(options.get(name, 1), name) for name in ("stride", "dilation"))
    sliding = (images.shape[2:], kernel.shape[-2:], stride, as_padding(options.get("padding", 0)), dilation)
    grad = NOTHING
    if transposed:
        window = Window.producing(*sliding, as_pair(options.get("output_padding", 0), "output_padding"))
        grad, images = images, np.broadcast_to(0.0, (len(images), weights.shape[1] * groups, *window.input_shape))
    else:
        window = Window.over(*sliding, options.get("padding_mode", "zeros"))
    biases = as_array(0 if bias is None else bias, "bias").astype(np.float64).reshape(1, -1, 1, 1)
    return ReferenceOp(
        "conv", window, images, weights, biases, grad, groups, bool(options.get("flip")), kernel.ndim == 2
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
