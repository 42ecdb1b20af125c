"""Sharing work between threads. numba's own `parallel=True` aborts on some systems when two threads call it."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
DEFAULT_THREADS = min(CORES, 8)

_pool = ThreadPoolExecutor(max(CORES, 2), thread_name_prefix="convscope")


def share(work: Callable[[int, int], None], parts: int, threads: int = DEFAULT_THREADS) -> None:
    """Call `work(worker, part)` for every part. No two calls that run at once have the same worker number."""
    waiting = iter(range(parts))

    def drain(worker: int) -> None:
        for part in waiting:
            work(worker, part)

    helpers = [_pool.submit(drain, worker) for worker in range(1, min(threads, parts))]
    try:
        drain(0)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
