"""The backward pass as a row of stages: from the loss, through pooling and the activation, to K, B and X."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from convscope_core.explain.backward.noise import GradientEstimates
from convscope_core.explain.backward.stages import PairStage, RouteStage, StampStage, TotalStage
from convscope_core.explain.backward.values import BackwardPass, Loss
from convscope_core.explain.colouring import Colouring
from convscope_core.explain.grids import Grid, GridKind, kernel_grid
from convscope_core.explain.lazy_arrays import ComputedArray
from convscope_core.explain.lazy_outputs import LazyOutput
from convscope_core.explain.stages import ActivationStage, PoolStage, Stage, StageError, SumStage
from convscope_core.explain.subject import FEW_CELLS
from convscope_core.explain.trace import Computation, Trace, forward_stages
from convscope_core.nn.graph import INPUT
from convscope_core.ops.conv import Conv, ConvTranspose, turned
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
_GRADIENT_OF: dict[GridKind, GridKind] = {
    "convolved": "convolved_gradient",
    "activated": "activated_gradient",
    "pooled": "pooled_gradient",
}


def calm_grid(
    role: str, symbol: str, cells: Estimate | ComputedArray, origin: Sequence[int] = (), kind: GridKind = "other"
) -> Grid:
    """Return a grid of signed values, coloured like weights if it shows numbers or has only one."""
    array = ComputedArray(cells.values, lambda: cells.noise) if isinstance(cells, Estimate) else cells
    if array.values[0].size > FEW_CELLS and array.low < array.high:
        return Grid(role, symbol, array, "signed", origin=tuple(origin), kind=kind)
    top = 1.5 * max(map(abs, array.scale_range)) or 1.0
    return Grid(role, symbol, array, Colouring("signed", -top, top, top < array.bound), origin=tuple(origin), kind=kind)


class PassArrays:
    """The arrays of a pass as grids hold them. Their noise is worked out only when a number is shown."""

    def __init__(self, backward: BackwardPass) -> None:
        self.backward = backward
        self.estimates = GradientEstimates(backward.estimates)
        self._selected = np.s_[:, backward.selected, ..., 0]

    def _part(
        self, read: Callable[[BackwardPass], Array], estimate: Callable[[], Estimate], part: Any
    ) -> ComputedArray:
        data = self.backward.data
        values = read(self.backward)[part]
        return ComputedArray(values, lambda: estimate().noise[part], read(data)[part] if data else None)

    def output(self) -> ComputedArray:
        last = self.backward.graph.output
        return self._part(lambda each: each.value(last), lambda: self.backward.estimates.value(last), self._selected)

    def given(self) -> ComputedArray:
        return self._part(lambda each: each.given, lambda: self.estimates.given, self._selected)

    def slopes(self, node: int) -> ComputedArray:
        return self._part(lambda each: each.slopes(node), lambda: self.estimates.slopes(node), self._selected)

    def gradient(self, value: int, part: Any = None) -> ComputedArray:
        """Return a part of a value's gradient: by default, the selected filter's maps."""
        part = part or self._selected
        return self._part(lambda each: each.gradient(value), lambda: self.estimates.gradient(value), part)

    def kernel_gradient(self, *, is_turned: bool = False) -> ComputedArray:
        step = -1 if is_turned else 1
        part = np.s_[self.backward.selected, :, ::step, ::step]
        return self._part(lambda each: each.kernel_gradient, lambda: self.estimates.kernel_gradient, part)

    def bias_gradient(self) -> ComputedArray:
        part = np.s_[self.backward.selected, None, None, None]
        return self._part(lambda each: each.bias_gradient, lambda: self.estimates.bias_gradient, part)


StageMaker = Callable[[BackwardPass, list[Stage]], Sequence[Stage | StageError]]


def traced(computation: Computation, loss: Loss, title: str, stages_of: StageMaker) -> Trace:
    """Build stages on the forward ones, or else stand one message in for them all."""
    try:
        forward = forward_stages(computation)
        if isinstance(forward[-1], StageError):
            raise InputError(forward[-1].message)
        stages = stages_of(BackwardPass.of(computation, loss), [each for each in forward if isinstance(each, Stage)])
    except InputError as error:
        stages = [StageError("misfit", title, str(error))]
    return Trace(computation.subject, tuple(stages), computation=computation)


def backward_trace(computation: Computation, loss: Loss, input_channel: int = 0) -> Trace:
    return traced(computation, loss, "Backprop", partial(backward_stages, input_channel=input_channel))


def cell_by_cell(grid: Grid) -> Window:
    return Window.over(grid.array.shape[1:], (1, 1))


def backward_stages(backward: BackwardPass, forward: list[Stage], input_channel: int) -> list[Stage]:
    """Walk the forward stages in reverse. A weighted sum must be the first of them."""
    arrays = PassArrays(backward)
    own = backward.own_maps

    def gradient_grid(value: int, of: Grid) -> Grid:
        kind = _GRADIENT_OF.get(of.kind, "other")
        grid = calm_grid("Gradient", f"∂L/∂{of.symbol}", arrays.gradient(value), own, kind)
        return dataclasses.replace(grid, is_vector=backward.computation.x.is_vector)

    gradient = gradient_grid(backward.graph.output, forward[-1].result)
    stages = [_loss_stage(arrays, forward[-1].result.symbol, gradient)] if backward.loss.upstream == "target" else []
    for node, stage in reversed(list(enumerate(forward))):
        if isinstance(stage, SumStage):
            of_parameters = _kernel_stage(arrays, stage, gradient), _bias_stage(arrays, gradient)
            return [*stages, *of_parameters, *_input_stages(arrays, stage, input_channel)]
        result = gradient_grid(node - 1, stage.source)
        if isinstance(stage, PoolStage):
            stages.append(
                RouteStage("unpool", stage.title, gradient, result, stage.window, stage, caption=result.symbol)
            )
        elif isinstance(stage, ActivationStage):
            stages.append(_mask_stage(stage, gradient, arrays.slopes(node), result))
        else:
            raise InputError(f"The gradient of {stage.title} cannot be stepped.")
        gradient = result
    return stages


def _loss_stage(arrays: PassArrays, symbol: str, gradient: Grid) -> Stage:
    own = arrays.backward.own_maps
    output = calm_grid("Output", symbol, arrays.output(), own)
    target = calm_grid("Target", "T", arrays.given(), own, "target")
    errors = arrays.estimates.gradient(arrays.backward.graph.output)
    note = f"L = ½ Σ ({symbol} − T)² = {number_text(float((errors * errors).sum().shown) / 2, 6)}"
    window = cell_by_cell(output)
    return PairStage("loss", "Loss", output, gradient, window, target, "−", caption=gradient.symbol, note=note)


def _mask_stage(forward: ActivationStage, gradient: Grid, slopes: ComputedArray, result: Grid) -> Stage:
    function = forward.activation.function
    symbol = forward.source.symbol
    mask = calm_grid("Mask" if function.is_exact else "Slope", f"f′({symbol})", slopes, gradient.origin)
    note = f"The slope is 1 where {symbol} > 0. At exactly zero, the slope on the left is taken."
    return PairStage(
        "mask", forward.title, gradient, result, forward.window, mask, "⊙",
        caption=result.symbol, note=note if function.has_kink else "",
    )  # fmt: skip


def _kernel_stage(arrays: PassArrays, forward: SumStage, gradient: Grid) -> Stage:
    window = forward.window
    values = arrays.kernel_gradient(is_turned=forward.turned)
    result = calm_grid("Gradient", "∂L/∂K", values)
    note = "∂L/∂Z slides over X like a kernel."
    if (window.rows.stride, window.columns.stride) != (1, 1):
        note = "The stride spreads the cells of ∂L/∂Z apart, with zeros between them."
    if forward.turned:
        result = calm_grid("Gradient", "∂L/∂K turned", values, kind="turned_kernel_gradient")
        note += " K slid turned, so turn this back to get ∂L/∂K."
    x = forward.source
    return SumStage(
        "kernel", "∂L/∂K", x, result, window.swapped(), gradient,
        caption="the weights", note=note, first_channel=forward.first_channel,
    )  # fmt: skip


def _bias_stage(arrays: PassArrays, gradient: Grid) -> Stage:
    result = calm_grid("Gradient", "∂L/∂B", arrays.bias_gradient(), kind="bias_gradient")
    window = Window.over(gradient.array.shape[1:], gradient.array.shape[1:])
    note = "The bias is added to every output, so every output's gradient comes back to it."
    return TotalStage("bias", "∂L/∂B", gradient, result, window, caption="the bias", note=note)


def _input_stages(arrays: PassArrays, forward: SumStage, channel: int) -> list[Stage]:
    """Return the stages that scatter and gather one channel of ∂L/∂X, which every filter that reads it adds to."""
    backward = arrays.backward
    window = forward.window
    channels = backward.computation.x.array.shape[0]
    channel = min(channel, channels - 1)
    graph = backward.graph
    copy, own = divmod(channel, graph.input_shape[0])
    readers = graph.channels_reading(0, own)
    filters = slice(readers.start, readers.stop)
    depth = graph.channels_read(0, readers.start).index(own)
    origin = [index * len(backward.x) + copy for index in readers]
    maps = arrays.gradient(0, np.s_[copy, filters, ..., 0])
    gradient = calm_grid("Gradient", "∂L/∂Z", maps, origin, "convolved_gradient")
    result = calm_grid("Gradient", "∂L/∂X", arrays.gradient(INPUT, np.s_[copy, own, None, ..., 0]))
    typed = backward.kernels(backward.parameters[0]["weight"])[filters, depth]
    which = f"channel {channel}, " if channels > 1 else ""

    def kernel(*, is_turned: bool) -> Grid:
        unturned = "K" if len(typed) == 1 else "K, each filter"
        symbol = "K turned" if is_turned else unturned
        kind: GridKind = "kernel" if list(readers) == [backward.selected] and not is_turned else "other"
        grid = kernel_grid(symbol, turned(typed) if is_turned else typed, backward.computation.subject.fractions, kind)
        return dataclasses.replace(grid, origin=(depth,))

    sliding = kernel(is_turned=forward.turned)
    opposite = kernel(is_turned=not forward.turned)
    is_padded = window.padded_shape != window.input_shape
    copies_pixels = is_padded and window.rows.mode != "zeros"
    note = "Where windows overlap, their shares add up. "
    if is_padded:
        note += "What lands on padding " + ("goes to the pixel that it copies." if copies_pixels else "is dropped.")
    scatter = StampStage(
        "scatter", "∂L/∂X", gradient, result, window, sliding,
        caption=f"{which}scattered", note=note, by_filter=True, first_channel=readers.start,
    )  # fmt: skip

    back = window.reversed()
    note = "The same numbers as scattering gives, gathered one cell at a time."
    if isinstance(forward.op, ConvTranspose):
        back = forward.op.stamping_window(window.input_shape)
    elif copies_pixels:
        back = Window(*(Axis(axis.padded, axis.taps, axis.stride, axis.dilation) for axis in window.axes)).reversed()
        result = calm_grid("Gradient", "∂L/∂X padded", _convolved(gradient, back, opposite))
        note = "Add each padding cell to the pixel that it copies, and this is ∂L/∂X."
    gather = SumStage(
        "turned", "∂L/∂X", gradient, result, back, opposite,
        before_turning=sliding, caption=f"{which}turned kernel", note=note, by_filter=True,
        first_channel=readers.start, twin=scatter,
    )  # fmt: skip
    return [scatter, gather]


def _convolved(source: Grid, window: Window, kernel: Grid) -> ComputedArray:
    weights = kernel.array.whole()
    parameters = {"weight": weights[None], "bias": np.zeros(1)}
    output = LazyOutput(Conv(1, window.size, padding="full"), parameters, [source.array], len(weights), window)
    data = output.data.whole() if output.data else None
    return ComputedArray(output.whole(), lambda: output.estimate(*map(range, window.output_shape)).noise, data)
