"""All that a .convscope file holds."""

from convscope_core.document import Document
from convscope_core.parts import Part, same
from convscope_core.training.timeline import SavedRun
from convscope_core.view import Views


class Project(Part, frozen=True):
    document: Document
    views: Views = Views()
    run: SavedRun | None = None

    def __post_init__(self) -> None:
        self.document.check_run(self.run)

    def has_same_work(self, other: "Project") -> bool:
        """Compare what the user has made, and not how it is being looked at."""
        heads = [project.run and project.run.snapshots[-1] for project in (self, other)]
        return same(self.document, other.document) and same(*heads)
