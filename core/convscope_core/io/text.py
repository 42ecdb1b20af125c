"""Opening a text file, whichever program saved it."""

from pathlib import Path
from typing import TextIO

from convscope_core.util.errors import InputError
from convscope_core.util.limits import MAX_TEXT_BYTES

# Left to choose among all code pages, the library takes a few short rows of digits for something exotic.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def open_text(path: Path) -> TextIO:
    """Return the file as a stream, since a data set may be too large to hold as text. Lines keep their own endings."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        data = file.read(MAX_TEXT_BYTES)
        if file.peek(1):
            data = _whole_characters(data)
    # Its measure of how much a text looks like prose misjudges digits and minus signs, so that is turned right down.
    match = from_bytes(data, cp_isolation=_ENCODINGS, steps=1, chunk_size=1, threshold=100).best()
    if match is None or "\0" in str(match):
        raise InputError("This is neither text nor a kind of image or array that can be read.")
    return path.open(encoding=match.encoding, newline="")


def _whole_characters(start: bytes) -> bytes:
    """Shorten the start of a file to where no encoding is inside a character: on four bytes, after two of ASCII."""
    ends = range(len(start) // 4 * 4, 0, -4)
    return start[: next((end for end in ends if start[end - 2 : end].isascii()), None)]
