"""Numbers as a person would write them: integers as integers, a true minus sign, and no rounding noise."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike

from convscope_core.util.arrays import Array

MINUS = "−"
WHOLE_DIGITS = 9
"""A number with more digits before its point is written with an exponent."""
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])


@np.errstate(all="ignore")
def denoised(values: ArrayLike, noise: ArrayLike) -> Array:
    """Drop the digits of each value that are only its noise. A whole number that is written in full never changes."""
    # Adding zero turns −0 into 0.
    result = np.array(np.add(values, 0.0, dtype=np.float64), order="C")
    noisy = (np.spacing(np.abs(result)) / 2 < noise) & np.less(noise, 1e290) & (result != 0)
    if noisy.any():
        exact = result[noisy]
        allowed = np.broadcast_to(noise, result.shape)[noisy]
        decimals = np.floor(-np.log10(2 * allowed)).astype(np.int64)
        decimals[(decimals < 0) & (np.abs(exact) < 10**WHOLE_DIGITS)] = 0
        rounded = _rounded(exact, decimals)
        # A last decimal that stands clear of the noise is real: 22.0625 is not 22.062.
        real = np.abs(rounded - exact) > allowed
        rounded[real] = _rounded(exact[real], decimals[real] + 1)
        result[noisy] = rounded + 0.0
    return result


def _rounded(values: Array, decimals: Array) -> Array:
    """Round each value to its own number of decimals."""
    scale = _EXACT_POWERS.take(decimals, mode="clip")
    rounded = np.rint(values * scale) / scale
    for at in np.flatnonzero((decimals < 0) | (decimals >= len(_EXACT_POWERS))):
        rounded[at] = round(float(values[at]), int(decimals[at]))
    return np.asarray(rounded)


def number_text(value: float, digits: int = 4, whole_digits: int = WHOLE_DIGITS) -> str:
    """Write a value with about `digits` significant digits. Up to `whole_digits` before the point are always kept."""
    size = abs(value)
    limit = 10**whole_digits
    if not math.isfinite(value):
        text = "NaN" if math.isnan(value) else "∞"
    elif size < limit and (size == int(size) or size >= 10 ** (digits - 1)):
        text = f"{size:.0f}"
    elif 1e-4 <= size < limit:
        text = np.format_float_positional(size, digits, fractional=False, trim="-")
    else:
        mantissa, exponent = f"{size:.{max(digits - 2, 0)}e}".split("e")
        text = f"{float(mantissa):.15g}e{int(exponent)}".replace("-", MINUS)
    return MINUS + text if value < 0 else text


def is_exact(value: float, digits: int = 4) -> bool:
    """Say whether `number_text` shows all of a value."""
    shown = number_text(value, digits).replace(MINUS, "-")
    return not math.isfinite(value) or math.isclose(float(shown), value, rel_tol=1e-13)


def full_digits(value: float) -> int:
    """Return how many digits to show on a close look: enough for any float32, or seven if even those fall short."""
    return 10 if is_exact(value, 10) else 7


def spellings(fractions: Iterable[str]) -> dict[float, str]:
    """Map the value of each typed fraction to its text, so that 1/9 is shown as typed."""
    return {fraction_value(text): text.replace("-", MINUS) for text in fractions}


def fraction_value(text: str) -> float:
    """Return the value of a typed fraction, such as "-1/9"."""
    numerator, _, denominator = text.partition("/")
    return float(Fraction(float(numerator)) / Fraction(float(denominator)))


def counted(count: int, noun: str, plural: str = "s") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}{plural}"
