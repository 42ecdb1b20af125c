"""Edits of the gradient that comes in, or of the target that it comes from."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.document.document import Document, Upstream
from convscope_core.explain.backward.trace import MAP_GRADIENTS, output_gradient
from convscope_core.explain.backward.values import Flow
from convscope_core.explain.stages import GridKind
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError


def with_backprop(document: Document, **changes: Any) -> Document:
    return replace(document, backprop=replace(document.backprop, **changes))


def with_upstream(document: Document, upstream: Upstream) -> Document:
    """A typed gradient starts as the one on screen."""
    if upstream == "typed" and document.backprop.gradient is None:
        return _given(document, Flow.of(document).grad_y, False)
    return with_backprop(document, upstream=upstream)


def _given(document: Document, values: Array, is_target: bool) -> Document:
    changes = {"upstream": "target", "target": values} if is_target else {"upstream": "typed", "gradient": values}
    return with_backprop(document, **changes)


def with_given(document: Document, values: Array) -> Document:
    """Take the target, if one is in use, or else the gradient: for all maps, the selected filter's, or one for each."""
    flow, is_target = Flow.of(document), document.backprop.upstream == "target"
    given, own = flow.given.astype(np.float64), flow.own_maps
    planes = values.size // given[0].size
    if np.atleast_2d(values).shape[-2:] != given.shape[1:] or planes not in (1, len(own), len(given)):
        name = "The target" if is_target else MAP_GRADIENTS[output_gradient(document)]
        raise InputError(
            f"{name} must be {shape_text(given.shape[len(given) == 1 :])}, like the output; "
            f"this is {shape_text(values.shape)}."
        )
    given[slice(None) if planes == len(given) else slice(own.start, own.stop)] = values.reshape(-1, *given.shape[1:])
    return _given(document, given, is_target)


def with_given_at(document: Document, kind: GridKind, maps: list[int], row: int, column: int, block: Array) -> Document:
    """Write a block into the grid of this kind, if that is the one that the user gives."""
    top, is_target = output_gradient(document), document.backprop.upstream == "target"
    if kind != ("target" if is_target else top):
        name = "T" if kind == "target" else MAP_GRADIENTS[kind]
        origin = "the target T" if is_target else MAP_GRADIENTS[top]
        raise InputError(f"{name} is worked out from {origin}. Edit that, in the first stage.")
    given = Flow.of(document).given.astype(np.float64)
    if row + len(block) > given.shape[1] or column + block.shape[1] > given.shape[2]:
        raise InputError(f"A {shape_text(block.shape)} block does not fit there.")
    given[maps, row : row + len(block), column : column + block.shape[1]] = block
    return _given(document, given, is_target)
