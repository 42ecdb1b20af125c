"""Stopping long work, and following its progress, from another thread.

Long work is done in pieces of bounded cost, with a `checkpoint` between them. Python acts on Ctrl-C there too.
"""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(BaseException):
    """The work was asked to stop. Not an Exception, so that no reader takes it for a damaged file."""


class Token:
    """A handle with which any thread may cancel some work, or follow its progress."""

    def __init__(self, on_progress: Callable[[float], object] | None = None) -> None:
        """`on_progress` is called on the thread that does the work."""
        self.on_progress = on_progress
        self._deadline = math.inf
        self.progress = 0.0
        """The part that is done, from 0 to 1."""

    @property
    def cancelled(self) -> bool:
        return time.monotonic() >= self._deadline

    def cancel(self, after: float = 0.0) -> None:
        """Stop the work now, or give it some seconds to end by itself."""
        self._deadline = min(self._deadline, time.monotonic() + after)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Make the checkpoints inside raise once this token, or an enclosing one, is cancelled."""
        enclosing = _tokens.set((*_tokens.get(), self))
        try:
            checkpoint()
            yield
        finally:
            _tokens.reset(enclosing)


_tokens: ContextVar[tuple[Token, ...]] = ContextVar("tokens", default=())
_portion: ContextVar[tuple[float, float]] = ContextVar("portion", default=(0.0, 1.0))


def checkpoint() -> None:
    """Raise Cancelled if a token that watches this work has been cancelled."""
    for token in _tokens.get():
        if token.cancelled:
            raise Cancelled


def report_progress(done: int, total: int) -> None:
    """A checkpoint that also says how far the work has come."""
    checkpoint()
    for token in _tokens.get():
        token.progress = _overall(done / max(total, 1))
        if token.on_progress:
            token.on_progress(token.progress)


@contextmanager
def portion(start: float, end: float) -> Iterator[None]:
    """Count the progress that is reported inside as this part of the whole."""
    whole = _portion.set((_overall(start), _overall(end)))
    try:
        yield
    finally:
        _portion.reset(whole)


def _overall(fraction: float) -> float:
    """Return a fraction of the present portion as a fraction of the whole work."""
    start, end = _portion.get()
    return start + fraction * (end - start)
