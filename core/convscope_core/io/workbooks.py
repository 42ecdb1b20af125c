"""Reading one sheet of an Excel workbook."""

import warnings
from contextlib import closing
from typing import BinaryIO

import openpyxl
from openpyxl.worksheet.formula import ArrayFormula, DataTableFormula

from convscope_core.io.choosing import choose
from convscope_core.io.loaded import Loaded, within
from convscope_core.io.matrices.cells import Row, is_number
from convscope_core.io.matrices.spelling import plain_characters
from convscope_core.io.matrices.tables import read_table
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_TEXT_BYTES

# As many as the largest text matrix can hold. A few far-flung cells can span many more.
MAX_CELLS = MAX_TEXT_BYTES // 2


def read_workbook(file: BinaryIO, name: str, sheet: str | None, table: str | None) -> Loaded:
    sheets = _sheets(file, name, results=False)
    if any(cell.startswith("=") for rows in sheets.values() for row in rows for cell in row.cells):
        # A formula that was never calculated stays, to be refused: as a blank it could be trimmed off unnoticed.
        for title, results in _sheets(file, name, results=True).items():
            for row, result in zip(sheets[title], results, strict=True):
                row.cells[:] = [value or formula for formula, value in zip(row.cells, result.cells, strict=True)]
    counts = {title: sum(any(map(is_number, row.cells)) for row in rows) for title, rows in sheets.items()}
    choices = {title: f"{count} rows" if count > 1 else "1 row" for title, count in counts.items() if count}
    title = choose(name, "sheet", choices, sheet)
    with within(f"{name}, sheet “{title}”"):
        return read_table(sheets[title], "\t", table)


def _sheets(file: BinaryIO, name: str, *, results: bool) -> dict[str, list[Row]]:
    """Return each sheet's cells as text. A formula is given as written or, with `results`, as its stored value."""
    sheets: dict[str, list[Row]] = {}
    cell_count = 0
    with (
        warnings.catch_warnings(action="ignore"),  # They concern styles and extensions, never values.
        closing(openpyxl.load_workbook(file, read_only=True, data_only=results)) as book,
    ):
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # Some programs record a wrong size.
            rows = sheets[sheet.title] = []
            for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
                cell_count += len(values) or 10  # An empty row takes memory too.
                if cell_count > MAX_CELLS:
                    raise InputError(f"{name} spans too many cells; the limit is {MAX_CELLS:,}.")
                rows.append(Row(line, list(map(_text, values))))
    return sheets


def _text(value: object) -> str:
    # A formula that fills a range, as a spill does, is kept in the range's first cell.
    if isinstance(value, ArrayFormula):
        return value.text or "="
    if isinstance(value, DataTableFormula):
        return "=TABLE()"
    return "" if value is None else plain_characters(str(value)).strip()
