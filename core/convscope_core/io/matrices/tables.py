"""Finding the matrix in a table, among its margins, titles, headers and row labels."""

import re
from itertools import groupby, takewhile

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import DATE, HOLE_HINT, NO_NUMBERS, Row, is_number, read_rows
from convscope_core.io.matrices.readings import is_spaced, other_readings, which_reading
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

# Slips of the finger, marks for missing values and formulas: these must be reported, never skipped as labels.
_FAILED_NUMBER = re.compile(r"[-+\d.,/ OoIl]+|(?i:n/?a|null|none)|[=#].+|-?(?:pi|sqrt\(.*)")
_WORDS = re.compile(r"^[^\W\d]|[^\W\d]{3}|\dx\d")
_INDEX_NAME = re.compile(r"|index|idx|id|row(?:[._ ]?names?)?|unnamed: 0(?:\.\d)?|\.\.\.1", re.IGNORECASE)
_WHOLE = re.compile(r"-?\d+")
_TYPED_CELLS = 50


def read_table(rows: list[Row], delimiter: str, table: str | None) -> Loaded:
    """Return the matrix in a table. `table` is one of the readings, for labels that are numbers and could be values."""
    filled = [Row(line, cells[: _extent(cells)]) for line, cells in rows if any(cells)]
    last = next((row for row in reversed(filled) if _is_mostly_numbers(row)), None)
    width = len(last.cells) if last else 0
    start = next((index for index, row in enumerate(filled) if not _is_prose(row, width)), len(filled))
    headings, body = filled[:start], filled[start:]
    if not body:
        raise InputError(f"Line {filled[0].line} holds words where numbers were expected." if filled else NO_NUMBERS)
    while len(body[-1].cells) < width and _is_prose(body[-1], width):
        body.pop()

    margin = min(next(index for index, cell in enumerate(row.cells) if cell) for row in body)
    body = [Row(line, cells[margin:]) for line, cells in body]
    header = headings[-1].cells[margin:] if headings else []
    if _is_numbered_header(body, table):
        header = ["", *body[0].cells[1 - len(body[1].cells) :]]
        body = body[1:]
    labels = _label_columns(body, header, delimiter, table)
    body = [Row(line, cells[labels:]) for line, cells in body]
    # A line of words may be a title that happens to have as many as there are columns.
    has_header = len(header) == labels + len(body[0].cells) > 1 and (delimiter != " " or labels > 0)
    if not has_header and (table in ("header", "both") or (table is None and _is_pandas_header(body, delimiter))):
        body = body[1:]
        has_header = True

    loaded = read_rows(body, first_column=margin + labels + 1, decimal_comma=delimiter == ";")
    _check_gaps(body, loaded.values.shape[1])
    if table is None and not has_header:
        _check_one_reading(body, loaded.values, delimiter, has_labels=labels > 0)
    return loaded


def _extent(cells: list[str]) -> int:
    """Return the length of a row without its empty cells at the end."""
    return len(cells) - next(index for index, cell in enumerate(reversed(cells)) if cell)


def _is_word(cell: str) -> bool:
    return bool(_WORDS.search(cell)) and not (is_number(cell) or _FAILED_NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _is_mostly_numbers(row: Row) -> bool:
    return sum(map(is_number, row.cells)) >= max(1, sum(map(_is_word, row.cells)))


def _is_prose(row: Row, width: int) -> bool:
    """Tell a title, header or footnote from a row of the matrix that has a typo in it."""
    words = list(filter(_is_word, row.cells))
    numbers = sum(map(is_number, row.cells))
    if numbers and len(row.cells) == width:
        return sum(len(word) > 2 for word in words) > numbers
    return len(words) > numbers or (len(words) == numbers and _is_word(row.cells[0]))


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index] if index < len(row.cells) else "" for row in rows]


def _are_names(cells: list[str]) -> bool:
    return any(map(_is_word, cells)) and all(_is_word(cell) or cell in set("eIlOo") for cell in cells)


def _are_keys(cells: list[str]) -> bool:
    """Say whether these could label rows, as numbers that were filtered or shuffled do."""
    return len(set(cells)) == len(cells) and all(cell.isdecimal() or DATE.fullmatch(cell) for cell in cells)


def _are_serial_names(cells: list[str]) -> bool:
    """Recognise names such as R's V1, V2, V3."""
    return len({cell.rstrip("0123456789") for cell in cells}) == 1 and all(cell[-1:].isdigit() for cell in cells)


def _is_numbered_header(body: list[Row], table: str | None) -> bool:
    """Recognise numbers along the top and labels down the side, around a corner that holds no number."""
    if len(body) < 2 or len(body[1].cells) < 2:
        return False
    first = body[0].cells
    side = _column(body[1:], 0)
    width = len(body[1].cells)
    corner, top = (first[0], first[1:]) if len(first) == width else ("", first)
    if len(top) != width - 1 or not (_INDEX_NAME.fullmatch(corner) or (_is_word(corner) and _are_keys(side))):
        return False
    if table in ("header", "index", "both") or any(_counts_from(n, top) and _counts_from(n, side) for n in (0, 1)):
        return True
    if not (_are_names(side) or _are_keys(side)):
        return False
    if (_counts_from(0, top) and len(first) == width) or (_are_names(side) and _are_keys(top)):
        return True
    if table is None and _are_keys(top) and (len(first) == width or _counts_from(0, top)):
        raise which_reading(["both"], f"Line {body[0].line}, column 1: ")
    return False


def _label_columns(body: list[Row], header: list[str], delimiter: str, table: str | None) -> int:
    """Count the columns that label the rows. pandas adds another each time that a table is read and saved again."""
    side = _column(body, 0)
    width = len(body[0].cells)
    if width < 2:
        return 0
    named = _are_names(side) and len(set(side)) == len(side) and (len(side) > 1 or bool(header))
    numbered = _counts_from(0, side) or _counts_from(1, side)
    full_header = len(header) == width and bool(header[-1])
    # R leaves the corner out, so that its header is one cell short.
    short_header = len(header) == width - 1 and all(header)
    if full_header and (not header[0] or (_INDEX_NAME.fullmatch(header[0]) and _are_keys(side))):
        return 1 + len(list(takewhile(lambda name: not name or name.startswith("Unnamed: 0"), header[1:-1])))
    if named or (short_header and _are_serial_names(header) and _are_keys(side)) or table in ("index", "both"):
        return 1
    if full_header:
        odd_one_out = _are_serial_names(header[1:]) and not _are_serial_names(header)
        counts_rows = len(side) > 2 and _counts_from(0, side) and not _are_serial_names(header)
        doubtful = counts_rows or (odd_one_out and numbered)
    elif delimiter == " " or width == 2:
        # These few words are more likely a title, so it takes more rows to raise a doubt.
        doubtful = short_header and numbered and len(side) > (2 if width == 2 else 1)
    else:
        doubtful = short_header and _are_keys(side)
    if doubtful and table is None:
        raise which_reading(["plain", "index"])
    return 0


def _are_floats(cells: list[str]) -> bool:
    """Recognise a writer that spells the value 3 as 3.0, and so would spell only a label as a bare 0."""
    return not any(map(_WHOLE.fullmatch, cells)) and any(re.search(r"\d[.,]0+$", cell) for cell in cells)


def _is_pandas_header(body: list[Row], delimiter: str) -> bool:
    """Recognise 0, 1, 2 above floats. Ask where a person could as well have typed it."""
    top = body[0].cells
    if len(top) < 2 or not _counts_from(0, top):
        return False
    below = [cell for row in body[1:] for cell in row.cells]
    if not _are_floats(below):
        return False
    # People type small matrices, often square ones, and pad with zeros to line the decimals up. pandas writes 3.0
    # beside 1.25.
    places = {len(re.split(r"[.,]", cell)[-1]) for cell in below}
    is_uneven = len(places) > 1 and not any(re.search(r"[.,]\d+0$", cell) for cell in below)
    is_written = len(below) > _TYPED_CELLS or (is_uneven and len(body) > len(top) > 2)
    if is_spaced(delimiter) or not is_written:
        raise which_reading(["plain", "header"])
    return True


def _check_one_reading(body: list[Row], values: Array, delimiter: str, *, has_labels: bool) -> None:
    """Ask which is meant, unless the cells that could be labels have decimal points."""
    top = body[0].cells
    side = _column(body, 0)
    is_numbered = _counts_from(0, side) and _are_floats([cell for row in body for cell in row.cells[1:]])
    readings = ["index"] if is_numbered and not is_spaced(delimiter) else other_readings(values, delimiter)
    cells = {"header": top, "index": side, "decimal-comma": top + side}
    possible = [reading for reading in readings if all(map(_WHOLE.fullmatch, cells[reading]))]
    if possible := [reading for reading in possible if reading == "header" or not has_labels]:
        raise which_reading(["plain", *possible])


def _check_gaps(body: list[Row], width: int) -> None:
    """Refuse blank lines where they could be missing values, or the borders between channels."""
    runs = groupby(enumerate(body), lambda item: item[1].line - item[0])
    heights = [len(list(run)) for _, run in runs]
    if len(heights) == 1 or max(heights) == 1:
        return
    line = body[heights[0] - 1].line + 1
    if width == 1:
        raise InputError(f"Line {line}: a value is missing. {HOLE_HINT}")
    if len(set(heights)) == 1:
        raise InputError(
            f"Line {line} is blank, so this could be one matrix or {len(heights)} channels. "
            "Remove the blank lines, or put “channel 1”, “channel 2” and so on above the blocks."
        )
