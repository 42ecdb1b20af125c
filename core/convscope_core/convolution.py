"""A whole convolution and its gradients, worked band by band so that no padded copy of the input is made."""

import functools
import math

import numpy as np

from convscope_core.arrays import Array, aligned_empty, converted
from convscope_core.band import Band, Region
from convscope_core.window import Window
from convscope_core.workers import DEFAULT_THREADS, share

BAND_BYTES = 2_000_000
BAND_CELLS = 130_000
"""A small image is still cut into bands, to be shared between threads."""
WORTH_SHARING = 3_000_000
"""Multiplications below which waking a second thread costs more than it saves."""
WORTH_SPLITTING = 3_000_000
"""Cells above which it pays to read the inside of an image in place, and stage only its border."""
VECTOR = 32
"""The inside starts and ends on a multiple of this many columns, so that its vectors are whole and aligned."""
SMALL_KERNEL = 15 * 15
"""A kernel with more taps is summed in 64 bits. In 32, a flat stretch of a photo would drift."""
SHORT_SUM = 1024
BLOCK = 256
"""A sum over channels that has more terms than SHORT_SUM is taken this many at a time."""
SHORT_ROW = 512
"""A kernel gradient takes longer rows than this in 64 bits. Shorter ones are summed in 32, and added up in 64."""


@functools.lru_cache(64)
def _band(
    window: Window,
    kernel_shape: tuple[int, ...],
    groups: int,
    lanes: int,
    dtype: np.dtype,
    region: Region,
    converts: bool,
) -> Band:
    steps = window.rows.start(region.rows.step), window.columns.start(region.columns.step)
    reads = math.prod(map(min, window.size, steps))
    row_bytes = kernel_shape[1] * groups * reads * (len(region.columns) + window.columns.taps) * lanes * dtype.itemsize
    # Each band stages the rows that it shares with the next again, so it must not be too thin.
    height = max(
        min(BAND_BYTES // row_bytes, max(BAND_CELLS // len(region.columns), 256)), window.rows.span // steps[0], 1
    )
    return Band(window, kernel_shape, groups, lanes, dtype, region, height + height % 2, converts)


def _inside_and_border(window: Window, whole: Region) -> list[Region]:
    rows, columns = (
        range(max(cells.start, axis.inside.start), min(cells.stop, axis.inside.stop))
        for cells, axis in zip((whole.rows, whole.columns), window.axes, strict=True)
    )
    first, last = (at - whole.columns.start for at in (columns.start, columns.stop))
    columns = range(columns.start + -first % VECTOR, columns.stop - last % VECTOR)
    dense = window.rows.start(whole.rows.step) == window.columns.start(whole.columns.step) == 1
    if not dense or len(rows) * len(columns) < WORTH_SPLITTING:
        return [whole]
    parts = (
        (rows, columns),
        (range(whole.rows.start, rows.start), whole.columns),
        (range(rows.stop, whole.rows.stop), whole.columns),
        (rows, range(whole.columns.start, columns.start)),
        (rows, range(columns.stop, whole.columns.stop)),
    )
    return [
        Region(down, across, whole.shape, (down.start - whole.rows.start, across.start - whole.columns.start))
        for down, across in parts
        if down and across
    ]


class Convolution:
    """Volumes come in stacks: (images, channels, rows, columns, lanes). Weights are (O, C/groups, kh, kw)."""

    def __init__(
        self, window: Window, weights: Array, groups: int = 1, lanes: int = 1, rows: range | None = None,
        columns: range | None = None,
    ) -> None:  # fmt: skip
        self._window, self._weights, self._groups, self._lanes = window, np.ascontiguousarray(weights), groups, lanes
        self._region = Region.of(window, rows, columns)

    def _band(self, region: Region, dtype: np.dtype, converts: bool = False) -> Band:
        return _band(self._window, self._weights.shape, self._groups, self._lanes, dtype, region, converts)

    @property
    def _working_weights(self) -> Array:
        is_large = math.prod(self._window.size) > SMALL_KERNEL
        return self._weights.astype(np.float64, copy=False) if is_large else self._weights

    def _threads(self, images: int) -> int:
        work = images * math.prod(self._region.shape) * self._lanes * self._weights.size
        return DEFAULT_THREADS if work > WORTH_SHARING else 1

    def forward(self, stack: Array, bias: Array) -> Array:
        weights = self._working_weights
        is_deep = weights.shape[1] > 1 and weights[0].size > SHORT_SUM
        bias, converts = bias.astype(weights.dtype, copy=False), stack.dtype != weights.dtype
        out = aligned_empty((len(stack), len(weights), *self._region.shape, self._lanes), weights.dtype)
        regions = [self._region] if converts else _inside_and_border(self._window, self._region)
        threads = self._threads(len(stack))
        parts: list[tuple[Band, range]] = []
        for band in (self._band(region, weights.dtype, converts) for region in regions):
            # Long stretches keep threads off each other's memory pages.
            jobs = range(len(stack) * band.count)
            stretch = math.ceil(len(jobs) / (6 * threads)) if threads > 1 and not parts else len(jobs)
            parts += [(band, jobs[start : start + stretch]) for start in jobs[::stretch]]

        def work(_worker: int, part: int) -> None:
            band, jobs = parts[part]
            buffer = band.buffer()
            for job in jobs:
                image, number = divmod(job, band.count)
                staged = band.stage(stack[image], buffer, number)
                if is_deep:
                    band.forward_in_blocks(staged, weights, bias, out[image], number, BLOCK)
                else:
                    band.forward(staged, weights, bias, out[image], number)

        share(work, len(parts), threads)
        return self._rounded(out)

    def kernel_gradient(self, stack: Array, grad_output: Array) -> Array:
        total = np.zeros(self._weights.shape)
        dtype = total.dtype if self._region.shape[1] > SHORT_ROW else self._weights.dtype
        band = self._band(self._region, dtype, stack.dtype != dtype)
        buffer = band.buffer()
        for image, maps in zip(stack, grad_output, strict=True):
            gradient = converted(maps, dtype)
            for number in range(band.count):
                band.add_kernel_gradient(band.stage(image, buffer, number), gradient, total, number)
        return self._rounded(total)

    def input_gradient(self, grad_output: Array) -> Array:
        weights = self._working_weights
        band = self._band(self._region, weights.dtype)
        shape = (len(grad_output), weights.shape[1] * self._groups, *self._window.input_shape, self._lanes)
        grad_x = np.zeros(shape, weights.dtype)

        def work(_worker: int, image: int) -> None:
            buffer, gradient = band.buffer(), converted(grad_output[image], weights.dtype)
            for number in range(band.count):
                band.add_input_gradient(weights, gradient, buffer, grad_x[image], number)

        share(work, len(grad_x), self._threads(len(grad_x)))
        return self._rounded(grad_x)

    @np.errstate(over="ignore")
    def _rounded(self, sums: Array) -> Array:
        return converted(sums, self._weights.dtype)
