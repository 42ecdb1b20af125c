"""The strip above the stepper: a chip for each stage, and the formula of the one on screen."""

import math

from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Formula, Over, Rounded, draw_formula, formula_width, on_one_line
from convscope.figures.gradient_rules import gradient_rule
from convscope.figures.theme import text_width
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import ActivationStage, FormulaStage, Stage, StageError, SumStage
from convscope_core.explain.trace import Trace
from convscope_core.ops.conv import Convolution, ConvTranspose, Pad
from convscope_core.ops.geometry import Axis
from convscope_core.ops.linear import Dense
from convscope_core.util.arrays import shape_text

ARROW = 26
_SIBLINGS = ("bias", "scatter", "turned", "pixel")
"""Stages that stand beside the one before, and do not follow from it."""


def _stack_shape(grid: Grid, copies: int) -> str:
    channels, rows, columns = grid.array.shape
    if grid.is_vector:
        return str(rows * columns)
    return shape_text((channels * copies, rows, columns)[channels * copies == 1 :])


def _shapes(stage: Stage | StageError, trace: Trace) -> str:
    if isinstance(stage, StageError):
        return "no answer yet" if stage.key == "waiting" else "cannot work"
    if stage.caption:
        return stage.caption
    first = trace.stages[0]
    filters = max(len(first.bank), 1) if isinstance(first, SumStage) else 1
    if isinstance(stage, ActivationStage):
        return _stack_shape(stage.result, filters)
    return f"{_stack_shape(stage.source, 1 if stage is first else filters)} → {_stack_shape(stage.result, filters)}"


def chip_rects(trace: Trace, strip: QRectF) -> list[QRectF]:
    least = 84 if len(trace.stages) < 4 else 40
    widths = [max(text_width(s.title, 14, True), text_width(_shapes(s, trace), 12), least) + 28 for s in trace.stages]
    gaps = [0 if stage is trace.stages[0] else 6 if stage.key in _SIBLINGS else ARROW for stage in trace.stages]
    squeeze = min(1, (strip.width() - sum(gaps)) / sum(widths))
    rects, x = [], strip.left()
    for gap, width in zip(gaps, widths, strict=True):
        rects.append(QRectF(x + gap, strip.top(), width * squeeze, strip.height()))
        x = rects[-1].right()
    return rects


def draw_pipeline(
    canvas: Canvas, strip: QRectF, trace: Trace, current: Stage | StageError, hides_sizes: bool = False
) -> None:
    theme, rects, middle = canvas.theme, chip_rects(trace, strip), strip.center().y()
    for stage, rect in zip(trace.stages, rects, strict=True):
        chosen, room = stage is current, rect.width() - 20
        canvas.box(rect, theme.accent_wash if chosen else theme.card, theme.accent if chosen else theme.line, 9)
        canvas.text(rect.left() + 14, middle - 9, stage.title, 14, bold=True, room=room)
        tone = theme.danger if isinstance(stage, StageError) and stage.key != "waiting" else theme.muted
        canvas.text(rect.left() + 14, middle + 10, "?" if hides_sizes else _shapes(stage, trace), 12, tone, room=room)
        if rect is not rects[0] and stage.key not in _SIBLINGS:
            canvas.text(rect.left() - ARROW / 2, middle, "→", 14, theme.muted, align="centre")
    if isinstance(current, Stage) and not hides_sizes:
        _draw_rule(canvas, strip.adjusted(rects[-1].right() - strip.left() + 18, 0, -2, 0), *_rule(current))


def _draw_rule(canvas: Canvas, room: QRectF, general: Formula, filled: list[Formula]) -> None:
    """Draw the largest form that fits, giving up the general rule before the numbers, and at last stacking them."""
    middle, theme = room.center().y(), canvas.theme
    in_a_row = tuple(part for each in filled for part in ("     ", each))[1:]
    for lead, size in ((general, 16), (general, 14), (general, 12), ("", 15), ("", 13), ("", 11)):
        width = formula_width(lead, size) + formula_width(in_a_row, size, True)
        if width <= room.width():
            x = draw_formula(canvas, room.right() - width, middle, lead, size, theme.muted)
            draw_formula(canvas, x, middle, in_a_row, size, theme.ink, True)
            return
    lines = [on_one_line(each) for each in filled]
    for size in range(13, 8, -1):
        if max(formula_width(line, size) for line in lines) <= room.width():
            for index, line in enumerate(lines):
                y = middle + (index - (len(lines) - 1) / 2) * 22
                draw_formula(canvas, room.right() - formula_width(line, size), y, line, size, theme.ink)
            return


def _rule(stage: Stage) -> tuple[Formula, list[Formula]]:
    """Return the rule in symbols, and with the numbers of each axis where they differ."""
    if (formula := gradient_rule(stage)) is not None:
        return "", [formula]
    if isinstance(stage, ActivationStage):
        return f"{stage.result.symbol} = ", [activation_formula(stage, stage.source.symbol)]
    op = stage.op if isinstance(stage, SumStage | FormulaStage) else None
    if isinstance(op, Dense):
        return "", ["Z = Σ X · W + bias"]
    if op and not isinstance(op, Convolution | Pad):
        return "", []
    axes, rule = stage.window.axes, _size_rule
    if isinstance(op, ConvTranspose):
        axes, rule = op.stamping_window(stage.window.input_shape).axes, _transposed_rule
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
    ending = f" + 1{' − 1' * dropped} = {axis.outputs}" if filled else " + 1"
    return Rounded(quotient, axis.ceil_mode), ending


def _transposed_rule(axis: Axis, filled: bool) -> Formula:
    padding, span = _parts(axis, filled)
    padding = padding if axis.before == axis.after else f"({padding})"
    extra = axis.padded - axis.start(axis.outputs - 1) - axis.span
    if not filled:
        return f"(n − 1)s − {padding} + {span}{' + extra' * bool(extra)}"
    return f"({axis.outputs} − 1)·{axis.stride} − {padding} + {span}{f' + {extra}' * bool(extra)} = {axis.size}"


def activation_formula(stage: ActivationStage, argument: str) -> Formula:
    formula = stage.activation.function.formula(argument, stage.activation.slope)
    return formula if isinstance(formula, str) else Over(*formula)
