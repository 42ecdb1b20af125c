"""Arrays as text for other programs, and as .npy, .csv or .png files."""

import math
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from convscope_core.io.atomic import atomic_write
from convscope_core.io.matrices.readings import other_readings
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.cancellation import checkpoint, report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.threads import abandonable

Style = Literal["spreadsheet", "csv", "numpy", "latex"]
"""The ways to write a matrix as text."""
SAVE_SUFFIXES = (".npy", ".csv", ".png")

_CHANNEL_HEADINGS = {"spreadsheet": "channel", "csv": "# channel", "latex": "% channel"}
_LATEX_WORDS = {"nan": r"\mathrm{NaN}", "inf": r"\infty", "-inf": r"-\infty"}
# amsmath's matrices stop at this many columns.
_BMATRIX_COLUMNS = 10


def matrix_text(values: Array, style: Style) -> str:
    """Write (H, W) or (C, H, W) with the fewest digits that read back equal at the array's own precision."""
    if style == "numpy":
        return f"np.array({_nested_lists(values, indent=len('np.array('))})"
    return "\n".join(_lines(values, style))


def check_suffix(path: str | os.PathLike[str]) -> str:
    """Return the suffix in lower case, if `save_array` can write it."""
    suffix = Path(path).suffix.lower()
    if suffix not in SAVE_SUFFIXES:
        raise InputError(f"Cannot write {path}: the name must end in .npy, .csv or .png.")
    return suffix


def save_array(path: str | os.PathLike[str], values: Array, *, to_pixels: Callable[[Array], Array]) -> None:
    """Save by suffix. Only for a PNG, `to_pixels` turns the values into uint8 (H, W) or (H, W, 3)."""
    suffix = check_suffix(path)
    with atomic_write(path) as file:
        if suffix == ".npy":
            np.save(file, values, allow_pickle=False)
        elif suffix == ".csv":
            rows = math.prod(values.shape[:-1])
            for done, line in enumerate(_lines(values, "csv")):
                report_progress(min(done, rows), rows)
                file.write(f"{line}\n".encode())
        else:
            from PIL import Image

            abandonable(lambda: Image.fromarray(to_pixels(values))).save(file, "PNG")


def _cells(row: Array) -> list[str]:
    checkpoint()
    if row.dtype.kind != "f":
        return [str(int(value)) for value in row.tolist()]
    # NumPy's own scalars print the shortest digits for their precision: 0.1, not 0.10000000149.
    cells = (str(value).removesuffix(".0") for value in (row.tolist() if row.itemsize == 8 else row))
    return ["0" if cell == "-0" else cell for cell in cells]


def _nested_lists(values: Array, indent: int) -> str:
    if values.ndim == 1:
        return "[" + re.sub("nan|inf", r"np.\g<0>", ", ".join(_cells(values))) + "]"
    separator = "," + "\n" * (values.ndim - 1) + " " * (indent + 1)
    return "[" + separator.join(_nested_lists(part, indent + 1) for part in values) + "]"


def _lines(values: Array, style: Style) -> Iterator[str]:
    if values.ndim not in (2, 3):
        raise InputError(f"An array of {shape_text(values.shape)} does not fit in a table. Save it as .npy.")
    if values.ndim == 3:
        for number, channel in enumerate(values, 1):
            yield f"{_CHANNEL_HEADINGS[style]} {number}"
            yield from _lines(channel, style)
    elif style == "latex":
        yield from _latex_lines(values)
    else:
        yield from _delimited_lines(values, "," if style == "csv" else "\t")


def _delimited_lines(values: Array, delimiter: str) -> Iterator[str]:
    for number, row in enumerate(values):
        cells = _cells(row)
        # No label has a decimal point, so a matrix that begins 0.0, 1, 2 is not taken for a table with a header.
        if number == 0 and other_readings(values, delimiter) and cells[0].lstrip("-").isdecimal():
            cells[0] += ".0"
        yield delimiter.join(cells)


def _latex_lines(values: Array) -> Iterator[str]:
    wide = values.shape[1] > _BMATRIX_COLUMNS
    yield rf"\left[\begin{{array}}{{{'r' * values.shape[1]}}}" if wide else r"\begin{bmatrix}"
    for number, row in enumerate(values, 1):
        cells = " & ".join(_LATEX_WORDS.get(cell, cell) for cell in _cells(row))
        cells = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cells)
        yield f"  {cells}" + (r" \\" if number < len(values) else "")
    yield r"\end{array}\right]" if wide else r"\end{bmatrix}"
