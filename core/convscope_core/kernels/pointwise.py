"""Loops that treat each value, or each image's scores, on its own."""

import math

import numpy as np

from convscope_core.kernels.compiler import compiled
from convscope_core.kernels.simd import if_above, load, store, zero_bytes
from convscope_core.util.arrays import Array

RELU, LEAKY_RELU, SIGMOID, TANH = range(4)


@compiled
def activate(values: Array, out: Array, kind: int, slope: float) -> None:
    """`out` may be `values`."""
    leak, zero, one = values.dtype.type(slope), values.dtype.type(0), values.dtype.type(1)
    if kind == RELU:
        # Explicit vectors, since LLVM falls back to one value at a time when the two arrays overlap.
        floor = zero_bytes(values, 32)
        whole = values.size - values.size % len(floor)
        for i in range(0, whole, len(floor)):
            vector = load(floor, values, i, None)
            store(if_above(vector, floor, vector, floor), out, i, None)
        for i in range(whole, values.size):
            out[i] = zero if values[i] <= zero else values[i]
    elif kind == LEAKY_RELU:
        for i in range(values.size):
            out[i] = values[i] * (leak if values[i] < zero else one)
    elif kind == SIGMOID:
        for i in range(values.size):
            out[i] = one / (one + math.exp(-values[i]))
    else:
        for i in range(values.size):
            out[i] = math.tanh(values[i])


@compiled
def activate_backward(outputs: Array, gradient: Array, kind: int, slope: float) -> None:
    """Overwrite the gradient at an activation's output with the one at its input. The outputs are all it needs."""
    leak, zero, one = gradient.dtype.type(slope), gradient.dtype.type(0), gradient.dtype.type(1)
    if kind == RELU:
        for i in range(gradient.size):
            gradient[i] = zero if outputs[i] <= zero else gradient[i]
    elif kind == LEAKY_RELU:
        for i in range(gradient.size):
            gradient[i] *= leak if outputs[i] <= zero else one
    elif kind == SIGMOID:
        for i in range(gradient.size):
            gradient[i] *= outputs[i] * (one - outputs[i])
    else:
        for i in range(gradient.size):
            gradient[i] *= one - outputs[i] * outputs[i]


@compiled
def drop(source: Array, target: Array, key: Array, layer: int, rate: float) -> None:
    """Dropout. The mask is a hash of `key[0]`, the layer and the cell, so the backward pass can make it again."""
    scale, zero, cut = target.dtype.type(1 / (1 - rate)), target.dtype.type(0), np.uint32(rate * 0xFFFFFFFF)
    start = np.uint32(key[0] + layer * 0x632BE5AB)
    for i in range(target.size):
        bits = np.uint32(start + np.uint32(i) * np.uint32(0x9E3779B9))
        bits = np.uint32((bits ^ (bits >> np.uint32(16))) * np.uint32(0x85EBCA6B))
        bits = np.uint32((bits ^ (bits >> np.uint32(13))) * np.uint32(0xC2B2AE35))
        target[i] = source[i] * scale if bits >= cut else zero


@compiled
def softmax_cross_entropy(scores: Array, labels: Array, weight: Array, gradient: Array, loss: Array) -> None:
    """Put the summed loss of scores (classes, lanes) in `loss[0]`, and `weight[0]` times its gradient in `gradient`.

    A lane with a negative label is unused, and gets no gradient.
    """
    summed = 0.0
    for lane in range(labels.size):
        top, total, used = scores[0, lane], 0.0, labels[lane] >= 0
        for k in range(scores.shape[0]):
            top = max(top, scores[k, lane])
        for k in range(scores.shape[0]):
            gradient[k, lane] = math.exp(scores[k, lane] - top)
            total += gradient[k, lane]
        for k in range(scores.shape[0]):
            gradient[k, lane] = (gradient[k, lane] / total - (k == labels[lane])) * weight[0] if used else 0
        if used:
            summed += math.log(total) + top - scores[labels[lane], lane]
    loss[0] = summed
