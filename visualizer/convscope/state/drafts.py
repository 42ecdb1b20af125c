"""What has been done to a lesson's step."""

from msgspec.structs import replace

from convscope_core.document.document import Document, Lesson, Step
from convscope_core.document.history import History
from convscope_core.document.project import Project
from convscope_core.document.views import StepperView, Views
from convscope_core.formats.project_file import FileVersion
from convscope_core.training.saved_runs import SavedRun, run_of
from convscope_core.util.structs import same


class Draft:
    """A step as it stands now. It is kept when the lesson moves on, so that no change is lost unasked."""

    def __init__(self, step: Step, is_own: bool) -> None:
        self.step = step
        self.is_own = is_own
        """The step is in the user's own lesson, and is saved with it."""
        self.history = History(step.document)
        self.views = step.views
        self.runs = step.runs
        self.file: FileVersion | None = None
        self.saved: Project | None = None
        """The document that it was saved as, and what that holds."""
        self._copies: dict[Document, Project] = {}
        """Its states that have been made steps of the user's lesson, by those steps' documents."""
        self._written_runs = step.runs
        self._origins: list[tuple[Step, tuple[SavedRun, ...]]] = []

    def stands_for(self, step: Step) -> bool:
        """Say whether this is a draft of `step`, which keeps its document when it is moved or reworded."""
        return step.document is self.step.document

    @property
    def project(self) -> Project:
        return Project(self.history.current, self.views, self.runs)

    @property
    def is_changed(self) -> bool:
        return self._differs_from(self._written)

    @property
    def is_unsaved(self) -> bool:
        copies = (copy for copy in (self.saved, *self._copies.values()) if copy)
        return self.is_changed and all(map(self._differs_from, copies))

    @property
    def is_changed_beyond_undo(self) -> bool:
        """Whether there are changes that Undo knows nothing of: training, drawings or breakpoints."""
        return self._differs_from(replace(self._written, document=self.history.current))

    @property
    def _written(self) -> Project:
        return Project(self.step.document, self.step.views, self._written_runs)

    def _differs_from(self, other: Project) -> bool:
        # A step that plays by itself trains its network by itself, which is nobody's work.
        return not (self.project.has_same_edits(other) if self.step.plays else self.project.has_same_work(other))

    def note_copy(self, step: Step) -> None:
        """Record that the present state is safe in a step of the user's lesson."""
        self._copies[step.document] = self.project

    def lose_copies(self, gone: set[Document]) -> None:
        self._copies = {document: copy for document, copy in self._copies.items() if document not in gone}

    @property
    def needs_training(self) -> bool:
        """Whether the step asks for a trained network, and has none yet."""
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
        # Steps are told apart by their documents, and one in this history may be another step's.
        current = self.history.current
        document = step.document if same(step.document, current) else replace(current)
        step = replace(step, document=document, views=_still_asking(self.views, step.views))
        if step.plays:
            return step
        return replace(step, runs=self.runs, trained=0 if self.project.run else step.trained)

    def move_to(self, step: Step) -> None:
        """Stand for another step, which has been made from this scene."""
        self.step = step
        self._written_runs = step.runs

    def branch_to(self, step: Step) -> None:
        """Move to a new step, and remember the way back."""
        self._origins.append((self.step, self._written_runs))
        self.move_to(step)

    def return_from(self, gone: set[Document]) -> None:
        """If the step that it branched to has gone, take the changes back to where they were made."""
        if self._origins and self.step.document in gone:
            self.step, self._written_runs = self._origins.pop()


def with_drafts(lesson: Lesson, drafts: list[Draft]) -> Lesson:
    """Return a lesson with each of these drafts in place of its step."""
    steps = (
        next((draft.written_into(step) for draft in drafts if draft.stands_for(step)), step) for step in lesson.steps
    )
    return replace(lesson, steps=tuple(steps))


def with_scenes(document: Document, scenes: dict[Document, Step]) -> Document:
    """Return a document whose steps keep their words, and take the scenes that replace their documents."""

    def rewritten(step: Step) -> Step:
        if not (scene := scenes.get(step.document)):
            return step
        return replace(scene, title=step.title, caption=step.caption, answer=step.answer, plays=step.plays)

    lesson = document.lesson
    if not any(step.document in scenes for step in lesson.steps):
        return document
    return replace(document, lesson=replace(lesson, steps=tuple(map(rewritten, lesson.steps))))


def _still_asking(views: Views, written: Views) -> Views:
    """Return `views` with the written question. Revealing an answer must not take it out of the lesson."""
    key = written.page
    view = views.of(key)
    written_view = written.of(key)
    if isinstance(view, StepperView) and isinstance(written_view, StepperView) and not view.ask:
        return replace(views, **{key: replace(view, ask=written_view.ask)})
    return views
