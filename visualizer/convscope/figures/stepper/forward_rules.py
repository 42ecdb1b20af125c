"""The formula of each stage of the forward pass: mostly the rule for its output's size."""

import math

from convscope.figures.formula import Formula, Over, Rounded
from convscope_core.explain.stages import ActivationStage, FormulaStage, Stage, SumStage
from convscope_core.ops.conv import Convolution, ConvTranspose, Pad
from convscope_core.ops.geometry import Axis
from convscope_core.ops.linear import Dense


def forward_rule(stage: Stage) -> tuple[Formula, list[Formula]]:
    """Return the rule in symbols, and with the numbers of each axis where they differ."""
    if isinstance(stage, ActivationStage):
        return f"{stage.result.symbol} = ", [activation_formula(stage, stage.source.symbol)]
    op = stage.op if isinstance(stage, SumStage | FormulaStage) else None
    if isinstance(op, Dense):
        return "", ["Z = Σ X · W + bias"]
    if op and not isinstance(op, Convolution | Pad):
        return "", []
    axes = stage.window.axes
    rule = _size_rule
    if isinstance(op, ConvTranspose):
        axes = op.stamping_window(stage.window.input_shape).axes
        rule = _transposed_rule
    symbols = rule(max(axes, key=lambda axis: (axis.dilation > 1, axis.before != axis.after)), False)
    down, across = (rule(axis, True) for axis in axes)
    if down == across:
        return (symbols, "  =  "), [down]
    return (symbols, "      "), [("rows ", down), ("columns ", across)]


def _parts(axis: Axis, filled: bool) -> tuple[str, str]:
    """Return the padding and the span of the kernel, in symbols or in numbers."""
    if not filled:
        return "2p" if axis.before == axis.after else "p₁ + p₂", "f" if axis.dilation == 1 else "(d(f − 1) + 1)"
    padding = f"2·{axis.before}" if axis.before == axis.after else f"{axis.before} + {axis.after}"
    return padding, f"{axis.taps}" if axis.dilation == 1 else f"({axis.dilation}·{axis.taps - 1} + 1)"


def _size_rule(axis: Axis, filled: bool) -> Formula:
    padding, span = _parts(axis, filled)
    quotient = Over(f"{axis.extent if filled else 'n'} + {padding} − {span}", f"{axis.stride if filled else 's'}")
    # No window starts beyond the input, which can take one off the ceiling.
    dropped = axis.ceil_mode and math.ceil((axis.padded - axis.span) / axis.stride) == axis.outputs
    correction = " − 1" if dropped else ""
    ending = f" + 1{correction} = {axis.outputs}" if filled else " + 1"
    return Rounded(quotient, axis.ceil_mode), ending


def _transposed_rule(axis: Axis, filled: bool) -> Formula:
    padding, span = _parts(axis, filled)
    padding = padding if axis.before == axis.after else f"({padding})"
    extra = axis.padded - axis.start(axis.outputs - 1) - axis.span
    if not filled:
        added = " + extra" if extra else ""
        return f"(n − 1)s − {padding} + {span}{added}"
    added = f" + {extra}" if extra else ""
    return f"({axis.outputs} − 1)·{axis.stride} − {padding} + {span}{added} = {axis.size}"


def activation_formula(stage: ActivationStage, argument: str) -> Formula:
    formula = stage.activation.function.formula(argument, stage.activation.slope)
    return formula if isinstance(formula, str) else Over(*formula)
