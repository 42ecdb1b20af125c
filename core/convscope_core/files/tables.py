"""Finding the matrix in a table, among its margins, titles, headers and row labels."""

import re
from itertools import groupby

from convscope_core.errors import InputError
from convscope_core.files.cells import DATE, NO_NUMBERS, Row, is_number, read_rows
from convscope_core.files.loaded import Loaded

# Slips of the finger, marks for missing values and formulas: these must be reported, never skipped as labels.
_FAILED_NUMBER = re.compile(r"[-+\d.,/ OoIl]+|(?i:n/?a|null|none)|[=#].+|-?(?:pi|sqrt\(.*)")
_WORDS = re.compile(r"^[^\W\d]|[^\W\d]{3}|\dx\d")
_INDEX_NAMES = ("", "index", "idx", "id", "row", "unnamed: 0")


def read_table(rows: list[Row], *, decimal_comma: bool = False) -> Loaded:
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
    if _is_numbered_header(body, margin):
        body, margin = body[1:], margin + 1
    elif _has_row_labels(body, headings[-1].cells[margin:] if headings else [], margin):
        margin += 1
    loaded = read_rows(
        [Row(line, cells[margin:]) for line, cells in body], first_column=margin + 1, decimal_comma=decimal_comma
    )
    _check_gaps(body, loaded.values.shape[1])
    return loaded


def _extent(cells: list[str]) -> int:
    return len(cells) - next(index for index, cell in enumerate(reversed(cells)) if cell)


def _is_word(cell: str) -> bool:
    return bool(_WORDS.search(cell)) and not (is_number(cell) or _FAILED_NUMBER.fullmatch(cell) or DATE.fullmatch(cell))


def _is_mostly_numbers(row: Row) -> bool:
    return sum(map(is_number, row.cells)) >= max(1, sum(map(_is_word, row.cells)))


def _is_prose(row: Row, width: int) -> bool:
    """Tell a title, header or footnote from a row of the matrix that has a typo in it."""
    words, numbers = list(filter(_is_word, row.cells)), sum(map(is_number, row.cells))
    if numbers and len(row.cells) == width:
        return sum(len(word) > 2 for word in words) > numbers
    return len(words) > numbers or (len(words) == numbers and _is_word(row.cells[0]))


def _counts_from(start: int, cells: list[str]) -> bool:
    return all(cell == str(number) for number, cell in enumerate(cells, start))


def _column(rows: list[Row], index: int) -> list[str]:
    return [row.cells[index] if index < len(row.cells) else "" for row in rows]


def _are_names(cells: list[str]) -> bool:
    return any(map(_is_word, cells)) and all(_is_word(cell) or cell in set("eIlOo") for cell in cells)


def _is_numbered_header(body: list[Row], margin: int) -> bool:
    """Recognise pandas' default labels: 0, 1, 2 along the top and down the side, with nothing in the corner."""
    if len(body) < 2:
        return False
    top, side = body[0].cells[margin:], _column(body[1:], margin)
    if top[0] == "":
        top = top[1:]
    return len(top) == len(body[1].cells) - margin - 1 > 0 and any(
        _counts_from(start, top) and (_counts_from(start, side) or _are_names(side)) for start in (0, 1)
    )


def _has_row_labels(body: list[Row], header: list[str], margin: int) -> bool:
    side, width = _column(body, margin), len(body[0].cells) - margin
    if width < 2:
        return False
    if _are_names(side):
        return len(set(side)) == len(side) and (len(side) > 1 or bool(header))
    if len(header) == width and all(header[1:]) and header[0].lower() in _INDEX_NAMES:
        return not header[0] or _counts_from(0, side) or _counts_from(1, side)
    if len(header) == width - 1 > 1 and len(side) > 2 and _counts_from(0, side):
        raise InputError(
            f"Line {body[0].line}: the first column could be values or row numbers. "
            "Remove the row numbers, or the line of words above them."
        )
    return False


def _check_gaps(body: list[Row], width: int) -> None:
    """Blank lines are harmless, unless they could be missing values or the borders between channels."""
    runs = groupby(enumerate(body), lambda item: item[1].line - item[0])
    heights = [len(list(run)) for _, run in runs]
    if len(heights) == 1 or max(heights) == 1:
        return
    line = body[heights[0] - 1].line + 1
    if width == 1:
        raise InputError(f"Line {line}: a value is missing.")
    if len(set(heights)) == 1:
        raise InputError(
            f"Line {line} is blank, so this could be one matrix or {len(heights)} channels. "
            "Remove the blank lines, or put “channel 1”, “channel 2” and so on above the blocks."
        )
