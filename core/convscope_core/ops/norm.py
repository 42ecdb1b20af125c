"""Batch normalisation, as it acts once training is over, and layer normalisation."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from convscope_core.ops.conv import convolve, convolve_backward
from convscope_core.ops.explanation import Cell, Explanation
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Cellwise, Context, Gradients, Parameters, ParameterSpec
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.arrays import Array, Shape
from convscope_core.util.errors import InputError
from convscope_core.util.limits import LARGEST_SETTING
from convscope_core.util.numbers import number_text


@dataclass(frozen=True)
class Scale(WeightedSum):
    """A fixed factor and offset for each channel. It runs as a 1 × 1 convolution with a group for each."""

    is_batch_norm: bool = True
    """Whether it stands for one, and not for any other constants."""

    @property
    def title(self) -> str:
        return "Batch norm" if self.is_batch_norm else "Scale and shift"

    @property
    def short_title(self) -> str:
        return "Norm" if self.is_batch_norm else "Scale"

    def output_shape(self, *inputs: Shape) -> Shape:
        return inputs[0]

    def parameters(self, *inputs: Shape) -> dict[str, ParameterSpec]:
        shape = inputs[0][:1]
        return {"weight": ParameterSpec(shape, 1, is_learned=False), "bias": ParameterSpec(shape, 0, is_learned=False)}

    def window(self, *inputs: Shape) -> Window:
        return Window.over(inputs[0][1:], (1, 1))

    def forward(self, context: Context) -> None:
        factors = context.parameters["weight"].reshape(-1, 1, 1, 1)
        convolve(context, factors, context.parameters["bias"], len(factors))

    def backward(self, context: Context, gradients: Gradients) -> None:
        factors = context.parameters["weight"].reshape(-1, 1, 1, 1)
        convolve_backward(context, factors, len(factors), gradients)

    def kernels(self, weight: Array, shape: Shape) -> Array:
        return weight.reshape(-1, 1, 1, 1)

    def narrowed(self, parameters: Parameters, filters: range) -> tuple[Self, Parameters]:
        return self, {name: values[filters.start : filters.stop] for name, values in parameters.items()}


@np.errstate(all="ignore")
def _normalise(x: Array, epsilon: float, out: Array) -> None:
    np.subtract(x, x.mean(axis=1, keepdims=True), out=out)
    out /= np.sqrt(np.square(out).mean(axis=1, keepdims=True) + epsilon)


@np.errstate(all="ignore")
def _normalise_backward(x: Array, y: Array, epsilon: float, gradient: Array, into: Array) -> None:
    centred = gradient - gradient.mean(axis=1, keepdims=True) - y * (gradient * y).mean(axis=1, keepdims=True)
    into[...] = centred / np.sqrt(x.var(axis=1, keepdims=True) + epsilon)


@dataclass(frozen=True)
class LayerNorm(Cellwise):
    """Give the channels of each place a mean of 0 and a deviation of 1. Its factors and offsets are a `Scale`."""

    epsilon: float = 1e-5

    title = "Layer norm"
    short_title = "Norm"

    def __post_init__(self) -> None:
        if not 0 <= self.epsilon < math.inf:
            raise InputError(f"The epsilon of a layer norm must be zero or more, not {self.epsilon}.")

    def forward(self, context: Context) -> None:
        context.launch(_normalise, context.inputs[0], self.epsilon, context.output)

    def backward(self, context: Context, gradients: Gradients) -> None:
        for grad_x in gradients.inputs:
            context.launch(
                _normalise_backward, context.inputs[0], context.output, self.epsilon, gradients.output, grad_x
            )

    @np.errstate(all="ignore")
    def explain(self, cell: Cell) -> Explanation:
        values = cell.windows[0].shown.ravel()
        mean, deviation = number_text(values.mean()), number_text(np.sqrt(values.var() + self.epsilon))

        def expression(channel: int) -> str:
            centred = f"{number_text(values[channel])} − {mean}".replace("− −", "+ ")
            return f"({centred}) / {deviation}, by the mean and deviation of the {len(values):,} channels here"

        return Explanation.of_one_term(cell, expression)

    def channels_read(self, channel: int, *inputs: Shape) -> range:
        return range(inputs[0][0])

    def bound(self, parameters: Parameters, *bounds: float) -> float:
        # No output exceeds the root of the number of channels.
        return math.sqrt(LARGEST_SETTING)
