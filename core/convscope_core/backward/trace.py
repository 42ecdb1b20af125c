"""The backward pass as a row of stages: from the loss, through pooling and the activation, to K, B and X."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from convscope_core.activations import activate_backward
from convscope_core.arrays import Array
from convscope_core.backward.flow import Flow
from convscope_core.backward.stages import PairStage, RouteStage, StampStage, TotalStage
from convscope_core.document import Document
from convscope_core.errors import InputError
from convscope_core.fields import ArrayField, ConvField
from convscope_core.numbers import noise_floor, number_text
from convscope_core.stages import Grid, Misfit, PoolStage, Stage, SumStage, kernel_grid
from convscope_core.trace import Trace, convolution_window, forward_stages, input_grid
from convscope_core.window import Axis, Window


def output_symbol(document: Document) -> str:
    return "P" if document.pool else "A" if document.activation else "Z"


def calm_grid(role: str, symbol: str, values: Array, origin: Sequence[int] = (), noise: float | None = None) -> Grid:
    """A grid of signed values, coloured like weights while it is small enough to show numbers."""
    field = ArrayField(values, noise_floor(values.dtype, ArrayField(values).bound) if noise is None else noise)
    natural = kernel_grid(role, symbol, values).natural if values[0].size <= 1024 else "signed"
    return Grid(role, symbol, field, natural, origin=tuple(origin))


def traced(document: Document, title: str, stages_of: Callable[[Flow, list[Stage]], Sequence[Stage | Misfit]]) -> Trace:
    """Build stages on the forward ones, or else stand one message in for them all."""
    try:
        forward = forward_stages(document)
        if isinstance(forward[-1], Misfit):
            raise InputError(forward[-1].message)
        return Trace(
            document, tuple(stages_of(Flow.of(document), [each for each in forward if isinstance(each, Stage)]))
        )
    except InputError as error:
        return Trace(document, (Misfit("misfit", title, str(error)),))


def backward_trace(document: Document) -> Trace:
    return traced(document, "Backprop", backward_stages)


def cell_by_cell(grid: Grid) -> Window:
    return Window.over(grid.field.shape[1:], (1, 1))


def backward_stages(flow: Flow, forward: list[Stage]) -> list[Stage]:
    document, own = flow.document, flow.own_maps
    stages: list[Stage] = []

    def maps(role: str, symbol: str, values: Array) -> Grid:
        return calm_grid(role, symbol, values[own.start : own.stop], own)

    last = output_symbol(document)
    gradient = maps("Gradient", f"∂L/∂{last}", flow.grad_y)
    if document.backprop.upstream == "target":
        output, target = maps("Output", last, flow.y), maps("Target", "T", flow.given)
        note = f"L = ½ Σ ({last} − T)² = {number_text(float(flow.loss_terms.sum(dtype=np.float64)), 6)}"
        stages.append(
            PairStage(
                "loss", "Loss", output, gradient, cell_by_cell(output), target, "−", caption=gradient.symbol, note=note
            )
        )
    for stage in reversed(forward):
        symbol = f"∂L/∂{stage.source.symbol}"
        if isinstance(stage, PoolStage):
            result = maps("Gradient", symbol, flow.grad_a)
            stages.append(RouteStage("unpool", stage.title, gradient, result, stage.window, stage, caption=symbol))
        elif stage.key == "activation" and document.activation:
            result = maps("Gradient", symbol, flow.grad_z)
            slopes = activate_backward(document.activation, flow.a, np.ones_like(flow.a))
            role = "Mask" if document.activation.kind == "relu" else "Slope"
            mask = maps(role, f"f′({stage.source.symbol})", slopes)
            note = f"The slope is 1 where {stage.source.symbol} > 0. At exactly zero, the slope on the left is taken."
            note *= document.activation.kind in ("relu", "leaky_relu")
            stages.append(
                PairStage("mask", stage.title, gradient, result, stage.window, mask, "⊙", caption=symbol, note=note)
            )
        else:
            return [*stages, _kernel_stage(flow, gradient), _bias_stage(flow, gradient), *_input_stages(flow)]
        gradient = result
    return stages


def _noise(flow: Flow, many: Array, factor: float) -> float:
    with np.errstate(all="ignore"):
        return noise_floor(flow.x.dtype, float(np.abs(many).sum(dtype=np.float64)) * factor)


def _kernel_stage(flow: Flow, gradient: Grid) -> Stage:
    document = flow.document
    (window, turned), x = convolution_window(document), input_grid(document.source, document.gray)
    noise = _noise(flow, gradient.field.whole(), x.field.bound)
    result = calm_grid(
        "Gradient",
        "∂L/∂K turned" if turned else "∂L/∂K",
        flow.grad_sliding_weights[document.bank.selected],
        noise=noise,
    )
    notes = ["∂L/∂Z slides over X like a kernel."]
    if (window.rows.stride, window.columns.stride) != (1, 1):
        notes = ["The stride spreads the cells of ∂L/∂Z apart, with zeros between them."]
    if turned:
        notes.append("K slid turned, so turn this back to get ∂L/∂K.")
    return SumStage(
        "kernel", "∂L/∂K", x, result, window.swapped(), gradient, caption="the weights", note=" ".join(notes)
    )


def _bias_stage(flow: Flow, gradient: Grid) -> Stage:
    total = flow.grad_bias[flow.document.bank.selected].reshape(1, 1, 1)
    result = calm_grid("Gradient", "∂L/∂B", total, noise=_noise(flow, gradient.field.whole(), 1))
    window = Window.over(gradient.field.shape[1:], gradient.field.shape[1:])
    note = "The bias is added to every output, so every output's gradient comes back to it."
    return TotalStage("bias", "∂L/∂B", gradient, result, window, caption="the bias", note=note)


def _input_stages(flow: Flow) -> list[Stage]:
    """Both show one channel of ∂L/∂X, which every filter adds to."""
    document, bank = flow.document, flow.document.bank
    (window, turned), channel = convolution_window(document), min(document.backprop.channel, len(flow.x) - 1)
    origin = range(channel % flow.maps_each, len(flow.grad_z), flow.maps_each)
    gradient = calm_grid("Gradient", "∂L/∂Z", flow.grad_z[origin], origin)
    typed = bank.weights[:, channel % bank.depth]
    sliding = typed[:, ::-1, ::-1] if turned else typed
    noise = _noise(flow, typed, gradient.field.bound)
    result = calm_grid("Gradient", "∂L/∂X", flow.grad_x[channel][None], noise=noise)
    which = f"channel {channel}, " * (len(flow.x) > 1)

    def kernel(values: Array) -> Grid:
        symbol = "K turned" if values is not typed else "K" if len(typed) == 1 else "K, each filter"
        return dataclasses.replace(
            kernel_grid("Kernel", symbol, values, bank.fractions), origin=(channel % bank.depth,)
        )

    zeros = window.rows.mode == "zeros"
    fate = "What lands on padding is dropped." if zeros else "What lands on padding goes to the pixel that it copies."
    scatter = StampStage(
        "scatter", "∂L/∂X", gradient, result, window, kernel(sliding), caption=f"{which}scattered", by_filter=True,
        note="Where windows overlap, their shares add up. " + fate * (window.padded_shape != window.input_shape),
    )  # fmt: skip

    back, note = window.reversed(), "The same numbers as scattering gives, gathered one cell at a time."
    if document.sliding.transposed:
        back = document.sliding.window(document.plane, bank.size)
    elif not zeros and window.padded_shape != window.input_shape:
        back = Window(*(Axis(axis.padded, axis.taps, axis.stride, axis.dilation) for axis in window.axes)).reversed()
        padded = ConvField(ArrayField(gradient.field.whole()), back, sliding[:, ::-1, ::-1], 0).whole()
        result = calm_grid("Gradient", "∂L/∂X padded", padded, noise=noise)
        note = "Add each padding cell to the pixel that it copies, and this is ∂L/∂X."
    gather = SumStage(
        "turned", "∂L/∂X", gradient, result, back, kernel(typed if turned else typed[:, ::-1, ::-1]),
        before_turning=kernel(sliding), caption=f"{which}turned kernel", note=note, by_filter=True, twin=scatter,
    )  # fmt: skip
    return [scatter, gather]
