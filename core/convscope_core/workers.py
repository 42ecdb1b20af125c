"""Sharing work between threads. numba's own `parallel=True` aborts on some systems when two threads call it."""

import contextvars
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from convscope_core.cancellation import Cancelled, Token, checkpoint

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_THREADS = min(CORES, 8)
POLL_SECONDS = 0.1
"""On Windows, Ctrl-C does not interrupt a wait."""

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
    for helper in helpers:
        while not (helper.cancel() or helper.done()):
            with suppress(TimeoutError):
                helper.result(POLL_SECONDS)
