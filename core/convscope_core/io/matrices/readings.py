"""The ways to read a table of numbers, some of which may be labels."""

from collections.abc import Iterable

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.errors import ChoiceNeeded, InputError

READINGS = {
    "plain": "all the numbers are values",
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
# People type matrices of up to this many rows.
_TYPED_ROWS = 5


def check_reading(table: str | None) -> None:
    if table is not None and table not in tuple(READINGS):
        raise InputError(f"The table must be one of {', '.join(READINGS)}, not {table!r}.")


def which_reading(readings: Iterable[str], place: str = "") -> ChoiceNeeded:
    """Return the question that asks for one of these readings. `place` starts its message."""
    choices = {reading: READINGS[reading] for reading in readings}
    doubts = [_DOUBTS[reading] for reading in choices if reading != "plain"]
    return ChoiceNeeded(place + " ".join(doubts), "table", choices)


def other_readings(values: Array, delimiter: str) -> list[str]:
    """Return what else a matrix could be taken for, if its whole numbers are written with no decimal point."""
    if not values.size:
        return []
    fits = {
        "header": _could_have_header(values, delimiter),
        "index": _could_have_index(values, delimiter),
        "decimal-comma": delimiter == "," and _could_be_decimals(values),
    }
    return [reading for reading, fit in fits.items() if fit]


def is_spaced(delimiter: str) -> bool:
    """Say whether cells are parted as people type them. pandas writes spaces only when it is told to."""
    return " " in delimiter


def _could_have_header(values: Array, delimiter: str) -> bool:
    rows, columns = values.shape
    if rows < 2:
        return False
    if not _counts_from(0, values[0]):
        return _could_be_named_by_numbers(values, delimiter) and not _is_one_piece(values)
    return not (_is_one_piece(values) or (is_spaced(delimiter) and rows <= columns and _is_small_and_whole(values)))


def _could_be_named_by_numbers(values: Array, delimiter: str) -> bool:
    """Recognise 1, 2, 3 above more than people type, and any rising whole numbers, such as years, above decimals."""
    rows, columns = values.shape
    top = values[0]
    below = values[1:]
    if columns < 2 or (is_spaced(delimiter) and rows <= min(columns, _TYPED_ROWS)):
        return False
    if columns > 2 and _counts_from(1, top):
        return not _is_small_and_whole(values)
    rises = _are_whole(top) and top[0] >= 0 and (top[1:] > top[:-1]).all()
    return bool(rises and rows > 2 and not any(map(_are_whole, below)))


def _could_have_index(values: Array, delimiter: str) -> bool:
    rows, columns = values.shape
    side = values[:, 0]
    if columns < 2:
        return False
    looks_typed = columns <= rows and _is_small_and_whole(values)
    if not _counts_from(0, side):
        # R counts from 1, but so do people, and R puts its numbers in quotation marks unless it is told not to.
        return rows > 2 and _counts_from(1, side) and not (looks_typed or _is_one_piece(values))
    if is_spaced(delimiter) and (looks_typed or rows == 1):
        return False
    if rows == 1:
        return not (_are_whole(values) or _is_one_piece(values.T))
    is_series = columns == 2 and rows > 2
    return is_series or not _is_one_piece(values)


def _counts_from(start: int, values: Array) -> bool:
    return np.array_equal(values, np.arange(len(values)) + start)


def _is_small_and_whole(values: Array) -> bool:
    return len(values) <= _TYPED_ROWS and _are_whole(values)


def _is_one_piece(values: Array) -> bool:
    """Say whether the first row and column belong with the rest, as in a symmetric matrix, a ramp or a 2 × 2."""
    if np.array_equal(values, values.T) or np.array_equal(values, values[::-1]):
        return True
    return _are_whole(values) and (values.shape == (2, 2) or _is_ramp(values))


def _is_ramp(values: Array) -> bool:
    steps = (np.diff(values.astype(np.float64), axis=axis).ravel() for axis in (0, 1))
    return values.size > 2 and all((step == step[:1]).all() for step in steps)


def _could_be_decimals(values: Array) -> bool:
    rows, columns = values.shape
    if rows < 2 or columns != 2 or not _are_whole(values) or values[:, 1].min() < 0:
        return False
    wholes, parts = values.T
    # A spreadsheet ends a decimal with 0 only to give every cell as many places.
    is_padded = (parts % 10 == 0).any()
    if is_padded and (parts.max() <= 1 or len({len(str(int(part))) for part in parts}) > 1):
        return False
    if not wholes.any():
        return rows > 2 or bool(parts.min() >= 5)  # Weights, such as 0,25 over 0,5.
    if rows > 2 and (parts == 5).all():
        return True
    # A few rows of digits or of round numbers are a matrix far more often than they are decimals.
    looks_typed = rows <= _TYPED_ROWS and (is_padded or np.abs(values).max() < 10)
    return not (rows == 2 or looks_typed or _is_ramp(values))


def _are_whole(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((np.isfinite(values) & (values == values.round())).all())
