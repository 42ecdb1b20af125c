"""The files that a person has asked for, written in turn in the background."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QTimer, Signal

from convscope.state.jobs import Worker
from convscope_core.util.cancellation import Cancelled, Token
from convscope_core.util.errors import InputError

PROGRESS_MILLISECONDS = 150


def progress_text(title: str, token: Token) -> str:
    return f"{title}… {token.progress:.0%}" if token.progress else f"{title}…"


def names_text(paths: Sequence[Path]) -> str:
    *others, last = (path.name for path in paths)
    return f"{', '.join(others)} and {last}" if others else last


@dataclass(eq=False)
class _Write:
    """One queued write, and how it ended."""

    paths: Sequence[Path]
    work: Callable[[], object]
    ended: Callable[[bool], object] | None
    token: Token = field(default_factory=Token)
    failure: BaseException | None = None

    def attempt(self) -> None:
        try:
            with self.token.watching():
                self.work()
        except (Cancelled, Exception) as failure:
            self.failure = failure

    @property
    def failure_text(self) -> str:
        match self.failure:
            case Cancelled():
                return f"Cancelled saving {names_text(self.paths)}."
            case InputError():
                return f"Did not save {names_text(self.paths)}. {self.failure}"
            case MemoryError():
                return f"Did not save {names_text(self.paths)}. There is not enough free memory."
        return f"Did not save {names_text(self.paths)}. Convscope hit a fault of its own."


class WriteQueue(QObject):
    """A queue of writes. None takes the place of another, and each ends in a report."""

    progressed = Signal(str, object)
    """The progress of the write in hand, in the form of `Session.progressed`."""
    reported = Signal(str, bool)
    """How the writes have gone since the queue was last empty, and whether any met an error."""
    emptied = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.has_failed = False
        """Whether a write met an error, up to when the queue last emptied. Being cancelled is none."""
        self._waiting: list[_Write] = []
        self._ended: list[_Write] = []
        self._worker = Worker(self)
        self._ticker = QTimer(self, interval=PROGRESS_MILLISECONDS)
        self._ticker.timeout.connect(self._show_progress)

    @property
    def paths(self) -> list[Path]:
        """The files that are being written, or wait their turn."""
        return [path for write in self._waiting for path in write.paths]

    def add(
        self, paths: Sequence[Path], work: Callable[[], object], ended: Callable[[bool], object] | None = None
    ) -> None:
        """Queue `work`, which writes these files. It runs later, so it must hold its values and read no state.

        `ended` is told whether it succeeded.
        """
        write = _Write(paths, work, ended)
        self._waiting.append(write)
        self._ticker.start()
        self._worker.submit(write.attempt, partial(self._end, write), subject=write)

    def abandon(self) -> None:
        """Cancel every write, and wait until the one that is running has removed its draft."""
        self._ticker.stop()
        self._worker.wait()
        abandoned = self._waiting
        self._waiting = []
        self.progressed.emit("", self._cancel_first)
        for write in abandoned:
            if write.ended:
                write.ended(False)

    def _cancel_first(self) -> None:
        if self._waiting:
            self._waiting[0].token.cancel()

    def _show_progress(self) -> None:
        first, *others = self._waiting
        text = progress_text(f"Saving {first.paths[0].name}", first.token)
        self.progressed.emit(f"{text} ({len(others)} more waiting)" if others else text, self._cancel_first)

    def _end(self, write: _Write, _: None) -> None:
        self._waiting.remove(write)
        self._ended.append(write)
        self._report()
        if write.ended:
            write.ended(write.failure is None)
        if self._waiting:
            self._show_progress()
        else:
            self.has_failed = any(isinstance(each.failure, Exception) for each in self._ended)
            self._ended = []
            self._ticker.stop()
            self.progressed.emit("", self._cancel_first)
            self.emptied.emit()
        if write.failure and not isinstance(write.failure, Cancelled | InputError | MemoryError):
            raise write.failure

    def _report(self) -> None:
        """Report how the writes went, failures first. A message replaces the last, so it repeats earlier ones."""
        sentences = [write.failure_text for write in self._ended if write.failure]
        if saved := [path for write in self._ended if not write.failure for path in write.paths]:
            sentences.append(f"Saved {names_text(saved)}.")
        self.reported.emit(" ".join(sentences), any(isinstance(write.failure, Exception) for write in self._ended))
