"""The document's layer as a graph, and the traces that the pages step through."""

import functools
import math
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from convscope_core.demos.descent import Descent, descend
from convscope_core.document.document import Document, Source
from convscope_core.document.edits import selecting
from convscope_core.document.samples import sample
from convscope_core.explain import trace as forward
from convscope_core.explain.backward import nudging
from convscope_core.explain.backward import trace as gradients
from convscope_core.explain.backward.values import BackwardPass, Loss
from convscope_core.explain.colouring import Colouring
from convscope_core.explain.grids import Grid
from convscope_core.explain.lazy_arrays import StoredArray
from convscope_core.explain.stages import StageError, StageKey
from convscope_core.explain.subject import Subject
from convscope_core.explain.trace import Computation, Trace
from convscope_core.nn.graph import Graph, chain
from convscope_core.ops.conv import swapped_in_groups
from convscope_core.util.arrays import Array, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

LUMA = np.array([0.299, 0.587, 0.114])
SMALLEST_PHOTO = 48


@functools.lru_cache(2)
def input_grid(source: Source, gray: bool) -> Grid:
    """Return the input's grid. It is kept between traces, so that editing a kernel never rereads the photo."""
    values = _gray(source) if gray and len(source.values) > 1 else source.values
    return Grid("Input", "X", StoredArray(values), Colouring.for_input(values, source.is_image), kind="input")


@np.errstate(all="ignore")
def _gray(source: Source) -> Array:
    values = source.values
    weights = LUMA if source.is_colour else np.full(len(values), 1 / len(values))
    if values.dtype == np.uint8:
        mixed = functools.reduce(np.add, map(np.multiply, weights.astype(np.float32), values))
        return np.asarray(mixed.round().astype(np.uint8)[None])
    return np.asarray(np.einsum("c,chw->hw", weights, values)[None], working_dtype(values.dtype))


def input_array(document: Document) -> StoredArray:
    array = input_grid(document.source, document.gray).array
    assert isinstance(array, StoredArray)
    return array


def _subject_of(document: Document) -> Subject:
    source = document.source
    bank = document.bank
    selected = bank.selected if document.convolves else 0
    return Subject(
        source.name,
        document.plane,
        is_image=source.is_image,
        is_colour=source.is_colour,
        selected=selected,
        fractions=bank.fractions,
    )


def computation_of(document: Document) -> Computation:
    """Return a graph of up to three nodes. Unless a filter sums the channels, it runs over each on its own."""
    bank = document.bank
    convolution = document.convolution if document.convolves else None
    ops = [op for op in (convolution, document.activation, document.pool) if op]
    if not ops:
        raise InputError("Choose a kernel, an activation or a pooling.")
    depth = 1
    parameters = {}
    if document.convolves:
        if bank.channels not in (1, document.channels):
            raise InputError(f"The filter has {bank.channels} channels, but the input has {document.channels}.")
        depth = bank.channels
        weight = swapped_in_groups(bank.weights, bank.groups) if document.sliding.transposed else bank.weights
        parameters = {0: {"weight": weight, "bias": bank.bias}}
    graph = Graph((depth, *document.plane), chain(ops))
    return Computation(graph, parameters, input_grid(document.source, document.gray), _subject_of(document))


def loss_of(document: Document) -> Loss:
    backprop = document.backprop
    return Loss(backprop.upstream, backprop.target if backprop.upstream == "target" else backprop.gradient)


def backward_pass(document: Document) -> BackwardPass:
    return BackwardPass.of(computation_of(document), loss_of(document))


def traced(document: Document, key: StageKey, title: str, build: Callable[[Computation], Trace]) -> Trace:
    """Build a trace on the document's graph or, if it has none, one whose only stage says why."""
    try:
        computation = computation_of(document)
    except InputError as error:
        return Trace(_subject_of(document), (StageError(key, title, str(error)),))
    return build(computation)


def forward_trace(document: Document) -> Trace:
    title = "Convolve" if document.convolves else "Nothing to do"
    return traced(document, "conv", title, forward.forward_trace)


def convolution_trace(document: Document) -> Trace:
    return forward_trace(replace(document, convolves=True, activation=None, pool=None))


def backward_trace(document: Document) -> Trace:
    loss = loss_of(document)
    channel = document.backprop.channel
    return traced(document, "misfit", "Backprop", lambda each: gradients.backward_trace(each, loss, channel))


def nudge_trace(document: Document) -> Trace:
    loss = loss_of(document)
    step = document.backprop.nudge
    return traced(document, "misfit", "Nudge", lambda each: nudging.nudge_trace(each, loss, step))


def descent_of(document: Document) -> Descent:
    """Learn the selected filter's first slice by descent. A small input gives way to a photo."""
    source = document.source if min(document.plane) >= SMALLEST_PHOTO else sample("camera")
    return descend(source.name, input_grid(source, True).array.whole()[0], document.bank.kernel[0], document.learning)


def layer_output(document: Document, key: str) -> Source:
    """Return a stage's result for all the filters, stacked, to be the input of a next layer."""
    grids = []
    for index in range(len(document.bank.weights) if document.convolves else 1):
        stage = forward_trace(selecting(document, index)).stage(key)
        if isinstance(stage, StageError):
            raise InputError(stage.message)
        grids.append(stage.result)
    check_memory(2 * sum(math.prod(grid.array.shape) * grid.array.dtype.itemsize for grid in grids), "This result")
    is_image = document.source.is_image and len(grids) == 1 and isinstance(grids[0].natural, Colouring)
    values = np.concatenate([grid.array.whole() for grid in grids])
    # One filter that runs over each channel of a colour picture leaves a colour picture.
    are_maps = len(grids) > 1 or document.source.are_maps
    name = f"{grids[0].symbol} of {document.source.name}"[:80]
    return Source.of(name, values, is_image=is_image, are_maps=are_maps)
