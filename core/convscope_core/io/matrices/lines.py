"""Parting lines of text into cells at tabs, semicolons, bars, commas or spaces, for matrices and for data sets."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from convscope_core.io.matrices.cells import is_number
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

_DELIMITERS = "\t;|, "
_LOOKED_AT = 500
_RUN_TOGETHER = re.compile(r"[-+\d.,;|/\seE]*\d[-+.,;|/\seE]*")
_FILLED = re.compile(r'[\s,;|"]*[^\s,;|"]')
_ARFF_DECLARATION = re.compile(r"@(?:relation|attribute|data)\b", re.IGNORECASE)
# A mark that is a cell of its own is a heading or a label.
_COMMENT_MARK = re.compile(r"[#%](?![,;|\t])")


class Line(NamedTuple):
    """A line of text, with its number in the file."""

    number: int
    text: str

    @property
    def may_be_comment(self) -> bool:
        """Whether it starts with a comment's mark. Only the table's width tells one from a row labelled #1 or %50."""
        return bool(_COMMENT_MARK.match(self.text))


def filled_lines(file: Iterable[str]) -> Iterator[Line]:
    """Give a file's lines, except for those that are blank and ARFF's declarations."""
    for number, written in enumerate(file, 1):
        text = written.rstrip("\r\n").lstrip("\ufeff")
        if _FILLED.match(text) and not _ARFF_DECLARATION.match(text):
            yield Line(number, text)


def find_delimiter(lines: Sequence[Line]) -> str:
    """Return the delimiter. Each of the last lines votes for the first that parts it into numbers and words."""
    texts = [line.text[:_LOOKED_AT] for line in lines[-20:]]
    votes: Counter[str] = Counter()
    for text in texts:
        # Between tabs, a space or comma is part of a cell: splitting there would hide a hole or invent a column.
        for delimiter in "\t;|," if "\t" in text.strip() else _DELIMITERS:
            cells = split_cells(text, delimiter)
            if len(text) == _LOOKED_AT and len(cells) > 2:
                cells.pop()  # It was cut, perhaps to "1e-".
            others = [cell for cell in cells if not is_number(cell)]
            if len(cells) > max(1, len(others)) and not any(map(_RUN_TOGETHER.fullmatch, others)):
                votes[delimiter] += len(cells) - len(others)
                break
    if votes:
        return max(_DELIMITERS, key=lambda delimiter: votes[delimiter])
    return next((delimiter for delimiter in _DELIMITERS if texts and delimiter in texts[-1].strip()), ",")


def split_cells(text: str, delimiter: str) -> list[str]:
    if '"' not in text:
        return text.split() if delimiter == " " else list(map(str.strip, text.split(delimiter)))
    try:
        return [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"The quotation marks in “{text:.30}” do not pair up.") from error


def read_columns(texts: Sequence[str], delimiter: str, dtype: DTypeLike, columns: Sequence[int] | None = None) -> Array:
    """Read bare cells at speed, as large files need. Raises ValueError for a cell that needs more care."""
    separator = None if delimiter == " " else delimiter
    return np.loadtxt(texts, dtype, delimiter=separator, usecols=columns, quotechar='"', comments=None, ndmin=2)
