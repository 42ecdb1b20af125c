"""A student's array beside the right one, for the document's layer."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.checker.diagnosis import Diagnosis, compare, examine, paired
from convscope_core.checker.scales import TermScale, usual_range
from convscope_core.document.backprop_edits import with_backprop
from convscope_core.document.document import Document, Question
from convscope_core.document.edits import selecting
from convscope_core.explain.backward.kinks import levelled, nearest_right
from convscope_core.explain.backward.noise import FlowEstimates
from convscope_core.explain.backward.stages import CompareStage
from convscope_core.explain.backward.trace import backward_stages, calm_grid, cell_by_cell, traced
from convscope_core.explain.backward.values import Flow, fitted
from convscope_core.explain.stages import Grid, Stage, StageError
from convscope_core.explain.trace import Trace, input_array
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
_ARRAYS: dict[Question, str] = {
    "conv": "z", "pool": "y", "kernel": "grad_weights", "bias": "grad_bias", "input": "grad_x", "unpool": "grad_a",
}  # fmt: skip
_Problem = tuple[Array, Any, dict[str, Any]]
_INVITATION = (
    "Set up the layer that your code was given, then paste your own result (Ctrl+V) or open it. "
    "You will see it beside the right one, with the likely cause of any difference."
)


@dataclass(frozen=True, eq=False)
class Marked(Trace):
    diagnosis: Diagnosis
    first_wrong: tuple[Document, int, int, int] | None
    """A document that shows the first wrong cell, and its channel, row and column there."""


def _single(values: Array) -> Array:
    return values[0] if len(values) == 1 else values


def _problem(flow: Flow, question: Question) -> _Problem:
    """Return the arguments of `diagnose`, in the lowest ranks that hold the layer, as a student would have them."""
    document, own = flow.document, slice(flow.own_maps.start, flow.own_maps.stop)
    if question in ("pool", "unpool"):
        if not (pool := document.pool):
            raise InputError("There is no pooling to check against. Choose one under Pooling.")
        options: dict[str, Any] = {
            "stride": pool.stride,
            "padding": pool.padding,
            "dilation": pool.dilation,
            "ceil_mode": pool.ceil_mode,
        }
        options |= {"count_include_pad": pool.count_include_pad} if pool.kind == "avg" else {}
        options |= {"grad_output": _single(flow.grad_y)} if question == "unpool" else {}
        return (
            _single(levelled(flow) if question == "unpool" else flow.a),
            pool.size,
            {"op": f"{pool.kind}_pool2d{'_backward' * (question == 'unpool')}", **options},
        )
    bank, sliding = document.bank, document.sliding
    if not document.convolves or (sliding.transposed and (question != "conv" or len(bank.weights) > 1)):
        raise InputError(
            "Choose a kernel to check against. Of a transposed convolution, only one filter's output can be."
        )
    whole_bank = len(bank.weights) > 1 and flow.maps_each == 1
    kernel, bias = (bank.weights, bank.bias) if whole_bank else (_single(bank.kernel), bank.bias[bank.selected])
    options = {
        "stride": sliding.stride,
        "padding": sliding.padding,
        "dilation": sliding.dilation,
        "bias": bias if np.any(bias) else None,
    }
    if sliding.transposed:
        kernel = kernel[..., ::-1, ::-1] if sliding.flip else kernel
        return (
            _single(input_array(document).values),
            kernel,
            {"op": "conv_transpose2d", "output_padding": sliding.output_padding, **options},
        )
    options |= {"padding_mode": sliding.padding_mode, "flip": sliding.flip}
    if question != "conv":
        grad_output = flow.grad_z if whole_bank else _single(flow.grad_z[own])
        options |= {"op": "conv2d_backward", "gradient": question, "grad_output": grad_output}
    return _single(input_array(document).values), kernel, options


def _right(arrays: FlowEstimates, question: Question, count: int) -> Estimate:
    """Return the `count` maps of the flow that a question asks for: every filter's, or else the selected one's."""
    maps: Estimate = getattr(arrays, _ARRAYS[question]).map(_as_maps)
    first = arrays.flow.document.bank.selected * count if len(maps.values) > count else 0
    return maps[first : first + count]


def _diagnose(flow: Flow, question: Question, problem: _Problem, answer: Array) -> Diagnosis:
    """The student may have computed the earlier stages too, so their terms count towards each cell's tolerance."""
    x, kernel, options = problem
    op, bias, grad_output, gradient = (options.pop(name, None) for name in ("op", "bias", "grad_output", "gradient"))
    ((asked, given, name),) = paired(
        op or "conv2d", x, kernel, answer, bias, grad_output, gradient, options | {"layout": "chw"}
    )
    if question != "conv":
        noise = _right(
            FlowEstimates(flow, Estimate.of(flow.x), even=True), question, len(_as_maps(asked.expected))
        ).noise
        earlier = np.nan_to_num(noise / ROUNDING, posinf=0).reshape(asked.expected.shape)
        terms = np.maximum(asked.terms(), earlier)
        scale = dataclasses.replace(
            TermScale.of(flow.x), largest=max(asked.scale.largest, usual_range(sample(earlier))[1])
        )
        asked = dataclasses.replace(asked, terms=lambda: terms, scale=scale)
    found = compare(asked, given, name)
    if found.correct:
        return found
    nearest = nearest_right(flow, question, found.answer, asked.expected)
    if nearest is not None and (excused := compare(dataclasses.replace(asked, expected=nearest), given, name)).correct:
        return dataclasses.replace(excused, expected=asked.expected)
    return examine(asked, given, name)


def _as_maps(values: Array) -> Array:
    """A bias gradient is one cell for each filter."""
    values = np.asarray(values, np.float64)
    return values.reshape(-1, 1, 1) if values.ndim < 2 else values.reshape(-1, *values.shape[-2:])


def _shown_maps(flow: Flow, question: Question, count: int) -> range:
    """Return which of an answer's `count` maps belong to the selected filter or channel."""
    if question == "input":
        channel = min(flow.document.backprop.channel, count - 1)
        return range(channel, channel + 1)
    each = {"kernel": flow.weights.shape[1], "bias": 1}.get(question, flow.maps_each)
    first = flow.document.bank.selected * each if count > each else 0
    return range(first, first + each)


def _locate(flow: Flow, question: Question, diagnosis: Diagnosis) -> tuple[Document, int, int, int] | None:
    if diagnosis.first_mismatch is None:
        return None
    expected, document = np.asarray(diagnosis.expected), flow.document
    flat = np.ravel_multi_index(diagnosis.first_mismatch, expected.shape, mode="clip") if expected.ndim else 0
    maps = _as_maps(expected)
    index, row, column = map(int, np.unravel_index(flat, maps.shape))
    each = len(_shown_maps(flow, question, len(maps)))
    if question == "input":
        return with_backprop(document, channel=index), 0, row, column
    return selecting(document, index // each) if len(maps) > each else document, index % each, row, column


def homework_trace(document: Document) -> Trace:
    question, answer, found = document.homework.question, document.homework.answer, []

    def stages(flow: Flow, forward: list[Stage]) -> list[Stage | StageError]:
        problem = _problem(flow, question)
        if answer is None:
            return [StageError("waiting", QUESTIONS[question], _INVITATION)]
        given = np.squeeze(answer, tuple(axis for axis in range(answer.ndim - 2) if answer.shape[axis] == 1))
        given = given.ravel().squeeze() if question == "bias" else given
        diagnosis = _diagnose(flow, question, problem, given)
        found.append((diagnosis, _locate(flow, question, diagnosis)))
        right, yours = (
            _as_maps(np.asarray(diagnosis.expected)),
            _as_maps(given.ravel() if question == "bias" else given),
        )
        shown = _shown_maps(flow, question, len(right))
        yours = (
            yours[shown.start : shown.stop]
            if len(yours) >= shown.stop
            else fitted(yours[:1], (len(shown), *yours.shape[1:]))
        )
        wrong = np.zeros(right.shape, bool) if diagnosis.wrong is None else _as_maps(diagnosis.wrong) > 0
        noise = _right(FlowEstimates.of(flow), question, len(right)).noise
        right, wrong, noise = (maps[shown.start : shown.stop] for maps in (right, wrong, noise))
        with np.errstate(all="ignore"):
            difference = right - np.where(fitted(np.ones_like(yours), right.shape), fitted(yours, right.shape), np.nan)
        difference = difference if diagnosis.wrong is None else np.where(wrong, difference, 0)

        every = forward if question in ("conv", "pool") else backward_stages(flow, forward)
        working = next((each for each in every if each.key == {"input": "turned"}.get(question, question)), None)
        if working and (
            working.scatters
            or working.result.array.shape != right.shape
            or working.result.kind == "turned_kernel_gradient"
        ):
            working = None
        source = calm_grid("Right", "answer", Estimate(right, noise))
        other = calm_grid("Your", "answer", Estimate.of(yours.astype(given.dtype)))
        other = Grid(other.role, other.symbol, other.array, source.colouring())
        # A cell that is marked wrong must not read as no difference.
        slack = np.fmin(Estimate(right, noise).slack(), np.abs(difference) / 1000)
        result = calm_grid("Difference", "", Estimate(difference, slack))
        marks = (wrong | (difference != 0)).any(axis=0)
        return [
            CompareStage(
                "compare",
                QUESTIONS[question],
                source,
                result,
                cell_by_cell(source),
                other,
                "−",
                working,
                marks,
                caption="right − yours",
            )
        ]

    trace = traced(document, QUESTIONS[question], stages)
    return Marked(document, trace.stages, *found[0]) if found else trace


def with_answer(document: Document, answer: Array | None) -> Document:
    return replace(document, homework=replace(document.homework, answer=answer))
