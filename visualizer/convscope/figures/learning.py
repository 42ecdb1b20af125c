"""The figures of learning a filter: what it makes of the photo, and one step of descent."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.cells import Cells, draw_cells
from convscope.figures.formula import Over, draw_formula, formula_width
from convscope.figures.legend import draw_legend
from convscope.figures.rects import fitted
from convscope_core.demos.descent import Descent
from convscope_core.explain.colouring import Colouring
from convscope_core.util.arrays import Array
from convscope_core.util.numbers import number_text

GAP = 44
_PLAIN_DESCENT = "Each step moves every weight a little against its gradient."
_WITH_MOMENTUM = "Each step is most of the last one, plus a push against the gradient."


def _draw_kernel(
    canvas: Canvas, room: QRectF, values: Array, top: float, decimals: int = 2, hidden: bool = False
) -> QRectF:
    """Draw weights in the middle of `room`, on a colour scale that ends at `top`. Return where they lie."""
    rect = fitted(room, *values.shape)
    size = min(rect.width() / values.shape[1], 72)
    rect = QRectF(0, 0, size * values.shape[1], size * values.shape[0])
    rect.moveCenter(room.center())
    cells = Cells(np.round(values, decimals)[None], Colouring("signed", -top, top))
    if hidden:
        cells = Cells(cells.values, cells.colouring, padding=np.ones(values.shape, bool), padding_text="?")
    draw_cells(canvas, rect.topLeft(), size, cells)
    return rect


def _scale(descent: Descent) -> tuple[float, int]:
    """Return the end of the colour scale for weights, and the decimals that tell them apart."""
    largest = float(np.abs(descent.hidden).max()) or 1.0
    return 1.5 * largest, max(2 - int(np.floor(np.log10(largest))), 1)


def _training_text(step: int) -> str:
    if step == 0:
        return "random weights"
    return "after 1 step" if step == 1 else f"after {step:,} steps"


def draw_outputs(canvas: Canvas, card: QRectF, descent: Descent, step: int) -> None:
    """Draw the photo, the kernel as it is at this step, its output and the target."""
    theme = canvas.theme
    room = card.adjusted(22, 58, -22, -34)
    width = (room.width() - 3 * GAP) / 4
    slots = [QRectF(room.left() + place * (width + GAP), room.top(), width, room.height()) for place in range(4)]
    target = descent.output(descent.hidden)
    made = descent.output(descent.kernels[step])
    scale = Colouring.fitting(target, "signed")
    photo = Colouring.fitting(descent.photo, "stretch")
    canvas.card(card)
    panels = (
        ("Photo X", f"{descent.photo_name}, standardised", descent.photo, photo),
        ("Learned K", _training_text(step), None, None),
        ("Its output Z", "X slid under K", made, scale),
        ("Target T", "made by the hidden kernel", target, scale),
    )
    for slot, (title, subtitle, values, colouring) in zip(slots, panels, strict=True):
        if values is None or colouring is None:
            rect = _draw_kernel(canvas, slot, descent.kernels[step], *_scale(descent))
            canvas.box(rect, None, theme.amber, radius=6, width=2)
        else:
            rect = fitted(slot, *values.shape)
            canvas.image(rect, canvas.colours(colouring, values[None]))
            canvas.box(rect, None, theme.line)
            draw_legend(canvas, QRectF(rect.left(), rect.bottom() + 6, rect.width(), 20), colouring)
        top = min(fitted(slot, 1, 1).top(), rect.top()) - 58
        canvas.text(slot.left(), top + 22, title, 16, bold=True)
        canvas.text(slot.left(), top + 42, subtitle, 12, theme.muted, room=width + GAP - 8)
    close = step == len(descent.losses) - 1 and descent.losses[step] < descent.losses[0]
    for slot, sign in zip(slots, ("⊛", "=", "≈" if close else "≠"), strict=False):
        x = slot.right() + (GAP - formula_width(sign, 26)) / 2
        draw_formula(canvas, x, room.center().y(), sign, 26, theme.muted)


def draw_step(canvas: Canvas, card: QRectF, descent: Descent, step: int, reveals: bool) -> None:
    """Draw this step's gradient, the update rule and the hidden kernel."""
    theme = canvas.theme
    last = step == len(descent.losses) - 1
    canvas.card(card)
    side = min(card.height() - 44, 0.23 * card.width())
    rooms = [QRectF(x, card.top() + 32, side, side) for x in (card.left() + 20, card.right() - 20 - side)]
    gradient = descent.gradients[step]
    size = float(np.nan_to_num(np.abs(gradient).max())) or 1.0
    _draw_kernel(canvas, rooms[0], gradient, 1.5 * size, max(1 - int(np.floor(np.log10(size))), 1))
    _draw_kernel(canvas, rooms[1], descent.hidden, *_scale(descent), hidden=not (reveals or last))
    for room, title in zip(rooms, ("gradient ∂L/∂K", "hidden kernel"), strict=True):
        canvas.text(room.center().x(), card.top() + 19, title, 12, theme.muted, align="centre")
    x = rooms[0].right() + 22
    top = card.top()
    height = card.height()
    width = rooms[1].left() - 14 - x
    slope = Over("∂L", "∂K")
    rule = (
        (f"v ← {descent.momentum:g} v + ", slope, f",   K ← K − {number_text(descent.rate)} v")
        if descent.momentum
        else (f"K ← K − {number_text(descent.rate)} ", slope)
    )
    canvas.text(x, top + 0.15 * height, "L = ½ mean (Z − T)²", 14, theme.muted)
    draw_formula(canvas, x, top + 0.42 * height, rule, 17, room=width)
    outcome = descent.outcome if last else _WITH_MOMENTUM if descent.momentum else _PLAIN_DESCENT
    outcome_room = QRectF(QPointF(x, top + 0.66 * height), card.bottomRight() - QPointF(side + 34, 4))
    canvas.paragraph(outcome_room, outcome, 14, theme.ink if last else theme.muted, centred=False)
