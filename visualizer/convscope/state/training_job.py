"""One stretch of training on its own thread, at a pace that can change while it runs."""

import math
import time
from collections import deque

from convscope_core.training.progress import Report, train
from convscope_core.training.run import Run
from convscope_core.training.setup import NetworkSetup
from convscope_core.training.timeline import Snapshot
from convscope_core.util.cancellation import checkpoint

MOST_WAITING = 64
PATIENCE_SECONDS = 0.02


class TrainingJob:
    """Training from one snapshot on, until it is cancelled or has seen enough images.

    The GUI thread takes `reports`, and may set `settings` and `rate`. It ignores a job that it has cancelled.
    """

    def __init__(
        self, run: Run, start: Snapshot, setup: NetworkSetup, rate: float, until_images: float = math.inf
    ) -> None:
        self.reports: deque[Report] = deque()
        self.settings = setup.settings
        self.fixed = setup.fixed
        self.rate = rate
        self._run = run
        self._start = start
        self._setup = setup
        self._until_images = until_images
        self._last_step_at = -math.inf

    def work(self) -> None:
        trainer = self._run.trainer_at(self._start, self._setup)

        def goes_on() -> bool:
            return trainer.images_seen < self._until_images and self._wait_for_turn()

        for report in train(trainer, goes_on, lambda: self.settings):
            self.reports.append(report)

    def _wait_for_turn(self) -> bool:
        while True:
            checkpoint()
            due = self._last_step_at + 1 / self.rate
            early = PATIENCE_SECONDS if len(self.reports) > MOST_WAITING else due - time.monotonic()
            if early <= 0:
                self._last_step_at = max(due, time.monotonic() - 1 / self.rate)
                return True
            time.sleep(min(early, PATIENCE_SECONDS))
