"""A graph laid out as stages, which compute what is asked of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.costs import layer_costs
from convscope_core.explain.grids import Grid, GridKind, kernel_grid
from convscope_core.explain.lazy_arrays import LazyArray
from convscope_core.explain.lazy_outputs import LazyOutput
from convscope_core.explain.stages import (
    ActivationStage,
    FormulaStage,
    PoolStage,
    Stage,
    StageError,
    StageKey,
    SumStage,
)
from convscope_core.nn.graph import INPUT, Graph
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv, Convolution
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.linear import Dense
from convscope_core.ops.op import Op, Parameters
from convscope_core.ops.pool import Pooling
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

THUMBNAIL_SIDE = 160


@dataclass(frozen=True)
class Subject:
    """What a trace is of, as far as that bears on how it is shown."""

    name: str
    plane: Pair
    """The rows and columns of the input."""
    is_image: bool = False
    is_colour: bool = False
    selected: int = 0
    """The filter on show."""
    fractions: tuple[str, ...] = ()
    """Weights that were typed as fractions."""


@dataclass(frozen=True, eq=False)
class Computation:
    """A graph with its parameters and its input. If `x` has more channels than the graph takes, it runs over each."""

    graph: Graph
    parameters: Mapping[int, Parameters]
    x: Grid
    subject: Subject

    @property
    def copies(self) -> int:
        """How many times the graph runs."""
        return self.x.array.shape[0] // self.graph.input_shape[0]


@dataclass(frozen=True, eq=False)
class Trace:
    """The stages that a stepper can show."""

    subject: Subject
    stages: tuple[Stage | StageError, ...]
    computation: Computation | None = field(default=None, kw_only=True)
    """The graph behind the stages, which can be written out as a program."""

    def stage(self, key: str) -> Stage | StageError:
        """Return the stage with this key, or else the first."""
        return next((stage for stage in self.stages if stage.key == key), self.stages[0])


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
            failed = StageError(stage.key, stage.title, str(error))
            stages = tuple(failed if each is stage else each for each in trace.stages)
            return Trace(trace.subject, stages, computation=trace.computation)
    return trace


def stage_key(op: Op) -> StageKey:
    if isinstance(op, WeightedSum):
        return "conv"
    if isinstance(op, Activation):
        return "activation"
    return "pool" if isinstance(op, Pooling) else "formula"


def _title(op: Op) -> str:
    return "Convolve" if isinstance(op, Conv) else op.title


def forward_stages(computation: Computation) -> list[Stage | StageError]:
    """Return a stage for each node. After a weighted sum, they go on with the selected filter's maps alone."""
    stages: list[Stage | StageError] = []
    grids = {INPUT: computation.x}
    for index, (op, inputs) in enumerate(computation.graph.nodes):
        if stages and isinstance(stages[-1], StageError):
            stages.append(StageError(stage_key(op), _title(op), stages[-1].message))
            continue
        sources = [grids[source] for source in inputs]
        parameters = computation.parameters.get(index, {})
        try:
            stage = node_stage(op, parameters, sources, computation.subject, computation.copies)
        except InputError as error:
            stages.append(StageError(stage_key(op), _title(op), str(error)))
        else:
            stages.append(stage)
            grids[index] = stage.result
    return stages


def forward_trace(computation: Computation) -> Trace:
    return Trace(computation.subject, tuple(forward_stages(computation)), computation=computation)


def node_stage(op: Op, parameters: Parameters, sources: Sequence[Grid], subject: Subject, copies: int = 1) -> Stage:
    """Lay one op out over its inputs, each of which holds `copies` of them. A weighted sum must have one group."""
    source = sources[0]
    depth = source.array.shape[0] // copies
    if isinstance(op, WeightedSum):
        return _sum_stage(op, parameters, source, depth, subject)
    output = LazyOutput(op, parameters, [grid.array for grid in sources], depth)
    window = output.window or Window.over(output.shape[1:], (1, 1))
    if isinstance(op, Activation):
        result = _result("activated", "Activated", "A", output, "signed" if op.function.bound else source.natural)
        return ActivationStage("activation", op.title, source, result, window, op)
    if isinstance(op, Pooling):
        result = _result("pooled", "Pooled", "P", output, source.natural)
        return PoolStage("pool", op.title, source, result, window, op)
    result = _result("other", "Output", "Y", output, source.natural if op.arity == 1 else "signed")
    return FormulaStage("formula", op.title, source, result, window, op, tuple(sources[1:]))


def _result(kind: GridKind, role: str, symbol: str, array: LazyArray, natural: Display | Colouring) -> Grid:
    return Grid(role, symbol, array, natural, follows_display=True, kind=kind)


def _sum_stage(op: WeightedSum, parameters: Parameters, source: Grid, depth: int, subject: Subject) -> SumStage:
    shape = (depth, *source.array.shape[1:])
    copies = source.array.shape[0] // depth
    window = op.window(shape)
    check_memory(4 * copies * math.prod(window.output_shape), "This output")
    is_photo = subject.is_image and subject.is_colour
    filters = []
    for index, weights in enumerate(op.kernels(parameters["weight"], shape)):
        output = LazyOutput(*op.narrowed(parameters, range(index, index + 1)), [source.array], depth)
        # A kernel that keeps brightness makes a picture; any other makes a map of responses.
        natural: Display | Colouring = "abs" if copies == 3 and is_photo else "signed"
        if subject.is_image and 0.75 <= weights.sum() <= 1.25:
            natural = source.natural
        result = _result("convolved", "Output", "Z", output, natural)
        kernel = kernel_grid("K", weights, subject.fractions)
        if isinstance(op, Dense):
            kernel = replace(kernel, role="Weights", symbol="W", is_vector=source.is_vector)
        filters.append((kernel, result))
    kernel, result = filters[subject.selected]
    return SumStage(
        "conv",
        _title(op),
        source,
        result,
        window,
        kernel,
        bias=float(parameters["bias"][subject.selected]),
        turned=op.is_turned,
        bank=tuple((each, made.thumbnail(THUMBNAIL_SIDE)) for each, made in filters if len(filters) > 1),
        op=op,
        costs=layer_costs(op, shape, copies) if isinstance(op, Convolution) else None,
    )
