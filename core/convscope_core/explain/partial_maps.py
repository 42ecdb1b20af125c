"""A sum over channels, taken apart: each channel's slice of the filter makes a partial map, and these add up."""

import numpy as np

from convscope_core.explain.derived_arrays import Channels, Remainder
from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_outputs import LazyOutput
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
            parameters = {"weight": self._weights[None, None, channel], "bias": np.zeros(1)}
            source = Channels(self._source.array, range(channel, channel + 1))
            # The stage's window takes the place of the op's own, which need only fit.
            output = LazyOutput(Conv(1, self._window.size, padding="full"), parameters, [source], 1, self._window)
            grid = Grid("Partial sums", "S", output)
            self._maps = {**(self._maps if len(self._maps) < MOST_KEPT else {}), channel: grid}
        return grid

    def of_all_but(self, channels: frozenset[int]) -> Grid:
        """Return what the other channels come to, together."""
        if channels not in self._rest:
            parts = [self.of_channel(channel).array for channel in sorted(channels)]
            self._rest = {channels: Grid("Partial sums", "S", Remainder(self._result.array, parts, self._bias))}
        return self._rest[channels]
