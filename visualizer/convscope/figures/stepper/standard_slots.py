"""Sharing the width of a card out between a source, a kernel and a result."""

import math

from PySide6.QtCore import QRectF

from convscope.figures.stepper.frame import Role
from convscope.figures.stepper.layout import LARGEST_CELL
from convscope_core.ops.geometry import Pair

OPERATOR = 48
COMFORTABLE_CELL = 50
NARROWEST_SLOT = 150
SLICE_GAP = 8
FEW_COLUMNS = 12
SMALLEST_SHARE = 1 / 5
"""A result of few cells that is a smaller part of its source's side than this is enlarged, to be read."""


def share_out(
    room: QRectF, source: Pair, kernel: Pair | None, result: Pair, slices: int, is_map: bool, keeps_scale: bool
) -> tuple[dict[Role, QRectF], dict[Role, float]]:
    """Give each grid a slot and a cell size: one size for all if they are small, else equal room for the pictures.

    With `keeps_scale` the result's cells are the source's size, so that what pooling halves is half as large.
    """
    every: dict[Role, Pair | None] = {"source": source, "kernel": kernel, "result": result}
    shapes = {role: shape for role, shape in every.items() if shape}
    gaps = OPERATOR * 2 if kernel else OPERATOR * 2.5
    width, height = max(room.width() - gaps, 60), max(room.height(), 20)
    kernel_cell = (height - SLICE_GAP * (slices - 1)) / kernel[0] if kernel else 0

    def sized(cell: float) -> tuple[dict[Role, float], dict[Role, float]]:
        cells: dict[Role, float] = {role: min(cell, kernel_cell) if role == "kernel" else cell for role in shapes}
        return cells, {role: max(shapes[role][1] * cells[role], min(NARROWEST_SLOT, width / 4)) for role in shapes}

    cell = math.floor(min(LARGEST_CELL, height / max(source[0], result[0])))
    while cell >= 24 and sum(sized(cell)[1].values()) > width:
        cell -= 1
    cells, widths = sized(cell)
    if cell < 24:
        small = [
            role for role in list(shapes)[1:] if max(shapes[role]) <= FEW_COLUMNS or (role == "kernel" and not is_map)
        ]
        if keeps_scale and SMALLEST_SHARE * max(source) <= max(result):
            small = [role for role in small if role == "kernel" and not is_map]
        for role in small:
            rows, columns = shapes[role]
            tallest = kernel_cell if role == "kernel" else height / rows
            cells[role] = min(46, tallest, max(0.16 * width / columns, min(30, 0.26 * width / columns)))
            widths[role] = max(columns * cells[role], 110 if role == "kernel" else NARROWEST_SLOT)
        pictures = [role for role in shapes if role not in small]
        for role in pictures:
            widths[role] = max((width - sum(widths[each] for each in small)) / len(pictures), 10)
            cells[role] = min(widths[role] / shapes[role][1], height / shapes[role][0], LARGEST_CELL)
        if keeps_scale:
            cells |= dict.fromkeys(pictures, min(cells[role] for role in pictures))
    else:
        # A kernel is for editing, and need not be as small as a large input's cells. Nor need its gradient.
        for role in list(shapes)[1:]:
            if keeps_scale and (role == "result" or is_map):
                continue
            rows, columns = shapes[role]
            free = width - sum(widths.values()) + widths[role]
            tallest = kernel_cell if role == "kernel" else height / rows
            cells[role] = max(cells[role], min(COMFORTABLE_CELL, tallest, free / columns))
            widths[role] = max(widths[role], columns * cells[role])
    spare = max(width - sum(widths.values()), 0) / (len(shapes) + 1)
    slots = {}
    x = room.left() + spare / 2
    for role in shapes:
        slots[role] = QRectF(x, room.top(), widths[role] + spare, height)
        x = slots[role].right() + gaps / (len(shapes) - 1)
    return slots, cells
