"""A sum over channels, taken apart: each channel's slice of the filter makes a partial map, and these add up."""

import numpy as np

from convscope_core.explain.derived_arrays import Channels, Remainder
from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import LazyArray, StoredArray
from convscope_core.explain.lazy_outputs import LazyOutput
from convscope_core.explain.subject import FEW_CELLS
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array

MOST_KEPT = 32


class PartialMaps:
    """The partial maps of one result, each made when it is first asked for."""

    def __init__(self, source: Grid, weights: Array, window: Window, result: Grid, bias: float) -> None:
        """The `weights` are as they meet the window."""
        self._source = source
        self._weights = weights
        self._window = window
        self._result = result
        self._bias = bias
        self._maps: dict[int, Grid] = {}
        self._rest: dict[frozenset[int], Grid] = {}

    def of_channel(self, channel: int) -> Grid:
        if (grid := self._maps.get(channel)) is None:
            source = Channels(self._source.array, range(channel, channel + 1))
            grid = Grid("Partial sums", "S", self._summed(source, [channel]))
            self._maps = {**(self._maps if len(self._maps) < MOST_KEPT else {}), channel: grid}
        return grid

    def of_all_but(self, channels: frozenset[int]) -> Grid:
        """Return what the other channels come to, together."""
        if channels not in self._rest:
            self._rest = {channels: Grid("Partial sums", "S", self._without(channels))}
        return self._rest[channels]

    def _without(self, channels: frozenset[int]) -> LazyArray:
        total = self._result.array
        # Taking away is quicker, but a NaN or a huge value cannot be taken out of the total again.
        if total.overview.size > FEW_CELLS and np.isfinite(total.overview).all() and not total.data:
            return Remainder(total, [self.of_channel(channel).array for channel in sorted(channels)], self._bias)
        others = [channel for channel in range(len(self._weights)) if channel not in channels]
        return self._summed(StoredArray(self._source.array.whole()[others]), others)

    def _summed(self, source: LazyArray, channels: list[int]) -> LazyArray:
        parameters = {"weight": self._weights[None, channels], "bias": np.zeros(1)}
        # The stage's window takes the place of the op's own, which need only fit.
        return LazyOutput(Conv(1, self._window.size, padding="full"), parameters, [source], len(channels), self._window)
