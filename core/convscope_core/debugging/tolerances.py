"""How far each cell of an answer may lie from the right one: as far as rounding its own terms could take it."""

import math
from dataclasses import dataclass

import numpy as np

from convscope_core.arrays import Array
from convscope_core.colouring import finite_range, usual_range
from convscope_core.debugging.questions import Question
from convscope_core.estimates import rounding_of_sum

FLOAT32 = 2.0**-24
"""The most that one operation in float32 moves its result, as a part of it."""
LONGEST_SUM = 4096
"""A longer sum is allowed no more drift than this one."""
PRINTED_DECIMALS, PRINTED_DIGITS = range(4, 13), range(5, 9)
NEGLIGIBLE = 0.05
"""As a part of how much the right answer varies."""
SAMPLE = 2000


@dataclass(frozen=True, eq=False)
class Tolerance:
    cells: Array
    """For each cell of the right answer."""
    usual: float
    """For any cell but an outlier. A mistake moves values about, and they cannot take their own tolerances along."""
    relative: float
    """For an outlier, as a part of its size."""

    def near(self, values: Array) -> Array:
        return np.asarray(np.fmax(self.usual, self.relative * np.nan_to_num(np.abs(values), posinf=0)))


@np.errstate(all="ignore")
def tolerance(question: Question, answer: Array) -> Tolerance:
    """Allow for float32 and for printing, but never so much that a wrong answer could hide behind them."""
    expected, terms, count = question.expected, _raised(question), min(question.count, LONGEST_SUM)
    given, right = _sample(answer), _sample(expected)
    finest = FLOAT32 if question.has_float32 else 4 * rounding_of_sum(count)
    noise = finest * usual_range(_sample(terms))[1]
    low, high = usual_range(right)
    spread = high - low if high - low > 2 * noise else 0.0
    is_blank = spread > 0 and given.size > 1 and np.ptp(given) == 0

    # Roundings mostly cancel, but those of a sum that grows steadily may all fall one way.
    cells = FLOAT32 * (4 + 2 * math.sqrt(count)) * terms
    cells += FLOAT32 * count / 2 * np.nan_to_num(np.abs(expected), posinf=0)
    printing = 0.0 if is_blank else _lost_in_print(given, right, spread)
    if question.is_whole and np.array_equal(given, np.rint(given), equal_nan=True):
        # Whole numbers add up exactly for as long as float32 can count.
        cells = np.where(terms < 1 / FLOAT32, 0, cells)
    if is_blank or not _looks_like_float32(question, answer, printing):
        scale = spread or max(-low, high)
        if scale > noise:
            share = NEGLIGIBLE * np.fmax(scale, np.abs(expected - (low + high) / 2))
            cells = np.minimum(cells, np.maximum(finest * terms, share))
    cells = np.asarray(cells + printing)
    usual, size = usual_range(_sample(cells))[1], usual_range(_sample(terms))[1]
    return Tolerance(cells, usual, min(usual / size, 16 * FLOAT32) if size else 0.0)


def _sample(values: Array) -> Array:
    return np.asarray(values).flat[:: values.size // SAMPLE | 1].astype(np.float64)


def _raised(question: Question) -> Array:
    """Return the sizes of each cell's terms, with a floor: an FFT rounds a dark cell as much as an ordinary one."""
    sizes = _sample(question.terms)
    if "max" in question.recipe.quantity or not sizes.any():
        return question.terms
    small, middling = np.quantile(sizes[sizes > 0], (0.1, 0.5), method="lower")
    return np.asarray(np.maximum(question.terms, min(64 * small, middling)))


def _lost_in_print(given: Array, right: Array, spread: float) -> float:
    """Return half a unit of the last digit, if the answer looks printed with enough digits to tell right from wrong."""
    given = given[np.isfinite(given)]
    largest = max(map(abs, finite_range(right)))

    def prints_as(form: str) -> bool:
        # What was printed may have been read back as float32.
        printed = (float(f"{value:{form}}") for value in given)
        return all(
            value in (read, float(np.float32(read))) for value, read in zip(given.tolist(), printed, strict=True)
        )

    # Where all values are tiny, four decimals would let anything pass.
    decimals = next((n for n in PRINTED_DECIMALS if largest > 10 ** (1 - n) and prints_as(f".{n}f")), None)
    unit = 10.0**-decimals if decimals else 0.0
    digits = next((n for n in PRINTED_DIGITS if prints_as(f".{n}g")), None)
    if digits and given.any():
        coarsest = 10.0 ** (math.floor(math.log10(np.abs(given).max())) + 1 - digits)
        is_cut_to_whole = coarsest <= 1 and np.array_equal(given, np.rint(given))
        if coarsest < 1e-3 * (spread or largest) and not is_cut_to_whole:
            unit = max(unit, coarsest)
    return unit / 2


def _looks_like_float32(question: Question, answer: Array, printing: float) -> bool:
    """Say whether float32 can hold the answer's values, and whether their errors scatter no more than its would."""
    if answer.shape != question.expected.shape:
        return False
    given, right, terms = _sample(answer), _sample(question.expected), _sample(question.terms)
    judged = np.isfinite(given) & np.isfinite(right) & (terms > 0)
    given, right, terms = given[judged], right[judged], terms[judged]
    narrow = given.astype(np.float32)
    off_grid = np.abs(given - narrow) > printing
    if any(float(str(near)) != value for near, value in zip(narrow[off_grid], given[off_grid], strict=True)):
        return False
    errors = (given - right) / (FLOAT32 * terms + printing)
    return not errors.size or bool(errors.std() <= 0.7 + 0.3 * math.sqrt(question.count))
