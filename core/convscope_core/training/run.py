"""One network learning from one data set."""

from collections.abc import Sequence

import numpy as np

from convscope_core.arrays import Array
from convscope_core.errors import InputError
from convscope_core.limits import check_memory
from convscope_core.training.evaluation import Evaluator
from convscope_core.training.model import Model
from convscope_core.training.passes import LANES, pass_bytes
from convscope_core.training.settings import OPTIMISER_TITLES
from convscope_core.training.setup import NetworkSetup
from convscope_core.training.timeline import SavedRun, Snapshot, Timeline
from convscope_core.training.trainer import Trainer
from convscope_core.workers import DEFAULT_THREADS


class Run:
    def __init__(self, setup: NetworkSetup, saved: SavedRun | None = None) -> None:
        self.key, self.data, self.network = setup.run_key, setup.dataset, setup.network()
        self.title, self.settings = setup.title, setup.settings
        """Those of its latest step."""
        check_memory(64 * self.network.classes**2 * self.data.labelled, "The confusion matrix of this many classes")
        check_memory(
            4 * pass_bytes(self.network, LANES if self.data.labelled else 1) + 64 * self.network.parameter_count,
            "This network",
        )
        if saved:
            self.timeline = Timeline.restored(saved)
        else:
            parameters = setup.model.parameters if setup.model else self.network.initial_parameters(setup.settings.seed)
            self.timeline = Timeline(Snapshot(0, 0, parameters, np.zeros((2, len(parameters)), np.float32)))
        self._trainer: Trainer | None = None
        self.release()

    @property
    def facts(self) -> tuple[str, ...]:
        settings = self.settings
        return (
            self.data.title,
            f"{self.title} ({self.network.parameter_count:,})",
            OPTIMISER_TITLES[settings.optimiser].split()[0],
            f"rate {settings.learning_rate:g}",
            f"batch {settings.batch_size}",
            f"decay {settings.weight_decay:g}",
            f"shift {settings.shift}",
            f"seed {settings.seed}",
        )

    def release(self) -> None:
        """Let go of the working buffers. They are made again when next needed."""
        self.inspector, self.assessor = Evaluator(self.network), Evaluator(self.network, threads=1)
        self._trainer = None

    def parameters_shown(self, setup: NetworkSetup) -> Array:
        """The past shows the weights that it had. The present also shows filters that have just been frozen."""
        parameters = self.timeline.shown.parameters
        if setup.fixed and self.timeline.shown is self.timeline.head:
            parameters = parameters.copy()
            parameters.put(*setup.fixed_parameters(self.network))
        return parameters

    def model_shown(self, setup: NetworkSetup) -> Model:
        head = setup.model.head if setup.model else "scores"
        return Model.of(self.title, self.network, self.parameters_shown(setup), head)

    def class_names(self, setup: NetworkSetup) -> tuple[str, ...]:
        return setup.class_names or (self.data.classes if self.data.labelled else ())

    def truth(self, image: int) -> int | None:
        return int(self.data.test_labels[image]) if self.data.labelled else None

    def trainer_at(self, snapshot: Snapshot, setup: NetworkSetup, threads: int = DEFAULT_THREADS) -> Trainer:
        if not self.data.labelled:
            raise InputError(f"To train this model, choose data with {self.network.classes:,} classes.")
        trainer = self._trainer = self._trainer or Trainer(self.network, self.data, setup.settings, threads)
        trainer.restore(snapshot)
        trainer.settings = setup.settings
        trainer.frozen, values = setup.fixed_parameters(self.network)
        trainer.parameters[trainer.frozen] = values
        return trainer


def distinguishing_titles(runs: Sequence[Run]) -> list[str]:
    """Name each run by the facts in which the runs differ. The names are empty if they differ in none."""
    differing = [facts for facts in zip(*(run.facts for run in runs), strict=True) if len(set(facts)) > 1]
    return [", ".join(facts[place] for facts in differing) for place in range(len(runs))]
