"""Weighted sums of lines: convolution, its input gradient, and dense layers."""

from typing import Any

import numpy as np

from convscope_core.kernels.compiler import HAS_WIDE_REGISTERS, compiled, inlined, unsigned, variable
from convscope_core.kernels.simd import add_multiples, load, multiply_add, repeated, splat, store, zero_bytes
from convscope_core.util.arrays import Array

BLOCK = 256
"""The most terms that `blocked_sums` adds one after another."""
SPAN = 1024
"""The cells of a line that it takes through all the blocks before it goes on."""
MANY_SUMS = 6
PANEL_SUMS = 12
PANEL_TERMS = 64
"""With at least this many sums and terms, it pays to copy what they read into a panel."""
_PANEL_BYTES = 128 if HAS_WIDE_REGISTERS else 64
_LONE_SUM_BYTES = 256 if HAS_WIDE_REGISTERS else 128


@inlined
def _finish(total: Any, bias: Array, which: int, target: Array, at: int, count: int | None) -> None:
    base = splat(total, bias[unsigned(which)]) if bias.size else load(total, target, at, count)
    store(total + base, target, at, count)


@inlined
def _tile(totals: Any, job: Any, first: int, read_at: int, write_at: int, count: int | None) -> None:
    """Compute one vector of each of several sums, which stay in registers throughout."""
    source, reads, weights, weight_at, sum_step, term_step, bias, target, writes = job
    for term in range(reads.size):
        value = load(totals[0], source, read_at + reads[unsigned(term)], count)
        totals = add_multiples(totals, value, weights, weight_at + first * sum_step + term * term_step, sum_step)
    for which in range(len(totals)):
        _finish(totals[which], bias, first + which, target, write_at + writes[unsigned(first + which)], count)


@inlined
def _two_tiles(zeros: Any, job: Any, first: int, read_at: int, write_at: int) -> None:
    """Compute two neighbouring tiles at once. They are stored in turn, so sums that overlap keep their bits."""
    source, reads, weights, weight_at, sum_step, term_step, bias, target, writes = job
    left = right = zeros
    width = len(zeros[0])
    for term in range(reads.size):
        line = read_at + reads[unsigned(term)]
        factor = weight_at + first * sum_step + term * term_step
        left = add_multiples(left, load(zeros[0], source, line, None), weights, factor, sum_step)
        right = add_multiples(right, load(zeros[0], source, line + width, None), weights, factor, sum_step)
    for which in range(len(zeros)):
        _finish(left[which], bias, first + which, target, write_at + writes[unsigned(first + which)], None)
    for which in range(len(zeros)):
        _finish(right[which], bias, first + which, target, write_at + width + writes[unsigned(first + which)], None)


@inlined
def _line(zeros: Any, job: Any, first: int, read_at: int, write_at: int, length: int) -> int:
    width = len(zeros[0])
    whole = length - length % width
    paired = 0
    if HAS_WIDE_REGISTERS:
        paired = length - length % (2 * width)
        for at in range(0, paired, 2 * width):
            _two_tiles(zeros, job, first, read_at + at, write_at + at)
    for at in range(paired, whole, width):
        _tile(zeros, job, first, read_at + at, write_at + at, None)
    if whole < length:
        _tile(zeros, job, first, read_at + whole, write_at + whole, length - whole)
    return first + len(zeros)


@inlined
def _two_lines(
    zero: Any, job: Any, skew: int, read_at: int, source_pitch: int, write_at: int, target_pitch: int, length: int
) -> None:
    """Compute one sum on two rows, loading once each line that they share. The terms keep their order.

    The last vector is moved back to end with the line, so a few cells are written twice.
    """
    source, reads, weights, weight_at, _, term_step, bias, target, writes = job
    terms = reads.size
    for start in range(0, length, len(zero)):
        at = min(start, length - len(zero))
        upper = lower = zero
        for term in range(skew):
            value = load(zero, source, read_at + at + reads[unsigned(term)], None)
            upper = multiply_add(upper, value, splat(zero, weights[unsigned(weight_at + term * term_step)]))
        for term in range(skew, terms):
            value = load(zero, source, read_at + at + reads[unsigned(term)], None)
            upper = multiply_add(upper, value, splat(zero, weights[unsigned(weight_at + term * term_step)]))
            lower = multiply_add(lower, value, splat(zero, weights[unsigned(weight_at + (term - skew) * term_step)]))
        for term in range(terms - skew, terms):
            value = load(zero, source, read_at + source_pitch + at + reads[unsigned(term)], None)
            lower = multiply_add(lower, value, splat(zero, weights[unsigned(weight_at + term * term_step)]))
        _finish(upper, bias, variable(0), target, write_at + at + writes[0], None)
        _finish(lower, bias, variable(0), target, write_at + target_pitch + at + writes[0], None)


@compiled
def weighted_sums(
    source: Array, reads: Array, source_pitch: int,
    weights: Array, sum_step: int, term_step: int, bias: Array,
    target: Array, writes: Array, target_pitch: int,
    rows: int, length: int, skew: int,
) -> None:  # fmt: skip
    """For each group, row and sum: line[sum] = Σ weight[sum, term] · line[term] + bias[sum].

    The lines are `length` long, and start at `reads[group, term]` in `source` and `writes[group, sum]` in `target`,
    a pitch further for each row. With no bias, the sums are added to the target. With taps as the terms and filters
    as the sums this is a convolution; the other way round it is the input gradient.

    A `skew` above zero promises a bias, and that each term's line on one row is the line of term + skew on the
    row before.
    """
    groups, sums = writes.shape
    for group in range(groups):
        weight_at = group * sums * reads.shape[1]
        own_bias = bias[group * sums : (group + 1) * sums]
        job = (source, reads[group], weights, weight_at, sum_step, term_step, own_bias, target, writes[group])
        # A lone sum, as in a photo filter, would load a vector for every multiplication.
        zero = zero_bytes(target, _LONE_SUM_BYTES)
        paired = rows - rows % 2 if sums == 1 and skew and length >= len(zero) else 0
        for row in range(0, paired, 2):
            _two_lines(zero, job, skew, row * source_pitch, source_pitch, row * target_pitch, target_pitch, length)
        for row in range(paired, rows):
            read_at, write_at, first = row * source_pitch, row * target_pitch, variable(0)
            # Fewer sums take wider vectors, to keep enough multiplications in flight.
            while first < sums:
                left = sums - first
                if left >= 6 and left != 8:
                    first = _line(repeated(zero_bytes(target, 64), 6), job, first, read_at, write_at, length)
                elif left >= 4:
                    first = _line(repeated(zero_bytes(target, 64), 4), job, first, read_at, write_at, length)
                elif left >= 2:
                    first = _line(repeated(zero_bytes(target, 128), 2), job, first, read_at, write_at, length)
                else:
                    first = _line(repeated(zero_bytes(target, 256), 1), job, first, read_at, write_at, length)


@inlined
def _fill_panel(zero: Any, lines: Array, reads: Array, count: int | None, panel: Array) -> None:
    for term in range(reads.size):
        store(load(zero, lines, reads[unsigned(term)], count), panel, term * len(zero), None)


@compiled
def blocked_sums(
    source: Array, reads: Array, source_pitch: int,
    weights: Array, sum_step: int, term_step: int, bias: Array,
    target: Array, writes: Array, target_pitch: int,
    rows: int, length: int, skew: int,
) -> None:  # fmt: skip
    """Like `weighted_sums`, but a block of terms at a time, so that a long sum drifts far less.

    One vector of each term of a block is copied into a *panel*, which stays in the first-level cache for all the sums.
    """
    groups, sums = writes.shape
    terms = reads.shape[1]
    if sums < MANY_SUMS and (terms <= BLOCK or skew):
        weighted_sums(
            source, reads, source_pitch, weights, sum_step, term_step, bias, target, writes, target_pitch,
            rows, length, skew,
        )  # fmt: skip
        return
    zero = zero_bytes(target, _PANEL_BYTES)
    room = np.empty((BLOCK + 1) * len(zero), target.dtype)
    panel = room[-np.int64(room.ctypes.data) % 64 // room.itemsize :]
    panel_reads = np.arange(BLOCK).reshape(1, -1) * len(zero)
    uses_panel = sums >= PANEL_SUMS and terms >= PANEL_TERMS
    width = len(zero) if uses_panel else SPAN
    for group, row, span in np.ndindex(groups, rows, -(-length // SPAN)):
        own_writes = writes[group].reshape(1, -1)
        for first in range(0, terms, BLOCK):
            block = reads[group][first : first + BLOCK]
            block_reads = (panel_reads[0][: block.size] if uses_panel else block).reshape(1, -1)
            own_weights = weights[group * sums * terms + first * term_step :]
            own_bias = bias[:0] if first else bias[group * sums :]
            for at in range(span * SPAN, min((span + 1) * SPAN, length), width):
                count = min(width, length - at)
                lines = source[row * source_pitch + at :]
                if uses_panel:
                    if count == width:
                        _fill_panel(zero, lines, block, None, panel)
                    else:
                        _fill_panel(zero, lines, block, count, panel)
                    lines = panel
                weighted_sums(
                    lines, block_reads, variable(0), own_weights, sum_step, term_step, own_bias,
                    target[row * target_pitch + at :], own_writes, variable(0), variable(1), count, variable(0),
                )  # fmt: skip
