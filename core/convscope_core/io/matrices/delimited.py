"""Reading a matrix from delimited text, such as CSV or what a spreadsheet copies."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import NO_NUMBERS, Row, is_number, read_rows
from convscope_core.io.matrices.lines import Line, find_delimiter, read_columns, split_cells
from convscope_core.io.matrices.readings import other_readings, which_reading
from convscope_core.io.matrices.tables import read_table
from convscope_core.util.errors import InputError

_MARKDOWN_RULE = re.compile(r" *\|? *:?--[-:| ]*")
_CELL_BREAK = re.compile(r"\s*,\s*|\s+")
_QUOTED_NUMBER = re.compile(r'"(\d+)"')
_COMMA_DECIMAL = re.compile(r"\s*-?(?:0|[1-9]\d*)(?:,\d+(?:[eE][-+]\d+)?)?\s*")
# No program writes a whole number as -0 or 05.
_SURELY_DECIMAL = re.compile(r"-0,|,0\d")


def read_delimited(text: str, *, from_spreadsheet: bool, table: str | None) -> Loaded:
    lines = [Line(number, line) for number, line in enumerate(text.split("\n"), 1) if line and not line.isspace()]
    if not lines:
        raise InputError(NO_NUMBERS)
    if len(lines) == 1 and ";" in text:
        number, line = lines[0]
        if not (from_spreadsheet and all(is_number(cell) for cell in split_cells(line, ";") if cell)):
            return read_rows([Row(number, split_typed(part)) for part in line.split(";") if part.strip()])
    if ";" in text and not any(";" in line.rstrip("; \t") for _, line in lines) and not from_spreadsheet:
        lines = [Line(number, line.rstrip("; \t")) for number, line in lines]  # MATLAB's rows, without the brackets.
    # With no semicolon in it, a column of decimals stays whole.
    delimiter = ";" if _is_decimal_column(lines, table) else find_delimiter(lines)
    # Programs put no space after a comma, and nor does a decimal have one.
    written = ", " if delimiter == "," and ", " in lines[-1].text else delimiter
    if '"' in text:
        table = table or _quoted_labels(lines, delimiter)
    elif table is None and lines[-1].number - lines[0].number == len(lines) - 1:
        with suppress(ValueError):
            values = read_columns([line.text for line in lines], delimiter, np.float64)
            has_counting_edge = any(np.array_equal(edge, np.arange(len(edge))) for edge in (values[0], values[:, 0]))
            if not (has_counting_edge or other_readings(values, written)):
                return Loaded(values)
    rows = [Row(number, split_cells(line, delimiter)) for number, line in lines if not _MARKDOWN_RULE.fullmatch(line)]
    return read_table(rows, written, table)


def split_typed(row: str) -> list[str]:
    """Split a row as programming languages write it, with commas or spaces."""
    row = row.strip().removesuffix(",").rstrip()
    if re.search(r"\d,\d", row) and re.search(r"\d +[-+]?\d", row):
        raise InputError(f"In “{row:.30}”, commas could part the values or mark decimals. Write decimals with a point.")
    return _CELL_BREAK.split(row) if row else []


def _is_decimal_column(lines: Sequence[Line], table: str | None) -> bool:
    """Recognise one column from a spreadsheet that writes 0,5, where its spelling rules out two columns."""
    if table in ("decimal-comma", "index", "both"):
        return table == "decimal-comma"
    texts = [line.text for line in lines]
    if not _COMMA_DECIMAL.fullmatch(texts[0]) and "," not in texts[0]:
        del texts[0]  # A heading.
    if len(texts) < 2 or not all(map(_COMMA_DECIMAL.fullmatch, texts)):
        return False
    if any(map(_SURELY_DECIMAL.search, texts)):
        return True
    uneven = len({"," in text for text in texts}) > 1
    if uneven and table is None:
        readings = ["decimal-comma", "header"] if texts[0].strip() == "0" else ["decimal-comma"]
        raise which_reading(readings, "Some rows have a comma and some have none. ")
    return uneven and table == "header"


def _quoted_labels(lines: list[Line], delimiter: str) -> str | None:
    """Return the reading that quotation marks show. R puts them round row and column numbers, which never repeat."""
    first, last = (line.text.rstrip(f"{delimiter} ") for line in (lines[0], lines[-1]))
    if last.endswith('"'):
        return None
    top = _QUOTED_NUMBER.findall(first)
    has_header = 0 < len(top) == len(set(top)) and not _QUOTED_NUMBER.sub("", first).strip(f'{delimiter}" ')
    is_row = not has_header and any(map(is_number, split_cells(first, delimiter)[-1:]))
    body = lines if is_row else lines[1:]
    side = {match[1] for line in body if (match := _QUOTED_NUMBER.match(line.text))}
    if 0 < len(side) == len(body):
        return "both" if has_header else "index"
    return "header" if has_header else None
