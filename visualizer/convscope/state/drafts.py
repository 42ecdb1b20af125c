"""What has been done to a lesson's step, or to a network's layer in the stepper."""

from msgspec.structs import replace

from convscope_core.document import Lesson, Step
from convscope_core.files.projects import FileVersion
from convscope_core.history import History
from convscope_core.project import Project
from convscope_core.training.saved_runs import SavedRun, run_of
from convscope_core.view import StepperView, Views


class Draft:
    """A step as it stands now. It is kept when the lesson moves on, so that no change is lost unasked."""

    def __init__(self, step: Step, is_own: bool) -> None:
        self.step = step
        self.is_own = is_own
        """The step is in the user's own lesson, and is saved with it."""
        self.history = History(step.document)
        self.views = step.views
        self.runs = step.runs
        self._copy: Project | None = None
        self.file: FileVersion | None = None
        """The document that it was saved as."""
        self._written_runs = step.runs

    def stands_for(self, step: Step) -> bool:
        """A step keeps its document when it is moved or its words are changed."""
        return step.document is self.step.document

    @property
    def project(self) -> Project:
        return Project(self.history.current, self.views, self.runs)

    @property
    def is_changed(self) -> bool:
        return self._differs_from(self._written)

    @property
    def is_unsaved(self) -> bool:
        return self.is_changed and (self._copy is None or self._differs_from(self._copy))

    @property
    def has_new_runs(self) -> bool:
        return not (self.step.plays or self.project.has_same_runs(self._written))

    @property
    def _written(self) -> Project:
        return Project(self.step.document, self.step.views, self._written_runs)

    def _differs_from(self, other: Project) -> bool:
        # A step that plays by itself trains its network by itself, which is nobody's work.
        return not (self.project.has_same_edits(other) if self.step.plays else self.project.has_same_work(other))

    def note_copy(self, copy: Project) -> None:
        """This state is safe elsewhere: in a document of its own, or in the user's lesson."""
        self._copy = copy

    @property
    def needs_training(self) -> bool:
        """The step asks for a trained network, and has none yet."""
        return bool(self.step.trained) and not run_of(self.step.document.network, self._written_runs)

    def take_trained(self, run: SavedRun) -> None:
        self._written_runs = (*self._written_runs, run)

    def reset(self) -> None:
        """Go back to the step as it was written. Undo brings the edits back."""
        self.history.record(self.step.document)
        self.views = self.step.views
        self.runs = self._written_runs

    def written_into(self, step: Step) -> Step:
        """Return a step with this scene in place of its own."""
        views = _still_asking(self.views, step.views)
        step = replace(step, document=self.history.current, views=views)
        if step.plays:
            return step
        return replace(step, runs=self.runs, trained=0 if self.project.run else step.trained)

    def move_to(self, step: Step) -> None:
        """Stand for another step, which has been made from this scene."""
        self.step = step
        self._written_runs = step.runs


def with_drafts(lesson: Lesson, drafts: list[Draft]) -> Lesson:
    """Return a lesson with each of these drafts in place of its step."""
    steps = (
        next((draft.written_into(step) for draft in drafts if draft.stands_for(step)), step) for step in lesson.steps
    )
    return replace(lesson, steps=tuple(steps))


def _still_asking(views: Views, written: Views) -> Views:
    """Revealing a step's answer must not take the question out of the lesson."""
    key = written.workspace
    view, written_view = views.of(key), written.of(key)
    if isinstance(view, StepperView) and isinstance(written_view, StepperView) and not view.ask:
        return replace(views, **{key: replace(view, ask=written_view.ask)})
    return views
