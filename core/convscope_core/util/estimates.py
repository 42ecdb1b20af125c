"""The numbers that a person reads: worked out in 64 bits, each with a bound on its own rounding noise.

A cell's noise follows from its own terms, so a huge value elsewhere in an array costs it no digits.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.numbers import denoised

ROUNDING = 4 * float(np.finfo(np.float64).eps)
"""How far a few operations may move a result, as a part of the summed sizes of its terms."""


def rounding_of_sum(terms: int) -> float:
    """Along a flat stretch of a photo every addition rounds the same way. The longest sums are added in blocks."""
    return ROUNDING * min(max(terms / 16, 1), 256)


@np.errstate(all="ignore")
def _float32_noise(values: Array) -> Array:
    """Return just under half the way from each float32 to the next towards zero, since a tie may round to either.

    Whole numbers, halves and quarters are taken to mean just what they say, for as far as float32 can count.
    """
    sizes = np.abs(values)
    step = sizes - (sizes.view(np.int32) - 1).view(np.float32)
    # In millions, a half or a quarter is as likely to be a rounded decimal.
    parts = np.where(sizes < 2**20, 4 * sizes, sizes)
    np.copyto(step, 0, where=(np.rint(parts) == parts) & (sizes <= 2**24))
    return np.asarray(np.multiply(step, 0.4999999999, dtype=np.float64))


def reaches(upper: Array, bar: Array) -> Array:
    """Say which cells may be the largest, given their upper `limits` and the highest lower one. NaN beats all."""
    return np.asarray((upper >= bar) | np.isnan(upper))


@dataclass(frozen=True, eq=False)
class Estimate:
    """Values in 64 bits, with their noise."""

    values: Array
    noise: Array
    """How far each value may lie from the true one."""

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, given: Array) -> "Estimate":
        """Take values as they were given. A float32 stands for any number that rounds to it, such as 0.1."""
        noise = _float32_noise(given) if given.dtype == np.float32 else np.broadcast_to(0.0, given.shape)
        return cls(given.astype(np.float64, copy=False), noise)

    @cached_property
    def shown(self) -> Array:
        """The values without their noise. A float32 that was given has the fewest digits that read back equal."""
        return denoised(self.values, self.noise)

    def zeroed(self) -> Array:
        """Return the values, with zero for those that read zero. This is many times quicker than `shown`."""
        faint = (np.abs(self.values) <= self.noise) & (self.values != 0)
        if not faint.any():
            return self.values
        values = self.values.copy()
        values[faint] = self[faint].shown
        return values

    @np.errstate(all="ignore")
    def limits(self) -> tuple[Array, Array]:
        """Return the least and the most that each value may be. One that reads zero is zero."""
        values = self.zeroed()
        reach = np.where(np.abs(values) > self.noise, self.noise, 0)
        return values - reach, np.add(values, reach, out=reach)

    @np.errstate(all="ignore")
    def made_with(self, weights: Array) -> "Estimate":
        """Allow a few float32 steps if its weights were rounded to float32: such a blur adds up to nearly 1."""
        narrow = weights.astype(np.float32)
        was_rounded = np.array_equal(narrow, weights) and (narrow.view(np.uint32) & 0xFF).any()
        return Estimate(self.values, self.slack(2 * float(np.finfo(np.float32).eps))) if was_rounded else self

    @np.errstate(all="ignore")
    def held_in(self, dtype: np.dtype) -> "Estimate":
        """Count as noise the digits that this type has no room for."""
        if dtype != np.float32:
            return self
        return Estimate(self.values, np.fmax(self.noise, _float32_noise(self.values.astype(dtype))))

    def map(self, rearrange: Callable[[Array], Array]) -> "Estimate":
        return Estimate(rearrange(self.values), rearrange(self.noise))

    def __getitem__(self, index: Any) -> "Estimate":
        return Estimate(self.values[index], self.noise[index])

    def ravel(self) -> "Estimate":
        return self.map(np.ravel)

    @np.errstate(all="ignore")
    def slack(self, rounding: float = ROUNDING) -> Array:
        """Return the noise that each value brings to a result which is rounded by this much."""
        slack = np.abs(self.values)
        slack *= rounding
        slack += self.noise
        return np.asarray(slack)

    @np.errstate(all="ignore")
    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.values - other.values, self.slack() + other.slack())

    @np.errstate(all="ignore")
    def __mul__(self, weights: "Estimate") -> "Estimate":
        noise = np.abs(self.values) * weights.as_terms.noise
        if not self._is_exact:
            noise += self.noise * np.abs(weights.values)
        return Estimate(self.values * weights.values, noise)

    @property
    def _is_exact(self) -> bool:
        # Noise that is one zero throughout need not be read through.
        return not (self.noise.any() if any(self.noise.strides) else self.noise.flat[0])

    @np.errstate(all="ignore")
    def noise_of_products(
        self, multiply: Callable[[Array, Array], Array], other: "Estimate", rounding: float = ROUNDING
    ) -> Array:
        """Bound the noise of `multiply`, which may also add its products up, by running it on sizes."""
        noise = multiply(self.slack(rounding), np.abs(other.values))
        if not other._is_exact:
            noise += multiply(np.abs(self.values), other.noise)
        return noise

    @cached_property
    def as_terms(self) -> "Estimate":
        """The same values, with room in their noise for being added up, as a product has."""
        return Estimate(self.values, self.slack())

    @np.errstate(all="ignore")
    def sum(self, axis: tuple[int, ...] | None = None) -> "Estimate":
        """Add up terms, whose noise has room for the few roundings of NumPy's pairwise sum."""
        return self.map(lambda terms: np.asarray(terms.sum(axis)))

    @np.errstate(all="ignore")
    def raised(self, rounding: float) -> Array:
        """Return each value at the top of its slack, to see how far that moves a function of it."""
        return np.asarray(np.fmax(self.values, self.values + self.slack(rounding)))
