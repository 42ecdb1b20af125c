"""Reading a matrix from text, whether it was saved, pasted or typed."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.brackets import read_bracketed
from convscope_core.io.matrices.cells import parse_number
from convscope_core.io.matrices.delimited import read_delimited
from convscope_core.io.matrices.factors import apply_surroundings
from convscope_core.io.matrices.latex import read_latex
from convscope_core.io.matrices.printed import read_printed, without_print_marks
from convscope_core.io.matrices.readings import check_reading
from convscope_core.io.matrices.spelling import blanked, plain_characters, without_comments
from convscope_core.util.arrays import shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_TEXT_BYTES

__all__ = ["check_text_size", "parse_matrix", "parse_number"]

_CHANNEL = re.compile(r"^(?:[#%] *)?(?:[Cc]hannel \d+:?[,;\t ]*|\w*\(:,:,\d+\) = *|, , \d+ *)$", re.MULTILINE)
_MATLAB_COLUMNS = re.compile(r"^ *Columns? \d+(?: (?:through|and) \d+)?:? *$", re.MULTILINE)
_MATLAB_PREAMBLE = re.compile(r"(?:>>.*\n)?\s*(?:\w+ *=(?![^\n]*[\[({\\])\s*)?(?:([\d.]+e[-+]\d+) \*(?= *\n))?")
_TABLE_ROW = re.compile(r"\n[ \t,;]*[-+]?\.?\d")


def check_text_size(byte_count: int) -> None:
    if byte_count > MAX_TEXT_BYTES:
        megabytes = max(byte_count, MAX_TEXT_BYTES + 10**5) / 10**6  # Never rounded down to the limit itself.
        raise InputError(
            f"The text is {megabytes:,.1f} MB; the limit is {MAX_TEXT_BYTES // 10**6} MB. Save it as .npy."
        )


def parse_matrix(text: str, *, from_spreadsheet: bool = False, table: str | None = None) -> Loaded:
    """Return float64 values with two or more axes.

    On a single line a semicolon ends a row, so 1;2;1 is a column, unless the text is known to be `from_spreadsheet`.
    `table` is one of the readings, for a table that has several.
    """
    check_reading(table)
    check_text_size(len(text))
    text = plain_characters(text)
    if "`" in text:
        text = re.sub(r"```[a-z]*|`", "", text)  # Markdown's marks for code.
    read = partial(_read_block, from_spreadsheet=from_spreadsheet, table=table)
    channels = _read_blocks(text, _CHANNEL, read) if "hannel " in text or "(:,:," in text or ", , " in text else []
    if not channels:
        return read(text)
    for number, channel in enumerate(channels, 1):
        if channel.values.shape != channels[0].values.shape:
            this, first = shape_text(channel.values.shape), shape_text(channels[0].values.shape)
            raise InputError(f"Channel {number} is {this}, but channel 1 is {first}.")
    return Loaded(np.stack([channel.values for channel in channels]), fractions=_all_fractions(channels))


def _read_blocks(text: str, heading: re.Pattern[str], read: Callable[[str], Loaded]) -> list[Loaded]:
    """Read the text under each heading."""
    introduction, *parts = heading.split(text)
    if parts and _TABLE_ROW.search("\n" + introduction):
        raise InputError("There are values above the first block's heading. Give every block a heading.")
    blocks = []
    lines_above = introduction.count("\n")
    for part in parts:
        try:
            blocks.append(read(part))
        except InputError:
            read("\n" * lines_above + part)  # Fails again, now with the line numbers of the whole text.
            raise
        lines_above += part.count("\n")
    return blocks


def _all_fractions(parts: list[Loaded]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(fraction for part in parts for fraction in part.fractions))


def _read_block(text: str, from_spreadsheet: bool, table: str | None) -> Loaded:
    """Read one channel, or a whole matrix, with the reader for its notation."""
    text = without_print_marks(text)
    if ("\\" in text and re.search(r"\\begin\{|\\\\\s|&.*\\\\", text)) or re.match(r"\s*[-+\d./]+ *&", text):
        return read_latex(text)
    text = without_comments(text)
    if "{" in text:
        text = re.sub(r"(?:\[\d*\]){1,4}(?= *=)", "", text)  # The sizes in C's k[3][3] = {...}.
    if "[" not in text:
        if "{" in text and text.rstrip("; \n").endswith("}"):
            text = text.replace("{", "[").replace("}", "]")
        elif re.match(r"\s*\(", text) and text.rstrip().endswith(")"):
            text = text.replace("(", "[").replace(")", "]")
    # Brackets with rows of numbers below them are only part of a header, as in "width [mm]".
    if "[" in text and ("]" not in text or not _TABLE_ROW.search(text, text.rfind("]"))):
        return read_bracketed(text)
    return read_printed(text) or _read_display(text, from_spreadsheet, table)


def _read_display(text: str, from_spreadsheet: bool, table: str | None) -> Loaded:
    """Read a table, allowing for how MATLAB displays one: a name, a common factor, and columns in groups."""
    preamble = _MATLAB_PREAMBLE.match(text)
    assert preamble is not None  # Every part of it is optional.
    if preamble[0].strip():
        text = blanked(preamble) + text[preamble.end() :]
    read = partial(read_delimited, from_spreadsheet=from_spreadsheet, table=table)
    read_group = partial(read, table="plain")  # MATLAB labels no rows or columns.
    groups = _read_blocks(text, _MATLAB_COLUMNS, read_group) if "Columns " in text else []
    groups = groups or [read(text)]
    if len({len(group.values) for group in groups}) > 1:
        raise InputError("The groups of columns have different numbers of rows.")
    loaded = groups[0]
    if len(groups) > 1:
        loaded = replace(loaded, values=np.hstack([group.values for group in groups]), fractions=_all_fractions(groups))
    return apply_surroundings(loaded, preamble[1] or "", "")
