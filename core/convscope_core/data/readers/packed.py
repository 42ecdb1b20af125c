"""Spreading out a table that keeps all the pixels of an image in one cell, as FER2013 does."""

import re
from collections.abc import Iterator
from itertools import chain, islice, product

from convscope_core.io.matrices.lines import Line, split_cells

_LOOKED_AT = 25
_PACKED = re.compile(r"(?:[-+\d.eE]+ +){15,}[-+\d.eE]+")


def unpacked(lines: Iterator[Line]) -> Iterator[Line]:
    """Give each pixel a column and a heading. Any other table is left as it is."""
    head = list(islice(lines, _LOOKED_AT))
    for line, delimiter in product(head, ",;\t"):
        if line.may_be_comment or not _PACKED.search(line.text[:1000]):
            continue
        cells = split_cells(line.text, delimiter)
        column = next((column for column, cell in enumerate(cells) if _PACKED.fullmatch(cell)), None)
        # Bare numbers and spaces are an ordinary row.
        if column is not None and (len(cells) > 1 or '"' in line.text):
            return (_spread(each, delimiter, column, len(cells[column].split())) for each in chain(head, lines))
    return chain(head, lines)


def _spread(line: Line, delimiter: str, column: int, count: int) -> Line:
    cells = [f'"{cell}"' if delimiter in cell else cell for cell in split_cells(line.text, delimiter)]
    if column < len(cells):
        is_heading = cells[column][:1].isalpha()
        pixels = [f"pixel{number}" for number in range(count)] if is_heading else cells[column].split()
        cells[column] = delimiter.join(pixels)
    return Line(line.number, delimiter.join(cells))
