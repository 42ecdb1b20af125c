"""A run that a lesson's step needs to have happened already."""

import functools

from convscope_core.nn.evaluation import accuracy
from convscope_core.training.progress import train
from convscope_core.training.run import Run
from convscope_core.training.saved_runs import SavedRun
from convscope_core.training.setup import NetworkSetup

TESTED_SNAPSHOTS = 12


@functools.lru_cache(2)
def pretrained(setup: NetworkSetup, steps: int) -> SavedRun:
    """Train for this many steps, and test enough snapshots to draw the accuracy curve."""
    run = Run(setup)
    timeline = run.timeline
    data = run.data
    trainer = run.trainer_at(timeline.head, setup)
    for report in train(trainer, lambda: trainer.steps < steps):
        if report.losses:
            timeline.extend(report.snapshot, report.losses)
    for snapshot in timeline.snapshots[:: len(timeline.snapshots) // TESTED_SNAPSHOTS + 1]:
        reached = accuracy(run.network, snapshot.parameters, data.test_images, data.test_labels)
        timeline.accuracy.put(snapshot.step, reached)
    return run.saved(setup)
