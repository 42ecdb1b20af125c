"""Reading a CSV file with one image a row: its pixels, and its label before or after them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from convscope_core.data.readers.columns import (
    Columns,
    NoLabels,
    TableHead,
    find_columns,
    is_comment,
    pixel_order,
    read_head,
)
from convscope_core.data.readers.labels import label_names, missing_marks
from convscope_core.data.readers.packed import unpacked
from convscope_core.data.readers.raw import RawDataset, Split
from convscope_core.data.readers.split_names import in_order_of_use, note_validation, split_of, train_and_test
from convscope_core.io.loaded import decoding, within
from convscope_core.io.matrices.cells import Row, read_rows
from convscope_core.io.matrices.lines import Line, filled_lines, read_columns, split_cells
from convscope_core.io.matrices.spelling import plain_characters
from convscope_core.io.text import open_text
from convscope_core.util.cancellation import report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

# The UCI repository names the splits so, as in optdigits.tra.
_SPLIT_SUFFIXES = {".tra": "train", ".tes": "test"}
ROW_SUFFIXES = (".csv", ".tsv", ".txt", ".arff", *_SPLIT_SUFFIXES)
_SPLIT_HEADINGS = ("usage", "split", "set")
_BLOCK = 500
# A table that lists image files is narrower than an image of 8 × 8.
_FEWEST_PIXELS = 64
# So many test images of a single class are placeholders, not labels.
_MANY_ALIKE = 10


def read_image_rows(chosen: Path, siblings: list[Path], labels: str | None) -> RawDataset:
    """Read the chosen file, and the other splits that lie beside it. `labels` names the column of labels."""
    split, family = _split_and_family(chosen)
    files: dict[str | None, Path] = {}
    for path in siblings:
        role, rest = _split_and_family(path)
        is_same_kind = path.suffix == chosen.suffix or {path.suffix, chosen.suffix} <= _SPLIT_SUFFIXES.keys()
        if role and rest == family and is_same_kind:
            files[role] = path
    if split is None and "train" in files:
        files.clear()  # The chosen file is then the whole, of which the others are parts.
    files[split] = chosen
    raw = RawDataset(family or chosen.resolve().parent.name)
    first, tests = in_order_of_use(files)
    with decoding(chosen.name):
        total = sum(files[role].stat().st_size for role in (first, *tests[:1]))
    done = held = 0

    def advance(characters: int, byte_count: int) -> None:
        nonlocal done, held
        done += characters
        held += byte_count
        check_memory(held * total // max(done, 1), "The images")
        report_progress(min(done, total), total)

    training, columns, uses = _read_file(files[first], labels, None, advance)
    raw.splits += _divided(training, uses, raw)
    if len(raw.splits) > 1:
        raw.skipped += [f"{files[role].name}: {files[first].name} has its own splits." for role in tests]
        tests.clear()
    if columns.name.casefold() != "label":
        place = f"the {columns.name} column" if columns.name in ("first", "last") else f"the column “{columns.name}”"
        raw.notes.append(f"the labels are {place}")
    while tests and len(raw.splits) == 1:
        try:
            raw.splits.append(_read_test_file(files[tests[0]], training, columns, advance))
        except NoLabels as error:
            raw.skipped.append(str(error))
            del tests[0]
    note_validation(tests, raw)
    return raw


def _divided(whole: Split, uses: list[str], raw: RawDataset) -> list[Split]:
    """Follow a column that gives each row's split, in words such as Training and PublicTest."""
    roles = {use: split_of(re.sub(r"(?=[A-Z][a-z])", " ", use))[0] for use in set(uses)}
    if "train" not in roles.values() or None in roles.values():
        return [whole]
    own = np.array([roles[use] for use in uses])
    chosen = train_and_test({role: own == role for role in roles.values()}, raw)
    return [Split(whole.images[rows], whole.labels[rows]) for rows in chosen]


def has_image_rows(path: Path) -> bool:
    """Say whether a table holds pixels, rather than listing image files."""
    with suppress(InputError), _open(path) as file:
        return len(_head_of(file).columns) >= _FEWEST_PIXELS
    return False


def _split_and_family(path: Path) -> tuple[str | None, str]:
    if split := _SPLIT_SUFFIXES.get(path.suffix.lower()):
        return split, path.stem
    split, rest = split_of(path.stem)
    return split, rest.strip("-_. ")


def _open(path: Path) -> TextIO:
    with decoding(path.name):
        return open_text(path)


def _lines(file: TextIO) -> Iterator[Line]:
    """Give the lines from the top. A file is opened once, since finding its encoding means reading much of it."""
    with decoding(Path(file.name).name):
        file.seek(0)
        yield from unpacked(filled_lines(file))


def _blocks(file: TextIO, head: TableHead) -> Iterator[list[Line]]:
    below = (line for line in _lines(file) if line.number >= head.first_line)
    rows = (line for line in below if not is_comment(line, head.delimiter, head.columns))
    while block := list(islice(rows, _BLOCK)):
        yield block


def _head_of(file: TextIO) -> TableHead:
    if head := read_head(_lines(file)):
        return head
    raise InputError("No row holds a label and pixels. If this lists image files, choose the folder that it is in.")


def _read_file(
    path: Path, labels: str | None, training: Columns | None, advance: Callable[[int, int], None]
) -> tuple[Split, Columns, list[str]]:
    """Return the images, where they were, and the cells of the column of splits if there is one."""

    def rows() -> Iterator[Line]:
        for block in _blocks(file, head):
            advance(0, 0)
            yield from block

    parts: list[Split] = []
    line_numbers: list[int] = []
    uses: list[str] = []
    with within(path.name), _open(path) as file:
        head = _head_of(file)
        columns = find_columns(head, rows, labels, training)
        order = pixel_order(head, columns)
        marked = [column for column, heading in enumerate(head.headings) if heading.casefold() in _SPLIT_HEADINGS]
        for block in _blocks(file, head):
            part = _read_bare(block, head, columns) or _read_with_care(block, head, columns)
            line_numbers += [line.number for line in block]
            if marked and marked[0] != columns.label:
                uses += [split_cells(line.text, head.delimiter)[marked[0]] for line in block]
            parts.append(part if order is None else part._replace(images=part.images[:, order]))
            advance(sum(len(line.text) for line in block), part.images.nbytes)
        split = Split(*map(np.concatenate, zip(*parts, strict=True)))
        _check_labelled(split.labels.tolist(), line_numbers, is_arff=path.suffix.lower() == ".arff")
        if training is None and len(np.unique(split.labels)) == len(split.labels) > 2:
            raise NoLabels(f"It has no labels: the column “{columns.name}” differs in every row, as an id does.")
    return split, columns, uses


def _check_labelled(labels: list[str], line_numbers: list[int], *, is_arff: bool) -> None:
    marks = missing_marks(labels) | ({"?"} if is_arff else set())
    missing = [number for number, label in zip(line_numbers, labels, strict=True) if label in marks]
    if len(missing) == len(labels):
        raise NoLabels("It has no labels: their column is empty.")
    if missing:
        raise InputError(f"Line {missing[0]} has no label.")


def _read_test_file(path: Path, training: Split, columns: Columns, advance: Callable[[int, int], None]) -> Split:
    split, *_ = _read_file(path, None, columns, advance)
    own, known = (set(label_names(each.labels, len(each.labels)).tolist()) for each in (split, training))
    if len(own) == 1 and len(split.labels) >= _MANY_ALIKE:
        raise NoLabels(f"{path.name} has no labels: every row has “{own.pop()}”.")
    if len(own) == len(split.labels) > 2 and not own <= known:
        raise NoLabels(f"{path.name} has no labels: that column differs in every row, as an id does.")
    return split


def _read_bare(block: list[Line], head: TableHead, columns: Columns) -> Split | None:
    """Read rows of plain numbers at speed. Return None if any needs more care."""
    delimiter = head.delimiter
    texts = [line.text.rstrip(f"{delimiter} ") for line in block]
    widths = {len(text.split()) if delimiter == " " else text.count(delimiter) + 1 for text in texts}
    if widths != {head.columns.stop}:
        return None
    with_points = texts if delimiter == "," else [text.replace(",", ".") for text in texts]
    for dtype in (np.uint8, np.float32):  # Bytes are the usual case, and much the faster.
        with suppress(ValueError):
            pixels = read_columns(with_points, delimiter, dtype, columns.pixels)
            labels = [_label_in(text, head, columns) for text in texts]
            return Split(pixels, np.array(labels)) if np.isfinite(pixels).all() else None
    return None


def _label_in(text: str, head: TableHead, columns: Columns) -> str:
    """Return a line's label, splitting off no more cells than it takes."""
    separator = None if head.delimiter == " " else head.delimiter
    if columns.label < columns.pixels.start:
        cell = text.split(separator, columns.label + 1)[columns.label]
    else:
        cell = text.rsplit(separator, head.columns.stop - columns.label)[1]
    return cell.strip(' "')


def _read_with_care(block: list[Line], head: TableHead, columns: Columns) -> Split:
    """Read cell by cell, as a matrix is read, to say where a fault lies."""
    span = columns.pixels
    rows = []
    labels = []
    for number, text in block:
        cells = split_cells(text, head.delimiter)
        if len(cells) < head.columns.stop or any(cells[head.columns.stop :]):
            count = max(len(cells) - head.columns.stop + len(span), 0)
            raise InputError(f"Line {number} has {count:,} pixels, but the first image has {len(span):,}.")
        rows.append(Row(number, list(map(plain_characters, cells[span.start : span.stop]))))
        labels.append(cells[columns.label])
    pixels = read_rows(rows, first_column=span.start + 1, decimal_comma=head.delimiter == ";").values
    if len(faults := np.argwhere(~np.isfinite(pixels))):
        index, column = faults[0]
        row = rows[index]
        raise InputError(f"Line {row.line}, column {span[column] + 1}: “{row.cells[column]}” is not a pixel value.")
    are_bytes = np.array_equal(pixels, pixels.round().clip(0, 255))
    return Split(pixels.astype(np.uint8 if are_bytes else np.float32), np.array(labels))
