"""Convolving one row of numbers with another, on the engine."""

import numpy as np

from convscope_core.nn.functional import conv2d
from convscope_core.util.arrays import Array
from convscope_core.util.limits import MAX_KERNEL_SIDE


def full_convolution(first: Array, second: Array) -> Array:
    """Return the full convolution. The engine limits a kernel's length, so a long one goes through in pieces."""
    total = np.zeros(len(first) + len(second) - 1)
    for start in range(0, len(second), MAX_KERNEL_SIDE):
        if (piece := second[start : start + MAX_KERNEL_SIDE]).any():
            part = conv2d(first[None], piece[None], padding="full", flip=True)[0]
            total[start : start + len(part)] += part
    return total


def circular_convolution(signal: Array, kernel: Array) -> Array:
    """Centre a kernel of odd length on each sample of a signal that repeats."""
    full = full_convolution(signal, kernel)
    return np.bincount((np.arange(len(full)) - len(kernel) // 2) % len(signal), full)
