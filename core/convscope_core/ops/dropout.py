"""Dropout. Its masks are a hash of `Context.dropout_key`, which the trainer makes from the seed and the step."""

from dataclasses import dataclass

import numpy as np

from convscope_core.kernels import pointwise
from convscope_core.ops.explanation import Cell, Explanation
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Cellwise, Context, Gradients, Parameters
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text


@dataclass(frozen=True)
class Dropout(Cellwise):
    """In training, zero a share of the values and scale the rest up. Otherwise pass them all on."""

    rate: float = 0.25

    title = "Dropout"
    backward_reads_inputs = False
    backward_reads_output = False

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise InputError(f"The dropout rate must be at least 0 and below 1, not {self.rate}.")

    def _drop(self, context: Context, source: Array, target: Array) -> None:
        key, rate = (np.zeros(1, np.int64), 0) if context.dropout_key is None else (context.dropout_key, self.rate)
        context.launch(pointwise.drop, source.ravel(), target.ravel(), key, context.node, float(rate))

    def forward(self, context: Context) -> None:
        self._drop(context, context.inputs[0], context.output)

    def backward(self, context: Context, gradients: Gradients) -> None:
        for grad_x in gradients.inputs:
            self._drop(context, gradients.output, grad_x)

    def explain(self, cell: Cell) -> Explanation:
        def expression(channel: int) -> str:
            return f"{number_text(float(cell.result.shown[channel]), 6)}, since nothing is dropped outside training"

        return Explanation.of_one_term(cell, expression)

    def rounding(self, parameters: Parameters, window: Window | None) -> float:
        return 0.0
