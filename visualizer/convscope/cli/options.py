"""Options that several commands share: how to read a file, and the types of those that describe a window."""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.readings import READINGS
from convscope_core.ops.geometry import PADDING_NAMES, Padding, Pair


def add_reading(parser: ArgumentParser) -> None:
    """Add the options that answer a ChoiceNeeded about the input."""
    add = parser.add_argument
    add("--layout", choices=("chw", "hwc"), help="where a 3-D input has its channels")
    add("--array", metavar="NAME", help="the array of an .npz, the sheet of an .xlsx, or a page's number")
    add("--table", choices=READINGS, help="which numbers of a table are labels, or that its commas mark decimals")


def reading(arguments: Namespace) -> dict[str, Any]:
    """Return the options of `add_reading` as keywords for `read`."""
    return {"layout": arguments.layout, "array": arguments.array, "table": arguments.table}


def pair(text: str) -> Pair:
    """Parse N or ROWS,COLUMNS."""
    match _whole_numbers(text):
        case [both]:
            return both, both
        case [rows, columns]:
            return rows, columns
    raise ArgumentTypeError(f"expected a whole number or ROWS,COLUMNS, not {text!r}")


def padding(text: str) -> Padding:
    """Parse a padding's name, or one, two or four numbers."""
    if text in PADDING_NAMES:
        return text
    match _whole_numbers(text):
        case [side]:
            return (side, side), (side, side)
        case [rows, columns]:
            return (rows, rows), (columns, columns)
        case [top, bottom, left, right]:
            return (top, bottom), (left, right)
    raise ArgumentTypeError(
        f"expected {', '.join(PADDING_NAMES)}, a whole number, ROWS,COLUMNS or TOP,BOTTOM,LEFT,RIGHT, not {text!r}"
    )


def _whole_numbers(text: str) -> list[int]:
    try:
        return [int(part) for part in re.split("[,x×]", text)]
    except ValueError:
        return []


def announce_reading(loaded: Loaded, chosen: str | None) -> None:
    """Say which page of a stack is used, unless it was asked for, and whether its values are scaled."""
    if (page := loaded.page) and page.count > 1 and chosen is None:
        print(f"Using {page.file_name}, {page}. Choose another with --array NUMBER.", file=sys.stderr)
    if loaded.scale_note:
        print(loaded.scale_note, file=sys.stderr)
