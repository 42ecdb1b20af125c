"""The arithmetic behind one cell of a stage."""

import functools
from dataclasses import dataclass

import numpy as np

from convscope_core.arrays import Array


@dataclass(frozen=True, eq=False)
class Explanation:
    """Terms are numbered channel by channel, and in row order within a channel."""

    window: Array
    """What lies under each tap, (C, kh, kw). Padding that is left out of the result holds zero."""
    real: Array
    """Which taps lie on a real cell, (kh, kw)."""
    counted: Array
    """Which taps take part, (kh, kw): the padding of a max pool, for one, does not."""
    terms: Array
    """What each tap contributes, (C, kh, kw)."""
    result: Array
    """The engine's value for each channel of the result. With one value for several channels, they are summed."""
    weights: Array | None = None
    """As they meet the window, (1 or C, kh, kw)."""
    bias: float = 0.0

    @property
    def sums_channels(self) -> bool:
        return len(self.result) < len(self.terms)

    @functools.cached_property
    def partial_sums(self) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.terms.sum(axis=(1, 2), dtype=np.float64))

    @property
    def totals(self) -> Array:
        """What the terms and the bias add up to in 64 bits, for each channel of the result."""
        with np.errstate(all="ignore"):
            return np.asarray(self.partial_sums.reshape(len(self.result), -1).sum(axis=1) + self.bias)

    def running_sum(self, term: int) -> float:
        """Add the terms up to and including this one, of the result channel that it belongs to."""
        first = 0 if self.sums_channels else term - term % self.terms[0].size
        with np.errstate(all="ignore"):
            return float(self.terms.ravel()[first : term + 1].sum(dtype=np.float64))

    def winners(self, channel: int, taps: int | None = None) -> list[tuple[int, int]]:
        """List the taps that hold the largest of the first `taps` values. The first of them wins a max pool."""
        seen = np.flatnonzero(self.counted.ravel()[:taps])
        values = self.window[channel].ravel()[seen]
        best = np.isnan(values) if np.isnan(values).any() else values == values.max(initial=-np.inf)
        return [divmod(int(tap), self.counted.shape[1]) for tap in seen[best]]
