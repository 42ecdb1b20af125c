"""The ways to arrange a stage's grids, which of them suit a stage, and the slow work that each needs."""

from typing import Literal

import numpy as np

from convscope_core.explain.colouring import Display
from convscope_core.explain.filter_bank import MOST_THUMBNAILS
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import ActivationStage, PoolStage, Stage, StageError, SumStage
from convscope_core.explain.stepping import Position
from convscope_core.explain.subject import Subject
from convscope_core.explain.trace import Trace
from convscope_core.ops.conv import Convolution
from convscope_core.ops.geometry import Pair
from convscope_core.ops.norm import Scale
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_KERNEL_SIDE

Arrangement = Literal["standard", "planes", "channels", "wipe", "compare"]
ARRANGEMENT_TITLES: dict[Arrangement, str] = {
    "standard": "Standard",
    "planes": "R, G, B",
    "channels": "By channel",
    "wipe": "Wipe",
    "compare": "Side by side",
}
MOST_ROWS = 4
"""With more channels than this, only some have rows of their own."""
MOST_COMPARED = 4


def has_filters(stage: Stage) -> bool:
    """Say whether a stage has several filters, each with a map worth looking at."""
    return isinstance(stage, SumStage) and isinstance(stage.op, Convolution) and len(stage.bank or ()) > 1


def _has_channels(stage: Stage) -> bool:
    if not isinstance(stage, SumStage) or isinstance(stage.op, Scale):
        return False
    channels = stage.whole_source.array.shape[0]
    return channels > 1 and (max(stage.window.size) <= MAX_KERNEL_SIDE or not stage.makes_one_map)


def arrangements(stage: Stage, subject: Subject) -> list[Arrangement]:
    """List the arrangements that suit a stage."""
    is_forward = isinstance(stage, ActivationStage | PoolStage) or (stage.key == "conv" and stage.keeps_scale)
    suits: dict[Arrangement, object] = {
        "standard": True,
        "planes": is_forward
        and subject.is_colour
        and stage.source.kind == "input"
        and stage.whole_source.array.shape[0] == 3,
        "channels": _has_channels(stage),
        "wipe": is_forward and subject.is_large and stage.window.rows.stride == stage.window.columns.stride,
        "compare": has_filters(stage) or (isinstance(stage, PoolStage) and stage.both_kinds),
    }
    return [arrangement for arrangement, is_suited in suits.items() if is_suited]


def arrangement_of(stage: Stage, subject: Subject, wanted: Arrangement | None) -> Arrangement:
    """Return the wanted arrangement if it suits, and otherwise the usual one."""
    if wanted and wanted in arrangements(stage, subject):
        return wanted
    is_photo_filter = subject.is_colour_photo and stage.key == "conv" and stage.result.array.shape[0] == 3
    return "channels" if _has_channels(stage) and not is_photo_filter else "standard"


def _grids_beside(stage: Stage, arrangement: Arrangement) -> list[Grid]:
    """List the grids that an arrangement shows besides the stage's own."""
    if isinstance(stage, PoolStage) and arrangement == "compare":
        return [grid for _, grid in stage.both_kinds]
    if not isinstance(stage, SumStage):
        return []
    if arrangement == "channels" and stage.makes_one_map:
        return [stage.partial_maps.of_channel(channel) for channel in range(min(stage.steps.taps[0], MOST_ROWS))]
    if stage.bank and has_filters(stage) and arrangement == "compare":
        return [stage.bank.result(index) for index in stage.bank.page(MOST_COMPARED)]
    if stage.bank and has_filters(stage) and arrangement == "standard":
        return [stage.bank.thumbnail(index) for index in stage.bank.page(MOST_THUMBNAILS)]
    return []


def warmed(
    trace: Trace,
    shown: str,
    arrangement: Arrangement | None = None,
    display: Display | None = None,
    position: Position | None = None,
) -> Trace:
    """Do the slow part of showing one stage, so that a worker thread can spare the window."""
    stage = trace.stage(shown)
    if not isinstance(stage, Stage):
        return trace
    try:
        beside = _grids_beside(stage, arrangement_of(stage, trace.subject, arrangement))
        for grid in (stage.source, stage.result, *beside):
            _ = grid.array.overview, grid.colouring(display)
        for grid in filter(None, (stage.source, stage.partner, stage.result)):
            grid.array.cell(0, 0)
        stage.explain(*stage.steps.clamped(position)[:2])
    except InputError as error:
        failed = StageError(stage.key, stage.title, str(error))
        stages = tuple(failed if each is stage else each for each in trace.stages)
        return Trace(trace.subject, stages, computation=trace.computation)
    return trace


@np.errstate(all="ignore")
def detailed_cell(grid: Grid) -> Pair:
    """Return a cell near the middle where a picture changes sharply, so that its arithmetic shows something."""
    array = grid.array
    step = max(max(array.overview.shape[1:]) // 200, 1)
    values = (array.data or array).overview[:, ::step, ::step].astype(np.float32)
    change = sum(np.abs(np.diff(values, axis=axis, append=values.take([-1], axis))) for axis in (1, 2))
    down, across = (np.exp(-12 * np.linspace(-0.5, 0.5, size) ** 2) for size in values.shape[1:])
    # The small constant leaves a flat picture its middle.
    score = (np.nan_to_num(np.sum(change, axis=0), posinf=0) + 1e-20) * down[:, None] * across
    row, column = np.unravel_index(score.argmax(), score.shape)
    return int(row) * step * array.overview_step, int(column) * step * array.overview_step
