"""Memory over a long lecture: training throughout, while photos are edited and played. `soak 30` runs 30 minutes."""

import itertools
import os
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import row, table
from benchmarks.window import Bench, on_a_screen
from convscope_core.document import edits


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def main(words):
    if not on_a_screen("soak", words):
        return
    bench, minutes, random = Bench(), float(words[0]) if words else 30, np.random.default_rng(0)
    training = bench.network().training
    training.edit(lambda setup: setup.with_body("lenet"))
    bench.network()
    training.set_speed(1)
    training.play()
    table("Memory while lenet trains flat out and photos play", "Minute", "Training steps", "Resident MB")
    start, reported, inputs = time.monotonic(), 0, itertools.cycle(("astronaut", "heart", "camera"))
    while (elapsed := (time.monotonic() - start) / 60) < minutes:
        bench.load(next(inputs))
        bench.window.session.edit(lambda document: edits.randomised(document, random))
        bench.settle()
        bench.stepper.play()
        bench.wait(3)
        bench.window.pages.switch_to("network")
        bench.wait(3)
        if elapsed >= reported:
            row(f"{elapsed:.0f}", f"{training.run.timeline.head.step:,}", f"{resident_megabytes():,.0f}")
            reported += minutes / 10
    row(f"{elapsed:.0f}", f"{training.run.timeline.head.step:,}", f"{resident_megabytes():,.0f}")
    os._exit(0)
