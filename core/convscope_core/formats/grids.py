"""A figure's grid as text or as a file."""

import math
from pathlib import Path

from convscope_core.explain.colouring import Display
from convscope_core.explain.grids import Grid
from convscope_core.io.writing import Style, check_suffix, matrix_text, save_array
from convscope_core.util.arrays import Array
from convscope_core.util.cancellation import portion
from convscope_core.util.errors import InputError

MOST_COPIED_CELLS = 1_000_000
COMPUTING_SHARE = 0.3
"""The part of a save's progress that stands for computing the values."""


def _plain(values: Array) -> Array:
    return values[0] if len(values) == 1 else values


def grid_text(grid: Grid, style: Style) -> str:
    if math.prod(grid.array.shape) > MOST_COPIED_CELLS:
        raise InputError(
            f"{grid.symbol} is {grid.shape_text}; up to {MOST_COPIED_CELLS:,} cells can be copied. Save it instead."
        )
    return matrix_text(_plain(grid.array.written()), style)


def save_grid(grid: Grid, path: Path, display: Display | None, channel: int | None) -> None:
    """Save a grid: an .npy has the engine's values, a .csv the same without noise, a .png the colours on screen."""

    def pixels(values: Array) -> Array:
        volume = values.reshape(grid.array.shape)
        if channel is not None or len(volume) != 3:
            volume = volume[min(channel or 0, len(volume) - 1)][None]
        return grid.colouring(display).pixels(volume)

    with portion(0, COMPUTING_SHARE):
        values = _plain(grid.array.written() if check_suffix(path) == ".csv" else grid.array.whole())
    with portion(COMPUTING_SHARE, 1):
        save_array(path, values, to_pixels=pixels)
