"""How a convolution is cut up for the caches and the threads. It follows from shapes alone, and is remembered."""

import functools
import math
from typing import NamedTuple

import numpy as np

from convscope_core.kernels.depthwise import CHANNELS
from convscope_core.kernels.sums import MANY_SUMS
from convscope_core.ops.conv_plan import ConvPlan, OutputRegion
from convscope_core.ops.geometry import NO_PIXEL, Window
from convscope_core.util.arrays import Array

BAND_BYTES = 2_000_000
BAND_CELLS = 130_000
"""A small image is still cut into bands, to be shared between threads."""
WORTH_SHARING = 3_000_000
"""Multiplications below which waking a second thread costs more than it saves."""
ROW_COST = 300
"""Packing a row, however short, costs as much as this many multiplications."""
WORTH_SPLITTING = 3_000_000
"""Cells above which it pays to read the inside of an image in place, and pack only its border."""
VECTOR = 32
"""The inside starts and ends on a multiple of this many columns, so that its vectors are whole and aligned."""
FLAT_ROW, FLAT_LONE_ROW = 256, 32
"""Rows up to this long are packed flat: the first for a bank of filters, the second where each has its own channel."""
FLAT_BYTES = 8_000_000
"""A flat band holds a copy of its rows for each column of the kernel. The thinnest such band must fit in this."""
SMALL_MAP = 64 * 64
"""Cells up to which a block of maps stays in the cache while they are summed side by side."""
MOST_MAPS = 2048
"""A job takes about this many small maps at most, so that it ends soon when cancelled."""
PART_WEIGHTS = 300_000
"""An input gradient reads its weights across their rows, so it takes about this many at a time."""


class ConvShape(NamedTuple):
    """A convolution without its values."""

    window: Window
    kernel_shape: tuple[int, ...]
    groups: int
    lanes: int
    volumes: int
    dtype: np.dtype
    """The type of the sums."""
    converts: bool
    """The input is of another type."""

    @property
    def region(self) -> OutputRegion:
        return OutputRegion.whole(self.window)

    @property
    def work(self) -> int:
        """The cost of one image, in multiplications."""
        rows, columns = self.region.shape
        _, depth, _, across = self.kernel_shape
        packed_rows = rows * depth * self.groups * (across if columns <= FLAT_LONE_ROW else 1)
        return rows * columns * self.lanes * math.prod(self.kernel_shape) + ROW_COST * packed_rows

    def threads(self, most: int) -> int:
        return most if self.volumes * self.work > WORTH_SHARING else 1


class Part(NamedTuple):
    """Some of a layer's filters, or some of the channels that they read: a smaller layer of its own."""

    channels: slice
    filters: slice
    depth: slice
    """The slices of each filter that it takes."""
    groups: int


class Job(NamedTuple):
    """What one thread does at a time."""

    part: Part
    plan: ConvPlan
    places: range
    """Bands, counted on from one image to the next."""


class Schedule(NamedTuple):
    """Jobs that write to different places, so that threads can take them in any order."""

    jobs: list[Job]
    threads: int


@functools.lru_cache(128)
def forward_schedule(conv: ConvShape, most_threads: int) -> Schedule:
    whole = conv.region
    threads = conv.threads(most_threads)
    regions = [whole] if conv.converts else _inside_and_border(conv.window, whole)
    # Threads share out whichever is larger, the weights or the image, so that each reads only its own part of it.
    each_image = math.ceil(threads / conv.volumes)
    filters, _, *size = conv.kernel_shape
    by_weights = conv.groups > 1 or filters * math.prod(size) > math.prod(conv.window.input_shape)
    jobs = []
    for part in _parts(conv, each_image if by_weights else 1):
        for region in regions:
            plan = _plan(conv, part, region, 1 if by_weights else each_image)
            # Long stretches keep threads off each other's memory pages.
            stretches = 6 * threads if threads > 1 and region is regions[0] else 1
            places = range(conv.volumes * plan.band_count)
            jobs += [Job(part, plan, places[own]) for own in _slices(len(places), stretches)]
    return Schedule(jobs, threads)


@functools.lru_cache(128)
def kernel_gradient_schedule(conv: ConvShape, most_threads: int) -> Schedule:
    """Every band adds to the same sums, so a job takes all of them, for some of the filters."""
    threads = conv.threads(most_threads)
    plans = [(part, _plan(conv, part, conv.region)) for part in _parts(conv, threads)]
    return Schedule([Job(part, plan, range(conv.volumes * plan.band_count)) for part, plan in plans], threads)


@functools.lru_cache(128)
def input_gradient_schedule(conv: ConvShape, most_threads: int) -> Schedule:
    """An image's bands overlap, so a job takes all of them, for some of the channels."""
    # The parts set the order of the additions, so their number must not depend on that of the threads.
    pairs = math.ceil(math.prod(conv.kernel_shape) / PART_WEIGHTS / 2)
    jobs = []
    for part in _parts(conv, 2 * pairs if conv.work > WORTH_SHARING else 1, by_channel=True):
        plan = _plan(conv, part, conv.region)
        jobs += [
            Job(part, plan, range(image * plan.band_count, (image + 1) * plan.band_count))
            for image in range(conv.volumes)
        ]
    return Schedule(jobs, conv.threads(most_threads))


class DepthwiseSchedule(NamedTuple):
    reads: Array
    """The pixel that each tap of each output reads."""
    jobs: list[slice]
    threads: int


@functools.lru_cache(128)
def depthwise_schedule(conv: ConvShape, most_threads: int) -> DepthwiseSchedule | None:
    """Return how to run `depthwise_sums` on one image, if the layer is one of many small maps with a filter each."""
    window, channels = conv.window, conv.groups
    pixels = math.prod(window.input_shape)
    products = math.prod(window.output_shape) * math.prod(window.size)
    is_plain = conv.kernel_shape[:2] == (channels, 1) and conv.lanes == conv.volumes == 1
    if not is_plain or conv.converts or channels < CHANNELS or max(pixels, products / 8) > SMALL_MAP:
        return None
    rows, columns = window.rows.table()[:, None, :, None], window.columns.table()[:, None]
    reads = np.where((rows == NO_PIXEL) | (columns == NO_PIXEL), pixels, rows * window.columns.size + columns)
    threads = most_threads if channels * (products + 4 * pixels) > WORTH_SHARING / 2 else 1
    count = min(max(threads, channels // MOST_MAPS), channels // CHANNELS)
    jobs = [slice(channels * job // count, channels * (job + 1) // count) for job in range(count)]
    return DepthwiseSchedule(reads.reshape(-1, math.prod(window.size)), jobs, threads)


def _slices(count: int, parts: int, multiple: int = 1) -> list[slice]:
    size = math.ceil(count / parts / multiple) * multiple
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def _parts(conv: ConvShape, count: int, by_channel: bool = False) -> list[Part]:
    """Cut a layer into about `count` parts: by its groups if it has any, and else by filter or by channel."""
    filters, depth = conv.kernel_shape[:2]
    groups = conv.groups
    whole = slice(None)
    if groups > 1:
        return [
            Part(_scaled(own, depth), _scaled(own, filters // groups), whole, own.stop - own.start)
            for own in _slices(groups, count)
        ]
    if by_channel:
        return [Part(own, whole, own, 1) for own in _slices(depth, count, 2)]
    return [Part(whole, own, whole, 1) for own in _slices(filters, count, MANY_SUMS)]


def _scaled(own: slice, factor: int) -> slice:
    return slice(own.start * factor, own.stop * factor)


def _plan(conv: ConvShape, part: Part, region: OutputRegion, count_multiple: int = 1) -> ConvPlan:
    """Return the plan for one part. Its form follows from the whole layer, so that cutting that changes no sum."""
    window, groups, lanes = conv.window, conv.groups, conv.lanes
    filters, depth, *size = conv.kernel_shape
    width = len(region.columns)
    longest = FLAT_ROW if filters >= MANY_SUMS * groups else FLAT_LONE_ROW if groups > 1 else 0
    flat_bytes = depth * groups * math.prod(size) * width * conv.dtype.itemsize
    flat = lanes == 1 and width == region.shape[1] <= longest and flat_bytes <= FLAT_BYTES
    steps = window.rows.start(region.rows.step), window.columns.start(region.columns.step)
    down, across = map(min, size, steps)
    line = size[1] * width if flat else across * (width + size[1]) * lanes
    row_bytes = depth * groups * down * line * conv.dtype.itemsize
    height = min(BAND_BYTES // row_bytes, max(BAND_CELLS // width, 256))
    # Each band packs the rows that it shares with the next again, so it must not be too thin.
    height = max(height, window.rows.span // steps[0], 1)
    count = math.ceil(len(region.rows) / height / count_multiple) * count_multiple
    height = math.ceil(len(region.rows) / count)
    shape = (len(range(filters)[part.filters]), len(range(depth)[part.depth]), *size)
    return ConvPlan(
        window, shape, part.groups, lanes, conv.dtype,
        region=region, height=height + height % 2, converts=conv.converts, flat=flat, blocked=True,
    )  # fmt: skip


def _inside_and_border(window: Window, whole: OutputRegion) -> list[OutputRegion]:
    rows, inside = (axis.inside for axis in window.axes)
    columns = range(inside.start + -inside.start % VECTOR, inside.stop - inside.stop % VECTOR)
    dense = window.rows.stride == window.columns.stride == 1
    if not dense or len(rows) * len(columns) < WORTH_SPLITTING:
        return [whole]
    parts = (
        (rows, columns),
        (range(rows.start), whole.columns),
        (range(rows.stop, whole.rows.stop), whole.columns),
        (rows, range(columns.start)),
        (rows, range(columns.stop, whole.columns.stop)),
    )
    return [
        OutputRegion(down, across, whole.shape, (down.start, across.start)) for down, across in parts if down and across
    ]
