"""Reading a CSV file with one image a row: its label, then its pixels."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from convscope_core.arrays import Array
from convscope_core.errors import InputError
from convscope_core.files.cells import is_number
from convscope_core.files.data.found import Found, Progress, Split, split_of, train_and_test
from convscope_core.files.data.pixels import flat_shape
from convscope_core.files.loaded import decoding, within
from convscope_core.limits import check_memory

_LABEL_HEADINGS = ("label", "labels", "class", "target", "y", "digit", "character")
_BLOCK = 500
# Neither blank nor a comment. Excel's #N/A starts no comment.
_FILLED = re.compile(r'(?!#(?![A-Z/0]+[!?]|N/A))[\s,;|"]*[^\s,;|"]')
_MISSING = re.compile(r"|nan|n/a|null|[-+]?inf(?:inity)?|#.+", re.IGNORECASE)
_Line = tuple[int, str]


class _NoLabels(InputError):
    """The rows hold pixels alone, as the test file of a competition does."""


def read_rows(chosen: Path, siblings: list[Path], progress: Progress) -> Found:
    split, family = _split_and_family(chosen)
    files = {
        role: path
        for path in siblings
        for role, rest in [_split_and_family(path)]
        if role and rest == family and path.suffix == chosen.suffix
    }
    if split is None and "train" in files:
        files.clear()  # The chosen file is then the whole, of which the others are parts.
    found = Found(family or chosen.resolve().parent.name)
    paths = train_and_test(files | {split: chosen}, found)
    with decoding(chosen.name):
        total = sum(path.stat().st_size for path in paths)
    done = held = 0
    for path in paths:
        blocks = []
        try:
            for block, characters in _blocks(path):
                blocks.append(block)
                done, held = done + characters, held + block.images.nbytes
                check_memory(held * total // done, path.name)
                progress(min(done, total), total)
        except _NoLabels as error:
            if not found.splits:
                raise
            found.skipped.append(str(error))
        else:
            found.splits.append(Split(*map(np.concatenate, zip(*blocks, strict=True))))
    return found


def _split_and_family(path: Path) -> tuple[str | None, str]:
    split, rest = split_of(path.stem)
    return split, rest.strip("-_. ")


def _blocks(path: Path) -> Iterator[tuple[Split, int]]:
    """Give a few hundred rows at a time, with the number of characters that they took."""
    with decoding(path.name), path.open(encoding="utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if _FILLED.match(line))
        try:
            with within(path.name):
                first, delimiter, width, label_last = _first_row(lines)
            if flat_shape(width) and not flat_shape(width - 1):
                raise _NoLabels(f"{path.name} has {width:,} pixels a row and no labels.")
            rows = chain([first], lines)
            while block := list(islice(rows, _BLOCK)):
                with within(path.name):
                    parsed = _parse(block, delimiter, width, label_last)
                yield parsed, sum(len(line) for _, line in block)
        except UnicodeDecodeError as error:
            raise InputError(f"{path.name} is not UTF-8 text. Save it as “CSV UTF-8”.") from error


def _cells(line: str, delimiter: str) -> list[str]:
    row = line.rstrip().rstrip(delimiter)
    return [cell.strip() for cell in next(csv.reader([row], delimiter=delimiter, skipinitialspace=True))]


def _first_row(lines: Iterator[_Line]) -> tuple[_Line, str, int, bool]:
    """Pass titles and the header. Return the first image's line, its delimiter and width, and where the label is."""
    label_last = False
    for number, line in islice(lines, 20):
        delimiter = next((mark for mark in "\t;|," if line.count(mark) >= 4), " ")
        cells = _cells(line, delimiter)
        numbers = sum(is_number(cell.replace(",", ".")) for cell in cells)
        # pandas numbers the columns that have no names.
        counts_up = any(cells[1:-1] == [str(n) for n in range(start, start + len(cells) - 2)] for start in (0, 1, 2))
        if len(cells) > 4 and 2 * numbers > len(cells) and not counts_up:
            return (number, line), delimiter, len(cells), label_last
        label_last = cells[-1].lower() in _LABEL_HEADINGS and cells[0].lower() not in _LABEL_HEADINGS
    raise InputError("No row holds a label followed by pixels.")


def _parse(block: list[_Line], delimiter: str, width: int, label_last: bool) -> Split:
    labels, rows = [], []
    for number, line in block:
        row = line.rstrip().rstrip(delimiter)
        if '"' in row or label_last or delimiter == " ":
            cells = _cells(row, delimiter)
            label, row = cells.pop(-label_last), delimiter.join(cells)
        else:
            label, _, row = row.partition(delimiter)
        if _MISSING.fullmatch(label.strip()):
            raise InputError(f"Line {number} has no label.")
        if (count := row.count(delimiter) + 1 if row else 0) != width - 1:
            raise InputError(f"Line {number} has {count:,} pixels, but the first image has {width - 1:,}.")
        labels.append(label.strip())
        rows.append(row if delimiter == "," else row.replace(",", "."))
    if (pixels := _numbers(rows, delimiter)) is not None:
        return Split(pixels, np.array(labels))
    number, row = next((n, row) for (n, _), row in zip(block, rows, strict=True) if _numbers([row], delimiter) is None)
    column, cell = next(
        (column, cell)
        for column, cell in enumerate(row.split(delimiter), 2 - label_last)
        if not cell.strip() or _numbers([cell], delimiter) is None
    )
    fault = f"“{cell:.30}” is not a pixel value" if cell.strip() else "a pixel is missing"
    raise InputError(f"Line {number}, column {column}: {fault}.")


def _numbers(rows: list[str], delimiter: str) -> Array | None:
    for dtype in (np.uint8, np.float32):  # Bytes are the usual case, and much the faster.
        with suppress(ValueError):
            values: Array = np.loadtxt(rows, dtype, delimiter=delimiter, comments=None, ndmin=2)
            return values if np.isfinite(values).all() else None
    return None
