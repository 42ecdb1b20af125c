"""A document's pipeline, laid out as stages that compute what is asked of them."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from convscope_core.document.document import Document, Source
from convscope_core.document.edits import with_filters
from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.lazy_arrays import ActivationField, ConvField, LazyArray, PoolField, StoredArray
from convscope_core.explain.stages import (
    ActivationStage,
    Grid,
    GridKind,
    PoolStage,
    Stage,
    StageError,
    StageKey,
    SumStage,
    kernel_grid,
)
from convscope_core.ops.geometry import Window
from convscope_core.util.arrays import Array, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

LUMA = np.array([0.299, 0.587, 0.114])
THUMBNAIL_SIDE = 160
_Maker = Callable[[StageKey, str, Document, Grid], Stage]


@dataclass(frozen=True, eq=False)
class Trace:
    """A document with the stages that follow from it. The two travel together, so neither is ever stale."""

    document: Document
    stages: tuple[Stage | StageError, ...]

    def stage(self, key: str) -> Stage | StageError:
        """Return the stage with this key, or else the first."""
        return next((stage for stage in self.stages if stage.key == key), self.stages[0])


@functools.lru_cache(2)
def input_grid(source: Source, gray: bool) -> Grid:
    """Kept between traces, so that editing a kernel never rereads the photo."""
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
    field = input_grid(document.source, document.gray).array
    assert isinstance(field, StoredArray)
    return field


def convolution_window(document: Document) -> tuple[Window, bool]:
    """Return the window that slides over the input, and whether the kernel meets it turned 180°."""
    bank, sliding = document.bank, document.sliding
    if bank.depth not in (1, document.channels):
        raise InputError(f"The filter has {bank.depth} channels, but the input has {document.channels}.")
    window = sliding.window(document.plane, bank.size)
    return (window.reversed(), not sliding.flip) if sliding.transposed else (window, sliding.flip)


def forward_stages(document: Document) -> list[Stage | StageError]:
    stages: list[Stage | StageError] = []
    grid = input_grid(document.source, document.gray)
    makers: list[tuple[StageKey, str, _Maker]] = []
    if document.convolves:
        makers.append(("conv", "Transposed conv" if document.sliding.transposed else "Convolve", _convolve))
    if document.activation:
        makers.append(("activation", document.activation.title, _activate))
    if document.pool:
        makers.append(("pool", document.pool.title, _pool))
    for key, title, make in makers:
        if stages and isinstance(stages[-1], StageError):
            stages.append(StageError(key, title, stages[-1].message))
            continue
        try:
            stage = make(key, title, document, grid)
        except InputError as error:
            stages.append(StageError(key, title, str(error)))
        else:
            stages.append(stage)
            grid = stage.result
    return stages or [StageError("conv", "Nothing to do", "Choose a kernel, an activation or a pooling.")]


def forward_trace(document: Document) -> Trace:
    return Trace(document, tuple(forward_stages(document)))


def warmed(trace: Trace, shown: str) -> Trace:
    """Do the slow part of showing one stage, so that a worker thread can spare the window."""
    stage = trace.stage(shown)
    if isinstance(stage, Stage):
        try:
            for grid in (stage.source, stage.result):
                _ = grid.array.overview, grid.colouring()
            for grid in filter(None, (stage.source, stage.partner, stage.result)):
                grid.array.cell(0, 0)
            stage.explain(0, 0)
        except InputError as error:
            misfit = StageError(stage.key, stage.title, str(error))
            return Trace(trace.document, tuple(misfit if each is stage else each for each in trace.stages))
    return trace


def layer_output(document: Document, key: str) -> Source:
    """Return a stage's result for all the filters, stacked, to be the input of a next layer."""
    grids = []
    for index in range(len(document.bank.weights) if document.convolves else 1):
        stage = forward_trace(with_filters(document, [index], 0)).stage(key)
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


def _result(kind: GridKind, role: str, symbol: str, field: LazyArray, natural: Display | Colouring) -> Grid:
    return Grid(role, symbol, field, natural, follows_display=True, kind=kind)


def _convolve(key: StageKey, title: str, document: Document, grid: Grid) -> Stage:
    bank, (window, turned) = document.bank, convolution_window(document)
    maps = document.channels // bank.depth
    check_memory(4 * maps * math.prod(window.output_shape), "This output")
    is_photo = document.source.is_image and document.source.is_colour
    filters = []
    for weights, bias in zip(bank.weights, bank.bias, strict=True):
        field = ConvField(input_array(document), window, weights[:, ::-1, ::-1] if turned else weights, float(bias))
        # A kernel that keeps brightness makes a picture; any other makes a map of responses.
        natural: Display | Colouring = "abs" if maps == 3 and is_photo else "signed"
        if document.source.is_image and 0.75 <= weights.sum() <= 1.25:
            natural = grid.natural
        result = _result("convolved", "Output", "Z", field, natural)
        filters.append((kernel_grid("K", weights, bank.fractions), result))
    kernel, result = filters[bank.selected]
    others = tuple((each, made.thumbnail(THUMBNAIL_SIDE)) for each, made in filters if len(filters) > 1)
    return SumStage(key, title, grid, result, window, kernel, float(bank.bias[bank.selected]), turned, others)


def _activate(key: StageKey, title: str, document: Document, grid: Grid) -> Stage:
    assert document.activation
    squashes = document.activation.kind in ("sigmoid", "tanh")
    field = ActivationField(grid.array, document.activation)
    result = _result("activated", "Activated", "A", field, "signed" if squashes else grid.natural)
    return ActivationStage(key, title, grid, result, Window.over(field.shape[1:], (1, 1)), document.activation)


def _pool(key: StageKey, title: str, document: Document, grid: Grid) -> Stage:
    assert document.pool
    field = PoolField(grid.array, document.pool)
    result = _result("pooled", "Pooled", "P", field, grid.natural)
    return PoolStage(key, title, grid, result, field.window, document.pool)
