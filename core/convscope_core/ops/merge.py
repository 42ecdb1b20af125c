"""Layers that join two branches."""

from dataclasses import dataclass

from convscope_core.kernels import moves, pointwise
from convscope_core.ops.explanation import Cell, Explanation
from convscope_core.ops.op import Cellwise, Context, Gradients
from convscope_core.util.arrays import Shape, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text


@dataclass(frozen=True)
class Add(Cellwise):
    """The sum of two values, as at the end of a residual block."""

    title = "Add"
    arity = 2
    sign = "+"
    works_in_place = True
    backward_reads_inputs = False
    backward_reads_output = False

    def output_shape(self, *inputs: Shape) -> Shape:
        first, second = inputs
        if first != second:
            raise InputError(f"Its inputs must have one shape, but are {shape_text(first)} and {shape_text(second)}.")
        return first

    def forward(self, context: Context) -> None:
        first, second = context.inputs
        context.launch(pointwise.add, first.ravel(), second.ravel(), context.output.ravel())

    def backward(self, context: Context, gradients: Gradients) -> None:
        for grad_x in gradients.inputs:
            context.launch(moves.assign, gradients.output.ravel(), grad_x.ravel())

    def explain(self, cell: Cell) -> Explanation:
        def expression(channel: int) -> str:
            first, second = (number_text(window.shown[channel].item(), 6) for window in cell.windows)
            return f"{first} + {second}".replace("+ −", "− ")

        return Explanation.of_one_term(cell, expression)
