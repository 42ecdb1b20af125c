"""The words round a grid: its shape, the value of the cell under the pointer, and its legend."""

import numpy as np
from PySide6.QtCore import QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.legend import draw_legend
from convscope.figures.stepper.frame import StepperFrame, cell_name
from convscope_core.explain.colouring import DISPLAY_TITLES
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import Stage, SumStage
from convscope_core.ops.conv import Convolution
from convscope_core.util.arrays import shape_text
from convscope_core.util.numbers import full_digits, is_exact, number_text


def title_of(grid: Grid) -> str:
    return f"{grid.role} {grid.symbol}".strip()


def describe_kernel(stage: Stage, kernel: Grid) -> str:
    if isinstance(stage, SumStage) and isinstance(stage.op, Convolution):
        return f"{kernel.shape_text}, {'used turned 180°' if stage.turned else 'not flipped'}"
    return kernel.shape_text


def describe_map(grid_view: GridView, zoom: float = 1) -> str:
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
    if zoom > 1:
        text += f" · zoom {number_text(zoom, 2)}×"
    return text


def describe_source(frame: StepperFrame, grid_view: GridView) -> str:
    """Describe a source that has no tabs for its channels, and so must say which one it shows."""
    text = describe_map(grid_view, frame.view.zoom)
    if grid_view.channel is not None and grid_view.grid.array.shape[0] > 1:
        return f"{frame.channel_name(grid_view.channel)} of {text}"
    return frame.group_text + text


def describe_cell(grid_view: GridView, row: int, column: int, briefly: bool = False) -> str:
    if grid_view.is_empty(row, column):
        return "your answer has no such cell"
    grid = grid_view.grid
    down, across = grid_view.frame.axes
    rows, columns = np.array([row]), np.array([column])
    values = grid_view.numbers(range(row, row + 1), range(column, column + 1))[:, 0, 0]
    written = [(value, 4 if briefly else full_digits(value)) for value in values]
    text = ", ".join(grid.spellings.get(value) or number_text(value, digits) for value, digits in written)
    all_exact = all(value in grid.spellings or is_exact(value, digits) for value, digits in written)
    cell = cell_name(grid, down.sources(rows)[0], across.sources(columns)[0])
    equation = f"{cell} {'=' if all_exact else '≈'} {text}"
    if down.is_real(rows)[0] and across.is_real(columns)[0]:
        times = "once" if text == "1" else f"{text} times"
        return f"{cell} is used {times}" if grid.counts_uses else equation
    if down.mode != "zeros":
        return f"padding, a copy of {cell if grid.counts_uses else equation}"
    inside = 0 <= row - down.before < down.extent and 0 <= column - across.before < across.extent
    return "a zero put between pixels" if inside else "padding"


def draw_key(canvas: Canvas, grid_view: GridView, rect: QRectF) -> None:
    """Draw a grid's legend, with the name of its colouring where that is not plain."""
    colouring = grid_view.colouring
    is_mixed = grid_view.channel is None
    title = DISPLAY_TITLES[colouring.display] if grid_view.grid.follows_display else ""
    if not grid_view.grid.follows_display and colouring.display == "stretch" and colouring.low > 0:
        title = DISPLAY_TITLES["stretch"]
    if colouring.display == "signed":
        title = "Zero is mid-gray" if is_mixed and not colouring.is_one_sided else ""
    draw_legend(canvas, rect, colouring, title, gray=is_mixed)
