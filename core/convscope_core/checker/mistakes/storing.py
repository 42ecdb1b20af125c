"""Mistakes in storing the result."""
# ruff: noqa: E501 - A message stays on one line, so that the table can be scanned and searched.

import math

import numpy as np

from convscope_core.checker.mistakes.entry import EVERY, FORWARD, SLIDING, has_batch, setting
from convscope_core.checker.mistakes.entry import Mistake as M
from convscope_core.checker.reference import TAPS

# fmt: off
MISTAKES: tuple[M, ...] = (
    M("truncated", EVERY, "Fractions are truncated: the result went into an integer array, as np.zeros_like makes for an integer input. Make it with dtype=float.",
      cells=lambda v, r: np.trunc(v)),
    M("rounded down", FORWARD, "Values are rounded down to integers, as // does. Divide with /, and keep floats.", cells=lambda v, r: np.floor(v)),
    *(M("rounded", EVERY, f"Values are rounded to {words}. Keep at least four decimals.", cells=lambda v, r, n=n: np.asarray(v.round(n)))  # type: ignore[misc]
      for n, words in enumerate(("integers", "one decimal", "two decimals", "three decimals"))),
    M("wrapped", FORWARD, "Values wrap round in 8 bits (uint8), so that −19 becomes 237. Convert the input to float first, and make the output float.",
      cells=lambda v, r: np.trunc(v) % 256),
    M("wrapped", "conv", "Each product wraps round in 8 bits (uint8). Convert the input to float before you multiply.",
      setting(reduce=lambda products: (products % 256).sum(TAPS)), when=lambda r: r.x.dtype == np.uint8 and r.weights.size < 1000),
    M("wrapped", "avg", "The window's sum wraps round in 8 bits (uint8). Convert the input to float before you add.",
      setting(reduce=lambda w: w.sum(TAPS) % 256 / math.prod(w.shape[4:]))),
    M("relu", "conv avg", "Negative values are clipped to 0, as by a ReLU or an 8-bit range. Return the sums as they are.", cells=lambda v, r: np.maximum(v, 0)),
    *(M("clipped", FORWARD, "Values are clipped to the 8-bit range, 0 to 255. Keep floats, and clip only to show a picture.",
        cells=lambda v, r, whole=whole: whole(np.clip(v, 0, 255)), when=lambda r: r.quantity != "max" or r.x.max() > 255)  # type: ignore[misc]
      for whole in (np.asarray, np.trunc, np.round)),
    *(M("stretched", "conv", f"The result is rescaled to run from 0 to {top}. Return the sums as they are, and rescale only to show a picture.",
        cells=lambda v, r, top=top, whole=whole: whole((v - v.min()) / np.ptp(v) * top))  # type: ignore[misc]
      for top, whole in ((1, np.asarray), (255, np.asarray), (255, np.trunc))),
    M("starts at one", "conv dx dk", "Every sum is 1 too high, as if it started from np.ones. Start from np.zeros.", cells=lambda v, r: v + 1),
    M("absolute", "conv", "Signs are dropped (an absolute value). Return the sums as they are.", cells=lambda v, r: np.abs(v)),
    *(M("running total", "conv avg", "The running sum is not reset between windows, so each output includes those before it. Set it to 0 for each output.",
        undo=undo, when=lambda r: r.x.size < 1_000_000)
      for undo in (lambda a: np.diff(a.ravel(), prepend=0.0).reshape(a.shape), lambda a: np.diff(a, prepend=0.0))),
    M("transposed", SLIDING, "The result's rows and columns are swapped (transposed). Store each value at [row, column].",
      undo=lambda a: a.mT),
    M("channels last", SLIDING, "The result has its channels on the wrong axis. Move them with transpose, to where the input has them.",
      undo=lambda a: np.moveaxis(a, -1, -3)),
    M("channels last", SLIDING, "The result has its channels on the wrong axis. Move them with transpose, to where the input has them.",
      undo=lambda a: np.moveaxis(a, -3, -1)),
    M("reshaped", "conv dx dk", "Values in channels-last order were reshaped to channels first, which scrambles them. Reshape to (H, W, maps), then transpose.",
      undo=lambda a: np.moveaxis(a.reshape(*a.shape[:-3], *a.shape[-2:], a.shape[-3]), -1, -3)),
    M("first axes swapped", "conv dk", "The result's first two axes are swapped. Transpose them back.", undo=lambda a: a.swapaxes(-4, -3)),
    M("first axes swapped", "conv", "Values ordered by filter first were reshaped to images first. Reshape to (filters, N, H, W), then transpose.",
      undo=lambda a: a.reshape(a.shape[-3], a.shape[-4], *a.shape[-2:]).swapaxes(0, 1), when=has_batch),
)
# fmt: on
