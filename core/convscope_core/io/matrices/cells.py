"""Turning written cells into numbers, and saying where one is wrong."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.spelling import plain_characters
from convscope_core.util.errors import InputError

_DECIMAL = r"[-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[-+]?\d+)?"
_WORD_VALUES = {"true": "1", "false": "0", "na": "nan", "<na>": "nan"}
_NUMBER = re.compile(
    rf"({_DECIMAL}|[-+]?(?:nan|inf|infinity)|true|false|(?-i:NA|<NA>))(?:/({_DECIMAL})| ?(%))?", re.I | re.ASCII
)
_COMMA_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_POINT_OR_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")
_GROUPED = re.compile(r"[-+]?\d{1,3}([,.' ]\d{3})+([.,]\d+)?")
DATE = re.compile(r"\d+-[A-Za-z]{3}\b.*|[A-Z][a-z]{2}-\d+|\d+[-/.]\d+[-/.]\d{4}|\d{4}-\d\d-\d\d.*")
ABBREVIATED = (
    "“...” stands for values that were left out of the print. "
    "Print the array in full, for instance with print(x.tolist()), or save it with np.save."
)
HOLE_HINT = "Write nan where there is no value."
NO_NUMBERS = "There are no numbers in it."


class Row(NamedTuple):
    """The cells of a row as they were written, and the number of their line."""

    line: int
    cells: list[str]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def parse_number(text: str) -> float:
    """Read one typed cell, such as 0.5, 0,5, −1/9 or 1e-3."""
    return _value(plain_characters(text).strip(), decimal_comma=False)


def read_rows(rows: Sequence[Row], *, first_column: int = 1, decimal_comma: bool = False) -> Loaded:
    """Return rows of cells as a matrix. `decimal_comma` says that 1,234 is known to be less than two."""
    if not any(row.cells for row in rows):
        raise InputError(NO_NUMBERS)
    with_commas = [cell for row in rows if "," in "".join(row.cells) for cell in row.cells if "," in cell]
    has_decimal_comma = any(is_number(cell) and not _COMMA_OR_THOUSANDS.fullmatch(cell) for cell in with_commas)
    fractions: dict[str, None] = {}

    def value(line: int, column: int, cell: str) -> float:
        try:
            if has_decimal_comma and _POINT_OR_THOUSANDS.fullmatch(cell):
                raise _ambiguous(cell)
            number = _value(cell, decimal_comma or has_decimal_comma)
        except InputError as error:
            raise InputError(f"Line {line}, column {column}: {error}") from None
        if "/" in cell:
            fractions[cell.removeprefix("+").replace(",", ".")] = None
        return number

    def values(row: Row) -> list[float]:
        if not has_decimal_comma:
            try:
                return list(map(float, row.cells))
            except ValueError:
                pass
        return [value(row.line, column, cell) for column, cell in enumerate(row.cells, first_column)]

    # Cells come before lengths: a typo or an abbreviation often makes a row ragged, and is the better explanation.
    numbers = [np.array(values(row)) for row in rows]
    _check_lengths(rows)
    return Loaded(np.array(numbers), fractions=tuple(fractions))


def _check_lengths(rows: Sequence[Row]) -> None:
    usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    model = next(index for index, row in enumerate(rows, 1) if len(row.cells) == usual)
    for index, (line, cells) in enumerate(rows, 1):
        if len(cells) != usual:
            count = f"{len(cells)} values" if len(cells) != 1 else "1 value"
            hint = f" {HOLE_HINT}" if len(cells) < usual else ""
            raise InputError(f"Line {line}: row {index} has {count}, but row {model} has {usual}.{hint}")


def _value(cell: str, decimal_comma: bool) -> float:
    match = _NUMBER.fullmatch(cell)
    if match is None:
        raise InputError(_fault(cell))
    if not decimal_comma and _COMMA_OR_THOUSANDS.fullmatch(cell):
        raise _ambiguous(cell)
    written, below, percent = match.groups()
    divisor = 100 if percent else float((below or "1").replace(",", "."))
    if divisor == 0:
        raise InputError(f"“{cell}” divides by zero.")
    written = written.lower().replace(",", ".")
    return float(_WORD_VALUES.get(written, written)) / divisor


def _ambiguous(cell: str) -> InputError:
    whole, part = re.split("[.,]", cell)
    return InputError(f"“{cell}” could be a decimal or a number of thousands. Write {whole}.{part}0 or {whole}{part}.")


def _fault(cell: str) -> str:
    """Return the message for a cell that is not a number."""
    if not cell:
        return f"A value is missing. {HOLE_HINT}"
    if cell in ("...", ".."):
        return ABBREVIATED
    if _GROUPED.fullmatch(cell):
        return f"“{cell}” seems to have thousands separators. Write it without them."
    if DATE.fullmatch(cell):
        return f"“{cell:.30}” is a date. Spreadsheets turn fractions into dates: type =1/9 there, not 1/9."
    if cell.startswith("="):
        return f"The formula “{cell:.30}” has no stored result. Open and save the file in a spreadsheet."
    shown = cell[:30] if cell.isprintable() else repr(cell[:30])[1:-1]
    return f"“{shown}” is not a number."
