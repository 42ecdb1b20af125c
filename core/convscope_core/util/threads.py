"""Running work on other threads. numba's own `parallel=True` aborts on some systems when two threads call it."""

import contextvars
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

from convscope_core.util.cancellation import Cancelled, Token, checkpoint

Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_THREADS = min(CORES, 8)
POLL_SECONDS = 0.05
"""The longest single wait, since on Windows Ctrl-C does not interrupt one."""

_ABANDONABLE = "convscope-abandonable"
_pool = ThreadPoolExecutor(max(CORES, 2), thread_name_prefix="convscope")


def share(work: Callable[[int, int], None], parts: int, threads: int = DEFAULT_THREADS) -> None:
    """Call `work(worker, part)` for every part. No two calls that run at once have the same worker number.

    Once one call has raised, or the work is cancelled, the others stop at their next checkpoint.
    """
    waiting = iter(range(parts))

    def drain(worker: int) -> None:
        for part in waiting:
            checkpoint()
            work(worker, part)

    if min(threads, parts) > 1:
        _run_together(drain, min(threads, parts))
    else:
        drain(0)


def _run_together(work: Callable[[int], None], threads: int) -> None:
    """Call `work(0)` here, and `work(worker)` on each other thread that is free before that has returned."""
    token = Token()
    helpers: list[Future[None]] = []
    failures: list[BaseException] = []

    def attempt(worker: int) -> None:
        try:
            with token.watching():
                work(worker)
        except BaseException as failure:
            failures.append(failure)
            token.cancel()

    try:
        for worker in range(1, threads):
            helpers.append(_pool.submit(contextvars.copy_context().run, attempt, worker))
        attempt(0)
        _join(helpers)
    except KeyboardInterrupt:
        token.cancel()
        _join(helpers)
        raise
    if failures:
        raise next((failure for failure in failures if not isinstance(failure, Cancelled)), failures[0])


def _join(helpers: list[Future[None]]) -> None:
    """Wait for the helpers that have started, and drop those that have not."""
    for helper in helpers:
        while not (helper.cancel() or helper.done()):
            with suppress(TimeoutError):
                helper.result(POLL_SECONDS)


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
