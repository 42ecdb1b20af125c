"""The little window in which lecturers write a lesson of their own. Each change is an edit, and can be undone."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import (
    QDialog,
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QPlainTextEdit,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from convscope.figures.caption import Caption
from convscope.lecture.playing import LessonPlayer
from convscope.pages.navigator import PageNavigator
from convscope.state.session import Session
from convscope.widgets.caption_widget import CaptionWidget
from convscope.widgets.controls import ARROWS, Key, Switch, Well, button, describe, label
from convscope_core.document.document import Document, Lesson, Step


class LessonEditor(QDialog):
    """The list of the user's own lesson's steps, with the words of the selected one."""

    def __init__(
        self,
        parent: QWidget,
        session: Session,
        pages: PageNavigator,
        player: LessonPlayer,
        save: Callable[[], object],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle("My lesson")
        self.setWindowFlag(Qt.WindowType.Tool)
        # A tool window shares its parent's shortcuts, and Esc there would leave the lesson.
        describe(self, "My lesson", keys=[Key.Key_Escape])
        self.setToolTip("")
        self._pages = pages
        self._player = player
        self._index = 0
        self._followed: Document | None = None
        self._name = QLineEdit(placeholderText="The lesson's title")
        self._title = QLineEdit(placeholderText="The step's title")
        self._steps = QListWidget()
        self._caption = QPlainTextEdit()
        self._preview = CaptionWidget()
        self._caption.setPlaceholderText("A sentence or two. Formulas go between dollar signs: $n - f + 1$")
        self._caption.setTabChangesFocus(True)
        self._caption.setFixedHeight(74)
        self._plays = Switch("Plays by itself", "Start playing as soon as this step is shown")
        for field, name in ((self._name, "Lesson title"), (self._title, "Step title"), (self._caption, "Step caption")):
            describe(field, name)
        describe(self._steps, "Steps", "Double-click a step to show it", ARROWS)
        self._steps.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self._details = self._lay_out(save)

        self._name.textEdited.connect(lambda title: self._edit(replace(self._lesson, title=title), "name"))
        self._title.textEdited.connect(lambda title: self._change(title=title))
        self._caption.textChanged.connect(lambda: self._change(caption=self._caption.toPlainText()))
        self._plays.clicked.connect(lambda: self._change(plays=self._plays.isChecked()))
        self._steps.currentRowChanged.connect(self._select)
        self._steps.itemActivated.connect(lambda: player.start(self._lesson, self._index))
        session.changed.connect(self._refresh)
        player.changed.connect(self._select_playing)
        self._refresh()
        self._select_playing()

    def _lay_out(self, save: Callable[[], object]) -> QWidget:
        """Lay the dialog out, and return the part that belongs to the selected step."""
        details = QWidget()
        plays = QHBoxLayout()
        finish = QHBoxLayout()
        plays.addWidget(label("Plays by itself"), 1)
        plays.addWidget(self._plays)
        inner = QVBoxLayout(details)
        inner.setContentsMargins(0, 0, 0, 0)
        actions = (
            button("Earlier", "Move this step up", lambda: self._move(-1)),
            button("Later", "Move this step down", lambda: self._move(1)),
            button("Retake", "Replace this step's scene by the one on screen", self._retake),
            button("Delete", "Delete this step", lambda: self._splice(())),
        )
        for widget in (Well(actions), self._title, self._caption, self._preview):
            inner.addWidget(widget)
        inner.addLayout(plays)
        finish.addWidget(button("Play", "Play the lesson from its first step", self.play))
        finish.addWidget(button("Save…", "Save the lesson, with your document, as one file to hand out", save))
        column = QVBoxLayout(self)
        column.addWidget(self._name)
        column.addWidget(
            button(
                "Add the scene on screen as a step",
                "Add it after the selected step (Ctrl+K)",
                self.add_scene,
                "primary",
            )
        )
        column.addWidget(self._steps, 1)
        column.addWidget(details)
        column.addLayout(finish)
        for each in self.findChildren(QPushButton):
            each.setAutoDefault(False)
        self.resize(440, 600)
        return details

    @property
    def _lesson(self) -> Lesson:
        return self._pages.own_document.lesson

    def _edit(self, lesson: Lesson, gesture: object = None) -> None:
        self._pages.edit_own(lambda document: replace(document, lesson=lesson), gesture)

    def _splice(self, steps: tuple[Step, ...], gesture: object = None) -> None:
        """Put these steps in place of the selected one."""
        old = self._lesson.steps
        self._edit(replace(self._lesson, steps=(*old[: self._index], *steps, *old[self._index + 1 :])), gesture)

    def _change(self, **changes: Any) -> None:
        if self._lesson.steps:
            self._splice((replace(self._lesson.steps[self._index], **changes),), ("step", self._index, *changes))

    def add_scene(self) -> None:
        """Add the scene on screen as a step, after the selected one."""
        steps = self._lesson.steps
        step = self._take_scene(title=f"Step {len(steps) + 1}")
        at = min(self._index + 1, len(steps))
        self._index = at
        self._edit(replace(self._lesson, steps=(*steps[:at], step, *steps[at:])))
        self.present()
        self._title.setFocus()
        self._title.selectAll()

    def present(self) -> None:
        if self.isHidden() and (parent := self.parentWidget()):
            # Beside the window if the screen has room, and else over its sidebar rather than its figure.
            frame = parent.frameGeometry()
            screen = parent.screen().availableGeometry()
            beside = frame.right() + self.width() < screen.right()
            self.move(frame.right() if beside else max(frame.left() - self.width(), screen.left()), frame.top() + 50)
        self.show()
        self.raise_()
        self.activateWindow()

    def play(self) -> None:
        if self._lesson.steps:
            self.hide()
            self._player.start(self._lesson)

    def _retake(self) -> None:
        old = self._lesson.steps[self._index]
        self._splice((self._take_scene(title=old.title, caption=old.caption, answer=old.answer, plays=old.plays),))

    def _take_scene(self, **fields: Any) -> Step:
        """Make a step of the scene on screen. If that is another step, changed, the changes go to the new one."""
        step = replace(self._pages.scene(), **fields)
        draft = self._pages.step_draft()
        if draft and draft.is_own:
            draft.branch_to(step)
        elif draft:
            draft.note_copy(step)
        return step

    def _move(self, by: int) -> None:
        steps = list(self._lesson.steps)
        to = self._index + by
        if 0 <= to < len(steps):
            steps.insert(to, steps.pop(self._index))
            self._index = to
            self._edit(replace(self._lesson, steps=tuple(steps)))

    def _select_playing(self) -> None:
        """Follow the player from step to step, but let another step be chosen in between."""
        playing = self._player.step if self._player.is_own else None
        scene = playing.document if playing else None
        if scene is not None and scene is not self._followed:
            self._select(self._player.index)
        self._followed = scene

    def _select(self, index: int) -> None:
        self._index = max(index, 0)
        self._refresh()

    def _refresh(self) -> None:
        lesson = self._lesson
        self._index = max(min(self._index, len(lesson.steps) - 1), 0)
        step = lesson.steps[self._index] if lesson.steps else None
        titles = [f"{number}  {each.title}" for number, each in enumerate(lesson.steps, 1)]
        with QSignalBlocker(self._steps), QSignalBlocker(self._caption):
            if titles != [self._steps.item(row).text() for row in range(self._steps.count())]:
                self._steps.clear()
                self._steps.addItems(titles)
            self._steps.setCurrentRow(self._index)
            if step and step.caption != self._caption.toPlainText():
                self._caption.setPlainText(step.caption)
        for field, text in ((self._name, lesson.title), (self._title, step.title if step else "")):
            if field.text() != text:
                field.setText(text)
        self._details.setVisible(step is not None)
        self._plays.setChecked(bool(step and step.plays))
        # Only a caption with a formula needs a preview.
        preview = Caption(step.title, step.caption, size=13) if step and "$" in step.caption else None
        self._preview.show_caption(preview)
