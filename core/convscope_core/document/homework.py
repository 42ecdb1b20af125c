"""A student's array beside the right one, for the document's layer."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.checker.diagnosis import Diagnosis, comparisons_for
from convscope_core.checker.problems import Call
from convscope_core.checker.scales import TermScale, usual_range
from convscope_core.document.backprop_edits import with_backprop
from convscope_core.document.document import Document, Question
from convscope_core.document.edits import selecting
from convscope_core.document.traces import input_array, loss_of, traced
from convscope_core.explain.backward import trace as gradients
from convscope_core.explain.backward.kinks import levelled, nearest_right
from convscope_core.explain.backward.noise import GradientEstimates
from convscope_core.explain.backward.stages import CompareStage
from convscope_core.explain.backward.trace import backward_stages, calm_grid, cell_by_cell
from convscope_core.explain.backward.values import BackwardPass, ValueEstimates, as_maps, fitted
from convscope_core.explain.stages import Stage, StageError
from convscope_core.explain.trace import Trace
from convscope_core.nn.graph import INPUT
from convscope_core.ops.pool import Pool
from convscope_core.util.arrays import Array, sample
from convscope_core.util.errors import InputError
from convscope_core.util.estimates import ROUNDING, Estimate

QUESTIONS: dict[Question, str] = {
    "conv": "The output Z",
    "pool": "The pooled output P",
    "kernel": "∂L/∂K",
    "bias": "∂L/∂B",
    "input": "∂L/∂X",
    "unpool": "The gradient through pooling",
}
_INVITATION = (
    "Set up the layer that your code was given, then paste your own result (Ctrl+V) or open it. "
    "You will see it beside the right one, with the likely cause of any difference."
)


@dataclass(frozen=True, eq=False)
class Marked(Trace):
    """A trace that compares an answer with the right one."""

    document: Document
    diagnosis: Diagnosis
    first_wrong: tuple[Document, int, int, int] | None
    """A document that shows the first wrong cell, and its channel, row and column there."""


def _single(values: Array) -> Array:
    return values[0] if len(values) == 1 else values


def _pooling_call(pool: Pool | None, backward: BackwardPass, question: Question) -> Call:
    if not pool:
        raise InputError("There is no pooling to check against. Choose one under Pooling.")
    options: dict[str, Any] = {
        "stride": pool.stride,
        "padding": pool.padding,
        "dilation": pool.dilation,
        "ceil_mode": pool.ceil_mode,
    }
    if not pool.takes_max:
        options["count_include_pad"] = pool.count_include_pad
    node = backward.graph.output
    if question == "pool":
        x = _single(as_maps(backward.value(node - 1)))
        return Call(op=f"{pool.kind}_pool2d", x=x, kernel=pool.size, options=options)
    x = _single(as_maps(levelled(backward, node)))
    grad_output = _single(as_maps(backward.grad_output))
    return Call(op=f"{pool.kind}_pool2d_backward", x=x, kernel=pool.size, options=options, grad_output=grad_output)


def _convolution_call(document: Document, backward: BackwardPass, question: Question) -> Call:
    bank = document.bank
    sliding = document.sliding
    if not document.convolves or (sliding.transposed and (question != "conv" or len(bank.weights) > 1)):
        raise InputError(
            "Choose a kernel to check against. Of a transposed convolution, only one filter's output can be."
        )
    x = _single(input_array(document).values)
    whole_bank = len(bank.weights) > 1 and backward.computation.copies == 1
    kernel = bank.weights if whole_bank else _single(bank.kernel)
    biases = bank.bias if whole_bank else bank.bias[bank.selected]
    bias = biases if np.any(biases) else None
    options: dict[str, Any] = {"stride": sliding.stride, "padding": sliding.padding, "dilation": sliding.dilation}
    if sliding.transposed:
        options["output_padding"] = sliding.output_padding
        return Call(
            op="conv_transpose2d",
            x=x,
            kernel=kernel[..., ::-1, ::-1] if sliding.flip else kernel,
            options=options,
            bias=bias,
        )
    options |= {"padding_mode": sliding.padding_mode, "flip": sliding.flip}
    if bank.groups > 1:
        options["groups"] = bank.groups
    if question == "conv":
        return Call(op="conv2d", x=x, kernel=kernel, options=options, bias=bias)
    gradient = backward.gradient(0)
    grad_output = as_maps(gradient) if whole_bank else _single(gradient[:, bank.selected, ..., 0])
    return Call(op="conv2d_backward", x=x, kernel=kernel, options=options, bias=bias, grad_output=grad_output)


def _right(values: ValueEstimates, question: Question, count: int) -> Estimate:
    """Return the `count` maps that a question asks for: every filter's, or else the selected one's."""
    backward = values.backward
    output = backward.graph.output
    estimates = GradientEstimates(values)
    match question:
        case "conv" | "pool":
            maps = values.value(0 if question == "conv" else output).map(as_maps)
        case "input" | "unpool":
            maps = estimates.gradient(INPUT if question == "input" else output - 1).map(as_maps)
        case "kernel":
            maps = estimates.kernel_gradient.map(_as_maps)
        case "bias":
            maps = estimates.bias_gradient.map(_as_maps)
    first = backward.selected * count if len(maps.values) > count else 0
    return maps[first : first + count]


def _diagnose(backward: BackwardPass, question: Question, call: Call, answer: Array) -> Diagnosis:
    """Judge an answer. The student may have computed the earlier stages too, so their terms widen the tolerance."""
    call = dataclasses.replace(call, options=call.options | {"layout": "chw"})
    (comparison,) = comparisons_for(call, answer, question if call.op == "conv2d_backward" else None)
    asked = comparison.problem
    if question != "conv":
        sizes = ValueEstimates(backward, Estimate.of(backward.x), even=True)
        noise = _right(sizes, question, len(_as_maps(asked.expected))).noise
        earlier = np.nan_to_num(noise / ROUNDING, posinf=0).reshape(asked.expected.shape)
        terms = np.maximum(asked.terms(), earlier)
        largest = max(asked.scale.largest, usual_range(sample(earlier))[1])
        scale = dataclasses.replace(TermScale.of(as_maps(backward.x)), largest=largest)
        asked = dataclasses.replace(asked, terms=lambda: terms, scale=scale)
        comparison = dataclasses.replace(comparison, problem=asked)
    if question == "conv" or question == "pool" or comparison.verdict.correct:
        return comparison.diagnosis
    nearest = nearest_right(backward, question, comparison.answer, asked.expected)
    if nearest is not None:
        excused = dataclasses.replace(comparison, problem=dataclasses.replace(asked, expected=nearest)).verdict
        if excused.correct:
            return dataclasses.replace(excused, expected=asked.expected)
    return comparison.diagnosis


def _as_maps(values: Array) -> Array:
    """Lay any answer out as maps. A bias gradient is one cell for each filter."""
    values = np.asarray(values, np.float64)
    return values.reshape(-1, 1, 1) if values.ndim < 2 else values.reshape(-1, *values.shape[-2:])


def _shown_maps(document: Document, backward: BackwardPass, count: int) -> range:
    """Return which of an answer's `count` maps belong to the selected filter or channel."""
    question = document.homework.question
    if question == "input":
        channel = min(document.backprop.channel, count - 1)
        return range(channel, channel + 1)
    each = {"kernel": document.bank.depth, "bias": 1}.get(question, backward.computation.copies)
    first = backward.selected * each if count > each else 0
    return range(first, first + each)


def _locate(document: Document, backward: BackwardPass, diagnosis: Diagnosis) -> tuple[Document, int, int, int] | None:
    """Return a document that shows the first wrong cell, and its channel, row and column there."""
    if diagnosis.first_mismatch is None:
        return None
    expected = np.asarray(diagnosis.expected)
    flat = np.ravel_multi_index(diagnosis.first_mismatch, expected.shape, mode="clip") if expected.ndim else 0
    maps = _as_maps(expected)
    index, row, column = map(int, np.unravel_index(flat, maps.shape))
    each = len(_shown_maps(document, backward, len(maps)))
    if document.homework.question == "input":
        return with_backprop(document, channel=index), 0, row, column
    return selecting(document, index // each) if len(maps) > each else document, index % each, row, column


def _working(document: Document, backward: BackwardPass, forward: list[Stage], shape: tuple[int, ...]) -> Stage | None:
    """Return the stage whose arithmetic gives each cell of the right answer, if there is one."""
    question = document.homework.question
    stages = forward if question in ("conv", "pool") else backward_stages(backward, forward, document.backprop.channel)
    key = "turned" if question == "input" else question
    stage = next((each for each in stages if each.key == key), None)
    if not stage or stage.scatters or stage.result.kind == "turned_kernel_gradient":
        return None
    return stage if stage.result.array.shape == shape else None


def _comparison(
    document: Document, backward: BackwardPass, forward: list[Stage], given: Array, diagnosis: Diagnosis
) -> CompareStage:
    question = document.homework.question
    right = _as_maps(np.asarray(diagnosis.expected))
    shown = _shown_maps(document, backward, len(right))
    yours = _as_maps(given.ravel() if question == "bias" else given)
    if len(yours) >= shown.stop:
        yours = yours[shown.start : shown.stop]
    else:
        yours = fitted(yours[:1], (len(shown), *yours.shape[1:]))
    wrong = np.zeros(right.shape, bool) if diagnosis.wrong is None else _as_maps(diagnosis.wrong) > 0
    noise = _right(backward.estimates, question, len(right)).noise
    right, wrong, noise = (maps[shown.start : shown.stop] for maps in (right, wrong, noise))
    with np.errstate(all="ignore"):
        if yours.shape == right.shape:
            difference = right - yours
        else:
            difference = right - np.where(fitted(np.ones_like(yours), right.shape), fitted(yours, right.shape), np.nan)
    if diagnosis.wrong is not None:
        difference = np.where(wrong, difference, 0)

    source = calm_grid("Right", "answer", Estimate(right, noise))
    other = calm_grid("Your", "answer", Estimate.of(yours.astype(given.dtype)))
    # A cell that is marked wrong must not read as no difference.
    slack = np.fmin(Estimate(right, noise).slack(), np.abs(difference) / 1000)
    return CompareStage(
        "compare",
        QUESTIONS[question],
        source,
        calm_grid("Difference", "", Estimate(difference, slack)),
        cell_by_cell(source),
        other=dataclasses.replace(other, natural=source.colouring()),
        operator="−",
        working=_working(document, backward, forward, right.shape),
        wrong=(wrong | (difference != 0)).any(axis=0),
        caption="right − yours",
    )


def homework_trace(document: Document) -> Trace:
    question = document.homework.question
    answer = document.homework.answer
    title = QUESTIONS[question]
    found = []

    def stages(backward: BackwardPass, forward: list[Stage]) -> list[Stage | StageError]:
        if question in ("pool", "unpool"):
            call = _pooling_call(document.pool, backward, question)
        else:
            call = _convolution_call(document, backward, question)
        if answer is None:
            return [StageError("waiting", title, _INVITATION)]
        given = np.squeeze(answer, tuple(axis for axis in range(answer.ndim - 2) if answer.shape[axis] == 1))
        if question == "bias":
            given = given.ravel().squeeze()
        diagnosis = _diagnose(backward, question, call, given)
        found.append((diagnosis, _locate(document, backward, diagnosis)))
        return [_comparison(document, backward, forward, given, diagnosis)]

    trace = traced(document, "misfit", title, lambda each: gradients.traced(each, loss_of(document), title, stages))
    return Marked(trace.subject, trace.stages, document, *found[0], computation=trace.computation) if found else trace


def with_answer(document: Document, answer: Array | None) -> Document:
    return replace(document, homework=replace(document.homework, answer=answer))
