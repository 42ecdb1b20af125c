"""Playing a lesson: each step is a visit, so the user's own work waits untouched."""

from PySide6.QtCore import QObject, Qt, Signal

from convscope.figures.caption import Caption, place_in
from convscope.workspaces.registry import Workspaces
from convscope.workspaces.stepping import SteppingWorkspace
from convscope_core.document import Lesson, Step


class LessonPlayer(QObject):
    changed = Signal()
    finished = Signal()
    """Next was pressed on the last step."""

    def __init__(self, workspaces: Workspaces) -> None:
        super().__init__(workspaces)
        self._workspaces = workspaces
        self.lesson: Lesson | None = None
        self.index = 0
        self.autoplays = True
        self._unanswered = False
        workspaces.switched.connect(self._notice_leaving)

    @property
    def step(self) -> Step | None:
        return self.lesson.steps[self.index] if self.lesson else None

    @property
    def caption(self) -> Caption | None:
        if not (self.lesson and (step := self.step)):
            return None
        text = step.caption if self._unanswered else f"{step.caption} {step.answer}".strip()
        return Caption(step.title, text, place_in(self.lesson, self.index + 1))

    def start(self, lesson: Lesson, index: int = 0) -> None:
        self.lesson = lesson
        self.go(index)

    def go(self, index: int) -> None:
        """Show a step as it was written, whatever has been changed in it."""
        if not (lesson := self.lesson):
            return
        self.index = min(max(index, 0), len(lesson.steps) - 1)
        step = lesson.steps[self.index]
        self._workspaces.show_step(step)
        self.lesson, workspace = lesson, self._workspaces.current
        self._unanswered = bool(getattr(workspace.view, "ask", None))
        if self._unanswered and isinstance(workspace, SteppingWorkspace):
            workspace.stepper.changed.connect(self._notice_answer, Qt.ConnectionType.UniqueConnection)
        if step.plays and self.autoplays:
            workspace.play_when_ready()
        self.changed.emit()

    def next(self) -> None:
        """One button of a clicker does it all: it answers an open question, and otherwise moves on."""
        workspace = self._workspaces.current
        if isinstance(workspace, SteppingWorkspace) and workspace.stepper.view.ask:
            workspace.ask_bar.reveal()
        elif self.lesson and self.index + 1 < len(self.lesson.steps):
            self.go(self.index + 1)
        else:
            self.finished.emit()

    def _notice_answer(self) -> None:
        if self._unanswered and not getattr(self._workspaces.current.view, "ask", None):
            self._unanswered = False
            self.changed.emit()

    def _notice_leaving(self) -> None:
        if self.lesson and not self._workspaces.in_lesson:
            self.lesson = None
            self.changed.emit()
