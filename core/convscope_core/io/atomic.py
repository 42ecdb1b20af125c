"""Writing a file so that it is either complete or untouched."""

import io
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from convscope_core.util.cancellation import checkpoint
from convscope_core.util.errors import InputError

ABANDONED_SECONDS = 3600
"""The age at which a draft, the temporary file of a write, is taken to be left by a process that was killed."""
_DRAFT = ".convscope-{}.part"
PIECE_BYTES = 16_000_000


class _Draft(io.FileIO):
    """A file that is written in pieces with checkpoints between, whichever library does the writing."""

    def write(self, data: Any) -> int:
        checkpoint()
        return super().write(memoryview(data)[:PIECE_BYTES])


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn the system's refusal into an InputError."""
    try:
        yield
    except OSError as error:
        may_be_held = sys.platform == "win32" and isinstance(error, PermissionError)
        hint = " It may be open in another program." if may_be_held else ""
        raise InputError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.{hint}") from error


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` if the block ends without an error."""
    with writing(path):
        target = Path(os.path.realpath(path))
        replacing = _check_target(target, path)
        _remove_abandoned_drafts(target.parent)
        # Beside the target, since a rename is atomic only within one file system.
        draft = target.with_name(_DRAFT.format(secrets.token_hex(6)))
        try:
            # With "+", NumPy writes through Python. Otherwise it uses C's stdio, and can miss that the disk is full.
            with io.BufferedRandom(_Draft(draft, "x+")) as file:
                if replacing:
                    with suppress(OSError):  # Some drives have no permissions to keep.
                        shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            checkpoint()
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def _remove_abandoned_drafts(folder: Path) -> None:
    for draft in folder.glob(_DRAFT.format("*")):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now, and not after long work, a path that `atomic_write` would refuse."""
    with writing(path):
        target = Path(os.path.realpath(path))
        _check_target(target, path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")


def check_not_an_input(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse to write over a file that the work reads. The system says which are the same, whatever their names."""
    for source in inputs:
        try:
            is_same = Path(path).samefile(source)
        except (OSError, ValueError):  # One of them is no file.
            continue
        if is_same:
            raise InputError(f"Cannot write {path}: it would replace the input {source}. Choose another name.")


def _check_target(target: Path, path: str | os.PathLike[str]) -> bool:
    """Return whether the target exists. Refuse what a rename would wrongly replace."""
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if not target.exists():
        return False
    if not target.is_file():
        raise InputError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'not an ordinary file'}.")
    if not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only.")
    return True
