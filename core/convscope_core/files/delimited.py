"""Reading rows of text whose cells are parted by tabs, semicolons, bars, commas or spaces."""

import csv
import re
from collections import Counter
from contextlib import suppress

import numpy as np

from convscope_core.errors import InputError
from convscope_core.files.cells import Row, is_number, read_rows
from convscope_core.files.loaded import Loaded
from convscope_core.files.tables import read_table

_DELIMITERS = "\t;|, "
_RUN_TOGETHER = re.compile(r"[-+\d.,;|/\seE]*\d[-+.,;|/\seE]*")
_MARKDOWN_RULE = re.compile(r" *\|? *:?--[-:| ]*")
_CELL_BREAK = re.compile(r"\s*,\s*|\s+")


def read_delimited(text: str, *, from_spreadsheet: bool) -> Loaded:
    lines = text.split("\n")
    filled = [(number, line) for number, line in enumerate(lines, 1) if line and not line.isspace()]
    if len(filled) == 1 and ";" in text:
        number, line = filled[0]
        if not (from_spreadsheet and all(is_number(cell) for cell in _split(line, ";") if cell)):
            return read_rows([Row(number, split_typed(part)) for part in line.split(";") if part.strip()])
    if ";" in text and not any(";" in line.rstrip("; \t") for _, line in filled) and not from_spreadsheet:
        filled = [(number, line.rstrip("; \t")) for number, line in filled]  # MATLAB's rows, without the brackets.
    delimiter = _find_delimiter([line[:500] for _, line in filled[-20:]])
    if filled and filled[-1][0] - filled[0][0] == len(filled) - 1:
        with suppress(ValueError):  # Bare numbers need none of the care below, and large files are of this kind.
            separator = None if delimiter == " " else delimiter
            if filled[0][1]:
                return Loaded(np.loadtxt([line for _, line in filled], delimiter=separator, comments=None, ndmin=2))
    rows = [Row(number, _split(line, delimiter)) for number, line in filled if not _MARKDOWN_RULE.fullmatch(line)]
    return read_table(rows, decimal_comma=delimiter == ";")


def split_typed(row: str) -> list[str]:
    """Split a row as programming languages write it, with commas or spaces."""
    row = row.strip().removesuffix(",").rstrip()
    if re.search(r"\d,\d", row) and re.search(r"\d +[-+]?\d", row):
        raise InputError(f"In “{row:.30}”, commas could part the values or mark decimals. Write decimals with a point.")
    return _CELL_BREAK.split(row) if row else []


def _split(line: str, delimiter: str) -> list[str]:
    if '"' not in line:
        return line.split() if delimiter == " " else list(map(str.strip, line.split(delimiter)))
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"The quotation marks in “{line:.30}” do not pair up.") from error


def _find_delimiter(lines: list[str]) -> str:
    """Let each line vote for the first delimiter that parts it into whole numbers and words."""
    votes: Counter[str] = Counter()
    for line in lines:
        # Between tabs, a space or comma is part of a cell: splitting there would hide a hole or invent a column.
        for delimiter in "\t;|," if "\t" in line.strip() else _DELIMITERS:
            cells = _split(line, delimiter)
            others = [cell for cell in cells if not is_number(cell)]
            if len(cells) > max(1, len(others)) and not any(map(_RUN_TOGETHER.fullmatch, others)):
                votes[delimiter] += len(cells) - len(others)
                break
    if votes:
        return max(_DELIMITERS, key=lambda delimiter: votes[delimiter])
    return next((delimiter for delimiter in _DELIMITERS if lines and delimiter in lines[-1].strip()), ",")
