"""The filters of a weighted sum, each with its kernel and its map."""

import dataclasses

import numpy as np

from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.grids import Grid, kernel_grid
from convscope_core.explain.lazy_outputs import LazyOutput
from convscope_core.explain.subject import Subject
from convscope_core.ops.linear import Dense
from convscope_core.ops.op import Parameters
from convscope_core.ops.weighted_sum import WeightedSum

THUMBNAIL_SIDE = 160
MOST_THUMBNAILS = 16


class FilterBank:
    """A layer may have hundreds of filters, so the grids of each are made when they are first asked for.

    `input` holds one or more inputs of `depth` channels, and the op runs over each.
    """

    def __init__(self, op: WeightedSum, parameters: Parameters, input: Grid, depth: int, subject: Subject) -> None:
        self.op = op
        self.input = input
        self.shape = (depth, *input.array.shape[1:])
        self.copies = input.array.shape[0] // depth
        self.selected = subject.selected
        self._parameters = parameters
        self._subject = subject
        self._weights = op.kernels(parameters["weight"], self.shape)
        self._grids: dict[int, tuple[Grid, Grid]] = {}
        self._thumbnails: dict[int, Grid] = {}

    def __len__(self) -> int:
        return len(self._weights)

    @property
    def groups(self) -> int:
        return int(self.shape[0] // self._weights.shape[1])

    def channels_read(self, index: int) -> range:
        return range(self.input.array.shape[0]) if self.groups == 1 else self.op.channels_read(index, self.shape)

    def page(self, most: int) -> range:
        """Return the filters that are shown together with the selected one, when there is room for only so many."""
        first = max(min(self.selected - self.selected % most, len(self) - most), 0)
        return range(first, min(first + most, len(self)))

    def source(self, index: int) -> Grid:
        """Return the channels that a filter reads."""
        return self.input.channels(self.channels_read(index))

    def bias(self, index: int) -> float:
        return float(self._parameters["bias"][index])

    def kernel(self, index: int) -> Grid:
        return self._grids_of(index)[0]

    def result(self, index: int) -> Grid:
        return self._grids_of(index)[1]

    def thumbnail(self, index: int) -> Grid:
        if index not in self._thumbnails:
            self._thumbnails[index] = self.result(index).thumbnail(THUMBNAIL_SIDE)
        return self._thumbnails[index]

    def _grids_of(self, index: int) -> tuple[Grid, Grid]:
        if index not in self._grids:
            self._grids[index] = self._make_kernel(index), self._make_result(index)
        return self._grids[index]

    def _make_kernel(self, index: int) -> Grid:
        kernel = kernel_grid("K", self._weights[index].astype(np.float64), self._subject.fractions)
        if isinstance(self.op, Dense):
            return dataclasses.replace(kernel, role="Weights", symbol="W", is_vector=self.input.is_vector)
        return kernel

    def _make_result(self, index: int) -> Grid:
        weights = self._weights[index]
        op, parameters = self.op.narrowed(self._parameters, range(index, index + 1))
        output = LazyOutput(op, parameters, [self.source(index).array], len(weights))
        subject = self._subject
        # A kernel that keeps brightness makes a picture; any other makes a map of responses.
        natural: Display | Colouring = "abs" if self.copies == 3 and subject.is_colour_photo else "signed"
        if subject.is_image and 0.75 <= weights.sum() <= 1.25:
            natural = self.input.natural
        return Grid("Output", "Z", output, natural, follows_display=True, kind="convolved")
