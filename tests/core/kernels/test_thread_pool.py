import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from convscope_core.kernels.thread_pool import share


def test_every_part_is_done_once_before_it_returns_whoever_else_is_sharing():
    def call(seed):
        random = np.random.default_rng(seed)
        for _ in range(200):
            pauses = random.choice([0, 0, 0, 0.001], random.integers(1, 7))
            done = []
            share(
                lambda _, part, pauses=pauses, done=done: (time.sleep(pauses[part]), done.append(part)), len(pauses), 3
            )
            assert sorted(done) == list(range(len(pauses)))

    with ThreadPoolExecutor(3) as callers:
        list(callers.map(call, range(3)))


def test_parts_run_at_once_also_after_the_helpers_have_gone_to_sleep():
    for pause in (0, 0.05):
        time.sleep(pause)
        meeting, workers = threading.Barrier(3, timeout=30), set()
        share(lambda worker, _, meeting=meeting, workers=workers: (meeting.wait(), workers.add(worker)), 3, 3)
        assert workers == {0, 1, 2}


def test_a_sleeping_helper_keeps_no_array_alive():
    meeting, values = threading.Barrier(2, timeout=30), np.zeros(2)
    share(lambda *_, values=values: meeting.wait(), 2, 2)
    watched = weakref.ref(values)
    del values
    assert watched() is None
