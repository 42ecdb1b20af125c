"""The compiled loops. The 5 × 5 example, a photo and a training batch all run through these.

Volumes are laid out (channels, rows, columns, lanes), a lane being one image of a batch, so a row is long and
contiguous however few channels a layer has. Geometry arrives as tables from `window.py`; none is worked out here.
Loops that call each other share this file, since numba's cache misses edits to a callee in another.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from convscope_core.arrays import Array
from convscope_core.simd import if_above, if_equal, lane_sum, load, multiply_add, splat, store, zero_bytes, zeros

Loop = TypeVar("Loop", bound=Callable[..., Any])

unsigned: Callable[[int], int] = numba.uint64
"""Spares an index the check for negative values, which would stop a loop from vectorising."""
_variable: Callable[[int], int] = numba.int64
"""Stops numba from compiling a helper again for a counter's first value."""


def compiled(loop: Loop) -> Loop:
    return cast(Loop, numba.njit(nogil=True, cache=True, error_model="numpy")(loop))


def _helper(loop: Loop) -> Loop:
    """Compile into each caller, with constant arguments folded in."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Loop, numba.njit(error_model="numpy", **options)(loop))


@compiled
def gather(x: Array, rows: Array, runs: Array, step: int, lanes: int, staged: Array) -> None:
    """Copy x (C, H, W·lanes) into `staged` (C, rows, length), padded and rearranged.

    `rows` names the source of each staged row. A run (to, source, count) fills `count` columns from every `step`-th
    column of the source. A negative source means zeros.
    """
    for channel in range(x.shape[0]):
        for row in range(rows.size):
            line, pixels = staged[channel, row], x[channel, max(rows[row], 0)]
            for run in range(runs.shape[0]):
                to, source, count = runs[run, 0] * lanes, runs[run, 1] * lanes, runs[run, 2]
                if source < 0 or rows[row] < 0:
                    for i in range(count * lanes):
                        line[unsigned(to + i)] = 0
                elif step == 1:
                    for i in range(count * lanes):
                        line[unsigned(to + i)] = pixels[unsigned(source + i)]
                else:
                    for lane in range(lanes):
                        for i in range(count):
                            line[unsigned(to + lane + i * lanes)] = pixels[unsigned(source + lane + i * lanes * step)]


@compiled
def gather_backward(x: Array, rows: Array, runs: Array, step: int, lanes: int, staged: Array) -> None:
    """Add each staged cell to the cell of x that `gather` would have copied it from."""
    for channel in range(x.shape[0]):
        for row in range(rows.size):
            line, pixels = staged[channel, row], x[channel, max(rows[row], 0)]
            for run in range(runs.shape[0]):
                to, source, count = runs[run, 0] * lanes, runs[run, 1] * lanes, runs[run, 2]
                if source < 0 or rows[row] < 0:
                    continue
                if step == 1:
                    for i in range(count * lanes):
                        pixels[unsigned(source + i)] += line[unsigned(to + i)]
                else:
                    for lane in range(lanes):
                        for i in range(count):
                            pixels[unsigned(source + lane + i * lanes * step)] += line[unsigned(to + lane + i * lanes)]


@_helper
def _finish(total: Any, bias: Array, which: int, target: Array, at: int, count: int | None) -> None:
    base = splat(total, bias[unsigned(which)]) if bias.size else load(total, target, at, count)
    store(total + base, target, at, count)


@_helper
def _tile(height: int, zero: Any, job: Any, first: int, read_at: int, write_at: int, count: int | None) -> None:
    """Compute one vector of each of `height` sums, which stay in registers throughout."""
    source, reads, weights, weight_at, sum_step, term_step, bias, target, writes = job
    t0 = t1 = t2 = t3 = t4 = t5 = zero
    for term in range(reads.size):
        value = load(zero, source, read_at + reads[unsigned(term)], count)
        at = weight_at + first * sum_step + term * term_step
        t0 = multiply_add(t0, value, splat(zero, weights[unsigned(at)]))
        if height > 1:
            t1 = multiply_add(t1, value, splat(zero, weights[unsigned(at + sum_step)]))
        if height > 2:
            t2 = multiply_add(t2, value, splat(zero, weights[unsigned(at + 2 * sum_step)]))
            t3 = multiply_add(t3, value, splat(zero, weights[unsigned(at + 3 * sum_step)]))
        if height > 4:
            t4 = multiply_add(t4, value, splat(zero, weights[unsigned(at + 4 * sum_step)]))
            t5 = multiply_add(t5, value, splat(zero, weights[unsigned(at + 5 * sum_step)]))
    _finish(t0, bias, first, target, write_at + writes[unsigned(first)], count)
    if height > 1:
        _finish(t1, bias, first + 1, target, write_at + writes[unsigned(first + 1)], count)
    if height > 2:
        _finish(t2, bias, first + 2, target, write_at + writes[unsigned(first + 2)], count)
        _finish(t3, bias, first + 3, target, write_at + writes[unsigned(first + 3)], count)
    if height > 4:
        _finish(t4, bias, first + 4, target, write_at + writes[unsigned(first + 4)], count)
        _finish(t5, bias, first + 5, target, write_at + writes[unsigned(first + 5)], count)


@_helper
def _line(height: int, zero: Any, job: Any, first: int, read_at: int, write_at: int, length: int) -> int:
    width = len(zero)
    whole = length - length % width
    for at in range(0, whole, width):
        _tile(height, zero, job, first, read_at + at, write_at + at, None)
    if whole < length:
        _tile(height, zero, job, first, read_at + whole, write_at + whole, length - whole)
    return first + height


@compiled
def weighted_sums(
    source: Array, reads: Array, source_pitch: int,
    weights: Array, sum_step: int, term_step: int, bias: Array,
    target: Array, writes: Array, target_pitch: int,
    rows: int, length: int,
) -> None:  # fmt: skip
    """For each group, row and sum: line[sum] = Σ weight[sum, term] · line[term] + bias[sum].

    The lines are `length` long, and start at `reads[group, term]` in `source` and `writes[group, sum]` in `target`,
    a pitch further for each row. With no bias, the sums are added to the target. With taps as the terms and filters
    as the sums this is a convolution; the other way round it is the input gradient.
    """
    groups, sums = writes.shape
    for group in range(groups):
        weight_at = group * sums * reads.shape[1]
        own_bias = bias[group * sums : (group + 1) * sums]
        job = (source, reads[group], weights, weight_at, sum_step, term_step, own_bias, target, writes[group])
        for row in range(rows):
            read_at, write_at, first = row * source_pitch, row * target_pitch, _variable(0)
            # Fewer sums take wider vectors, to keep enough multiplications in flight.
            while first < sums:
                left = sums - first
                if left >= 6 and left != 8:
                    first = _line(6, zero_bytes(target, 64), job, first, read_at, write_at, length)
                elif left >= 4:
                    first = _line(4, zero_bytes(target, 64), job, first, read_at, write_at, length)
                elif left >= 2:
                    first = _line(2, zero_bytes(target, 128), job, first, read_at, write_at, length)
                else:
                    first = _line(1, zero_bytes(target, 256), job, first, read_at, write_at, length)


@_helper
def _add_products(totals: Any, three: Any, value: Any) -> Any:
    return (
        multiply_add(totals[0], three[0], value),
        multiply_add(totals[1], three[1], value),
        multiply_add(totals[2], three[2], value),
    )


@_helper
def _dot_step(totals: Any, a: Array, a_at: Any, b: Array, b_at: Any, i: int, count: int | None) -> Any:
    like = totals[0][0]
    three = (load(like, a, a_at[0] + i, count), load(like, a, a_at[1] + i, count), load(like, a, a_at[2] + i, count))
    return (
        _add_products(totals[0], three, load(like, b, b_at[0] + i, count)),
        _add_products(totals[1], three, load(like, b, b_at[1] + i, count)),
        _add_products(totals[2], three, load(like, b, b_at[2] + i, count)),
        _add_products(totals[3], three, load(like, b, b_at[3] + i, count)),
    )


@_helper
def _line_start(starts: Array, group: int, which: int) -> int:
    """A tile that hangs over the last line repeats it, and the repeats are dropped."""
    return starts[unsigned(group), unsigned(min(which, starts.shape[1] - 1))]  # type: ignore[no-any-return]


@compiled
def dot_products(
    a: Array, a_starts: Array, a_pitch: int,
    b: Array, b_starts: Array, b_pitch: int,
    out: Array, a_step: int, b_step: int,
    rows: int, length: int, rows_at_once: int,
) -> None:  # fmt: skip
    """Add to `out` the dot product, over all rows, of each line of a with each line of b in its group.

    With taps on one side and output gradients on the other, this is the kernel gradient.
    """
    groups, a_lines, b_lines = a_starts.shape[0], a_starts.shape[1], b_starts.shape[1]
    zero = zero_bytes(out, 32)
    whole = length - length % len(zero)
    for group in range(groups):
        for top in range(0, rows, rows_at_once):
            for j in range(0, b_lines, 4):
                b0, b1 = _line_start(b_starts, group, j), _line_start(b_starts, group, j + 1)
                b2, b3 = _line_start(b_starts, group, j + 2), _line_start(b_starts, group, j + 3)
                for i in range(0, a_lines, 3):
                    a0, a1 = _line_start(a_starts, group, i), _line_start(a_starts, group, i + 1)
                    a2 = _line_start(a_starts, group, i + 2)
                    three = (zero, zero, zero)
                    totals = (three, three, three, three)
                    for row in range(top, min(top + rows_at_once, rows)):
                        a_row, b_row = row * a_pitch, row * b_pitch
                        a_at = (a0 + a_row, a1 + a_row, a2 + a_row)
                        b_at = (b0 + b_row, b1 + b_row, b2 + b_row, b3 + b_row)
                        for at in range(0, whole, len(zero)):
                            totals = _dot_step(totals, a, a_at, b, b_at, at, None)
                        if whole < length:
                            totals = _dot_step(totals, a, a_at, b, b_at, whole, length - whole)
                    corner = group * a_lines * b_lines + i * a_step + j * b_step
                    for dj in range(min(4, b_lines - j)):
                        for di in range(min(3, a_lines - i)):
                            out[unsigned(corner + di * a_step + dj * b_step)] += lane_sum(totals[dj][di])


@compiled
def line_sums(lines: Array, out: Array) -> None:
    """out[i] = Σ lines[i]: the bias gradient."""
    flat, length = lines.ravel(), lines.shape[1]
    zero = zeros(lines, 32)
    for line in range(lines.shape[0]):
        total = 0.0
        # Blocks, added in float64, keep the sum over a whole photo accurate.
        for block in range(0, length, 4096):
            part, end = zero, min(block + 4096, length)
            for at in range(block, end, 32):
                part = part + load(zero, flat, line * length + at, end - at)
            total += lane_sum(part)
        out[line] = total


@functools.cache
def pooling(lanes: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Return the pooling loop and its backward pass, for volumes with this many lanes.

    `rows` and `columns` are (outputs, taps) tables of source cells, negative for padding. Max pooling fills `winners`
    with the number of the first largest tap. If `winners` is empty the mean is taken instead, dividing by
    `row_counts[row] · column_counts[column]`.
    """

    @compiled
    def pool(
        x: Array, rows: Array, columns: Array, row_counts: Array, column_counts: Array, winners: Array, out: Array
    ) -> None:
        channels, height, width, _ = x.shape
        zero, at = zeros(out, lanes), 0
        for channel in range(channels):
            for row in range(rows.shape[0]):
                for column in range(columns.shape[0]):
                    total, best, winner, seen = zero, zero, zero, False
                    for i in range(rows.shape[1]):
                        for j in range(columns.shape[1]):
                            r, c = rows[unsigned(row), unsigned(i)], columns[unsigned(column), unsigned(j)]
                            if r < 0 or c < 0:
                                continue
                            value = load(zero, x, ((channel * height + r) * width + c) * lanes, None)
                            tap = splat(zero, i * columns.shape[1] + j)
                            if not winners.size:
                                total = total + value
                            elif seen:
                                winner, best = if_above(value, best, tap, winner), if_above(value, best, value, best)
                            else:
                                winner, best, seen = tap, value, True
                    if winners.size:
                        store(winner, winners, at, None)
                        store(best, out, at, None)
                    else:
                        store(total / splat(zero, row_counts[row] * column_counts[column]), out, at, None)
                    at += lanes

    @compiled
    def pool_backward(
        x: Array, rows: Array, columns: Array, row_counts: Array, column_counts: Array, winners: Array, out: Array
    ) -> None:
        channels, height, width, _ = x.shape
        zero, at = zeros(out, lanes), 0
        for channel in range(channels):
            x[channel] = 0
            for row in range(rows.shape[0]):
                for column in range(columns.shape[0]):
                    gradient, winner = load(zero, out, at, None), zero
                    if winners.size:
                        winner = load(zero, winners, at, None)
                    else:
                        gradient = gradient / splat(zero, row_counts[row] * column_counts[column])
                    for i in range(rows.shape[1]):
                        for j in range(columns.shape[1]):
                            r, c = rows[unsigned(row), unsigned(i)], columns[unsigned(column), unsigned(j)]
                            if r < 0 or c < 0:
                                continue
                            share = gradient
                            if winners.size:
                                share = if_equal(winner, splat(zero, i * columns.shape[1] + j), gradient, zero)
                            cell = ((channel * height + r) * width + c) * lanes
                            store(load(zero, x, cell, None) + share, x, cell, None)
                    at += lanes

    return pool, pool_backward
