"""Writing typed or pasted cells into the document's kernel and input."""

from collections.abc import Iterable

import numpy as np

from convscope.widgets.cell_editor import Corner
from convscope_core.document import edits
from convscope_core.document.document import Document
from convscope_core.document.traces import input_array
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError


def write_weights(document: Document, corner: Corner, block: Array, fractions: Iterable[str]) -> Document:
    channels, row, column = corner
    return edits.with_weights_at(document, (channels[0], row, column), block, fractions)


def write_bias(document: Document, corner: Corner, block: Array, fractions: Iterable[str]) -> Document:
    if block.size > 1:
        raise InputError(f"A filter's bias is one number, not {shape_text(block.shape)}.")
    return edits.with_bias(document, block.item(), fractions)


def write_input(document: Document, corner: Corner, block: Array, fractions: Iterable[str]) -> Document:
    channels, row, column = corner
    height, width = document.plane
    if row + len(block) > height or column + block.shape[1] > width:
        raise InputError(
            f"A {shape_text(block.shape)} block does not fit there. Press Esc and paste it as the whole input."
        )
    where = (np.array(channels), slice(row, row + len(block)), slice(column, column + block.shape[1]))
    return edits.with_input_at(document, input_array(document).values, where, block)
