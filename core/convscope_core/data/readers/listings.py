"""Reading a table that lists image files and their classes, such as labels.csv."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from convscope_core.data.readers.labels import evident_heading, folded, missing_marks
from convscope_core.data.readers.split_names import split_of
from convscope_core.io.loaded import decoding
from convscope_core.io.loading import IMAGE_SUFFIXES
from convscope_core.io.matrices.lines import Line, filled_lines, find_delimiter, split_cells
from convscope_core.io.text import open_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_TEXT_BYTES

TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
# What a competition gives as an example of answers looks just like labels, and is all zeros or halves.
ANSWERS = re.compile(r"submi|predict|(?<![a-z])sample[-_ ]?(?:sub|out)", re.IGNORECASE)
ONE_HOT = "one-hot"
_LONGEST_LINE = 1500
"""The most characters in a listing's mean line. Longer ones hold pixels, which would take far more memory as cells."""
_KEY_COLUMNS = 8
"""How many columns from the left may hold the images' names."""

_Index = Mapping[tuple[str, ...], Path | None]


class Listing(NamedTuple):
    """A table that says something of each of some image files."""

    path: Path
    columns: dict[str, list[tuple[Path, str]]]
    """For each heading, the images and their cells. An image may come more than once."""


def read_listing(path: Path, splits: list[list[Path]]) -> Listing | None:
    """Read a table, or return None if it does not list these images. A name in several splits means the first's."""
    with decoding(path.name):
        if ANSWERS.search(path.stem) or path.stat().st_size > MAX_TEXT_BYTES:
            return None
        try:
            with open_text(path) as file:
                lines = list(filled_lines(file))
            if sum(len(line.text) for line in lines) > _LONGEST_LINE * len(lines):
                return None
            rows = _rows(lines)
        except InputError:
            return None  # Any stray file may lie beside the images.
    if not rows or (width := len(rows[0])) < 2:
        return None
    index = _index(splits)
    named = [[_image_named(row[column], index) for row in rows] for column in range(min(width, _KEY_COLUMNS))]
    enough = max(min(len(rows) - 1, sum(map(len, splits))) / 2, 2)
    keys = [column for column, images in enumerate(named) if len(set(images) - {None}) >= enough]
    if not keys:
        return None
    first_image = min(next(place for place, image in enumerate(named[key]) if image) for key in keys)
    header = _header(rows[:first_image])
    headings = header or [f"column-{column + 1}" for column in range(width)]
    # Row numbers also pass for the names of images that are numbered.
    key = max(keys, key=lambda key: (_is_file_name(rows[-1][key]), bool(headings[key]), len(set(named[key]))))
    listed = [(image, row) for image, row in zip(named[key], rows, strict=True) if image]
    others = [column for column in range(width) if column != key and headings[column]]
    if header and _are_one_hot([[row[column] for column in others] for _, row in listed]):
        hot = [(image, headings[column]) for image, row in listed for column in others if row[column][0] == "1"]
        return Listing(path, {ONE_HOT: hot})
    columns = {}
    for column in others:
        marks = missing_marks(row[column] for _, row in listed)
        columns[headings[column]] = [(image, row[column]) for image, row in listed if row[column] not in marks]
    return Listing(path, columns)


def classes_listed(listings: list[Listing], heading: str) -> dict[Path, str]:
    """Return each image's class from the columns with this heading. Refuse an image that has two."""
    classes: dict[Path, str] = {}
    for listing in listings:
        for image, name in listing.columns.get(heading, []):
            if classes.setdefault(image, name) != name:
                both = f"both “{classes[image]}” and “{name}”"
                raise InputError(f"{listing.path.name} lists {image.name} as {both}. Give each image one class.")
    return classes


def _rows(lines: list[Line]) -> list[list[str]]:
    """Return the rows, all of one width, without comments and titles."""
    sure = [line for line in lines if not line.may_be_comment]
    last = (sure if len(sure) > 1 else lines)[-20:]  # A line on its own may be only a title.
    delimiter = find_delimiter(last)
    width = max((len(split_cells(line.text, delimiter)) for line in last), default=0)
    cells = ((line, split_cells(line.text, delimiter)) for line in lines)
    rows = (row for line, row in cells if len(row) == width or not line.may_be_comment)
    return [[*row, *[""] * width][:width] for row in rows if sum(map(bool, row)) > 1]


def _is_file_name(cell: str) -> bool:
    return cell.lower().endswith(IMAGE_SUFFIXES)


def _parts(name: str) -> tuple[str, ...]:
    """Return the parts of a path, without case or an image's suffix."""
    name = name.rpartition(".")[0] if _is_file_name(name) else name
    return tuple(re.split(r"[/\\]", folded(name)))


def _index(splits: list[list[Path]]) -> _Index:
    """Find an image by the end of its path. An ending that two images of one split share finds none."""
    index: dict[tuple[str, ...], Path | None] = {}
    for images in reversed(splits):
        own: dict[tuple[str, ...], Path | None] = {}
        for image in images:
            parts = _parts(str(image))
            for ending in {parts[-length:] for length in (1, 2, 3)}:
                own[ending] = None if ending in own else image
        index |= own
    return index


def _image_named(cell: str, index: _Index) -> Path | None:
    parts = _parts(cell)
    image = next((index[parts[-length:]] for length in (3, 2, 1) if parts[-length:] in index), None)
    if image and len(parts) > 1:
        # test/1.png is not train/1.png, even where the test images are missing.
        splits = {split_of(parts[-2])[0], split_of(image.parent.name)[0]} - {None}
        return image if len(splits) < 2 else None
    return image


def _header(above: list[list[str]]) -> list[str]:
    """Choose among the rows above the first image. The others are titles, or list images that are missing."""
    familiar = (row for row in above if evident_heading(row, alone=False))
    fullest = max(above, key=lambda row: len(set(row) - {""}), default=[])
    header = next(familiar, fullest)
    return [] if any(map(_is_file_name, header)) else header


def _are_one_hot(rows: list[list[str]]) -> bool:
    if len(rows[0]) < 2 or not set(chain.from_iterable(rows)) <= {"0", "1", "0.0", "1.0"}:
        return False
    return all(sum(cell[0] == "1" for cell in row) == 1 for row in rows)
