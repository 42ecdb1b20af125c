"""Depthwise convolution of small maps. Their rows would leave a vector half empty, so it runs across the channels."""

from typing import Any

import numpy as np

from convscope_core.kernels.compiler import compiled, inlined, unsigned
from convscope_core.kernels.moves import transpose
from convscope_core.kernels.simd import load, multiply_add, store, zeros
from convscope_core.util.arrays import Array

CHANNELS = 16
"""How many go side by side."""


@inlined
def _add_product(total: Any, factor: Any, pixels: Array, pixel: int) -> Any:
    return multiply_add(total, load(total, pixels, pixel * CHANNELS, None), factor)


@compiled
def depthwise_sums(x: Array, reads: Array, weights: Array, bias: Array, out: Array) -> None:
    """out[channel, cell] = Σ weights[channel, tap] · x[channel, reads[cell, tap]] + bias[channel].

    A read just beyond the end of a map gives zero. There are at least `CHANNELS` channels.
    """
    cells, taps = reads.shape
    pixels = np.zeros((x.shape[1] + 1, CHANNELS), x.dtype)
    factors = np.empty((taps, CHANNELS), x.dtype)
    sums = np.empty((cells, CHANNELS), x.dtype)
    zero = zeros(x, CHANNELS)
    for start in range(0, len(x), CHANNELS):
        # The last block is moved back to end with the channels, so a few are computed twice.
        first = min(start, len(x) - CHANNELS)
        transpose(x[first : first + CHANNELS], pixels[:-1])
        transpose(weights[first : first + CHANNELS], factors)
        base = load(zero, bias, first, None)
        # Four cells at a time keep enough multiplications in flight.
        for a in range(0, cells, 4):
            b, c, d = min(a + 1, cells - 1), min(a + 2, cells - 1), min(a + 3, cells - 1)
            totals = (zero, zero, zero, zero)
            for tap in range(taps):
                factor = load(zero, factors, tap * CHANNELS, None)
                totals = (
                    _add_product(totals[0], factor, pixels, reads[unsigned(a), unsigned(tap)]),
                    _add_product(totals[1], factor, pixels, reads[unsigned(b), unsigned(tap)]),
                    _add_product(totals[2], factor, pixels, reads[unsigned(c), unsigned(tap)]),
                    _add_product(totals[3], factor, pixels, reads[unsigned(d), unsigned(tap)]),
                )
            for which, cell in enumerate((a, b, c, d)):
                store(totals[which] + base, sums, cell * CHANNELS, None)
        transpose(sums, out[first : first + CHANNELS])
