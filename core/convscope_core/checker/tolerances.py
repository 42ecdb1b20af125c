"""How far an answer may lie from the right one: as far as rounding could take it, but never far enough to matter."""

import math
from dataclasses import dataclass, replace

import numpy as np

from convscope_core.checker.comparing import CELLS_AT_ONCE, differing
from convscope_core.checker.problems import Problem
from convscope_core.checker.scales import OUTLIER_GAP, usual_range
from convscope_core.util.arrays import Array, finite_range, sample

FLOAT32 = 2.0**-24
"""The most that one operation in float32 moves its result, as a part of it."""
FLOAT64 = 2.0**-48
"""The same for float64, with room for the drift of a running sum."""
FLOOR = 4
"""An FFT or a running sum leaves so many roundings of the largest terms in every cell, however dark."""
LONGEST_SUM = 4096
"""A longer sum is allowed no more drift than this one."""
PRINTED_DECIMALS = range(4, 13)
PRINTED_DIGITS = range(5, 9)
NEGLIGIBLE = 0.05
"""The most rounding that is ever excused, as a part of the signal."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Tolerance:
    """How far each cell of one answer may lie from the right value."""

    problem: Problem
    unit: float
    """One rounding of a cell's own terms, as a part of them."""
    floor: float
    """The rounding that any cell may have."""
    is_exact: bool
    """Whole numbers add up exactly for as long as float32 can count."""
    middle: float
    """The centre of the right answer's usual range."""
    signal: float
    """How much the right answer varies about its middle. Rounding is excused only while it is small beside this."""
    decimals: float
    """What a print has dropped from each value."""
    digits: float
    """What a print has dropped, as a part of each value."""
    usual: float = 0
    """One tolerance for all cells but outliers. A mistake moves values about, and they cannot take their own along."""

    def of(self, values: Array | float, terms: Array | float) -> Array:
        """Return the tolerance of cells with these right values, and these summed sizes of terms."""
        values = np.nan_to_num(values, posinf=0, neginf=0)
        sizes = np.abs(values)
        rounding = self._rounding(sizes, terms)
        if self.is_exact:
            rounding = np.where(terms < 1 / FLOAT32, 0, rounding)
        signal = np.maximum(self.signal, np.abs(values - self.middle))
        printing = np.maximum(self.decimals, np.minimum(self.digits * sizes, signal / 100))
        return np.asarray(np.minimum(rounding, NEGLIGIBLE * signal) + printing)

    def _rounding(self, sizes: Array | float, terms: Array | float) -> Array | float:
        count = min(self.problem.count, LONGEST_SUM)
        # Roundings mostly cancel, but those of a sum that grows steadily may all fall one way.
        return self.floor + self.unit * ((4 + 2 * math.sqrt(count)) * terms + count / 2 * sizes)

    def _widest(self, values: Array, terms: Array) -> float:
        """Return a bound that the tolerance of none of these cells exceeds."""
        size = max(map(abs, finite_range(values)))
        return float(self._rounding(size, float(terms.max())) + max(self.decimals, self.digits * size))

    def near(self, values: Array) -> Array:
        """Return the tolerance of values whose terms are not known. An outlier is allowed a part of its size."""
        sizes = np.abs(values)
        outliers = sizes > 2 * self.problem.scale.largest
        if not outliers.any():
            return np.asarray(self.usual)
        return np.asarray(np.where(outliers & (sizes < np.inf), 16 * FLOAT32 * sizes, 0) + self.usual)

    def exceeded(self, answer: Array, cells: tuple[slice, ...] = ()) -> Array:
        """Mark the wrong cells. Terms take a second convolution, so they are asked for only if a cell is in doubt."""
        expected = np.asarray(self.problem.expected[cells])
        least = 0 if self.is_exact else min(self.floor, NEGLIGIBLE * self.signal)
        wrong = differing(answer, expected, least + self.decimals)
        if not wrong.any():
            return wrong
        marks, given, right, terms = map(np.ravel, (wrong, answer, expected, self.problem.terms()[cells]))
        # Most wrong cells are too far off for their own tolerance to matter, and that is slow to work out.
        in_doubt = marks & ~differing(given, right, self._widest(right, terms))
        for start in range(0, wrong.size, CELLS_AT_ONCE):
            at = start + np.flatnonzero(in_doubt[start : start + CELLS_AT_ONCE])
            marks[at] = differing(given[at], right[at], self.of(right[at], terms[at]))
        return marks.reshape(wrong.shape)


@np.errstate(all="ignore")
def tolerance(problem: Problem, answer: Array) -> Tolerance:
    """Return the tolerance for an answer, whose values tell how it was rounded and printed."""
    given = sample(answer)
    largest = problem.scale.largest
    least, most = finite_range(problem.expected)
    decimals = _lost_decimals(given, max(-least, most))
    digits = _lost_digits(given)
    may_be_float32 = problem.has_float32 or decimals or digits or _holds_float32(given)
    floor = FLOOR * (FLOAT32 if may_be_float32 else FLOAT64) * largest
    # An FFT spreads some of an outlier's rounding too, so one counts as the largest value that would be ordinary.
    if problem.scale.has_outliers:
        floor *= OUTLIER_GAP
    low, high = usual_range(sample(problem.expected))
    allowed = Tolerance(
        problem=problem,
        # Even a float64 answer may have had float32 weights or products, so a cell's own terms round as float32.
        unit=FLOAT32,
        floor=floor,
        is_exact=problem.is_whole and _is_whole(given),
        middle=(low + high) / 2,
        signal=_signal(problem, low, high),
        decimals=decimals,
        digits=digits,
    )
    return replace(allowed, usual=float(allowed.of(max(low, high, key=abs), largest)))


def _signal(problem: Problem, low: float, high: float) -> float:
    """Return what an error is large or small beside, given the usual range of the right answer."""
    detail = problem.scale.largest * problem.scale.contrast
    noise = 2 * (FLOAT32 if problem.has_float32 else FLOAT64) * problem.scale.largest
    if high - low > noise:
        signal = high - low
    elif max(-low, high) > noise:
        signal = min(max(-low, high), detail / 10)
    else:
        # The right answer is 0, so only the input can say what is small.
        signal = detail / 100
    # Rounding that the data would suffer without its offset is always excused.
    return max(signal, 16 * FLOAT32 * detail / NEGLIGIBLE)


def is_rounding(allowed: Tolerance, answer: Array, unit: float) -> bool:
    """Say whether roundings of this size could give the answer, however much of the signal they would destroy."""
    floor = min(allowed.floor, FLOOR * unit * allowed.problem.scale.largest)
    loosest = replace(allowed, unit=unit, floor=floor, signal=math.inf, digits=0)
    # A plain mistake shows in any part, which spares a look at the whole of a photo.
    middle = tuple(slice(size // 2, size // 2 + 32) for size in answer.shape)
    return not any(loosest.exceeded(answer[cells], cells).any() for cells in (middle, ()))


def shows_float32(problem: Problem, answer: Array, in_float32: Array) -> bool:
    """Say whether the answer is float32, or holds float32 values and is about as far off as the engine's would be."""
    if answer.dtype == np.float32:
        return True
    given = sample(answer)
    right = sample(problem.expected)
    # Small whole numbers fit in float32 however they were computed, so they are no evidence.
    was_narrow = given.any() and _holds_float32(given) and not _holds_float32(right)
    theirs, ours = (finite_range(np.abs(values - right))[1] for values in (given, sample(in_float32)))
    return bool(was_narrow and theirs <= 4 * ours)


def _holds_float32(given: Array) -> bool:
    """Say whether every value is a float32, or is one that has been through text."""
    finite = given[np.isfinite(given)]
    pairs = zip(finite.tolist(), finite.astype(np.float32), strict=True)
    return all(value == float(narrow) or value == float(str(narrow)) for value, narrow in pairs)


def _is_whole(values: Array) -> bool:
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _prints_as(given: Array, number_format: str) -> bool:
    """Say whether every value is what a print in this format reads back as, in float64 or float32."""
    pairs = ((value, float(f"{value:{number_format}}")) for value in given[np.isfinite(given)].tolist())
    return all(value in (read, float(np.float32(read))) for value, read in pairs)


def _lost_decimals(given: Array, largest: float) -> float:
    """Return what a print with fixed decimals may have dropped. Where all values are tiny, four are too few."""
    return next(
        (0.501 * 10.0**-n for n in PRINTED_DECIMALS if largest > 10 ** (1 - n) and _prints_as(given, f".{n}f")), 0
    )


def _lost_digits(given: Array) -> float:
    """Return the part of each value that a print with so many significant digits may have dropped."""
    digits = next((n for n in PRINTED_DIGITS if _prints_as(given, f".{n}g")), None)
    if digits is None or (_is_whole(given) and np.abs(given).max(initial=0) < 10**digits):
        return 0.0
    return 5 * 10.0**-digits
