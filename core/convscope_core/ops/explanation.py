"""The arithmetic behind one cell of an op's output."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate, reaches


@dataclass(frozen=True, eq=False)
class Cell:
    """One place of an output, with all that went into it."""

    windows: Sequence[Estimate]
    """For each input, what lies under the taps, (C, kh, kw). Zero padding holds zero."""
    real: Array
    """Which taps lie on a real cell, (kh, kw)."""
    overhang: Array
    """Which taps lie beyond the padding, (kh, kw)."""
    result: Estimate
    """The output in each channel."""
    weights: Estimate | None = None
    """A weighted sum's filter as it meets the window, (1 or C, kh, kw)."""
    bias: float = 0.0


@dataclass(frozen=True, eq=False)
class Explanation:
    """The terms of one cell. They are numbered channel by channel, and in row order within a channel."""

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
    """The filter as it meets the window, (1 or C, kh, kw)."""
    bias: float = 0.0
    expression: Callable[[int], str] | None = None
    """One channel's arithmetic as text, from an op that has no figure of its own."""

    @classmethod
    def of_one_term(cls, cell: Cell, expression: Callable[[int], str] | None = None) -> "Explanation":
        """Explain a cell in which each channel is made in one step."""
        terms = cell.result[:, None, None]
        counted = np.ones_like(cell.real)
        return cls(cell.windows[0], cell.real, counted, terms, cell.result.shown, expression=expression)

    def of_channels(self, channels: Array) -> "Explanation":
        """Keep some channels of a cell whose channels are not summed."""
        expression = self.expression
        return Explanation(
            self.window[channels], self.real, self.counted, self.terms[channels], self.result[channels],
            expression=expression and (lambda channel: expression(int(channels[channel]))),
        )  # fmt: skip

    @property
    def sums_channels(self) -> bool:
        return len(self.result) < self.channels

    @property
    def channels(self) -> int:
        return len(self.terms.values)

    @cached_property
    def _partial_sums(self) -> Estimate:
        return self.terms.sum((1, 2))

    @property
    def partial_sums(self) -> Array:
        return self._partial_sums.shown

    def partial_sums_to(self, term: int) -> Estimate:
        """Add up each channel's terms, as far as this term. Channels after its own have nothing yet."""
        channel, tap = divmod(term, self.counted.size)
        sums = self._partial_sums.map(np.copy)
        begun = self.terms[channel].ravel()[: tap + 1].sum()
        for whole, part in ((sums.values, begun.values), (sums.noise, begun.noise)):
            whole[channel] = part
            whole[channel + 1 :] = 0
        return sums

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
