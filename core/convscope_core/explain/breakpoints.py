"""Finding cells of a stage: the next breakpoint, the largest, the smallest. Stages are read a strip at a time."""

from typing import Literal

import msgspec
import numpy as np

from convscope_core.explain.stages import Stage
from convscope_core.ops.geometry import Axis, Pair
from convscope_core.util.arrays import Array
from convscope_core.util.estimates import Estimate

FIRST_STRIP_CELLS = 20_000
LARGEST_STRIP_CELLS = 1_000_000

Condition = Literal["above", "below", "not_finite", "padding"]


class Breakpoints(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The cells at which playing stops: those that were marked, and those where a condition holds."""

    cells: tuple[Pair, ...] = ()
    condition: Condition | None = None
    threshold: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.cells or self.condition)


def _touching(axis: Axis, outputs: range) -> Array:
    """Say which of these outputs have a tap on the padding."""
    at = axis.landing(outputs)
    return np.asarray(((at < axis.before) | (at >= axis.before + axis.extent)).any(axis=1))


@np.errstate(all="ignore")
def _as_shown_near(cells: Estimate, limit: float) -> Array:
    """Drop the noise from those values that it could carry across a limit: a blurred 255 is not above 255."""
    values = cells.values.copy()
    near = np.abs(cells.values - limit) <= cells.noise
    values[near] = cells[near].shown
    return values


def _hits(stage: Stage, breakpoints: Breakpoints, rows: range) -> Array:
    """Say which cells of these rows stop the stepper, (rows, columns)."""
    columns = range(stage.steps.columns)
    array = stage.stepped.array
    hits: Array = np.zeros((len(rows), len(columns)), bool)
    match breakpoints.condition:
        case "padding":
            hits |= _touching(stage.window.rows, rows)[:, None] | _touching(stage.window.columns, columns)
        case "not_finite":
            hits |= ~np.isfinite(array.read(rows, columns)).all(axis=0)
        case "above" | "below" as side:
            limit = breakpoints.threshold
            values = _as_shown_near(array.estimate(rows, columns), limit)
            hits |= (values > limit if side == "above" else values < limit).any(axis=0)
    for row, column in breakpoints.cells:
        if row in rows and column in columns:
            hits[row - rows.start, column] = True
    return hits


def next_stop(stage: Stage, breakpoints: Breakpoints, start: Pair, forward: bool) -> Pair | None:
    """Return the nearest breakpoint beyond the cell `start`."""
    height, width = stage.steps.rows, stage.steps.columns
    here = start[0] * width + start[1]
    row = start[0]
    cells = FIRST_STRIP_CELLS
    while 0 <= row < height:
        count = max(1, cells // width)
        rows = range(row, min(row + count, height)) if forward else range(max(row + 1 - count, 0), row + 1)
        found = np.flatnonzero(_hits(stage, breakpoints, rows)) + rows.start * width
        found = found[found > here] if forward else found[found < here][::-1]
        if found.size:
            return divmod(int(found[0]), width)
        row = rows.stop if forward else rows.start - 1
        cells = min(2 * cells, LARGEST_STRIP_CELLS)
    return None


def extreme(stage: Stage, largest: bool) -> Pair | None:
    """Return the first cell with the largest or smallest value in any channel. NaN is passed over."""
    array = stage.stepped.array
    width = stage.steps.columns
    pick = np.fmax if largest else np.fmin
    best: tuple[float, Pair] | None = None
    for rows in array.strips():
        values = pick.reduce(array.read(rows, range(width)), axis=0)
        value = float(pick.reduce(values, axis=None))
        if not np.isnan(value) and (best is None or (value > best[0] if largest else value < best[0])):
            row, column = divmod(int(np.argmax(values == value)), width)
            best = value, (rows.start + row, column)
    return best and best[1]
