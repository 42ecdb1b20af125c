"""Reading a table as pandas or R prints it: headings aligned over the columns, and a label before each row."""

import re
from dataclasses import replace

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import Row, is_number, read_rows
from convscope_core.util.errors import InputError

# R's [,2] over a column and [2,] before a row.
_R_POSITION = re.compile(r"(?<!\S)\[,\d+\](?!\S)|^ *\[\d+,\](?= +[-\w])", re.MULTILINE)
_R_VECTOR = re.compile(r"\s*\[1\] +[-\w]")
_R_OFFSET = re.compile(r"^ *\[\d+\] ", re.MULTILINE)
_R_COMMAND = re.compile(r"^>(?: *| [A-Za-z].*)$", re.MULTILINE)
# A frame's size, and the backslash that says that more columns follow below.
_PANDAS_MARKS = re.compile(r"^\[\d+ rows x \d+ columns\]$|(?<=  )\\$", re.MULTILINE)
_TWO_NUMBERS = re.compile(r"[-\d.]+ [-\d.]+")
_SERIES_FOOTER = re.compile(r"^(?:(?:Name|Length|Freq): .*, )?dtype: \w+\s*\Z", re.MULTILINE)


def without_print_marks(text: str) -> str:
    """Take out the brackets and backslashes that would pass for Python's or LaTeX's. Columns stay aligned."""
    if text.startswith("> "):
        text = _R_COMMAND.sub("", text)
    if _R_VECTOR.match(text):
        return " ".join(_R_OFFSET.sub("", text).split())
    if "[," in text or "[1,] " in text:
        text = _R_POSITION.sub(lambda match: match[0].translate(str.maketrans("[,]", "___")), text)
    return _PANDAS_MARKS.sub("", text) if " columns]" in text or "  \\\n" in text else text


def read_printed(text: str) -> Loaded | None:
    """Return the values, or None if the text is no such print. A wide table comes as several groups of columns."""
    if "dtype: " in text and _SERIES_FOOTER.search(text):
        lines = _filled(_SERIES_FOOTER.sub("", text))
        return read_rows([Row(number, cells[-1:]) for number, line in lines if len(cells := line.split()) > 1])
    groups: list[list[Row]] = []
    lines = _filled(text)
    start = next((index for index in range(min(len(lines), 5)) if _is_heading(lines, index)), None)
    if start is None or any(is_number(line.split()[-1]) for _, line in lines[:start]):
        return None
    count = 0
    for index, (number, line) in enumerate(lines[start:], start):
        if _is_heading(lines, index):
            groups.append([])
            count = _column_count(line, _first_row(lines, index))
        elif groups[-1] or len(line.split()) > 1:  # The index's own name has a line to itself.
            cells = line.split()
            groups[-1].append(Row(number, cells[-count:] if len(cells) > count else cells[1:]))
    parts = [read_rows(rows, first_column=2) for rows in groups]
    if len({len(part.values) for part in parts}) > 1:
        raise InputError("The groups of columns have different numbers of rows.")
    return replace(parts[0], values=np.hstack([part.values for part in parts]))


def _filled(text: str) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip() not in ("", ">>>")]


def _first_row(lines: list[tuple[int, str]], heading: int) -> str:
    return next((line for _, line in lines[heading + 1 : heading + 3] if len(line.split(maxsplit=1)) > 1), "")


def _is_heading(lines: list[tuple[int, str]], index: int) -> bool:
    _, line = lines[index]
    row = _first_row(lines, index)
    if not line.startswith("  ") or "\t" in line or not row or row[: _indent(line)].isspace():
        return False
    names = line.split()
    if len(names) == 1 and _TWO_NUMBERS.fullmatch(row):
        return False  # As likely a title, over a matrix of two columns.
    if all(map(is_number, names)) and not _count_up(names):
        return False
    return _column_count(line, row) > 0


def _column_count(heading: str, row: str) -> int:
    """Count the cells after the row's label, if each ends where a heading does."""
    names = list(re.finditer(r"\S+", heading))
    heading_ends = [name.end() for name in names]
    if names[-1][0].isdecimal():  # pandas pads its column numbers on the right, to the width of the longest.
        widest = max(len(name[0]) for name in names)
        padded = [[name.start() + width for name in names] for width in range(widest, widest + 3)]
        heading_ends = next((ends for ends in padded if ends[-1] == len(row.rstrip())), heading_ends)
    cell_ends = [match.end() for match in re.finditer(r"\S+", row) if match.end() > _indent(heading)]
    has_label = len(cell_ends) < len(row.split())
    aligned = cell_ends[-1:] == heading_ends[-1:] and set(cell_ends) <= set(heading_ends)
    return len(cell_ends) if has_label and aligned else 0


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _count_up(names: list[str]) -> bool:
    return names[0].isdecimal() and names == [str(int(names[0]) + step) for step in range(len(names))]
