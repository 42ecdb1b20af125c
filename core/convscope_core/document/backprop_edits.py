"""Edits of the gradient that comes in, or of the target that it comes from."""

from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope_core.document.document import Document
from convscope_core.document.traces import backward_pass
from convscope_core.explain.backward.trace import MAP_GRADIENTS
from convscope_core.explain.backward.values import Upstream, as_maps
from convscope_core.explain.grids import GridKind
from convscope_core.util.arrays import Array, shape_text, volume_text
from convscope_core.util.errors import InputError


def output_symbol(document: Document) -> str:
    return "P" if document.pool else "A" if document.activation else "Z"


def output_gradient(document: Document) -> GridKind:
    return "pooled_gradient" if document.pool else "activated_gradient" if document.activation else "convolved_gradient"


def with_backprop(document: Document, **changes: Any) -> Document:
    return replace(document, backprop=replace(document.backprop, **changes))


def with_upstream(document: Document, upstream: Upstream) -> Document:
    """Choose where the gradient comes from. A typed gradient starts as the one on screen."""
    if upstream == "typed" and document.backprop.gradient is None:
        return _given(document, as_maps(backward_pass(document).grad_output), is_target=False)
    return with_backprop(document, upstream=upstream)


def _given(document: Document, values: Array, is_target: bool) -> Document:
    if is_target:
        return with_backprop(document, upstream="target", target=values)
    return with_backprop(document, upstream="typed", gradient=values)


def with_given(document: Document, values: Array) -> Document:
    """Take the target, if one is in use, or else the gradient: for all maps, the selected filter's, or one for each."""
    is_target = document.backprop.upstream == "target"
    backward = backward_pass(document)
    given = as_maps(backward.given)
    own = backward.own_maps
    planes = values.size // given[0].size
    if np.atleast_2d(values).shape[-2:] != given.shape[1:] or planes not in (1, len(own), len(given)):
        name = "The target" if is_target else MAP_GRADIENTS[output_gradient(document)]
        raise InputError(
            f"{name} must be {volume_text(given.shape)}, like the output; this is {shape_text(values.shape)}."
        )
    maps = slice(None) if planes == len(given) else slice(own.start, own.stop)
    given[maps] = values.reshape(-1, *given.shape[1:])
    return _given(document, given, is_target)


def with_given_at(document: Document, kind: GridKind, maps: list[int], row: int, column: int, block: Array) -> Document:
    """Write a block into the grid of this kind, if that is the one that the user gives."""
    top = output_gradient(document)
    is_target = document.backprop.upstream == "target"
    if kind != ("target" if is_target else top):
        name = "T" if kind == "target" else MAP_GRADIENTS[kind]
        origin = "the target T" if is_target else MAP_GRADIENTS[top]
        raise InputError(f"{name} is worked out from {origin}. Edit that, in the first stage.")
    given = as_maps(backward_pass(document).given)
    if row + len(block) > given.shape[1] or column + block.shape[1] > given.shape[2]:
        raise InputError(f"A {shape_text(block.shape)} block does not fit there.")
    given[maps, row : row + len(block), column : column + block.shape[1]] = block
    return _given(document, given, is_target)
