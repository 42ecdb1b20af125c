"""The known mistakes. Adding one is one entry; entries that share a name are forms of the same mistake."""
# ruff: noqa: E501 - A message stays on one line, so that the table can be scanned and searched.

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from convscope_core.arrays import Array
from convscope_core.debugging.recipe import TAPS, Recipe
from convscope_core.window import PADDING_MODES, Axis, PaddingName, Window

Change = Callable[[Recipe], Recipe]


@dataclass(frozen=True, eq=False)
class Mistake:
    name: str
    quantities: str
    """The `Quantity` names that it can spoil, divided by spaces."""
    message: str
    change: Change | None = None
    """What it does to the computation,"""
    cells: Callable[[Array, Recipe], Array] | None = None
    """or to each finished value,"""
    undo: Callable[[Array], Array] | None = None
    """or how to put back in order an answer that it has rearranged."""
    when: Callable[[Recipe], Any] = lambda recipe: True
    """Keeps it from being named where its message would make no sense."""


def setting(**fields: Any) -> Change:
    return lambda recipe: replace(recipe, **fields)


def on(field: str, change: Callable[[Array], Array]) -> Change:
    return lambda recipe: replace(recipe, **dict[str, Any]({field: change(getattr(recipe, field))}))


def axes(change: Callable[[Axis], Axis]) -> Change:
    return lambda recipe: recipe.with_axes(change)


def both(first: Change, second: Change) -> Change:
    return lambda recipe: second(first(recipe))


def padded(padding: PaddingName) -> Change:
    return axes(lambda axis: axis.padded_by(padding))


def only(index: Any) -> Callable[[Array], Array]:
    """Zero all of an array but `index`."""

    def keep(array: Array) -> Array:
        kept = np.zeros(array.shape, array.dtype)
        kept[index] = array[index]
        return kept

    return keep


def repeated(index: Any) -> Callable[[Array], Array]:
    return lambda array: np.broadcast_to(array[index], array.shape)


def exchanged(*fields: str) -> Change:
    """Give the rows these settings of the columns, and the columns those of the rows."""

    def change(recipe: Recipe) -> Recipe:
        pairs = (recipe.window.axes, recipe.window.axes[::-1])
        new = (replace(own, **{field: getattr(other, field) for field in fields}) for own, other in pairs)
        return replace(recipe, window=Window(*new))

    return change


def square(field: str, index: int) -> Change:
    """Use one axis's setting for both."""
    return lambda r: r.with_axes(lambda a: replace(a, **{field: getattr(r.window.axes[index], field)}))


def _square_output(index: int) -> Change:
    return lambda r: replace(r, outputs=lambda a: r.outputs(r.window.axes[index]))


def _transposed_kernel(r: Recipe) -> Recipe:
    return replace(exchanged("taps")(r), weights=r.weights.mT)


def _last_window(r: Recipe) -> Recipe:
    return replace(r, grad=only(np.s_[..., -1, -1])(r.grad))


def _strided(r: Recipe) -> bool:
    return any(axis.stride > 1 for axis in r.window.axes)


def _has_padding(r: Recipe) -> bool:
    return any(axis.before or axis.after for axis in r.window.axes)


def _has_bias(r: Recipe) -> bool:
    return bool(r.bias.any())


def _has_channels(r: Recipe) -> bool:
    return bool(r.weights.shape[1] > 1)


def _has_filters(r: Recipe) -> bool:
    return len(r.weights) > 1 and not r.shared_kernel


def _has_batch(r: Recipe) -> bool:
    return len(r.x) > 1


def _area(r: Recipe) -> int:
    return math.prod(r.window.size)


def _turned(array: Array) -> Array:
    return array[..., ::-1, ::-1]


def _unstrided(axis: Axis) -> int:
    return axis.padded - axis.span + 1


def _wrapping(axis: Axis, positions: Array) -> Array:
    at = positions - axis.before
    return np.where((at < 0) & (at >= -axis.size), at + axis.size, axis.sources(positions))


POOLS = "max avg"
FORWARD = f"conv {POOLS}"
POOLS_BACK = "max_dx avg_dx"
SCATTER = f"dx transposed {POOLS_BACK}"
SLIDING = f"{FORWARD} {SCATTER} dk"
EVERY = f"{SLIDING} db"
WEIGHTED = "conv dx transposed"
SIZE_RULE = "The size is (n + 2·padding − f) // stride + 1."
PADDING_MODE_WORDS = {
    "zeros": "zeros",
    "reflect": "a mirror image that leaves out the edge (NumPy's and PyTorch's reflect, SciPy's mirror)",
    "symmetric": "a mirror image that repeats the edge (NumPy's symmetric, SciPy's reflect)",
    "replicate": "copies of the edge (replicate, edge or nearest)",
    "circular": "the opposite side of the image (circular or wrap)",
}
TIE_WORDS = {
    "last": "goes to the last of the equal cells. That is a valid choice",
    "first by column": "goes to the first of the equal cells in column order. That is a valid choice",
    "split": "is split evenly among the equal cells. That is a valid choice",
    "all": "goes in full to every equal cell. Many courses accept that, though it counts the gradient more than once",
}
M = Mistake

# fmt: off
MISTAKES: tuple[Mistake, ...] = (
    # The kernel
    M("flipped", "conv", "The kernel is flipped (turned 180°), as SciPy's and NumPy's convolve do. A CNN slides it as it is: drop the flip, or use correlate.",
      on("weights", _turned), when=lambda r: not r.flip),
    M("not flipped", "conv", "The kernel is not flipped, but this convolution asks for it. Turn it 180° first: kernel[::-1, ::-1].",
      on("weights", _turned), when=lambda r: r.flip),
    M("dx not turned", "dx transposed", "The kernel is the wrong way round (a 180° flip). Turn it when you slide it over the padded gradient, and leave it as it is when you scatter.",
      on("weights", _turned)),
    M("rows flipped", WEIGHTED, "The kernel is flipped top to bottom only, as Pillow's Kernel has it. Flip both axes or neither.",
      on("weights", lambda w: w[..., ::-1, :])),
    M("columns flipped", WEIGHTED, "The kernel is flipped left to right only. Flip both axes or neither.",
      on("weights", lambda w: w[..., ::-1])),
    M("channels flipped", WEIGHTED, "The kernel's channels are in reverse order, as np.flip without axes or a 3-D convolve leaves them. Flip rows and columns only, and check RGB against BGR.",
      on("weights", lambda w: w[:, ::-1]), when=_has_channels),
    M("kernel transposed", WEIGHTED, "The kernel's rows and columns are swapped (transposed). Multiply x[i + u, j + v] by kernel[u, v].",
      _transposed_kernel),
    M("weight layout", WEIGHTED, "The weights were reshaped between HWIO and OIHW, which scrambles them. Transpose the axes instead: w.transpose(3, 2, 0, 1) makes OIHW of HWIO.",
      on("weights", lambda w: w.transpose(2, 3, 1, 0).reshape(w.shape)), when=lambda r: _has_channels(r) or _has_filters(r)),
    *(M("flattening order", WEIGHTED, "The windows and the weights are flattened in different orders, one with channels first and one with channels last. Transpose one to match before you reshape.",
        on("weights", scramble), when=_has_channels)
      for scramble in (lambda w: w.transpose(0, 2, 3, 1).reshape(w.shape), lambda w: w.reshape(len(w), *w.shape[2:], -1).transpose(0, 3, 1, 2))),
    M("filters and channels swapped", WEIGHTED, "The kernel's filter and channel axes are swapped. Index it as kernel[filter, channel], or [channel, filter] in a transposed convolution.",
      on("weights", lambda w: w.swapaxes(0, 1)), when=lambda r: len(r.weights) == r.weights.shape[1] > 1),
    M("integer kernel", "conv", "The kernel was converted to integers, which drops its fractions. Keep it as floats.",
      on("weights", np.trunc)),
    M("last product", "conv", "Only the last product of each window is kept. Add the products up with +=, not =.",
      on("weights", only(np.s_[..., -1, -1]))),
    M("short kernel loop", f"{WEIGHTED}", "The loops over the kernel stop one short, so its last row and column are never used. Loop over range(f), or range(-r, r + 1) about the centre.",
      on("weights", only(np.s_[..., :-1, :-1])), when=lambda r: min(r.window.size) > 2),
    M("matrix product", "conv", "Each window is multiplied by the kernel as a matrix (@ or np.dot). Multiply cell by cell with *.",
      on("weights", lambda w: np.broadcast_to(w.sum(-1)[..., None, :], w.shape)), when=lambda r: len(set(r.window.size)) == 1),
    M("mean of products", "conv", "The products are averaged over the window. A convolution adds them up: use sum, and do not divide.",
      lambda r: replace(r, weights=r.weights / _area(r))),
    M("mean of products", "conv", "The products are averaged over the window. A convolution adds them up: use sum, and do not divide.",
      lambda r: replace(r, weights=r.weights / r.weights[0].size), when=_has_channels),
    M("normalised", "conv", "The result is divided by the sum of the kernel. Use the weights as they are given.",
      on("weights", lambda w: w / w.sum(axis=(1, 2, 3), keepdims=True)), when=lambda r: r.weights.sum(axis=(1, 2, 3)).all()),

    # Where the window stands
    M("stride not in start", SLIDING, "The stride is left out of the window's start, so the window moves one cell at a time. Start it at i * stride and j * stride.",
      setting(step=lambda a: 1), when=_strided),
    M("stride ignored", f"{FORWARD} transposed", f"The stride is ignored: there is an output for every position. Move the window by the stride (in pooling, by its size unless told otherwise). {SIZE_RULE}",
      axes(lambda a: replace(a, stride=1)), when=lambda r: _strided(r) and r.quantity != "transposed"),
    M("stride is size", f"{FORWARD} {POOLS_BACK}", "The window moves by its own size, not by the stride. Start it at i * stride and j * stride.",
      setting(step=lambda a: a.span)),
    M("stride is size", POOLS, "The window moves by its own size, not by the stride. Start it at i * stride and j * stride.",
      axes(lambda a: replace(a, stride=a.span))),
    *(M("stride in output index", FORWARD, "Results are stored at the window's position in the input, which leaves gaps of zeros. With a stride, store them at [i // stride, j // stride].",
        setting(step=lambda a: 1, visited=lambda a, o: (o % a.stride == 0) & (o < _unstrided(a)), outputs=outputs), when=_strided)
      for outputs in (lambda a: a.outputs, _unstrided)),
    M("stride twice", f"{FORWARD} {SCATTER} dk db", "The loops over the output step by the stride, so they skip outputs. Visit every output, and multiply by the stride only to find its window.",
      setting(visited=lambda a, o: o % a.stride == 0), when=_strided),
    M("strides swapped", FORWARD, "The row and column strides are swapped. The first of the pair moves down, the second across.",
      exchanged("stride")),
    *(M("one stride", FORWARD, "One stride is used for both rows and columns. Use the first of the pair down and the second across.",
        square("stride", index)) for index in (0, 1)),
    *(M("stride on one axis", SLIDING, f"The stride is left out of the window's start along the {name}. Multiply both i and j by it.",
        lambda r, index=index: replace(r, step=lambda a: 1 if a is r.window.axes[index] else a.stride), when=_strided)  # type: ignore[misc]
      for index, name in enumerate(("rows", "columns"))),
    *(M("square window", POOLS, "The window is taken to be square. Use its height for the rows and its width for the columns.",
        square("taps", index)) for index in (0, 1)),
    M("window sides swapped", POOLS, "The window's height and width are swapped. The first of the pair counts rows.",
      exchanged("taps")),
    M("short window", POOLS, "The window is one cell too small each way. A slice leaves out its end: take x[i : i + size].",
      both(lambda r: replace(r, outputs=lambda a: replace(a, taps=a.taps + 1).outputs), axes(lambda a: replace(a, taps=a.taps - 1))), when=lambda r: min(r.window.size) > 1),
    M("dilation ignored", f"{FORWARD} dx dk", "The dilation is ignored. Tap u of the kernel reads row i * stride + u * dilation.",
      axes(lambda a: replace(a, dilation=1))),
    M("dilation ignored", FORWARD, "The dilation is ignored. Tap u of the kernel reads row i * stride + u * dilation.",
      lambda r: replace(r.with_axes(lambda a: replace(a, dilation=1, after=a.after - a.span + a.taps)), sources=r.sources), when=lambda r: any(a.dilation > 1 for a in r.window.axes)),
    M("negative indices", "conv dk", "Indices above and left of the image are negative, and Python wraps them round to the far side. Pad first, or skip cells whose index is below 0.",
      setting(sources=_wrapping), when=_has_padding),
    M("negative indices", "conv", "The kernel is centred on the output's index, so the first windows have negative indices, which wrap round to the far side. Read x[i + u, j + v] with u and v from 0.",
      setting(shift=lambda a: -(a.span // 2), sources=lambda a, p: a.sources(np.where(p < 0, p + a.padded, p)))),
    M("centred kernel index", "conv", "The kernel is indexed from −r to r, and negative indices wrap round to its far side. Read kernel[u + r, v + r].",
      on("weights", lambda w: np.roll(w, (w.shape[2] // 2, w.shape[3] // 2), TAPS))),
    *(M("start off by one", f"{FORWARD} dx dk", f"Every window starts one cell too {word}. The first starts at index 0 of the padded input.",
        setting(shift=lambda a, by=by: by)) for by, word in ((1, "late"), (-1, "early"))),
    M("subsampled late", FORWARD, "The window starts one cell too late, or more: at stride − 1. Subsample with [::stride], from 0.",
      setting(shift=lambda a: a.stride - 1, outputs=lambda a: _unstrided(a) // a.stride), when=_strided),

    # The output's size, and loops that do not fill it
    M("size one short", FORWARD, f"The output is one row and one column short: the + 1 is missing. {SIZE_RULE}",
      setting(outputs=lambda a: a.outputs - 1)),
    M("size one short", FORWARD, f"The output is too small, because the + 1 is inside the division. {SIZE_RULE}",
      setting(outputs=lambda a: _unstrided(a) // a.stride), when=_strided),
    *(M("size rounded up", FORWARD, f"The output size is rounded up (as ceil_mode does), so the last window hangs over the edge. Round down. {SIZE_RULE}",
        setting(outputs=lambda a: -(-(a.padded - a.span) // a.stride) + 1, **extra), when=_strided)
      for extra in ({}, {"visited": lambda a, o: o < a.outputs}, {"counted": lambda a, p: p >= 0})),
    M("size rounded down", POOLS, "The output size is rounded down, but ceil_mode asks for the last, partial window. Round up, unless that window would start beyond the input.",
      axes(lambda a: replace(a, ceil_mode=False))),
    *(M("size one long", FORWARD, f"The output is one row and one column too large. {SIZE_RULE}",
        setting(outputs=lambda a: a.outputs + 1, **extra)) for extra in ({}, {"visited": lambda a, o: o < a.outputs})),
    M("size from division", FORWARD, f"The output size is n // stride, which forgets the window's size. {SIZE_RULE}",
      setting(outputs=lambda a: a.size // a.stride), when=_strided),
    M("size without padding", FORWARD, f"The output size leaves out the padding. {SIZE_RULE}",
      setting(outputs=lambda a: a.padded_by("valid").outputs), when=_has_padding),
    M("size with padding once", FORWARD, f"The output size counts the padding once, not on both sides. {SIZE_RULE}",
      setting(outputs=lambda a: replace(a, after=0).outputs), when=_has_padding),
    *(M("square output", FORWARD, "One size is used for both the output's height and its width. Work each out from its own axis.",
        _square_output(index)) for index in (0, 1)),
    M("sized like input", FORWARD, f"The output is as large as the input, with zeros where no window fits. {SIZE_RULE}",
      setting(outputs=lambda a: a.size, visited=lambda a, o: o < a.outputs)),
    M("sized like input", "conv", f"The output is as large as the input, with a border of zeros round the answer. {SIZE_RULE}",
      setting(outputs=lambda a: a.size, shift=lambda a: -(a.span // 2), visited=lambda a, o: (o >= a.span // 2) & (o < a.outputs + a.span // 2)), when=lambda r: not _has_padding(r)),
    M("sized like input", FORWARD, f"The output is as large as the input, and the last windows hang over the edge. {SIZE_RULE}",
      setting(outputs=lambda a: a.size)),
    M("loops stop early", EVERY, "The loops stop one short, so the last row and column of windows are never visited. range leaves out its end: add the + 1.",
      setting(visited=lambda a, o: o < a.outputs - 1)),
    M("loops stop early", EVERY, "The loops stop one short, so the last row and column of windows are never visited. range leaves out its end: add the + 1.",
      setting(visited=lambda a, o: o * a.stride < a.padded - a.span), when=_strided),
    M("loops start late", EVERY, "The loops start at 1, so the first row and column of windows are never visited. Start them at 0.",
      setting(visited=lambda a, o: o > 0)),
    M("early return", f"{FORWARD} {SCATTER} dk", "Only the first row of windows is visited. Move return out of the loop over rows.",
      lambda r: replace(r, visited=lambda a, o: (o == 0) | (a is not r.window.rows))),
    M("early return", f"{FORWARD} {SCATTER} dk", "Only the first window is visited. Move return out of the loops.",
      setting(visited=lambda a, o: o == 0)),
    M("shared rows", FORWARD, "Every row holds the last row's values, as when [[0] * w] * h makes all rows the same list. Use np.zeros, or a list for each row.",
      setting(last_row_everywhere=True)),
    M("border skipped", "conv dx dk", "Windows that touch the padding are skipped. Pad the input, and visit every output.",
      setting(visited=lambda a, o: (o >= a.inside.start) & (o < a.inside.stop)), when=_has_padding),
    M("loops ignore padding", f"{FORWARD} dx dk db", "The loops run over the unpadded size, so the last windows are never visited. Take their limits from the output's size.",
      setting(visited=lambda a, o: o < a.padded_by("valid").outputs), when=_has_padding),

    # Padding
    M("padding ignored", FORWARD, "The padding is ignored. Pad the input on all four sides before you slide the window.",
      padded("valid"), when=_has_padding),
    M("unpadded input", f"{FORWARD} dk max_dx", "Windows are cut from the unpadded input, or the padding is all at the bottom and right. Pad every side, and read the padded copy.",
      setting(shift=lambda a: a.before), when=_has_padding),
    M("padding on one side", FORWARD, "The padding is on one side only, the top and left. Pad all four sides.",
      axes(lambda a: replace(a, after=0)), when=_has_padding),
    M("padding on one side", FORWARD, "The padding is on one side only, the bottom and right. Pad all four sides.",
      axes(lambda a: replace(a, before=0)), when=_has_padding),
    M("padding on one side", f"{FORWARD} dk", "All the padding is on one side, the top and left. Put half of it on each side.",
      setting(shift=lambda a: -a.after), when=_has_padding),
    M("padding doubled", FORWARD, "The padding is applied twice. Pad once, by the given amount on each side.",
      axes(lambda a: replace(a, before=2 * a.before, after=2 * a.after)), when=_has_padding),
    M("paddings swapped", FORWARD, "The row and column paddings are swapped. The first of the pair goes above and below.",
      exchanged("before", "after")),
    *(M("one padding", FORWARD, "One amount of padding is used for both rows and columns. Work each out from its own axis.",
        both(square("before", index), square("after", index))) for index in (0, 1)),
    *(M("one padding", "conv", "One amount of padding is used for both rows and columns. Work each out from its own axis.",
        lambda r, index=index: replace(r, shift=lambda a: a.before - r.window.axes[index].before)) for index in (0, 1)),  # type: ignore[misc]
    M("odd cell", f"{FORWARD} dx dk", "The odd cell of padding is on the other side, which shifts the output by one. With an even kernel, “same” puts it at the bottom and right.",
      axes(lambda a: replace(a, before=a.after, after=a.before))),
    M("even kernel padding", "conv", "Each side is padded by f // 2, which is one cell too many for an even kernel. Pad (f − 1) // 2 before and f // 2 after.",
      axes(lambda a: replace(a, before=a.span // 2, after=a.span // 2)), when=lambda r: any(a.before != a.after for a in r.window.axes)),
    M("same", "conv", "The input is padded to keep its size (“same”), which is not the padding asked for. Pad only by the given amount.",
      padded("same")),
    M("same", "conv", "The input is padded to keep its size (“same”), which is not the padding asked for. Pad only by the given amount.",
      axes(lambda a: replace(a, before=a.span // 2, after=(a.span - 1) // 2)), when=lambda r: not _has_padding(r)),
    M("same-tf", f"{FORWARD} dx dk", "The padding follows TensorFlow's “same”, which pads less at the start when there is a stride. Pad by the given amount on each side.",
      padded("same-tf"), when=lambda r: _strided(r) and _has_padding(r)),
    M("full", "conv", "This is the “full” convolution, SciPy's default, with f − 1 zeros on each side. Pad only by the given amount (mode=\"valid\" pads nothing).",
      padded("full")),
    *(M(f"{mode} padding", "conv dk avg max" if mode != "zeros" else "conv dk dx", f"The padding is filled with {PADDING_MODE_WORDS[mode]}, which is not the padding mode asked for. Change the mode that you pad with.",
        axes(lambda a, mode=mode: replace(a, mode=mode))) for mode in PADDING_MODES),  # type: ignore[misc]

    # Bias, channels, filters and batches
    M("bias missing", "conv transposed", "The bias is missing. Add it once to each output.",
      on("bias", np.zeros_like), when=_has_bias),
    M("bias per channel", "conv", "The bias is added once for each input channel. Add it once, after the sum over channels.",
      lambda r: replace(r, bias=r.bias * r.weights.shape[1]), when=lambda r: _has_bias(r) and _has_channels(r)),
    *(M("bias per product", "conv", "The bias is added to every product, inside the sum. Add it once, after the sum.",
        lambda r, count=count: replace(r, bias=r.bias * count(r)), when=_has_bias) for count in (_area, lambda r: r.weights[0].size)),  # type: ignore[misc]
    M("bias per row", "conv", "The bias is added once for each row of the kernel. Add it once, after the whole sum.",
      lambda r: replace(r, bias=r.bias * r.window.rows.taps), when=_has_bias),
    M("bias in input", "conv", "The bias is added to the input, before the products. Add it once, after the sum.",
      lambda r: replace(r, bias=r.bias * r.weights.sum(axis=(1, 2, 3))[:, None, None]), when=_has_bias),
    M("bias in kernel", "conv", "The bias is added to the kernel, before the products. Add it once, after the sum.",
      lambda r: replace(r, weights=r.weights + r.bias.reshape(-1, 1, 1, 1), bias=0 * r.bias), when=_has_bias),
    M("bias twice", "conv transposed", "The bias is added twice. Add it once to each output.",
      on("bias", lambda b: 2 * b), when=_has_bias),
    M("bias subtracted", "conv transposed", "The bias is subtracted. Add it.", on("bias", np.negative), when=_has_bias),
    *(M("one bias", "conv transposed", "One filter's bias is used for every filter. Index the bias by the filter.",
        on("bias", repeated(index)), when=lambda r: r.bias.size > 1) for index in (np.s_[:, :1], np.s_[:, -1:])),
    M("all biases", "conv", "Every filter gets the sum of all the biases. Index the bias by the filter.",
      on("bias", lambda b: b.sum(keepdims=True)), when=lambda r: r.bias.size > 1),
    M("last channel", "conv", "Only the last input channel counts: each overwrites the one before. Add channels up with +=, not =.",
      on("weights", only(np.s_[:, -1])), when=_has_channels),
    M("first channel", "conv dx", "Only the first input channel is used. Loop over all of them.",
      on("weights", only(np.s_[:, 0])), when=_has_channels),
    M("one kernel slice", "conv", "The kernel's first slice is used on every channel. Pair channel c with kernel[c].",
      on("weights", repeated(np.s_[:, :1])), when=_has_channels),
    M("channels averaged", "conv", "The channels are averaged. Add them up.",
      on("weights", lambda w: w / w.shape[1]), when=_has_channels),
    M("channels not summed", "conv", "Each channel keeps a map of its own. One filter makes one map: add the channels up.",
      lambda r: replace(r, weights=r.weights.swapaxes(0, 1), groups=r.x.shape[1]), when=lambda r: _has_channels(r) and len(r.weights) == 1),
    M("channels summed", "conv", "The channels are added into one map. A 2-D kernel filters each channel on its own: keep them apart.",
      lambda r: replace(r, weights=r.weights.swapaxes(0, 1), groups=1), when=lambda r: r.shared_kernel and r.groups > 1 and r.bias.size == 1),
    *(M("one filter", "conv dx", "One filter is used for every map. Index the weights by the filter.",
        on("weights", repeated(index)), when=_has_filters) for index in (np.s_[:1], np.s_[-1:])),
    M("sum not reset", "conv", "The running sum is not reset between filters, so each map includes those before it. Set it to 0 for each output.",
      on("weights", lambda w: w.cumsum(axis=0)), when=_has_filters),
    *(M("one image", f"{FORWARD} dk max_dx", "One image of the batch is used for all of them. Index the input by the image.",
        on("x", repeated(index)), when=_has_batch) for index in (np.s_[:1], np.s_[-1:])),
    M("first image only", f"{FORWARD} {SCATTER}", "Only the first image of the batch is done. Check that return is not inside the loop over images.",
      lambda r: replace(r, x=only(0)(r.x), grad=only(0)(r.grad), bias=r.bias * (np.arange(len(r.x)) == 0)[:, None, None, None]), when=_has_batch),
    M("pooled across channels", "max", "The maximum is taken across the channels too. Pool each channel on its own.",
      setting(reduce=lambda w: np.broadcast_to(w.max(axis=(1, *TAPS))[:, None], w.shape[:4])), when=lambda r: r.x.shape[1] > 1),
    M("pooled across channels", "avg", "The mean is taken across the channels too. Pool each channel on its own.",
      setting(reduce=lambda w: np.broadcast_to(w.mean(axis=(1, *TAPS))[:, None], w.shape[:4])), when=lambda r: r.x.shape[1] > 1),

    # Pooling
    M("max from zero", "max", "The maximum starts at 0, so a window of negative values gives 0. Start at −∞, or at the window's first value.",
      cells=lambda v, r: np.maximum(v, 0)),
    M("max from zero", "max_dx", "The search for the maximum starts at 0, so a window of negative values has no true winner. Start it at −∞.",
      setting(shares=lambda w: (w == w.max(TAPS, keepdims=True)) & (w > 0))),
    M("max padded with zeros", "max max_dx", "The padding is zeros, which beat negative values. Pad with −∞ for max pooling.",
      setting(fill=0), when=_has_padding),
    M("mean for max", "max", "This is the mean of each window. Take its maximum.", setting(reduce=lambda w: w.mean(TAPS))),
    M("max for mean", "avg", "This is the maximum of each window. Take its mean.", setting(reduce=lambda w: w.max(TAPS))),
    M("min for max", "max", "This is the minimum of each window. Take its maximum.", setting(reduce=lambda w: w.min(TAPS))),
    M("not divided", "avg avg_dx", "The division by the window's area is missing. Divide by height × width.",
      cells=lambda v, r: v * _area(r)),
    *(M("wrong divisor", "avg avg_dx", f"The divisor is {words}, not its area. Divide by height × width.",
        cells=lambda v, r, count=count: v * _area(r) / count(*r.window.axes))  # type: ignore[misc]
      for words, count in (("the window's side", lambda a, b: a.taps), ("the window's height plus its width", lambda a, b: a.taps + b.taps),
                           ("the square of the window's stride", lambda a, b: a.stride * b.stride), ("the square of the window's height", lambda a, b: a.taps**2))),
    M("padding not counted", "avg avg_dx", "The average divides by the real cells only, as TensorFlow does. Count the padding too, or pass count_include_pad=False.",
      setting(counted=lambda a, p: a.is_real(p)), when=_has_padding),
    M("padding counted", "avg avg_dx", "The average divides by the whole window, even where it hangs over the edge. Divide by the cells that count: never ceil_mode's overhang, and padding only with count_include_pad.",
      setting(counted=lambda a, p: p >= 0)),
    *(M("ties", "max_dx", f"At a tie the gradient {words}. To match PyTorch, give it to the first in row order (argmax).",
        setting(ties=ties)) for ties, words in TIE_WORDS.items()),
    M("gradient to all", "max_dx", "Every cell of the window gets the gradient. Give it only to the maximum.", setting(shares=np.ones_like)),
    M("gradient spread", "max_dx", "The gradient is spread evenly, as in average pooling. Give it only to the maximum.",
      setting(shares=lambda w: np.array(1 / math.prod(w.shape[4:])))),
    M("gradient to max", "avg_dx", "The gradient goes only to the maximum, as in max pooling. Spread it evenly over the window.",
      setting(shares=lambda w: w == w.max(TAPS, keepdims=True))),
    M("gradient to corner", POOLS_BACK, "The gradient always goes to the window's first cell. Send it to the cells that made the output.",
      setting(shares=lambda w: only((0, 0))(np.ones(w.shape[4:])))),
    M("winner transposed", "max_dx", "The winner's row and column are swapped. Use np.unravel_index(argmax, window.shape).",
      setting(shares=lambda w: (w == w.max(TAPS, keepdims=True)).mT), when=lambda r: len(set(r.window.size)) == 1),
    M("winner without offset", "max_dx", "The winner's index within its window is used as an index into the input. Add the window's corner to it.",
      setting(targets=lambda a, p: p % a.stride), when=lambda r: all(a.stride >= a.span for a in r.window.axes)),
    M("gradient times input", "max_dx", "The gradient is multiplied by the winning value. Pass it on unchanged: the mask holds only 0 and 1.",
      setting(shares=lambda w: np.where(w == w.max(TAPS, keepdims=True), w, 0))),

    # Gradients
    M("gradient not used", f"dx dk db {POOLS_BACK}", "The arriving gradient is left out, as if it were all ones. Multiply each window's part by grad_output[i, j].",
      on("grad", lambda g: np.broadcast_to(1.0, g.shape))),
    M("overlaps overwritten", SCATTER, "Where windows overlap, each overwrites the one before. Accumulate with +=, not =.",
      setting(accumulates=False)),
    M("overlaps overwritten", "dx", "Where windows overlap, each overwrites the one before. Accumulate with +=, not =.",
      both(setting(accumulates=False), on("weights", only(-1))), when=_has_filters),
    M("last filter", "dx", "Only the last filter counts: each overwrites the one before. Add filters up with +=, not =.",
      on("weights", only(-1)), when=_has_filters),
    M("not cropped", SCATTER, "The padding is not cropped from the result. Cut it off each side: [p : p + H, p : p + W].",
      setting(targets=lambda a, p: p, target_size=lambda a: a.padded), when=_has_padding),
    M("cropped wrongly", SCATTER, "The padding is cropped from the wrong place, which shifts the result. Cut it off each side: [p : p + H, p : p + W].",
      setting(targets=lambda a, p: p), when=_has_padding),
    M("cropped wrongly", SCATTER, "The padding is cropped from the top and left only. Cut it off each side: [p : p + H, p : p + W].",
      setting(target_size=lambda a: a.size + a.after, targets=lambda a, p: p - a.before), when=_has_padding),
    M("cropped to nothing", SCATTER, "The result is empty, because [p:-p] is [0:0] when the padding is 0. Crop with [p : p + H, p : p + W].",
      setting(target_size=lambda a: 0), when=lambda r: not _has_padding(r)),
    M("unreached cells dropped", SCATTER, "The last rows or columns, which no window reaches, are missing. Make the result in its full shape, and leave zeros there.",
      setting(target_size=lambda a: min(a.size, a.start(a.outputs - 1) + a.span - a.before))),
    M("no zeros inserted", "dx transposed", "No zeros are inserted for the stride. Put stride − 1 zeros between the cells before the full convolution.",
      setting(step=lambda a: 1, target_size=lambda a: a.outputs + a.span - 1 - a.before - a.after), when=_strided),
    M("gradient not padded", "dx", "The turned kernel slides over a gradient that is not padded enough. Pad it by f − 1 on each side (mode=\"full\").",
      setting(targets=lambda a, p: p - a.span + 1, target_size=lambda a: a.outputs - a.span + 1), when=lambda r: not _strided(r)),
    M("gradient not padded", "dx", "The turned kernel slides over a gradient that is not padded enough. Pad it by f − 1 on each side (mode=\"full\").",
      setting(targets=lambda a, p: p - (a.span - 1) // 2, target_size=lambda a: a.outputs), when=lambda r: not _strided(r)),
    M("dk turned", "dk", "The kernel's gradient is turned 180° (flipped). Correlate the input with the gradient, and flip nothing.", undo=_turned),
    M("gradient turned", "dk dx", "The arriving gradient is flipped (turned 180°), as convolve does to its second argument. Use it as it is: correlate.",
      on("grad", _turned)),
    M("last window", "dk db", "Only the last window counts: each overwrites the one before. Accumulate with +=, not =.", _last_window),
    M("last window", "dk db", "Only the last window counts: each overwrites the one before. Accumulate with +=, not =.",
      both(_last_window, on("grad", only(-1))), when=_has_batch),
    M("last image", "dk db", "Only the last image of the batch counts: each overwrites the one before. Add images up with +=, not =.",
      on("grad", only(-1)), when=_has_batch),
    M("first image only", "dk db", "Only the first image of the batch counts. Add the gradient up over all of them.",
      on("grad", only(0)), when=_has_batch),
    M("batch averaged", "dx dk db", "The gradient is averaged over the batch. Add it up: any 1/N belongs to the loss, and is already in grad_output.",
      cells=lambda v, r: v / len(r.x), when=_has_batch),
    *(M("gradient averaged", "dk db", "The gradient is a mean over the outputs. Use their sum.",
        cells=lambda v, r, first=first: v / r.grad[:first, 0].size) for first in (1, None)),  # type: ignore[misc]
    M("db over filters", "db", "The gradient is summed over the filters too. Keep one value for each: sum over images, rows and columns only.",
      on("bias", lambda b: b.ravel()[:1]), when=lambda r: r.bias.size > 1),
    M("db over filters", "db", "The gradient is summed over the filters too. Keep one value for each: sum over images, rows and columns only.",
      on("grad", lambda g: np.broadcast_to(g.sum(axis=1, keepdims=True), g.shape)), when=lambda r: r.bias.size > 1),
    *(M("db axes", "db", "The gradient is summed over the wrong axes. Sum over images, rows and columns, and keep one value for each filter.",
        lambda r, kept=kept: replace(r, grad=(g := r.grad.sum(tuple({0, 1, 2, 3} - set(kept))).reshape(1, -1, 1, 1)), bias=g))  # type: ignore[misc]
      for kept in ((0,), (2,), (3,), (0, 1), (1, 2), (1, 3), (2, 3), (1, 2, 3))),
    M("db per channel", "db", "The bias's gradient is added once for each input channel. Move it out of the loop over channels.",
      cells=lambda v, r: v * r.weights.shape[1], when=_has_channels),
    *(M("db per product", "db", "The bias's gradient is added once for each weight. Move it out of the loops over the kernel.",
        cells=lambda v, r, count=count: v * count(r)) for count in (_area, lambda r: r.weights[0].size)),  # type: ignore[misc]
    M("sign", f"dx dk db {POOLS_BACK}", "The gradient has the wrong sign. Return the gradient itself: the minus belongs to the update.", cells=lambda v, r: -v),

    # Storing the result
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
        cells=lambda v, r, whole=whole: whole(np.clip(v, 0, 255))) for whole in (np.asarray, np.trunc, np.round)),  # type: ignore[misc]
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
      undo=lambda a: a.reshape(a.shape[-3], a.shape[-4], *a.shape[-2:]).swapaxes(0, 1), when=_has_batch),
)
# fmt: on
