"""The strip above the stepper: a chip for each stage, and the formula of the one on screen."""

from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.formula import Formula, draw_formula, formula_width, on_one_line
from convscope.figures.stepper.forward_rules import forward_rule
from convscope.figures.stepper.gradient_rules import gradient_rule
from convscope.figures.theme import text_width
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import ActivationStage, Stage, StageError, SumStage
from convscope_core.explain.trace import Trace
from convscope_core.util.arrays import volume_text

ARROW = 26
_SIBLINGS = ("bias", "scatter", "turned", "pixel")
"""Stages that stand beside the one before, and do not follow from it."""


def _stack_shape(grid: Grid, copies: int) -> str:
    channels, rows, columns = grid.array.shape
    if grid.is_vector:
        return str(rows * columns)
    return volume_text((channels * copies, rows, columns))


def _shapes(stage: Stage | StageError, trace: Trace) -> str:
    if isinstance(stage, StageError):
        return "no answer yet" if stage.key == "waiting" else "cannot work"
    if stage.caption:
        return stage.caption
    first = trace.stages[0]
    filters = len(first.bank) if isinstance(first, SumStage) and first.bank else 1
    if isinstance(stage, ActivationStage):
        return _stack_shape(stage.result, filters)
    source = stage.whole_source
    return f"{_stack_shape(source, 1 if stage is first else filters)} → {_stack_shape(stage.result, filters)}"


def chip_rects(trace: Trace, strip: QRectF) -> list[QRectF]:
    least = 84 if len(trace.stages) < 4 else 40
    widths = [max(text_width(s.title, 14, True), text_width(_shapes(s, trace), 12), least) + 28 for s in trace.stages]
    gaps = [0 if stage is trace.stages[0] else 6 if stage.key in _SIBLINGS else ARROW for stage in trace.stages]
    squeeze = min(1, (strip.width() - sum(gaps)) / sum(widths))
    rects = []
    x = strip.left()
    for gap, width in zip(gaps, widths, strict=True):
        rects.append(QRectF(x + gap, strip.top(), width * squeeze, strip.height()))
        x = rects[-1].right()
    return rects


def draw_pipeline(
    canvas: Canvas, strip: QRectF, trace: Trace, current: Stage | StageError, hides_sizes: bool = False
) -> None:
    theme = canvas.theme
    rects = chip_rects(trace, strip)
    middle = strip.center().y()
    for stage, rect in zip(trace.stages, rects, strict=True):
        chosen = stage is current
        room = rect.width() - 20
        canvas.box(rect, theme.accent_wash if chosen else theme.card, theme.accent if chosen else theme.line, 9)
        canvas.text(rect.left() + 14, middle - 9, stage.title, 14, bold=True, room=room)
        tone = theme.danger if isinstance(stage, StageError) and stage.key != "waiting" else theme.muted
        canvas.text(rect.left() + 14, middle + 10, "?" if hides_sizes else _shapes(stage, trace), 12, tone, room=room)
        if rect is not rects[0] and stage.key not in _SIBLINGS:
            canvas.text(rect.left() - ARROW / 2, middle, "→", 14, theme.muted, align="centre")
    if isinstance(current, Stage) and not hides_sizes:
        beside = strip.adjusted(rects[-1].right() - strip.left() + 18, 0, -2, 0)
        gradient = gradient_rule(current)
        general, filled = forward_rule(current) if gradient is None else ("", [gradient])
        _draw_rule(canvas, beside, general, filled)


def _draw_rule(canvas: Canvas, room: QRectF, general: Formula, filled: list[Formula]) -> None:
    """Draw the largest form that fits, giving up the general rule before the numbers, and at last stacking them."""
    middle = room.center().y()
    theme = canvas.theme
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
