"""A copy of unsaved work, kept up in the background, for the next launch to offer back after a crash."""

import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs
from PySide6.QtCore import QLockFile, QObject, QTimer

from convscope.state.jobs import Worker
from convscope.state.session import Session
from convscope_core.document.project import Project
from convscope_core.formats.project_file import SUFFIX, save_project
from convscope_core.io.atomic import writing
from convscope_core.util.errors import InputError

PAUSE_MILLISECONDS = 1500
LONGEST_PAUSE_MILLISECONDS = 60_000
WRITING_SHARE = 0.02
"""The part of the time that may go on writing the copy, which matters for a long run or a large data set."""


def _lock(path: Path) -> QLockFile | None:
    """Lock a copy for as long as this process lives. Return None if that cannot be done."""
    lock = QLockFile(str(path.with_suffix(".lock")))
    return lock if lock.tryLock(0) else None


def _clear_lock(path: Path) -> bool:
    """Say whether a copy is free. Qt cannot remove a lock that is held open, and removing one works on a full disk."""
    lock = path.with_suffix(".lock")
    return QLockFile(str(lock)).removeStaleLockFile() or not lock.exists()


class Recovery(QObject):
    """Keeps this window's copy up to date, and finds the copies that crashed windows left."""

    def __init__(self, session: Session, unsaved: Callable[[], Project | None]) -> None:
        super().__init__(session)
        self._session = session
        self._unsaved = unsaved
        self._folder = platformdirs.user_state_path("convscope", appauthor=False) / "unsaved"
        self._path = self._folder / f"{uuid.uuid4().hex}{SUFFIX}"
        self._held: QLockFile | None = None
        self._worker = Worker(self)
        self._worker.refused.connect(self._warn)
        self._warned = False
        self._timer = QTimer(self, singleShot=True, interval=PAUSE_MILLISECONDS)
        self._timer.timeout.connect(self.write)
        for signal in (session.changed, session.touched):
            signal.connect(self._write_soon)

    def _write_soon(self) -> None:
        if not self._timer.isActive():
            self._timer.start()

    def orphans(self) -> list[Path]:
        """List the copies that no running window keeps, the newest first."""
        with suppress(OSError):
            copies = sorted(self._folder.glob(f"*{SUFFIX}"), key=lambda path: -path.stat().st_mtime)
            return [path for path in copies if path != self._path and _clear_lock(path)]
        return []

    def delete_orphan(self, path: Path) -> None:
        """Delete a copy, unless a window has adopted it since it was offered."""
        if path in self.orphans():
            with suppress(OSError):
                path.unlink()

    def adopt(self, path: Path) -> None:
        """Go on keeping an orphan, so that its work is never without a copy."""
        self.discard()
        self._path = path
        self._held = _lock(path)

    def write(self) -> None:
        """Bring the copy up to date, or remove it if nothing is unsaved."""
        if not (project := self._unsaved()):
            self.discard()
            return
        if self._worker.busy:  # A slow copy that was always overtaken would never be written.
            self._timer.start()
            return
        path = self._path
        began = time.monotonic()
        try:
            with writing(self._folder):
                self._folder.mkdir(parents=True, exist_ok=True)
                for left in self._folder.glob("*.lock"):
                    _clear_lock(left)
        except InputError as error:
            self._warn(error)
            return
        self._held = self._held or _lock(path)

        def written(_: None) -> None:
            pause = round(1000 * (time.monotonic() - began) / WRITING_SHARE)
            self._timer.setInterval(min(max(pause, PAUSE_MILLISECONDS), LONGEST_PAUSE_MILLISECONDS))

        self._worker.submit(lambda: save_project(path, project), written)

    def discard(self) -> None:
        self._timer.stop()
        self._worker.wait()
        with suppress(OSError):
            self._path.unlink()
        self._held = None

    def _warn(self, error: InputError) -> None:
        if not self._warned:
            self._warned = True
            self._session.complain(f"Unsaved work would not survive a crash. {error}")
