"""The arithmetic behind one cell of a stage."""

from dataclasses import dataclass

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate, reaches


@dataclass(frozen=True, eq=False)
class Explanation:
    """Terms are numbered channel by channel, and in row order within a channel."""

    window: Estimate
    """What lies under each tap, (C, kh, kw). Padding that is left out of the result holds zero."""
    real: Array
    """Which taps lie on a real cell, (kh, kw)."""
    counted: Array
    """Which taps take part, (kh, kw): the padding of a max pool, for one, does not."""
    terms: Estimate
    """What each tap contributes, (C, kh, kw)."""
    result: Array
    """What each channel of the result reads. With one value for several channels, they are summed."""
    weights: Estimate | None = None
    """As they meet the window, (1 or C, kh, kw)."""
    bias: float = 0.0

    @property
    def sums_channels(self) -> bool:
        return len(self.result) < self.channels

    @property
    def channels(self) -> int:
        return len(self.terms.values)

    @cached_property
    def partial_sums(self) -> Array:
        return self.terms.sum((1, 2)).shown

    def running_sum(self, term: int) -> float:
        """Add the terms up to and including this one, of the result channel that it belongs to."""
        first = 0 if self.sums_channels else term - term % self.counted.size
        return float(self.terms.ravel()[first : term + 1].sum().shown)

    def winners(self, channel: int, taps: int | None = None) -> list[tuple[int, int]]:
        """List the taps that hold the largest of the first `taps` values, but for noise. The first wins a max pool."""
        seen = np.flatnonzero(self.counted.ravel()[:taps])
        lower, upper = self.window[channel].ravel()[seen].limits()
        best = reaches(upper, lower.max(initial=-np.inf))
        return [divmod(int(tap), self.counted.shape[1]) for tap in seen[best]]
