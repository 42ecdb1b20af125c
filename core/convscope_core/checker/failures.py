"""Telling someone where their code stopped."""

import linecache
import traceback
from collections.abc import Iterable
from pathlib import Path


def place_text(frames: Iterable[tuple[str, int]], theirs: Path | None) -> str:
    """Name the innermost line that is in their file or beside it. `frames` run from the outermost."""
    for file, line in reversed(list(frames)):
        if theirs and Path(file).parent == theirs.parent:
            source = linecache.getline(file, line).strip()
            return f" at {Path(file).name}, line {line}" + (f" ({source})" if source else "")
    return ""


def failure_text(error: BaseException, theirs: Path | None) -> str:
    """Return a sentence on an exception, and on where in their file it was raised."""
    frames = ((frame.filename, frame.lineno or 0) for frame in traceback.extract_tb(error.__traceback__))
    place = place_text(frames, theirs)
    if isinstance(error, SystemExit):
        return f"sys.exit was called{place}."
    if isinstance(error, EOFError):
        return f"input() was called{place}, but a check has no keyboard."
    return f"{type(error).__name__}{place}" + (f": {str(error).strip()}" if str(error) else ".")
