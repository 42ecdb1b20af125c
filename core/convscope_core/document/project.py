"""All that a .convscope file holds."""

from msgspec.structs import replace

from convscope_core.document.document import Document
from convscope_core.document.views import Views
from convscope_core.training.saved_runs import SavedRun, run_of
from convscope_core.util.structs import FrozenStruct, same


class Project(FrozenStruct, frozen=True):
    """A document, how it is being looked at, and the runs that were trained in it."""

    document: Document
    views: Views = Views()
    runs: tuple[SavedRun, ...] = ()
    """The trained runs, the oldest first."""

    @property
    def run(self) -> SavedRun | None:
        """The run of the document's own network, if that has been trained."""
        return run_of(self.document.network, self.runs)

    def has_same_work(self, other: "Project") -> bool:
        """Compare what the user has made, and not how it is being looked at."""
        return self.has_same_edits(other) and self.has_same_runs(other)

    def has_same_edits(self, other: "Project") -> bool:
        """Compare the documents and the views' work, whichever filter and channel each has on show."""
        return same(_unselected(self.document), _unselected(other.document)) and same(self.views.work, other.views.work)

    def has_same_runs(self, other: "Project") -> bool:
        return _heads(self.runs) == _heads(other.runs)


def _unselected(document: Document) -> Document:
    return replace(document, bank=replace(document.bank, selected=0), backprop=replace(document.backprop, channel=0))


def _heads(runs: tuple[SavedRun, ...]) -> set[object]:
    return {timeline.head for run in runs for timeline in run.timelines}
