"""Numbers as a person would write them: integers as integers, a true minus sign, and no rounding noise."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from convscope_core.arrays import Array

MINUS = "−"


def noise_floor(dtype: DTypeLike, magnitude: float) -> float:
    """Return how far rounding may move a sum whose terms' sizes add up to `magnitude`."""
    return 4 * float(np.spacing(np.ones((), dtype))) * magnitude if math.isfinite(magnitude) else 0.0


def denoised(values: ArrayLike, noise: float) -> Array:
    """Drop the decimals that are only noise. Whole numbers are never changed."""
    exact = np.asarray(values, np.float64)
    if not 1e-290 <= noise < math.inf:
        return exact
    with np.errstate(over="ignore", invalid="ignore"):
        decimals = max(0, math.floor(-math.log10(2 * noise)))
        rounded = np.round(exact, decimals)
        # A last decimal that stands clear of the noise is real: 22.0625 is not 22.062.
        rounded = np.where(np.abs(rounded - exact) <= noise, rounded, np.round(exact, decimals + 1))
    # Adding zero turns −0 into 0.
    return np.asarray(np.where(np.isfinite(rounded), rounded, exact) + 0.0)


def number_text(value: float, digits: int = 4, whole_digits: int = 9) -> str:
    """Write a value with about `digits` significant digits. Up to `whole_digits` before the point are always kept."""
    size, limit = abs(value), 10**whole_digits
    if not math.isfinite(value):
        text = "NaN" if math.isnan(value) else "∞"
    elif size < limit and (size == int(size) or size >= 10 ** (digits - 1)):
        text = f"{size:.0f}"
    elif 1e-4 <= size < limit:
        text = np.format_float_positional(size, digits, fractional=False, trim="-")
    else:
        mantissa, exponent = f"{size:.{max(digits - 2, 0)}e}".split("e")
        text = f"{float(mantissa):g}e{int(exponent)}".replace("-", MINUS)
    return MINUS + text if value < 0 else text


def is_exact(value: float, digits: int = 4) -> bool:
    """Say whether `number_text` shows all of a value."""
    shown = number_text(value, digits).replace(MINUS, "-")
    return not math.isfinite(value) or math.isclose(float(shown), value, rel_tol=1e-13)


def spellings(fractions: Iterable[str]) -> dict[float, str]:
    """Map the value of each typed fraction to its text, so that 1/9 is shown as typed."""
    return {fraction_value(text): text.replace("-", MINUS) for text in fractions}


def fraction_value(text: str) -> float:
    numerator, _, denominator = text.partition("/")
    return float(Fraction(float(numerator)) / Fraction(float(denominator)))
