"""The title over each of the stepper's grids, and the line under it that gives a shape or a cell's value."""

import numpy as np

from convscope.figures.canvas import Canvas
from convscope.figures.frame import Role, cell_name
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.stepper_layout import HEADING, StepperLayout
from convscope.figures.theme import text_width
from convscope_core.explain.stages import Stage, SumStage
from convscope_core.ops.conv import Convolution
from convscope_core.util.arrays import shape_text
from convscope_core.util.numbers import full_digits, is_exact, number_text


def draw_title(canvas: Canvas, layout: StepperLayout, role: Role) -> None:
    title = _title(layout, role)
    slot = layout.slots[role]
    x = _heading_left(layout, role, title)
    canvas.text(x, slot.top() - HEADING + 22, title, 16, bold=True, room=slot.right() + 40 - x)


def draw_subtitle(canvas: Canvas, layout: StepperLayout, role: Role, text: str, tone: str) -> None:
    slot = layout.slots[role]
    x = _heading_left(layout, role, _title(layout, role))
    x = max(min(x, slot.right() + 20 - text_width(text, 12)), slot.left() - 20)
    canvas.text(x, slot.top() - HEADING + 42, text, 12, tone, room=slot.right() + 24 - x)


def _title(layout: StepperLayout, role: Role) -> str:
    grid = dict(layout.grid_views())[role].grid
    title = f"{grid.role} {grid.symbol}".strip()
    if text_width(title, 16, True) < layout.slots[role].width() + 24:
        return title
    return "Uses" if grid.counts_uses else grid.symbol or title


def _heading_left(layout: StepperLayout, role: Role, title: str) -> float:
    """Line a heading up with its grid, unless it would then run into its neighbour."""
    slot = layout.slots[role]
    width = text_width(title, 16, True)
    end = layout.tabs[0][0].left() - 10 if role == "source" and layout.tabs else slot.right() + 16
    return max(min(dict(layout.grid_views())[role].box.left(), end - width), slot.left() - 14)


def describe_grid(stage: Stage, layout: StepperLayout, role: Role, zoom: float) -> str:
    if role == "kernel" and isinstance(stage, SumStage) and isinstance(stage.op, Convolution):
        return f"{stage.kernel.shape_text}, {'used turned 180°' if stage.turned else 'not flipped'}"
    if role == "kernel":
        return layout.kernels[0].grid.shape_text
    grid_view = layout.source if role == "source" else layout.result
    text = grid_view.grid.shape_text
    down, across = grid_view.frame.axes
    if frame_shape(grid_view.frame) != grid_view.frame.input_shape:
        if max(down.spread, across.spread) > 1:
            verb = "spread out"
        elif down.padded < down.size or across.padded < across.size:
            verb = "cropped"
        else:
            verb = "padded"
        text += f", {verb} to {shape_text(frame_shape(grid_view.frame))}"
    if zoom > 1 and role == "source":
        text += f" · zoom {number_text(zoom, 2)}×"
    return text


def describe_cell(grid_view: GridView, row: int, column: int) -> str:
    if grid_view.is_empty(row, column):
        return "your answer has no such cell"
    grid = grid_view.grid
    down, across = grid_view.frame.axes
    rows, columns = np.array([row]), np.array([column])
    values = grid_view.numbers(range(row, row + 1), range(column, column + 1))[:, 0, 0]
    text = ", ".join(grid.spellings.get(value) or number_text(value, full_digits(value)) for value in values)
    all_exact = all(value in grid.spellings or is_exact(value, full_digits(value)) for value in values)
    cell = cell_name(grid, down.sources(rows)[0], across.sources(columns)[0])
    equation = f"{cell} {'=' if all_exact else '≈'} {text}"
    if down.is_real(rows)[0] and across.is_real(columns)[0]:
        times = "once" if text == "1" else f"{text} times"
        return f"{cell} is used {times}" if grid.counts_uses else equation
    if down.mode != "zeros":
        return f"padding, a copy of {cell if grid.counts_uses else equation}"
    inside = 0 <= row - down.before < down.extent and 0 <= column - across.before < across.extent
    return "a zero put between pixels" if inside else "padding"
