"""A run that a lesson's step needs to have happened already."""

import functools

from convscope_core.training.progress import train
from convscope_core.training.run import Run
from convscope_core.training.saved_runs import SavedRun
from convscope_core.training.setup import NetworkSetup

TESTED_SNAPSHOTS = 12


@functools.lru_cache(2)
def pretrained(setup: NetworkSetup, steps: int) -> SavedRun:
    run = Run(setup)
    timeline, data, trainer = run.timeline, run.data, run.trainer_at(run.timeline.head, setup)
    for report in train(trainer, lambda: trainer.steps < steps):
        if report.losses:
            timeline.extend(report.snapshot, report.losses)
    for snapshot in timeline.snapshots[:: len(timeline.snapshots) // TESTED_SNAPSHOTS + 1]:
        timeline.accuracy.put(
            snapshot.step, run.assessor.accuracy(snapshot.parameters, data.test_images, data.test_labels)
        )
    return run.saved(setup)
