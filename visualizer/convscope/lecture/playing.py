"""Playing a lesson: each step is shown in place of the document, so the user's own work waits untouched."""

from PySide6.QtCore import QObject, Qt, Signal

from convscope.figures.caption import Caption, place_in
from convscope.pages.navigator import PageNavigator
from convscope.pages.stepping import SteppingPage
from convscope.state.session import Session
from convscope_core.document.document import Lesson, Step
from convscope_core.document.views import StepperView


class LessonPlayer(QObject):
    """Moves through a lesson's steps, and gives the caption of the one on screen."""

    changed = Signal()
    finished = Signal()
    """Next was pressed on the last step."""

    def __init__(self, session: Session, pages: PageNavigator) -> None:
        super().__init__(pages)
        self._pages = pages
        self.lesson: Lesson | None = None
        self.index = 0
        self.is_own = False
        """The lesson is the user's own, and is followed as it is edited."""
        self.autoplays = True
        self._unanswered = False
        self._step_is_changed = False
        session.changed.connect(self._follow_own_lesson)
        for signal in (session.changed, session.touched):
            signal.connect(self._notice_change)
        pages.switched.connect(self._notice_leaving)

    @property
    def step(self) -> Step | None:
        return self.lesson.steps[self.index] if self.lesson else None

    @property
    def caption(self) -> Caption | None:
        if not (self.lesson and (step := self.step)):
            return None
        text = step.caption if self._unanswered else f"{step.caption} {step.answer}".strip()
        place = place_in(self.lesson, self.index + 1)
        return Caption(step.title, text, f"{place} · changed" if self._step_is_changed else place)

    def start(self, lesson: Lesson, index: int = 0) -> None:
        self.lesson = lesson
        self.is_own = lesson is self._pages.own_document.lesson
        self.go(index)

    def go(self, index: int) -> None:
        """Show a step, with whatever has been changed in it."""
        if self.lesson:
            self.index = min(max(index, 0), len(self.lesson.steps) - 1)
            self._pages.show_step(self.lesson.steps[self.index], self.is_own)
            self._begin_step()

    def reset(self) -> None:
        """Show the step as it was written."""
        self._pages.reset_step()
        self._begin_step()

    @property
    def _is_asking(self) -> bool:
        view = self._pages.current.view
        return isinstance(view, StepperView) and view.ask is not None

    def _begin_step(self) -> None:
        page = self._pages.current
        self._unanswered = self._is_asking
        if self._unanswered and isinstance(page, SteppingPage):
            page.stepper.changed.connect(self._notice_answer, Qt.ConnectionType.UniqueConnection)
        if self.step and self.step.plays and self.autoplays:
            page.play_when_ready()
        self.changed.emit()

    def next(self) -> None:
        """Answer an open question, or else move on, so that one button of a clicker does it all."""
        page = self._pages.current
        if isinstance(page, SteppingPage) and page.stepper.view.ask:
            page.ask_bar.reveal()
        elif self.lesson and self.index + 1 < len(self.lesson.steps):
            self.go(self.index + 1)
        else:
            self.finished.emit()

    def _notice_answer(self) -> None:
        if self._unanswered and not self._is_asking:
            self._unanswered = False
            self.changed.emit()

    def _notice_change(self) -> None:
        draft = self._pages.step_draft()
        if draft and draft.is_changed != self._step_is_changed:
            self._step_is_changed = not self._step_is_changed
            self.changed.emit()

    def _follow_own_lesson(self) -> None:
        lesson = self._pages.own_document.lesson
        if not (self.is_own and self.lesson and (draft := self._pages.step_draft())):
            return
        if lesson is self.lesson and self.step is draft.step:
            return
        self.lesson = lesson
        if places := [at for at, step in enumerate(lesson.steps) if draft.stands_for(step)]:
            self.index = places[0]
            draft.step = lesson.steps[self.index]
            self.changed.emit()
        elif lesson.steps:
            self.go(self.index)
        else:
            self.lesson = None
            self._pages.go_home()

    def _notice_leaving(self) -> None:
        if self.lesson and not self._pages.in_lesson:
            self.lesson = None
            self.changed.emit()
