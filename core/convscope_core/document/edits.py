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


def with_sample(document: Document, name: str) -> Document:
    """The examples with several channels are there to show a filter that sums them."""
    changed = with_source(document, sample(name))
    return changed if changed.source.is_image or changed.channels == 1 else summing_channels(changed, True)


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
    return summing_channels(document, True) if document.bank.channels > 1 else document


def summing_channels(document: Document, sums: bool) -> Document:
    """Deepen the filters by repeating their slices, or keep just their first. They keep what groups still fit."""
    bank = document.bank
    groups = math.gcd(bank.groups, document.channels) if sums else 1
    depth = document.channels // groups if sums else 1
    return _with_weights(document, bank.weights[:, np.arange(depth) % bank.depth], groups=groups)


def possible_groups(document: Document) -> list[int]:
    return [groups for groups in range(1, document.channels + 1) if document.channels % groups == 0]


def with_groups(document: Document, groups: int) -> Document:
    """Cut the wires between groups, or join them again with weights of zero. Filters repeat to fill every group."""
    channels = document.channels
    if groups not in possible_groups(document):
        raise InputError(f"The groups must divide the {channels} channels evenly, and {groups} do not.")
    bank = summing_channels(document, True).bank
    count = len(bank.weights)
    grown = groups * math.ceil(count / groups)
    order = np.arange(grown) * count // grown
    depth = channels // groups
    # Each new slice's channel, counted from the first that its filter read before.
    places = (np.arange(grown) * groups // grown * depth - order * bank.groups // count * bank.depth)[:, None]
    places = places + np.arange(depth)
    was_read = (places >= 0) & (places < bank.depth)
    # A filter that moves to wholly other channels takes its slices along.
    was_read |= ~was_read.any(axis=1, keepdims=True)
    weights = np.where(was_read[..., None, None], bank.weights[order[:, None], places % bank.depth], 0)
    return _with_weights(
        document, weights, bias=bank.bias[order], groups=groups, selected=int(np.searchsorted(order, bank.selected))
    )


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
    """A filter that would be cropped to nothing but zeros keeps the largest weight of each slice, in its middle."""
    check_kernel_size(*size)
    old = document.bank.weights
    weights = _centred(old, size)
    slices = old.reshape(*old.shape[:2], -1)
    largest = np.take_along_axis(slices, np.abs(slices).argmax(axis=2, keepdims=True), axis=2)[..., None]
    is_lost = ~weights.any(axis=(1, 2, 3), keepdims=True)
    return _with_weights(document, np.where(is_lost, _centred(largest, size), weights))


def with_kernel(document: Document, kernel: Array, fractions: Iterable[str] = ()) -> Document:
    """Replace the selected filter by a 2-D or 3-D kernel, or the whole bank by a 4-D one."""
    if not 2 <= kernel.ndim <= 4:
        raise InputError(f"A kernel has 2, 3 or 4 axes, but this is {shape_text(kernel.shape)}.")
    check_kernel_size(*kernel.shape[-2:])
    document = replace(document, convolves=True)
    if kernel.ndim == 4:
        groups = _groups_for(document, kernel)
        return _with_weights(document, kernel, fractions, bias=np.zeros(len(kernel)), selected=0, groups=groups)
    if kernel.ndim == 3 and len(kernel) not in (1, document.bank.depth):
        if len(kernel) != document.channels:
            raise InputError(f"This kernel is for {len(kernel)} channels, but the input has {document.channels}.")
        document = with_groups(document, 1)
    bank = document.bank
    size = (kernel.shape[-2], kernel.shape[-1])
    if len(bank.weights) > 1:
        # The other filters lose no weights: the smaller side is padded with zeros.
        size = max(size[0], bank.size[0]), max(size[1], bank.size[1])
    weights = _centred(bank.weights, size)
    weights[bank.selected] = _centred(kernel, size)
    return _with_weights(document, weights, fractions)


def _groups_for(document: Document, weights: Array) -> int:
    """Return the groups in which some filters fit the input. Those of depth 1 are depthwise only if the bank is."""
    filters, depth = weights.shape[:2]
    groups, spare = divmod(document.channels, int(depth))
    if depth == 1:
        return groups if groups == document.bank.groups and filters % groups == 0 else 1
    if spare or filters % groups:
        raise InputError(f"This kernel is for {depth} channels, but the input has {document.channels}.")
    return groups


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
    return with_kernel(document, _random_weights(random, document.bank.kernel.shape))


def _random_weights(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """A 1 × 1 slice is never zero, since it would drop its channel."""
    return np.asarray(random.choice((-2, -1, 1, 2), shape) if shape[-2:] == (1, 1) else random.integers(-2, 3, shape))


def selecting(document: Document, index: int) -> Document:
    return replace(document, bank=replace(document.bank, selected=index % len(document.bank.weights)))


def with_filters(document: Document, order: list[int], selected: int) -> Document:
    """Keep, repeat or drop filters by their indices."""
    bank = document.bank
    return _with_weights(document, bank.weights[order], bias=bank.bias[order], selected=selected)


def _by_group(bank: Bank) -> tuple[Array, int, int]:
    """Return the filters' indices with a row for each group, and the selected filter's row and column."""
    indices = np.arange(len(bank.weights)).reshape(bank.groups, -1)
    return indices, *divmod(bank.selected, indices.shape[1])


def _with_column(document: Document, place: int) -> Document:
    """Repeat the selected filter at a place in its group, and select it there. Every group grows alike."""
    indices, group, own = _by_group(document.bank)
    grown = np.insert(indices, place, indices[:, own], axis=1)
    return with_filters(document, grown.ravel().tolist(), group * grown.shape[1] + place)


def duplicated_filter(document: Document) -> Document:
    return _with_column(document, _by_group(document.bank)[2] + 1)


def added_filter(document: Document) -> Document:
    """Append to each group the first preset that the bank lacks or, when none is left or fits, random weights."""
    bank = document.bank
    names = ("vertical-edges", "horizontal-edges", "diagonal-edges", *KERNELS) if bank.size != (1, 1) else ()
    presets = ((KERNELS[name], _centred(KERNELS[name].weights, bank.size)) for name in names)
    unused = (
        (preset, kernel)
        for preset, kernel in presets
        if kernel.any() and not (bank.weights == kernel).all(axis=(1, 2, 3)).any()
    )
    random = _random_weights(np.random.default_rng(len(bank.weights)), bank.kernel.shape)
    preset, kernel = next(unused, (Preset("Random", random), random))
    grown = replace(_with_column(document, len(bank.weights) // bank.groups), convolves=True)
    added = _by_group(grown.bank)[0][:, -1]
    weights, bias = grown.bank.weights.copy(), grown.bank.bias.copy()
    weights[added], bias[added] = kernel, 0
    return _with_weights(grown, weights, preset.fractions, bias=bias)


def removed_filter(document: Document) -> Document:
    """Remove the selected filter, and the one in its place in every other group."""
    indices, group, own = _by_group(document.bank)
    kept = np.delete(indices, own, axis=1)
    selected = group * kept.shape[1] + min(own, kept.shape[1] - 1)
    return with_filters(document, kept.ravel().tolist(), selected) if kept.size else document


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
