"""Runs as frozen values: what a document saves, and what the plots keep of the runs before the present one."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from convscope_core.training.settings import OPTIMISER_TITLES
from convscope_core.training.setup import NetworkSetup
from convscope_core.training.timeline import SavedTimeline
from convscope_core.util.errors import InputError
from convscope_core.util.structs import FrozenStruct


class SavedRun(FrozenStruct, frozen=True):
    """All that is needed to plot a run, rewind it and go on with it."""

    setup: NetworkSetup
    """The setup that it trains, with the settings of its latest step."""
    timeline: SavedTimeline
    abandoned: SavedTimeline | None = None
    """The timeline as it was before it was last rewound and trained over."""

    def __post_init__(self) -> None:
        count = self.setup.parameter_count
        if any(len(snapshot.parameters) != count for each in self.timelines for snapshot in each.snapshots):
            raise InputError(f"The saved run does not have the network's {count:,} parameters.")

    @property
    def timelines(self) -> tuple[SavedTimeline, ...]:
        return (self.timeline, self.abandoned) if self.abandoned else (self.timeline,)

    def thinned(self) -> "SavedRun":
        """Return the run with its curves, but with only the weights that each timeline ends on."""
        return SavedRun(self.setup, *(each.only(len(each.snapshots) - 1) for each in self.timelines))

    def as_shown(self) -> "SavedRun":
        """Return the run as if it had ended at the step on show, with only that step's weights."""
        return replace(self.thinned(), timeline=self.timeline.only(self.timeline.shown))


def run_of(setup: NetworkSetup, runs: Iterable[SavedRun]) -> SavedRun | None:
    return next((run for run in runs if run.setup.run_key == setup.run_key), None)


def distinguishing_titles(setups: Sequence[NetworkSetup]) -> list[str]:
    """Name each run by the facts in which the runs differ. The names are empty if they differ in none."""
    differing = [facts for facts in zip(*map(_facts, setups), strict=True) if len(set(facts)) > 1]
    return [", ".join(facts[place] for facts in differing) for place in range(len(setups))]


def _facts(setup: NetworkSetup) -> tuple[str, ...]:
    settings = setup.settings
    return (
        setup.data_title,
        f"{setup.title} ({setup.parameter_count:,})",
        OPTIMISER_TITLES[settings.optimiser].split()[0],
        f"rate {settings.learning_rate:g}",
        f"batch {settings.batch_size}",
        f"decay {settings.weight_decay:g}",
        f"shift {settings.shift}",
        f"seed {settings.seed}",
    )
