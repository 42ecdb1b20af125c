"""Finding the pixels and the labels among the columns of a table that has one image a row."""

import math
import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from convscope_core.data.readers.labels import ID_HEADING, evident_heading
from convscope_core.data.readers.pixels import flat_shape
from convscope_core.io.matrices.cells import Row, is_number
from convscope_core.io.matrices.lines import Line, find_delimiter, split_cells
from convscope_core.io.matrices.spelling import plain_characters
from convscope_core.util.errors import ChoiceNeeded, InputError

_HEAD_LINES = 25
_FIRST_CELLS = 32
"""Enough of a line to tell pixels from headings."""
_SAMPLE_ROWS = 1000
_ANY_DELIMITER = re.compile(r"[\s,;|]+")
# A column of pixels is at most this unlike its neighbour, and a column of labels is more so by a clear margin.
_ALIKE = 0.2
_MARGIN = 0.3


class NoLabels(InputError):
    """The rows hold pixels and no classes, as the test file of a competition does."""


class TableHead(NamedTuple):
    """How a table begins."""

    delimiter: str
    headings: list[str]
    """A heading for each column, or none at all."""
    first_line: int
    columns: range
    """The columns that lie between any empty margins."""


class Columns(NamedTuple):
    """Where a row's pixels and its label are."""

    pixels: range
    label: int
    name: str
    """The label's heading, or "first" or "last"."""


def read_head(file: Iterable[Line]) -> TableHead | None:
    """Read past comments, titles and the header. Return None if no row of pixels follows."""
    likely = (line for line in file if not line.may_be_comment or _is_image(_ANY_DELIMITER.split(line.text)))
    lines = list(islice(likely, _HEAD_LINES))
    delimiter = find_delimiter(lines)
    rows = [Row(number, split_cells(plain_characters(text), delimiter)) for number, text in lines]
    # One row may lack a value at either end, so most of them decide.
    extents = Counter(_extent(row.cells) for row in rows if _is_image(row.cells))
    if not extents:
        return None
    [(columns, _)] = extents.most_common(1)
    rows = [row for row, line in zip(rows, lines, strict=True) if not is_comment(line, delimiter, columns)]
    first = next((index for index, row in enumerate(rows) if _is_image(row.cells)), None)
    if first is None:
        return None
    # Of several lines above, the header has the most different words: the others are titles, groups or units.
    above = max((row.cells for row in reversed(rows[:first])), key=lambda cells: len(set(cells)), default=[])
    headings = above[: _extent(above).stop]
    if len(headings) == columns.stop - 1:
        headings.insert(0, "")  # R gives its row names no heading.
    if not columns.stop <= len(headings) <= len(rows[first].cells):
        return TableHead(delimiter, [], rows[first].line, columns)
    headed = range(min(columns.start, _extent(headings).start), len(headings))
    return TableHead(delimiter, headings, rows[first].line, headed)


def is_comment(line: Line, delimiter: str, columns: range) -> bool:
    """Say whether a line is a comment. One of pixels never is, even if it lacks a few, which must be reported."""
    if not line.may_be_comment:
        return False
    cells = split_cells(line.text, delimiter)
    return not (columns.stop / 2 < _extent(cells).stop <= columns.stop and _is_image(cells[:_FIRST_CELLS]))


def find_columns(
    head: TableHead, rows: Callable[[], Iterable[Line]], wanted: str | None, training: Columns | None
) -> Columns:
    """Find the pixels and the label, whose column `wanted` may name.

    A test file is read as its `training` file was, if it has that column.
    """
    pixels = _pixel_columns(head)
    beside = {head.headings[column]: column for column in head.columns if column not in pixels}
    named = {heading: column for heading, column in beside.items() if not ID_HEADING.fullmatch(heading)}
    if not flat_shape(len(pixels)) or (flat_shape(len(pixels) - 1) and not beside):
        if evident_heading(named, alone=False):
            raise InputError(f"Each image has {len(pixels):,} values, which make no square, in gray or in colour.")
        return _label_at_an_end(head, pixels, rows, wanted, training)
    if training:
        wanted = training.name if training.name in beside else evident_heading(named, alone=False)
    elif wanted is None:
        wanted = evident_heading(named, alone=True)
    if wanted is not None and wanted in beside:
        return Columns(pixels, beside[wanted], wanted)
    if training or not named:
        raise NoLabels(f"It has {len(pixels):,} pixels a row and no labels.")
    question = f"No column is headed “{wanted}”." if wanted else "Several columns could hold the labels."
    choices = {heading: f"“{heading}”: column {column + 1}" for heading, column in named.items()}
    raise ChoiceNeeded(question, "labels", choices)


def pixel_order(head: TableHead, columns: Columns) -> list[int] | None:
    """Return the order that the pixels' headings give, if they are out of it, as with pixel10 before pixel2."""
    headings = head.headings[columns.pixels.start : columns.pixels.stop]
    if len({_pattern(heading) for heading in headings}) != 1 or len(re.findall(r"\d+", headings[0])) != 1:
        return None
    order = sorted(range(len(headings)), key=lambda place: int(re.sub(r"\D", "", headings[place])))
    return None if order == sorted(order) else order


def _pattern(heading: str) -> str:
    """Return a heading with its numbers made alike, so that those of a series are equal."""
    return re.sub(r"\d+", "0", heading)


def _extent(cells: list[str]) -> range:
    filled = [index for index, cell in enumerate(cells) if cell]
    return range(filled[0], filled[-1] + 1) if filled else range(0)


def _is_image(cells: list[str]) -> bool:
    filled = sum(map(bool, cells))
    return filled > 4 and 2 * sum(map(is_number, cells)) > filled and not _are_column_numbers(cells)


def _are_column_numbers(cells: list[str]) -> bool:
    """Recognise the numbers that pandas gives unnamed columns. An index and a label may stand at either end."""
    inner = cells[2:-2] if len(cells) > 8 else cells[1:-1]
    return any(inner == [str(number) for number in range(start, start + len(inner))] for start in range(4))


def _pixel_columns(head: TableHead) -> range:
    """Leave out the columns at either end whose headings are not of a series, such as pixel0, pixel1 or 1x1, 1x2."""
    if not head.headings:
        return head.columns
    patterns = {column: _pattern(head.headings[column]) for column in head.columns}
    counts = Counter(patterns.values())
    inside = [column for column, pattern in patterns.items() if counts[pattern] >= 4] or [
        column
        for column in head.columns
        if not (ID_HEADING.fullmatch(head.headings[column]) or evident_heading([head.headings[column]], alone=False))
    ]
    return range(inside[0], inside[-1] + 1) if inside else head.columns


def _label_at_an_end(
    head: TableHead, span: range, rows: Callable[[], Iterable[Line]], wanted: str | None, training: Columns | None
) -> Columns:
    """Find the label in the first or the last column by its values, since no heading sets it apart."""
    bad_width = InputError(
        f"A row has {len(span):,} values, which are not a label and a square image, in gray or colour."
    )
    if not (flat_shape(len(span) - 1) or flat_shape(len(span) - 2)):
        raise NoLabels(f"It has {len(span):,} pixels a row and no labels.") if flat_shape(len(span)) else bad_width
    sample = _sample(rows(), head, [*span[:5], *span[-4:]])
    if _are_ids(sample[span[0]]):
        if flat_shape(len(span) - 2):
            span = span[1:]
        elif not _are_words(sample[span[-1]]):
            raise NoLabels(f"It has an id and {len(span) - 1:,} pixels a row, and no labels.")
    if not flat_shape(len(span) - 1):
        raise bad_width
    ends = {"first": Columns(span[1:], span[0], "first"), "last": Columns(span[:-1], span[-1], "last")}
    if training:
        return ends["first" if training.label < training.pixels.start else "last"]
    if wanted is None:
        wanted = _evident_end(sample, span)
    if wanted not in ends:
        choices = {end: f"the {end} column: {len(set(sample[ends[end].label]))} different values" for end in ends}
        raise ChoiceNeeded("The labels could be in the first column or in the last.", "labels", choices)
    return ends[wanted]


def _sample(rows: Iterable[Line], head: TableHead, columns: Sequence[int]) -> dict[int, list[str]]:
    """Return some cells of these columns, in order. They come from the whole file, which may be sorted by class."""
    chooser = random.Random(0)
    kept = []
    for seen, line in enumerate(rows):
        if seen < _SAMPLE_ROWS:
            kept.append(line)
        elif (place := chooser.randrange(seen + 1)) < _SAMPLE_ROWS:
            kept[place] = line
    sample: dict[int, list[str]] = {column: [] for column in columns}
    for line in sorted(kept):
        if len(cells := split_cells(line.text, head.delimiter)) >= head.columns.stop:
            for column, values in sample.items():
                values.append(cells[column])
    return sample


def _number(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _are_words(cells: list[str]) -> bool:
    return 2 * sum(map(is_number, cells)) < len(cells)


def _are_ids(cells: list[str]) -> bool:
    if len(cells) < 3 or len(set(cells)) < len(cells):
        return False
    numbers = list(map(_number, cells))
    rising = all(earlier < later for earlier, later in pairwise(numbers))
    return _are_words(cells) or (all(map(float.is_integer, numbers)) and (rising or len(cells) >= 100))


def _evident_end(sample: dict[int, list[str]], span: range) -> str | None:
    """Return the end that holds words, or the one that plainly holds no pixels while the other plainly does."""
    inward = {"first": span, "last": span[::-1]}
    if worded := [end for end, columns in inward.items() if _are_words(sample[columns[0]])]:
        return worded[0] if len(worded) == 1 else None
    # Where red, green and blue alternate, the next value of the same colour is three columns on.
    steps = (1,) if math.isqrt(len(span) - 1) ** 2 == len(span) - 1 else (1, 3)
    (least, _), (most, end) = sorted(
        (min(_unlikeness(sample[columns[0]], sample[columns[step]]) for step in steps), end)
        for end, columns in inward.items()
    )
    by_chance = 2 / math.sqrt(max(len(sample[span[0]]), 1))
    return end if least < max(_ALIKE, by_chance) and most > least + _MARGIN else None


def _unlikeness(cells: list[str], beside: list[str]) -> float:
    """Measure how little a column is like the pixels beside it, from 0 to 1: the Kolmogorov-Smirnov distance.

    A constant, fractions, and values that follow their neighbours are taken for pixels outright.
    """
    pairs = np.array([list(map(_number, cells)), list(map(_number, beside))])
    values, neighbours = pairs[:, np.isfinite(pairs).all(axis=0)]
    if len(np.unique(values)) < 2 or (values != values.round()).any():
        return 0
    if np.ptp(neighbours) and np.corrcoef(values, neighbours)[0, 1] > 0.5:
        return 0
    levels = np.union1d(values, neighbours)[:, None]
    return float(np.abs((values <= levels).mean(axis=1) - (neighbours <= levels).mean(axis=1)).max())
