"""Writing a file so that it is either complete or untouched."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from convscope_core.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` if the block ends without an error."""
    target = Path(os.path.realpath(path))
    # Beside the target, since a rename is atomic only within one file system.
    draft = target.parent / f".convscope-{secrets.token_hex(6)}.part"
    try:
        replacing = _check_target(target, path)
        with draft.open("xb") as file:
            if replacing:
                with suppress(OSError):  # Some drives have no permissions to keep.
                    shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {(error.strerror or str(error)).lower()}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_writable(path: str | os.PathLike[str]) -> None:
    """Refuse now, and not after long work, a path that `atomic_write` would refuse."""
    target = Path(os.path.realpath(path))
    _check_target(target, path)
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: its folder is read-only.")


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
