"""Batch normalisation, as it acts once training is over."""

from dataclasses import dataclass
from typing import Self

from convscope_core.ops.conv import convolve, convolve_backward
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Context, Gradients, Parameters, ParameterSpec
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.arrays import Array, Shape


@dataclass(frozen=True)
class Scale(WeightedSum):
    """A fixed factor and offset for each channel. It runs as a 1 × 1 convolution with a group for each."""

    title = "Batch norm"
    short_title = "Norm"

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
