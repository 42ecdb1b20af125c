"""Mistakes with the bias, channels, filters and batches."""
# ruff: noqa: E501 - A message stays on one line, so that the table can be scanned and searched.

from dataclasses import replace

import numpy as np

from convscope_core.checker.mistakes.entry import (
    FORWARD,
    SCATTER,
    area,
    has_batch,
    has_bias,
    has_channels,
    has_filters,
    on,
    only,
    repeated,
    setting,
)
from convscope_core.checker.mistakes.entry import Mistake as M
from convscope_core.checker.reference import TAPS

# fmt: off
MISTAKES: tuple[M, ...] = (
    M("bias missing", "conv transposed", "The bias is missing. Add it once to each output.",
      on("bias", np.zeros_like), when=has_bias),
    M("bias per channel", "conv", "The bias is added once for each input channel. Add it once, after the sum over channels.",
      lambda r: replace(r, bias=r.bias * r.weights.shape[1]), when=lambda r: has_bias(r) and has_channels(r)),
    *(M("bias per product", "conv", "The bias is added to every product, inside the sum. Add it once, after the sum.",
        lambda r, count=count: replace(r, bias=r.bias * count(r)), when=has_bias) for count in (area, lambda r: r.weights[0].size)),  # type: ignore[misc]
    M("bias per row", "conv", "The bias is added once for each row of the kernel. Add it once, after the whole sum.",
      lambda r: replace(r, bias=r.bias * r.window.rows.taps), when=has_bias),
    M("bias in input", "conv", "The bias is added to the input, before the products. Add it once, after the sum.",
      lambda r: replace(r, bias=r.bias * r.weights.sum(axis=(1, 2, 3))[:, None, None]), when=has_bias),
    M("bias in kernel", "conv", "The bias is added to the kernel, before the products. Add it once, after the sum.",
      lambda r: replace(r, weights=r.weights + r.bias.reshape(-1, 1, 1, 1), bias=0 * r.bias), when=has_bias),
    M("bias twice", "conv transposed", "The bias is added twice. Add it once to each output.",
      on("bias", lambda b: 2 * b), when=has_bias),
    M("bias subtracted", "conv transposed", "The bias is subtracted. Add it.", on("bias", np.negative), when=has_bias),
    *(M("one bias", "conv transposed", "One filter's bias is used for every filter. Index the bias by the filter.",
        on("bias", repeated(index)), when=lambda r: r.bias.size > 1) for index in (np.s_[:, :1], np.s_[:, -1:])),
    M("all biases", "conv", "Every filter gets the sum of all the biases. Index the bias by the filter.",
      on("bias", lambda b: b.sum(keepdims=True)), when=lambda r: r.bias.size > 1),
    M("last channel", "conv", "Only the last input channel counts: each overwrites the one before. Add channels up with +=, not =.",
      on("weights", only(np.s_[:, -1])), when=has_channels),
    M("first channel", "conv dx", "Only the first input channel is used. Loop over all of them.",
      on("weights", only(np.s_[:, 0])), when=has_channels),
    M("one kernel slice", "conv", "The kernel's first slice is used on every channel. Pair channel c with kernel[c].",
      on("weights", repeated(np.s_[:, :1])), when=has_channels),
    M("channels averaged", "conv", "The channels are averaged. Add them up.",
      on("weights", lambda w: w / w.shape[1]), when=has_channels),
    M("channels not summed", "conv", "Each channel keeps a map of its own. One filter makes one map: add the channels up.",
      lambda r: replace(r, weights=r.weights.swapaxes(0, 1), groups=r.x.shape[1]), when=lambda r: has_channels(r) and len(r.weights) == 1),
    M("channels summed", "conv", "The channels are added into one map. A 2-D kernel filters each channel on its own: keep them apart.",
      lambda r: replace(r, weights=r.weights.swapaxes(0, 1), groups=1), when=lambda r: r.shared_kernel and r.groups > 1 and r.bias.size == 1),
    *(M("one filter", "conv dx", "One filter is used for every map. Index the weights by the filter.",
        on("weights", repeated(index)), when=has_filters) for index in (np.s_[:1], np.s_[-1:])),
    M("sum not reset", "conv", "The running sum is not reset between filters, so each map includes those before it. Set it to 0 for each output.",
      on("weights", lambda w: w.cumsum(axis=0)), when=has_filters),
    *(M("one image", f"{FORWARD} dk max_dx", "One image of the batch is used for all of them. Index the input by the image.",
        on("x", repeated(index)), when=has_batch) for index in (np.s_[:1], np.s_[-1:])),
    M("first image only", f"{FORWARD} {SCATTER}", "Only the first image of the batch is done. Check that return is not inside the loop over images.",
      lambda r: replace(r, x=only(0)(r.x), grad=only(0)(r.grad), bias=r.bias * (np.arange(len(r.x)) == 0)[:, None, None, None]), when=has_batch),
    M("pooled across channels", "max", "The maximum is taken across the channels too. Pool each channel on its own.",
      setting(reduce=lambda w: np.broadcast_to(w.max(axis=(1, *TAPS))[:, None], w.shape[:4])), when=lambda r: r.x.shape[1] > 1),
    M("pooled across channels", "avg", "The mean is taken across the channels too. Pool each channel on its own.",
      setting(reduce=lambda w: np.broadcast_to(w.mean(axis=(1, *TAPS))[:, None], w.shape[:4])), when=lambda r: r.x.shape[1] > 1),
    M("bias by image", "conv", "The bias is indexed by the image. Index it by the filter.",
      lambda r: replace(r, bias=np.resize(r.bias, (len(r.x), 1, 1, 1))), when=lambda r: r.bias.size > 1),
)
# fmt: on
