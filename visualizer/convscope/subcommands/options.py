"""Argument types for the options that describe a window."""

import re
from argparse import ArgumentTypeError

from convscope_core.window import PADDING_NAMES, Padding, Pair


def pair(text: str) -> Pair:
    match _whole_numbers(text):
        case [both]:
            return both, both
        case [rows, columns]:
            return rows, columns
    raise ArgumentTypeError(f"expected a whole number or ROWS,COLUMNS, not {text!r}")


def padding(text: str) -> Padding:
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
