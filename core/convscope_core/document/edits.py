"""Every edit of the input and the filters, as a function from a document to a document."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.document.document import Bank, Document, Source
from convscope_core.document.presets import KERNELS, Preset
from convscope_core.document.samples import sample
from convscope_core.ops.geometry import Pair
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_kernel_size
from convscope_core.util.numbers import fraction_value

WeightIndex = tuple[int, int, int]
"""The channel, row and column of one of a filter's weights."""


def first_document() -> Document:
    return Document(sample("heart"), Bank(KERNELS["vertical-edges"].weights[None, None], np.zeros(1)))


def with_source(document: Document, source: Source) -> Document:
    return _fitted(replace(document, source=source, gray=False))


def with_layer_output(document: Document, source: Source) -> Document:
    """Make a layer's result the input. As in a CNN, the filters then sum its maps."""
    changed = with_source(document, source)
    return summing_channels(changed, True) if source.are_maps else changed


def with_gray(document: Document, gray: bool) -> Document:
    changed = _fitted(replace(document, gray=gray))
    parts_maps = document.gray and not gray and document.source.are_maps
    return summing_channels(changed, True) if parts_maps else changed


def with_sliding(document: Document, **changes: Any) -> Document:
    sliding = replace(document.sliding, **changes)
    most = (max(pair) - 1 for pair in zip(sliding.stride, sliding.dilation, strict=True))
    rows, columns = map(min, sliding.output_padding, most)
    return replace(document, sliding=replace(sliding, output_padding=(rows, columns)))


def _fitted(document: Document) -> Document:
    """Give filters that sum channels the depth of a new input."""
    return summing_channels(document, True) if document.bank.depth > 1 else document


def summing_channels(document: Document, sums: bool) -> Document:
    """Deepen the filters by repeating their slices, or keep just their first."""
    depth = document.channels if sums else 1
    return _with_weights(document, document.bank.weights[:, np.arange(depth) % document.bank.depth])


def _with_weights(document: Document, weights: Array, fractions: Iterable[str] = (), **changes: Any) -> Document:
    weights = np.ascontiguousarray(weights, np.float64) + 0.0
    present = {*np.unique(weights), *changes.get("bias", document.bank.bias)}
    latest = {fraction_value(text): text for text in (*document.bank.fractions, *fractions)}
    kept = tuple(text for value, text in latest.items() if value in present)
    return replace(document, bank=replace(document.bank, weights=weights, fractions=kept, **changes))


def _centred(weights: Array, size: Pair) -> Array:
    """Crop or pad with zeros about the centre. Growing by one and shrinking again changes nothing."""
    for axis, new in zip((-2, -1), size, strict=True):
        sources = np.arange(new) + (weights.shape[axis] - 1) // 2 - (new - 1) // 2
        inside = (sources >= 0) & (sources < weights.shape[axis])
        weights = np.where(inside[:, None] if axis == -2 else inside, weights.take(sources, axis, mode="clip"), 0)
    return weights


def resized(document: Document, size: Pair) -> Document:
    check_kernel_size(*size)
    return _with_weights(document, _centred(document.bank.weights, size))


def with_kernel(document: Document, kernel: Array, fractions: Iterable[str] = ()) -> Document:
    """Replace the selected filter by a 2-D or 3-D kernel, or the whole bank by a 4-D one."""
    if not 2 <= kernel.ndim <= 4:
        raise InputError(f"A kernel has 2, 3 or 4 axes, but this is {shape_text(kernel.shape)}.")
    check_kernel_size(*kernel.shape[-2:])
    if kernel.ndim > 2 and kernel.shape[-3] not in (1, document.channels):
        raise InputError(f"This kernel is for {kernel.shape[-3]} channels, but the input has {document.channels}.")
    document = replace(document, convolves=True)
    if kernel.ndim == 4:
        return _with_weights(document, kernel, fractions, bias=np.zeros(len(kernel)), selected=0)
    if kernel.ndim == 3 and len(kernel) > 1:
        document = summing_channels(document, True)
    bank = document.bank
    size = (kernel.shape[-2], kernel.shape[-1])
    if len(bank.weights) > 1:
        # The other filters lose no weights: the smaller side is padded with zeros.
        size = max(size[0], bank.size[0]), max(size[1], bank.size[1])
    weights = _centred(bank.weights, size)
    weights[bank.selected] = _centred(kernel, size)
    return _with_weights(document, weights, fractions)


def with_preset(document: Document, preset: Preset) -> Document:
    return with_kernel(document, preset.weights, preset.fractions)


def with_weights_at(document: Document, cell: WeightIndex, block: Array, fractions: Iterable[str] = ()) -> Document:
    """Write a block of weights with its corner at `cell`. The kernel grows to hold it."""
    channel, row, column = cell
    bank = document.bank
    size = max(bank.size[0], row + block.shape[0]), max(bank.size[1], column + block.shape[1])
    check_kernel_size(*size)
    weights = np.pad(bank.weights, ((0, 0), (0, 0), (0, size[0] - bank.size[0]), (0, size[1] - bank.size[1])))
    weights[bank.selected, channel, row : row + block.shape[0], column : column + block.shape[1]] = block
    # A value that was just typed as a decimal is no longer shown as a fraction.
    others = tuple(text for text in bank.fractions if fraction_value(text) not in block)
    return _with_weights(replace(document, bank=replace(bank, fractions=others)), weights, fractions)


def with_bias(document: Document, value: float, fractions: Iterable[str] = ()) -> Document:
    bias = document.bank.bias.copy()
    bias[document.bank.selected] = value
    return _with_weights(document, document.bank.weights, fractions, bias=bias)


def normalised(document: Document) -> Document:
    """Scale the filter to sum to 1 or, if it sums to zero, so that its sizes do."""
    kernel = document.bank.kernel
    size = float(np.abs(kernel).sum())
    total = float(kernel.sum())
    if not 0 < size < math.inf:
        raise InputError("A kernel needs finite weights, not all zero, to be normalised.")
    divisor = total if abs(total) > 1e-9 * size else size
    if math.isclose(divisor, 1):
        return document
    whole = np.array_equal(kernel, kernel.round()) and size < 1e6
    signed = np.unique(kernel) * np.sign(divisor)
    fractions = [f"{value:.0f}/{abs(divisor):.0f}" for value in signed if whole and value % divisor]
    return with_kernel(document, kernel / divisor, fractions)


def rotated(document: Document) -> Document:
    """Turn the filter a quarter clockwise."""
    return with_kernel(document, np.rot90(document.bank.kernel, -1, (1, 2)))


def randomised(document: Document, random: np.random.Generator) -> Document:
    return with_kernel(document, random.integers(-2, 3, document.bank.kernel.shape))


def selecting(document: Document, index: int) -> Document:
    return replace(document, bank=replace(document.bank, selected=index % len(document.bank.weights)))


def with_filters(document: Document, order: list[int], selected: int) -> Document:
    """Keep, repeat or drop filters by their indices."""
    bank = document.bank
    return _with_weights(document, bank.weights[order], bias=bank.bias[order], selected=selected)


def duplicated_filter(document: Document) -> Document:
    bank = document.bank
    return with_filters(document, sorted([*range(len(bank.weights)), bank.selected]), bank.selected + 1)


def added_filter(document: Document) -> Document:
    """Append the first preset that the bank lacks or, when it has them all, random weights."""
    bank = document.bank
    order = ("vertical-edges", "horizontal-edges", "diagonal-edges", *KERNELS)
    presets = ((KERNELS[name], _centred(KERNELS[name].weights, bank.size)) for name in order)
    unused = ((preset, kernel) for preset, kernel in presets if not (bank.weights == kernel).all(axis=(1, 2, 3)).any())
    random = np.random.default_rng(len(bank.weights)).integers(-2, 3, bank.size)
    preset, kernel = next(unused, (Preset("Random", random), random))
    grown = with_filters(document, [*range(len(bank.weights)), 0], len(bank.weights))
    return with_bias(with_kernel(grown, kernel, preset.fractions), 0)


def removed_filter(document: Document) -> Document:
    bank = document.bank
    order = [index for index in range(len(bank.weights)) if index != bank.selected]
    return with_filters(document, order, min(bank.selected, len(order) - 1)) if order else document


def with_input_values(document: Document, values: Array, note: str) -> Document:
    old = document.source
    name = old.name if old.name.endswith(note) else f"{old.name}, {note}"
    return with_source(document, Source.of(name, values, is_image=old.is_image, are_maps=old.are_maps))


def with_input_at(document: Document, shown: Array, where: tuple[slice | Array, ...], values: Array) -> Document:
    """Write into a copy of `shown`, the input as the figure shows it. Pixels stay bytes while the values allow."""
    fits = shown.dtype != np.uint8 or bool(np.isin(values, np.arange(256)).all())
    edited = shown.astype(shown.dtype if fits else np.float32)
    with np.errstate(over="ignore"):
        edited[where] = values
    return with_input_values(document, edited, "edited")


def cropped(document: Document, rows: range, columns: range) -> Document:
    values = document.source.values[:, rows.start : rows.stop, columns.start : columns.stop].copy()
    if not values.size:
        raise InputError("That region lies outside the input.")
    return with_gray(with_input_values(document, values, "cropped"), document.gray)
