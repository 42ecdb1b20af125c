"""A call of an array function, as a document and a view of it."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.document.document import Backprop, Bank, Document, Homework, Question, Sliding, Source
from convscope_core.document.edits import first_document, with_groups
from convscope_core.document.page_keys import PageKey
from convscope_core.document.project import Project
from convscope_core.document.views import PHOTO_SPEED, StepperView, Views
from convscope_core.explain.subject import FEW_CELLS
from convscope_core.io.layout import holds_colour
from convscope_core.nn.functional import pool_op
from convscope_core.ops.arguments import (
    as_array,
    as_images,
    as_padding,
    as_padding_mode,
    as_pair,
    kernel_channels,
    one_of,
)
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

OPS = (
    "conv2d",
    "conv2d_backward",
    "conv_transpose2d",
    "max_pool2d",
    "max_pool2d_backward",
    "avg_pool2d",
    "avg_pool2d_backward",
)
_GRADIENTS: tuple[Question, ...] = ("input", "kernel", "bias")


def project_for(
    x: Any, kernel: Any, bias: Any = None, answer: Any = None, *, op: str = "conv2d", grad_output: Any = None,
    gradient: str | None = None, layout: Any = None, **options: Any,
) -> Project:  # fmt: skip
    """Return a project that shows a call. Of a batch it shows one image: the first that the answer gets wrong."""
    op = one_of(op, OPS, "op")
    if hasattr(kernel, "weight"):
        names = ("stride", "padding", "dilation", "groups", "padding_mode")
        if hasattr(kernel, "output_padding") and getattr(kernel, "transposed", False):
            op = "conv_transpose2d"
            names = (*names[:-1], "output_padding")
        options = {name: getattr(kernel, name) for name in names} | options
        if bias is None:
            bias = kernel.bias
        kernel = kernel.weight
    if grad_output is not None and op in ("conv2d", "max_pool2d", "avg_pool2d"):
        op += "_backward"
    transposed = op == "conv_transpose2d"
    backward = op.endswith("backward")
    channels = () if "pool" in op else kernel_channels(kernel, options.get("groups", 1), transposed=transposed)
    images, layout = as_images(x, layout, channels)
    if backward and grad_output is None:
        raise InputError(f"{op} needs grad_output.")
    question: Question = "unpool" if backward else "pool"
    fault = (0, 0)
    if "conv" in op:
        question = one_of(gradient or "input", _GRADIENTS, "gradient") if backward else "conv"
    if answer is not None:
        call = {"op": op, "grad_output": grad_output, "layout": layout, **options}
        question, answer, fault = _first_fault(x, kernel, answer, bias, question, gradient, call)
    image, channel = fault
    is_batch = images.ndim == 4
    has_several = is_batch and len(images) > 1

    def single(values: Any) -> Array:
        """Return one image's part of an array that is laid out like x or like the output."""
        array = as_array(values, "The array")
        if layout == "hwc" and array.ndim > (3 if is_batch else 2):
            array = np.moveaxis(array, -1, -3)
        return np.asarray(array[min(image, len(array) - 1)]) if is_batch and array.ndim > 2 else array

    is_image = images.dtype == np.uint8 and min(images.shape[-2:]) > 32
    name = f"Image {image} of your batch" if has_several else "Your array"
    values = single(x)
    source = Source.of(name, values, is_image=is_image, are_maps=not holds_colour(values, layout))
    document = replace(first_document(), source=source)
    if "conv" in op:
        document = _with_convolution(document, op, kernel, bias, **options)
    else:
        document = _with_pooling(document, op, kernel, **options)
    if backward:
        given = single(grad_output).astype(np.float64)
        document = replace(document, backprop=Backprop("typed", given.reshape(-1, *given.shape[-2:])))
    page: PageKey = "backprop" if backward else "convolve"
    if answer is not None:
        if question in ("kernel", "bias") and has_several:
            raise InputError(f"The window shows one image, but the {question} gradient sums the batch. Pass one image.")
        given = as_array(answer, "answer") if question in ("kernel", "bias") else single(answer)
        document = _with_homework(document, question, given, channel)
        page = "check"
    return Project(document, Views(page, convolve=_opening_view(*document.plane)))


def _with_homework(document: Document, question: Question, answer: Array, channel: int) -> Document:
    bank = document.bank
    if document.sliding.transposed and answer.shape[:-2] == (len(bank.weights),):
        # The window checks one filter of a transposed convolution at a time.
        own = slice(channel, channel + 1)
        bank = Bank(with_groups(document, 1).bank.weights[own], bank.bias[own])
        answer = answer[channel]
    return replace(document, bank=bank, homework=Homework(question, answer.astype(np.float64)))


def _opening_view(rows: int, columns: int) -> StepperView:
    return StepperView(whole=True, speed=PHOTO_SPEED) if rows * columns > FEW_CELLS else StepperView()


def _first_fault(
    x: Any, kernel: Any, answer: Any, bias: Any, question: Question, gradient: str | None, call: dict[str, Any]
) -> tuple[Question, Any, tuple[int, int]]:
    """Return the answer's first wrong array: what it answers, itself, and the image and channel at fault."""
    from convscope_core.checker.diagnosis import diagnose

    parts = {question: answer}
    if call["op"] == "conv2d_backward" and gradient is None and isinstance(answer, tuple):
        parts = dict(zip(_GRADIENTS, answer, strict=False))
    for name, part in parts.items():
        found = diagnose(x, kernel, part, bias, **call, **({"gradient": name} if name in _GRADIENTS else {}))
        if found.first_mismatch is not None:
            cell = (0, 0, 0, 0, *(() if name in ("kernel", "bias") else found.first_mismatch))
            return name, part, (cell[-4], cell[-1 if call["layout"] == "hwc" else -3])
    return (*next(iter(parts.items())), (0, 0))


def _with_convolution(
    document: Document, op: str, kernel: Any, bias: Any, *, stride: Any = 1, padding: Any = 0, dilation: Any = 1,
    groups: int = 1, padding_mode: str = "zeros", flip: bool = False, output_padding: Any = 0,
) -> Document:  # fmt: skip
    weights = as_array(kernel, "kernel").astype(np.float64)
    has_depth = weights.ndim > 2
    transposed = op == "conv_transpose2d"
    if not 2 <= weights.ndim <= 4:
        raise InputError(f"kernel must have 2, 3 or 4 axes, but its shape is {weights.shape}.")
    biases = as_array(0 if bias is None else bias, "bias").astype(np.float64).ravel()
    if weights.ndim == 4 and transposed:
        weights = np.concatenate([part.swapaxes(0, 1) for part in np.array_split(weights, groups)])
    weights = weights.reshape((1,) * (4 - weights.ndim) + weights.shape)
    if (has_depth and weights.shape[1] * groups != document.channels) or len(weights) % groups:
        raise InputError(f"The kernel is for {weights.shape[1] * groups} channels, but x has {document.channels}.")
    if len(biases) not in (1, len(weights)):
        raise InputError(f"The window needs one bias for each of the {len(weights)} filters, not {len(biases)}.")
    sides = as_padding(padding)
    sliding = Sliding(
        stride=as_pair(stride, "stride"),
        padding="valid" if sides == ((0, 0), (0, 0)) else sides,
        dilation=as_pair(dilation, "dilation"),
        padding_mode=as_padding_mode(padding_mode),
        flip=bool(flip),
        transposed=transposed,
        output_padding=as_pair(output_padding, "output_padding"),
    )
    bank = Bank(np.ascontiguousarray(weights) + 0.0, np.broadcast_to(biases, len(weights)).copy(), groups=groups)
    return replace(document, bank=bank, sliding=sliding)


def _with_pooling(
    document: Document, op: str, size: Any, *, stride: Any = None, padding: Any = 0, dilation: Any = 1,
    ceil_mode: bool = False, count_include_pad: bool = True,
) -> Document:  # fmt: skip
    pool = pool_op(
        "max" if op.startswith("max") else "avg", size, stride, padding, dilation, ceil_mode, count_include_pad
    )
    return replace(document, convolves=False, pool=pool)
