"""A graph laid out as stages, which compute what is asked of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.filter_bank import FilterBank
from convscope_core.explain.grids import Grid, GridKind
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
from convscope_core.explain.subject import Subject
from convscope_core.nn.graph import INPUT, Graph
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv
from convscope_core.ops.geometry import Window
from convscope_core.ops.op import Op, Parameters
from convscope_core.ops.pool import Pooling
from convscope_core.ops.weighted_sum import WeightedSum
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory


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
    """Lay one op out over its inputs, each of which holds `copies` of them."""
    source = sources[0]
    depth = source.array.shape[0] // copies
    if isinstance(op, WeightedSum):
        return _sum_stage(FilterBank(op, parameters, source, depth, subject))
    output = LazyOutput(op, parameters, [grid.array for grid in sources], depth)
    window = output.window or Window.over(output.shape[1:], (1, 1))
    if isinstance(op, Activation):
        is_signed = isinstance(source.natural, Colouring) and source.natural.display == "signed"
        needs_scale = op.function.bound or (is_signed and op.is_nonnegative)
        result = _result("activated", "Activated", "A", output, "signed" if needs_scale else source.natural)
        result = replace(result, is_nonnegative=op.is_nonnegative)
        return ActivationStage("activation", op.title, source, result, window, op)
    if isinstance(op, Pooling):
        result = replace(_result("pooled", "Pooled", "P", output, source.natural), is_nonnegative=source.is_nonnegative)
        return PoolStage("pool", op.title, source, result, window, op)
    result = _result("other", "Output", "Y", output, source.natural if op.arity == 1 else "signed")
    return FormulaStage("formula", op.title, source, result, window, op, tuple(sources[1:]))


def _result(kind: GridKind, role: str, symbol: str, array: LazyArray, natural: Display | Colouring) -> Grid:
    return Grid(role, symbol, array, natural, follows_display=True, kind=kind)


def _sum_stage(bank: FilterBank) -> SumStage:
    op, index = bank.op, bank.selected
    window = op.window(bank.shape)
    check_memory(4 * bank.copies * math.prod(window.output_shape), "This output")
    return SumStage(
        "conv", _title(op), bank.source(index), bank.result(index), window, bank.kernel(index),
        bias=bank.bias(index), turned=op.is_turned, bank=bank, first_channel=bank.channels_read(index).start,
    )  # fmt: skip
