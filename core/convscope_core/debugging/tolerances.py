"""How far each cell of an answer may lie from the right one: as far as rounding its own terms could take it."""

import math
from dataclasses import dataclass

import numpy as np

from convscope_core.arrays import Array
from convscope_core.colouring import usual_range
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
    terms, count, given = _raised(question), min(question.count, LONGEST_SUM), _sample(answer)
    sizes, usual_terms = np.nan_to_num(np.abs(question.expected), posinf=0), usual_range(_sample(terms))[1]
    finest = FLOAT32 if question.has_float32 else 4 * rounding_of_sum(count)
    low, high = usual_range(_sample(question.expected))
    varies = high - low > 2 * finest * usual_terms
    scale = high - low if varies else max(-low, high)
    # What an error in each cell is large or small beside.
    variation = np.fmax(scale, np.abs(question.expected - (low + high) / 2))
    printing = np.maximum(_lost_decimals(given, sizes), np.minimum(_lost_digits(given) * sizes, variation / 1000))

    # Roundings mostly cancel, but those of a sum that grows steadily may all fall one way.
    cells = FLOAT32 * ((4 + 2 * math.sqrt(count)) * terms + count / 2 * sizes)
    if question.is_whole and _is_whole(given):
        # Whole numbers add up exactly for as long as float32 can count.
        cells = np.where(terms < 1 / FLOAT32, 0, cells)
    is_blank = varies and given.size > 1 and np.ptp(given) == 0
    is_doubtful = is_blank or not _looks_like_float32(question, answer, printing)
    if is_doubtful and scale > finest * usual_terms and not _is_the_engines(question, answer):
        cells = np.minimum(cells, np.maximum(finest * terms, NEGLIGIBLE * variation))
    cells = np.asarray(cells + printing)
    usual = usual_range(_sample(cells))[1]
    return Tolerance(cells, usual, min(usual / usual_terms, 16 * FLOAT32) if usual_terms else 0.0)


def _is_whole(values: Array) -> bool:
    return np.array_equal(values, np.rint(values), equal_nan=True)


def _is_the_engines(question: Question, answer: Array) -> bool:
    """However much float32 loses, it is the precision that such input calls for."""
    return question.is_narrow and answer.dtype == np.float32 and np.array_equal(answer, question.in_float32())


def _sample(values: Array) -> Array:
    return np.asarray(values).flat[:: values.size // SAMPLE | 1].astype(np.float64)


def _raised(question: Question) -> Array:
    """Return the sizes of each cell's terms, with a floor: an FFT rounds a dark cell as much as an ordinary one."""
    sizes = _sample(question.terms)
    if "max" in question.recipe.quantity or not sizes.any():
        return question.terms
    small, middling = np.quantile(sizes[sizes > 0], (0.1, 0.5), method="lower")
    return np.asarray(np.maximum(question.terms, min(64 * small, middling)))


def _prints_as(given: Array, form: str) -> bool:
    """What was printed may have been read back as float32."""
    pairs = ((value, float(f"{value:{form}}")) for value in given[np.isfinite(given)].tolist())
    return all(value in (read, float(np.float32(read))) for value, read in pairs)


def _lost_decimals(given: Array, sizes: Array) -> float:
    """Return what a print with fixed decimals may have dropped. Where all values are tiny, four are too few."""
    largest = sizes.max()
    return next(
        (0.501 * 10.0**-n for n in PRINTED_DECIMALS if largest > 10 ** (1 - n) and _prints_as(given, f".{n}f")), 0
    )


def _lost_digits(given: Array) -> float:
    """Return the part of each value that a print with so many significant digits may have dropped."""
    digits = next((n for n in PRINTED_DIGITS if _prints_as(given, f".{n}g")), None)
    if digits is None or (_is_whole(given) and np.abs(given).max(initial=0) < 10**digits):
        return 0.0
    return 5 * 10.0**-digits


def _looks_like_float32(question: Question, answer: Array, printing: Array) -> bool:
    """Say whether float32 can hold the answer's values, and whether their errors scatter no more than its would."""
    if answer.shape != question.expected.shape:
        return False
    samples = np.array([_sample(cells) for cells in (answer, question.expected, question.terms, printing)])
    judged = np.isfinite(samples).all(axis=0) & (samples[2] > 0)
    if not judged.any():
        return True
    given, right, terms, printing = samples[:, judged]
    narrow = given.astype(np.float32)
    off_grid = np.abs(given - narrow) > printing
    if any(float(str(near)) != value for near, value in zip(narrow[off_grid], given[off_grid], strict=True)):
        return False

    def scatter(values: Array) -> float:
        return float(np.std((values - right) / (FLOAT32 * terms + printing)))

    if scatter(given) > 0.7 + 0.3 * math.sqrt(question.count):
        return False
    # An answer that hardly follows the right one needs better evidence: that float32 really does as badly.
    follows = scatter(given) <= scatter(np.asarray(np.median(right))) / 4
    return follows or scatter(given) <= 2.5 * scatter(_sample(question.in_float32())[judged])
