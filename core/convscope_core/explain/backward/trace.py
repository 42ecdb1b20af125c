"""The backward pass as a row of stages: from the loss, through pooling and the activation, to K, B and X."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from convscope_core.document.document import Document
from convscope_core.explain.backward.noise import FlowEstimates
from convscope_core.explain.backward.stages import PairStage, RouteStage, StampStage, TotalStage
from convscope_core.explain.backward.values import Flow
from convscope_core.explain.colouring import Colouring
from convscope_core.explain.lazy_arrays import ComputedArray, ConvField
from convscope_core.explain.stages import Grid, GridKind, PoolStage, Stage, StageError, SumStage, kernel_grid
from convscope_core.explain.trace import Trace, convolution_window, forward_stages, input_grid
from convscope_core.ops.geometry import Axis, Window
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError
from convscope_core.util.estimates import Estimate
from convscope_core.util.numbers import number_text

MAP_GRADIENTS: dict[GridKind, str] = {
    "convolved_gradient": "∂L/∂Z",
    "activated_gradient": "∂L/∂A",
    "pooled_gradient": "∂L/∂P",
}
"""The gradients that the user may give, each when its map is the output, with their symbols."""
_GRADIENT_OF: dict[GridKind, GridKind] = {"convolved": "convolved_gradient", "activated": "activated_gradient"}


def output_symbol(document: Document) -> str:
    return "P" if document.pool else "A" if document.activation else "Z"


def output_gradient(document: Document) -> GridKind:
    return "pooled_gradient" if document.pool else "activated_gradient" if document.activation else "convolved_gradient"


def calm_grid(
    role: str, symbol: str, cells: Estimate | ComputedArray, origin: Sequence[int] = (), kind: GridKind = "other"
) -> Grid:
    """A grid of signed values, coloured like weights while it is small enough to show numbers."""
    field = ComputedArray(cells.values, lambda: cells.noise) if isinstance(cells, Estimate) else cells
    if field.values[0].size > 1024:
        return Grid(role, symbol, field, "signed", origin=tuple(origin), kind=kind)
    top = 1.5 * max(map(abs, field.scale_range)) or 1.0
    return Grid(role, symbol, field, Colouring("signed", -top, top, top < field.bound), origin=tuple(origin), kind=kind)


def flow_field(arrays: FlowEstimates, name: str, part: Any = ...) -> ComputedArray:
    """Return a part of the flow's array of this name."""
    flow = arrays.flow
    data = getattr(flow.data, name)[part] if flow.data else None
    return ComputedArray(getattr(flow, name)[part], lambda: getattr(arrays, name).noise[part], data)


def traced(
    document: Document, title: str, stages_of: Callable[[Flow, list[Stage]], Sequence[Stage | StageError]]
) -> Trace:
    """Build stages on the forward ones, or else stand one message in for them all."""
    try:
        forward = forward_stages(document)
        if isinstance(forward[-1], StageError):
            raise InputError(forward[-1].message)
        return Trace(
            document, tuple(stages_of(Flow.of(document), [each for each in forward if isinstance(each, Stage)]))
        )
    except InputError as error:
        return Trace(document, (StageError("misfit", title, str(error)),))


def backward_trace(document: Document) -> Trace:
    return traced(document, "Backprop", backward_stages)


def cell_by_cell(grid: Grid) -> Window:
    return Window.over(grid.array.shape[1:], (1, 1))


def backward_stages(flow: Flow, forward: list[Stage]) -> list[Stage]:
    document, own = flow.document, flow.own_maps
    arrays = FlowEstimates.of(flow)
    stages: list[Stage] = []

    def maps(role: str, symbol: str, name: str, kind: GridKind = "other") -> Grid:
        return calm_grid(role, symbol, flow_field(arrays, name, slice(own.start, own.stop)), own, kind)

    last = output_symbol(document)
    gradient = maps("Gradient", f"∂L/∂{last}", "grad_y", output_gradient(document))
    if document.backprop.upstream == "target":
        output, target = maps("Output", last, "y"), maps("Target", "T", "given", "target")
        note = f"L = ½ Σ ({last} − T)² = {number_text(float((arrays.grad_y * arrays.grad_y).sum().shown) / 2, 6)}"
        stages.append(
            PairStage(
                "loss", "Loss", output, gradient, cell_by_cell(output), target, "−", caption=gradient.symbol, note=note
            )
        )
    for stage in reversed(forward):
        symbol = f"∂L/∂{stage.source.symbol}"
        kind = _GRADIENT_OF.get(stage.source.kind, "other")
        if isinstance(stage, PoolStage):
            result = maps("Gradient", symbol, "grad_a", kind)
            stages.append(RouteStage("unpool", stage.title, gradient, result, stage.window, stage, caption=symbol))
        elif stage.key == "activation" and document.activation:
            result = maps("Gradient", symbol, "grad_z", kind)
            role = "Mask" if document.activation.kind == "relu" else "Slope"
            mask = maps(role, f"f′({stage.source.symbol})", "slopes")
            note = f"The slope is 1 where {stage.source.symbol} > 0. At exactly zero, the slope on the left is taken."
            note *= flow.rectifies
            stages.append(
                PairStage("mask", stage.title, gradient, result, stage.window, mask, "⊙", caption=symbol, note=note)
            )
        else:
            return [*stages, _kernel_stage(arrays, gradient), _bias_stage(arrays, gradient), *_input_stages(arrays)]
        gradient = result
    return stages


def _kernel_stage(arrays: FlowEstimates, gradient: Grid) -> Stage:
    document = arrays.flow.document
    (window, turned), x = convolution_window(document), input_grid(document.source, document.gray)
    symbol = "∂L/∂K turned" if turned else "∂L/∂K"
    field = flow_field(arrays, "grad_sliding_weights", document.bank.selected)
    result = calm_grid("Gradient", symbol, field, kind="turned_kernel_gradient" if turned else "other")
    notes = ["∂L/∂Z slides over X like a kernel."]
    if (window.rows.stride, window.columns.stride) != (1, 1):
        notes = ["The stride spreads the cells of ∂L/∂Z apart, with zeros between them."]
    if turned:
        notes.append("K slid turned, so turn this back to get ∂L/∂K.")
    return SumStage(
        "kernel", "∂L/∂K", x, result, window.swapped(), gradient, caption="the weights", note=" ".join(notes)
    )


def _bias_stage(arrays: FlowEstimates, gradient: Grid) -> Stage:
    cell = arrays.flow.document.bank.selected, None, None, None
    result = calm_grid("Gradient", "∂L/∂B", flow_field(arrays, "grad_bias", cell), kind="bias_gradient")
    window = Window.over(gradient.array.shape[1:], gradient.array.shape[1:])
    note = "The bias is added to every output, so every output's gradient comes back to it."
    return TotalStage("bias", "∂L/∂B", gradient, result, window, caption="the bias", note=note)


def _input_stages(arrays: FlowEstimates) -> list[Stage]:
    """Both show one channel of ∂L/∂X, which every filter adds to."""
    flow = arrays.flow
    document, bank = flow.document, flow.document.bank
    (window, turned), channel = convolution_window(document), min(document.backprop.channel, len(flow.x) - 1)
    origin = range(channel % flow.maps_each, len(flow.grad_z), flow.maps_each)
    maps = flow_field(arrays, "grad_z", slice(origin.start, None, origin.step))
    gradient = calm_grid("Gradient", "∂L/∂Z", maps, origin, "convolved_gradient")
    typed = bank.weights[:, channel % bank.depth]
    sliding = typed[:, ::-1, ::-1] if turned else typed
    result = calm_grid("Gradient", "∂L/∂X", flow_field(arrays, "grad_x", (channel, None)))
    which = f"channel {channel}, " * (len(flow.x) > 1)

    def kernel(values: Array) -> Grid:
        symbol = "K turned" if values is not typed else "K" if len(typed) == 1 else "K, each filter"
        kind: GridKind = "kernel" if values is typed and len(typed) == 1 else "other"
        return dataclasses.replace(kernel_grid(symbol, values, bank.fractions, kind), origin=(channel % bank.depth,))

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
        padded = ConvField(gradient.array, back, sliding[:, ::-1, ::-1], 0)
        data = padded.data.whole() if padded.data else None
        field = ComputedArray(padded.whole(), lambda: padded.estimate(*map(range, back.output_shape)).noise, data)
        result = calm_grid("Gradient", "∂L/∂X padded", field)
        note = "Add each padding cell to the pixel that it copies, and this is ∂L/∂X."
    gather = SumStage(
        "turned", "∂L/∂X", gradient, result, back, kernel(typed if turned else typed[:, ::-1, ::-1]),
        before_turning=kernel(sliding), caption=f"{which}turned kernel", note=note, by_filter=True, twin=scatter,
    )  # fmt: skip
    return [scatter, gather]
