"""What stands before and after a matrix: a name, a call such as np.array(, or a common factor such as 1/16."""

import re
from dataclasses import replace

import numpy as np

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import parse_number
from convscope_core.util.errors import InputError

_FACTOR = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?(?:/[\d.]+)?"
# Titles end in a letter or a colon, or start with a word. Other lines may be values, which must not be dropped.
_INTRODUCTION = re.compile(r"(?:\s*[A-Za-z]{2}[^\n=]*[\w:.]\n)*(?:.*[=:]|\s*>>>?)?(?:\s*[A-Za-z].*=)*")
# Only calls that keep their argument as it is: np.ones([3, 3]) is not the row 3, 3.
_CALL = re.compile(r"\b(?:\w+\.)*(?:\w{0,8}(?:[aA]rray|[tT]ensor)|[mM]atrix|constant|float\d*|single|double)\(")
_OPTION = re.compile(r", *(?:\w+ *= *(?:\([^()]*\)|[^,()]+)|(?:np|numpy|torch)\.\w+|float\b)|\.astype\([\w.'\"]+\)")
_BEFORE = re.compile(rf"(?:({_FACTOR}) ?(?:\.?\*|x)?)?")
_AFTER = re.compile(rf"(?:\.?([*/]) ?({_FACTOR}))? ?[;,.>]?")


def apply_surroundings(loaded: Loaded, before: str, after: str) -> Loaded:
    """Apply any common factor. Refuse all else that could change the values, such as a transpose."""
    before = _CALL.sub("", before)
    before = _tidy(_INTRODUCTION.sub("", before, count=1))
    after = _tidy(_OPTION.sub("", " ".join(after.split())))
    leading = _BEFORE.fullmatch(before)
    trailing = _AFTER.fullmatch(after)
    if leading is None:
        raise InputError(f"Cannot read “{before:.30}” before the matrix. Only a name or a factor may stand there.")
    if trailing is None:
        raise InputError(f"Cannot read “{after:.30}” after the matrix. Only a factor may stand there.")
    values = loaded.values
    for operator, factor in (("*", leading[1]), trailing.groups()):
        if factor:
            first, _, second = factor.partition("/")
            number = parse_number(first)
            divisor = parse_number(second or "1")
            if divisor == 0 or (operator == "/" and number == 0):
                raise InputError("The factor of the matrix divides by zero.")
            if operator == "/" and second:
                raise InputError(f"Write the divisor “{factor}” as one number.")
            with np.errstate(all="ignore"):
                values = values * number / divisor if operator == "*" else values / number
    return loaded if values is loaded.values else replace(loaded, values=values, fractions=())


def _tidy(text: str) -> str:
    return " ".join(re.sub(r"[()]", " ", text).split())
