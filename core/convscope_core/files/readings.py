"""The ways to read a table of numbers, some of which may be labels."""

from collections.abc import Iterable

import numpy as np

from convscope_core.arrays import Array
from convscope_core.errors import ChoiceNeeded, InputError

READINGS = {
    "plain": "all are values",
    "header": "skip the first row",
    "index": "skip the first column",
    "both": "skip the first row and column",
    "decimal-comma": "one column of decimals",
}
_DOUBTS = {
    "header": "The first row could be values or column numbers.",
    "index": "The first column could be values or row numbers.",
    "both": "A value is missing, unless the first row and column are labels.",
    "decimal-comma": "The commas could part two columns or mark decimals.",
}


def check_reading(table: str | None) -> None:
    if table is not None and table not in tuple(READINGS):
        raise InputError(f"The table must be one of {', '.join(READINGS)}, not {table!r}.")


def which_reading(readings: Iterable[str], place: str = "") -> ChoiceNeeded:
    choices = {reading: READINGS[reading] for reading in readings}
    doubts = [_DOUBTS[reading] for reading in choices if reading != "plain"]
    return ChoiceNeeded(place + " ".join(doubts), "table", choices)


def other_readings(values: Array, delimiter: str) -> list[str]:
    """Return what else a matrix could be taken for, if its whole numbers are written with no decimal point."""
    rows, columns = values.shape
    if rows < 2 or not columns:
        return []
    readings = []
    if np.array_equal(values[0], np.arange(columns)):
        readings.append("header")
    # pandas counts from 0 and R from 1. Two rows that begin with 1 and 2 are too ordinary to mean anything.
    starts = (0, 1) if rows > 2 else (0,)
    if columns > 1 and any(np.array_equal(values[:, 0], np.arange(rows) + start) for start in starts):
        readings.append("index")
    if readings and _is_one_piece(values):
        return []
    if delimiter == "," and _could_be_decimals(values):
        readings.append("decimal-comma")
    return readings


def _is_one_piece(values: Array) -> bool:
    """Say whether the first row and column belong with the rest, as in a symmetric matrix, a ramp or a 2 × 2."""
    if np.array_equal(values, values.T) or np.array_equal(values, values[::-1]):
        return True
    return _are_whole(values) and (values.shape == (2, 2) or _is_ramp(values))


def _is_ramp(values: Array) -> bool:
    steps = (np.diff(values.astype(np.float64), axis=axis).ravel() for axis in (0, 1))
    return values.size > 2 and all((step == step[:1]).all() for step in steps)


def _could_be_decimals(values: Array) -> bool:
    if values.shape[1] != 2 or not _are_whole(values) or values[:, 1].min() < 0:
        return False
    wholes, parts = values.T
    # A spreadsheet ends a decimal with 0 only to give every cell as many places.
    if (parts % 10 == 0).any() and len({len(str(int(part))) for part in parts}) > 1:
        return False
    # Two rows, or a ramp such as 1,2 over 3,4 over 5,6, are a matrix far more often than they are decimals.
    return bool(parts.any()) and (not wholes.any() or (len(values) > 2 and not _is_ramp(values)))


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((np.isfinite(values) & (values == values.round())).all())
