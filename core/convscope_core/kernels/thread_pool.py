"""Sharing a loop's work between threads. numba's own `parallel=True` aborts on some systems when two threads call it.

Waking a thread takes as long as a small layer does. So a thread that has to wait first spins for a moment, in compiled
code that leaves the interpreter to the other, and only then sleeps.
"""

import contextvars
import queue
import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from convscope_core.kernels.compiler import compiled
from convscope_core.kernels.simd import read_shared
from convscope_core.util.arrays import Array
from convscope_core.util.cancellation import Cancelled, Token, checkpoint
from convscope_core.util.threads import DEFAULT_THREADS, POLL_SECONDS

SPINS = 50_000
"""How often a waiting thread looks before it sleeps, which takes a few tenths of a millisecond."""
HEAD_START = 2000
"""A helper that sees a job spins this much longer, until the caller has let go of the interpreter for its own."""

# The places of a helper's two counts of jobs, which lie in different cache lines.
_POSTED, _FINISHED = 0, 16


@compiled
def _await_finish(counts: Array, job: int) -> None:
    for _ in range(SPINS):
        if read_shared(counts, _FINISHED) >= job:
            return


@compiled
def _await_next(counts: Array, finished: int) -> None:
    counts[_FINISHED] = finished
    for _ in range(SPINS):
        if read_shared(counts, _POSTED) > finished:
            for _ in range(HEAD_START):
                read_shared(counts, _POSTED)
            return


class _Job:
    """One helper's share of a call. Whoever claims it first, the helper or the caller, settles whether it runs."""

    def __init__(self, work: Callable[[], None]) -> None:
        self.work: Callable[[], None] | None = work
        self.claim = threading.RLock()
        self.running = threading.Lock()
        self.running.acquire()


class _Helper:
    """A thread that takes one job at a time."""

    def __init__(self) -> None:
        self._counts = np.zeros(2 * _FINISHED, np.int64)
        self._posted = 0
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        # Compiling can be cancelled, so it must not happen while a job is running.
        _await_finish(self._counts, 0)
        _await_next(self._counts, -1)
        threading.Thread(target=self._serve, name="convscope", daemon=True).start()

    def _serve(self) -> None:
        finished = 0
        while True:
            job = self._jobs.get()
            if job.claim.acquire(blocking=False) and job.work:
                job.work()
            # The work holds its caller's arrays, which must not be kept while this sleeps.
            job.work = None
            job.running.release()
            finished += 1
            _await_next(self._counts, finished)

    def start(self, job: _Job) -> None:
        self._jobs.put(job)
        self._posted += 1
        self._counts[_POSTED] = self._posted

    def finish(self, job: _Job) -> None:
        """Wait for the job if it has been started, and drop it if not."""
        if job.work is None or job.claim.acquire(blocking=False):
            job.work = None
            return
        _await_finish(self._counts, self._posted)
        while job.work is not None:
            job.running.acquire(timeout=POLL_SECONDS)


_idle: list[_Helper] = []


def _take_helper() -> _Helper:
    try:
        return _idle.pop()
    except IndexError:
        return _Helper()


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
    """Call `work(0)` here, and `work(worker)` on each other thread that wakes before that has returned."""
    token = Token()
    started: list[tuple[_Helper, _Job]] = []
    failures: list[BaseException] = []

    def attempt(worker: int) -> None:
        try:
            with token.watching():
                work(worker)
        except BaseException as failure:
            failures.append(failure)
            token.cancel()

    def finish() -> None:
        for helper, job in started:
            helper.finish(job)

    helpers = [_take_helper() for _ in range(1, threads)]
    try:
        for worker, helper in enumerate(helpers, 1):
            job = _Job(partial(contextvars.copy_context().run, attempt, worker))
            started.append((helper, job))
            helper.start(job)
        attempt(0)
        finish()
    except KeyboardInterrupt:
        token.cancel()
        finish()
        raise
    finally:
        _idle.extend(helpers)
    if failures:
        raise next((failure for failure in failures if not isinstance(failure, Cancelled)), failures[0])
