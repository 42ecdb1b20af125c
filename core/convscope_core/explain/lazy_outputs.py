"""The output of any op, computed a region at a time from regions of its inputs."""

import math
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from convscope_core.explain.lazy_arrays import STRIP_CELLS, LazyArray
from convscope_core.explain.no_data import swamping
from convscope_core.nn.executor import run_part
from convscope_core.ops.conv import Convolution
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Op, Parameters
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.arrays import Array, working_dtype
from convscope_core.util.caching import cached_property
from convscope_core.util.estimates import Estimate

MOST_MARKERS = 4
MOST_GATHERED = 4 * STRIP_CELLS

_Values = TypeVar("_Values", Array, Estimate)


class LazyOutput(LazyArray):
    """An op's output, as a lazy array.

    Each source holds one or more inputs of `depth` channels, one after another, and the op runs over each.
    """

    def __init__(
        self, op: Op, parameters: Parameters, sources: Sequence[LazyArray], depth: int, window: Window | None = None
    ) -> None:
        """A `window` takes the place of the op's own."""
        self._op = op
        self._parameters = {name: values.astype(np.float64) for name, values in parameters.items()}
        self._sources = sources
        self._depth = depth
        shapes = [(depth, *source.shape[1:]) for source in sources]
        self.window = window or op.window(*shapes)
        self._channels_each = op.output_shape(*shapes)[0]
        copies = sources[0].shape[0] // depth
        plane = self.window.output_shape if self.window else sources[0].shape[1:]
        dtype = working_dtype(np.result_type(*(source.dtype for source in sources)))
        bound = op.bound(self._parameters, *(source.bound for source in sources))
        super().__init__((copies * self._channels_each, *plane), dtype, bound)

    def _run(self, inputs: Sequence[Array], parameters: Parameters, window: Window | None) -> Array:
        stacks = [x.reshape(-1, self._depth, *x.shape[1:], 1) for x in inputs]
        plane = window.output_shape if window else (inputs[0].shape[1], inputs[0].shape[2])
        output = run_part(self._op, stacks, parameters, window, (self._channels_each, plane[0], plane[1]))
        return output.reshape(-1, *plane)

    @cached_property
    def _working_parameters(self) -> Parameters:
        with np.errstate(over="ignore"):
            return {name: values.astype(self.dtype) for name, values in self._parameters.items()}

    def read(self, rows: range, columns: range) -> Array:
        parameters = self._working_parameters
        if not self.window:
            return self._run([source.read(rows, columns) for source in self._sources], parameters, None)
        if isinstance(self._op, Convolution) and self._sources[0].is_stored:
            # It packs just the cells that it needs, more quickly than they could be gathered for it.
            return self._run([self._sources[0].whole()], parameters, self.window.part(rows, columns))
        return self._from_gathered(rows, columns, LazyArray.take, lambda x, window: self._run(x, parameters, window))

    def estimate(self, rows: range, columns: range) -> Estimate:
        if not self.window:
            return self._estimated([source.estimate(rows, columns) for source in self._sources], None)
        return self._from_gathered(rows, columns, lambda source, *at: source.estimate_at(*at), self._estimated)

    def _from_gathered(
        self,
        rows: range,
        columns: range,
        gather: Callable[[LazyArray, Array, Array], _Values],
        compute: Callable[[Sequence[_Values], Window], _Values],
    ) -> _Values:
        """Gather just what some outputs read, and compute them from that."""
        assert self.window
        down, row_pixels = self.window.rows.standalone_part(rows)
        across, column_pixels = self.window.columns.standalone_part(columns)
        if math.prod((self._sources[0].shape[0], down.size, across.size)) > MOST_GATHERED and len(rows) > 1:
            halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
            upper, lower = (self._from_gathered(half, columns, gather, compute) for half in halves)
            return _one_above_another(upper, lower)
        return compute([gather(source, row_pixels, column_pixels) for source in self._sources], Window(down, across))

    @cached_property
    def _rounding(self) -> float:
        return self._op.rounding(self._parameters, self.window)

    def _estimated(self, inputs: Sequence[Estimate], window: Window | None) -> Estimate:
        x = inputs[0]
        markers = swamping(x.values) if isinstance(self._op, WeightedSum) and self._sources[0].data else ()
        if not 0 < len(markers) <= MOST_MARKERS:
            return self._with_noise(inputs, self._parameters, window)
        # Each marker's weights are added up first. Where they cancel, as along a border, the data is all that is left.
        is_data = ~np.isin(x.values, markers)
        total = self._with_noise([x.map(lambda cells: np.where(is_data, cells, 0))], self._parameters, window)
        no_bias = {**self._parameters, "bias": np.zeros_like(self._parameters["bias"])}
        for marker in markers:
            share = self._with_noise([Estimate.of((x.values == marker).astype(np.float64))], no_bias, window)
            with np.errstate(over="ignore"):
                sums = marker * share.shown
            total = Estimate(total.values + sums, total.noise + np.finfo(self.dtype).eps * np.abs(sums))
        return total

    def _with_noise(self, inputs: Sequence[Estimate], parameters: Parameters, window: Window | None) -> Estimate:
        def rerun(arrays: Sequence[Array], tensors: Parameters) -> Array:
            return self._run(arrays, tensors, window)

        values = rerun([x.values for x in inputs], parameters)
        output = Estimate(values, self._op.noise(rerun, inputs, parameters, values, self._rounding))
        return output.made_with(parameters["weight"]) if parameters else output

    @cached_property
    def overview(self) -> Array:
        if self.window:
            return self.sampled(self.overview_step)
        return self._run([source.overview for source in self._sources], self._working_parameters, None)

    @cached_property
    def data(self) -> LazyArray | None:
        if not any(source.data for source in self._sources):
            return None
        sources = [source.data or source for source in self._sources]
        return LazyOutput(self._op, self._parameters, sources, self._depth, self.window)


def _one_above_another(upper: _Values, lower: _Values) -> _Values:
    if isinstance(upper, Estimate):
        return Estimate(_one_above_another(upper.values, lower.values), _one_above_another(upper.noise, lower.noise))
    return np.concatenate((upper, lower), axis=1)
