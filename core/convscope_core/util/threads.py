"""How many threads to use, and waiting for a thread in a way that can be cancelled."""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from convscope_core.util.cancellation import Token, checkpoint

Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_THREADS = min(CORES, 8)
POLL_SECONDS = 0.05
"""The longest single wait, since on Windows Ctrl-C does not interrupt one."""

_ABANDONABLE = "convscope-abandonable"


def abandonable(work: Callable[[], Result]) -> Result:
    """Call code that has no checkpoints, such as a library's decoder, and stop waiting for it once cancelled.

    It is then left to end by itself, or with the program, so it must not be writing anyone's file.
    """
    token = Token()
    outcome: Future[Result] = Future()

    def attempt() -> None:
        try:
            with token.watching():
                outcome.set_result(work())
        except BaseException as failure:
            outcome.set_exception(failure)

    thread = threading.Thread(target=contextvars.copy_context().run, args=(attempt,), name=_ABANDONABLE, daemon=True)
    try:
        thread.start()
        wait_for(thread)
    finally:
        token.cancel()
    return outcome.result()


def wait_for(thread: threading.Thread) -> None:
    """Like `join`, but it can be cancelled."""
    while thread.is_alive():
        checkpoint()
        thread.join(POLL_SECONDS)


def has_abandoned_work() -> bool:
    """Say whether a thread that `abandonable` started is still running."""
    return any(thread.name == _ABANDONABLE for thread in threading.enumerate())
