"""When two arrays count as the same."""

import numpy as np

from convscope_core.util.arrays import Array

CELLS_AT_ONCE = 1 << 16
"""Few enough for the temporary arrays to stay in the cache."""


def fitted(answer: Array, shape: tuple[int, ...]) -> Array:
    """Add or drop axes of length 1, which a print or a file does not keep."""
    same = answer.ndim != len(shape) and without_ones(answer.shape) == without_ones(shape)
    return answer.reshape(shape) if same else answer


def without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(length for length in shape if length != 1)


def differing(answer: Array, expected: Array, allowed: Array | float) -> Array:
    """Mark the cells that differ. It works in parts, since a photo's float64 copy is large."""
    wrong = np.empty(expected.shape, bool)
    ours, theirs, marks = map(np.ravel, (expected, answer, wrong))
    limits = np.broadcast_to(allowed, expected.shape).reshape(-1) if np.ndim(allowed) else None
    for start in range(0, wrong.size, CELLS_AT_ONCE):
        part = slice(start, start + CELLS_AT_ONCE)
        given = theirs[part].astype(np.float64, copy=False)
        right = ours[part]
        agrees = np.abs(given - right) <= (allowed if limits is None else limits[part])
        if not agrees.all():
            # Equal infinities, and two NaNs, have no difference that could be small.
            agrees |= (given == right) | (np.isnan(given) & np.isnan(right))
        marks[part] = ~agrees
    return wrong


def first_true(marks: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(marks.argmax(), marks.shape)))
