"""Mistakes with the kernel."""
# ruff: noqa: E501 - A message stays on one line, so that the table can be scanned and searched.

from dataclasses import replace

import numpy as np

from convscope_core.checker.mistakes.entry import (
    WEIGHTED,
    area,
    has_channels,
    has_filters,
    on,
    only,
    transposed_kernel,
    turned,
)
from convscope_core.checker.mistakes.entry import Mistake as M
from convscope_core.checker.reference import TAPS

# fmt: off
MISTAKES: tuple[M, ...] = (
    M("flipped", "conv", "The kernel is flipped (turned 180°), as SciPy's and NumPy's convolve do. A CNN slides it as it is: drop the flip, or use correlate.",
      on("weights", turned), when=lambda r: not r.flip),
    M("not flipped", "conv", "The kernel is not flipped, but this convolution asks for it. Turn it 180° first: kernel[::-1, ::-1].",
      on("weights", turned), when=lambda r: r.flip),
    M("dx not turned", "dx transposed", "The kernel is the wrong way round (a 180° flip). Turn it when you slide it over the padded gradient, and leave it as it is when you scatter.",
      on("weights", turned)),
    M("rows flipped", WEIGHTED, "The kernel is flipped top to bottom only, as Pillow's Kernel has it. Flip both axes or neither.",
      on("weights", lambda w: w[..., ::-1, :])),
    M("columns flipped", WEIGHTED, "The kernel is flipped left to right only. Flip both axes or neither.",
      on("weights", lambda w: w[..., ::-1])),
    M("channels flipped", WEIGHTED, "The kernel's channels are in reverse order, as np.flip without axes or a 3-D convolve leaves them. Flip rows and columns only, and check RGB against BGR.",
      on("weights", lambda w: w[:, ::-1]), when=has_channels),
    M("kernel transposed", WEIGHTED, "The kernel's rows and columns are swapped (transposed). Multiply x[i + u, j + v] by kernel[u, v].",
      transposed_kernel),
    M("weight layout", WEIGHTED, "The weights were reshaped between HWIO and OIHW, which scrambles them. Transpose the axes instead: w.transpose(3, 2, 0, 1) makes OIHW of HWIO.",
      on("weights", lambda w: w.transpose(2, 3, 1, 0).reshape(w.shape)), when=lambda r: has_channels(r) or has_filters(r)),
    *(M("flattening order", WEIGHTED, "The windows and the weights are flattened in different orders, one with channels first and one with channels last. Transpose one to match before you reshape.",
        on("weights", scramble), when=has_channels)
      for scramble in (lambda w: w.transpose(0, 2, 3, 1).reshape(w.shape), lambda w: w.reshape(len(w), *w.shape[2:], -1).transpose(0, 3, 1, 2))),
    M("filters and channels swapped", WEIGHTED, "The kernel's filter and channel axes are swapped. Index it as kernel[filter, channel], or [channel, filter] in a transposed convolution.",
      on("weights", lambda w: w.swapaxes(0, 1)), when=lambda r: len(r.weights) == r.weights.shape[1] > 1),
    M("integer kernel", "conv", "The kernel was converted to integers, which drops its fractions. Keep it as floats.",
      on("weights", np.trunc)),
    M("last product", "conv", "Only the last product of each window is kept. Add the products up with +=, not =.",
      on("weights", only(np.s_[..., -1, -1]))),
    M("short kernel loop", WEIGHTED, "The loops over the kernel stop one short, so its last row and column are never used. Loop over range(f), or range(-r, r + 1) about the centre.",
      on("weights", only(np.s_[..., :-1, :-1])), when=lambda r: min(r.window.size) > 2),
    M("matrix product", "conv", "Each window is multiplied by the kernel as a matrix (@ or np.dot). Multiply cell by cell with *.",
      on("weights", lambda w: np.broadcast_to(w.sum(-1)[..., None, :], w.shape)), when=lambda r: len(set(r.window.size)) == 1),
    M("mean of products", "conv", "The products are averaged over the window. A convolution adds them up: use sum, and do not divide.",
      lambda r: replace(r, weights=r.weights / area(r))),
    M("mean of products", "conv", "The products are averaged over the window. A convolution adds them up: use sum, and do not divide.",
      lambda r: replace(r, weights=r.weights / r.weights[0].size), when=has_channels),
    M("normalised", "conv", "The result is divided by the sum of the kernel. Use the weights as they are given.",
      on("weights", lambda w: w / w.sum(axis=(1, 2, 3), keepdims=True)), when=lambda r: r.weights.sum(axis=(1, 2, 3)).all()),
    M("summed before multiplying", "conv", "The window is summed before it is multiplied by the kernel. Multiply cell by cell first: (window * kernel).sum().",
      on("weights", lambda w: np.broadcast_to(w.sum(TAPS, keepdims=True), w.shape))),
    M("added to kernel", "conv", "The window and the kernel are added. Multiply them cell by cell with *.",
      lambda r: replace(r, weights=np.ones_like(r.weights), bias=r.bias + r.weights.sum(axis=(1, 2, 3))[:, None, None])),
)
# fmt: on
