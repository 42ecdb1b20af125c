"""The lessons, the caption band and presenting, as one part of the window."""

from dataclasses import replace
from functools import partial

from msgspec import structs
from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication, QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from convscope.lecture.editor import LessonEditor
from convscope.lecture.playing import LessonPlayer
from convscope.lecture.presenting import Presenter
from convscope.pages.file_actions import FileActions
from convscope.pages.navigator import PageNavigator
from convscope.state.drafts import with_drafts
from convscope.state.session import Session
from convscope.widgets.caption_widget import CaptionWidget
from convscope.widgets.commands import Command, pop_up
from convscope.widgets.controls import Well, button
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.zoom import fix_size
from convscope_core.document.document import Lesson
from convscope_core.document.lessons import catalogue, shipped_lesson

CAPTION_TYPE = 16
HALL_TYPE = 21


class Lecture(QObject):
    """The lesson player, the lesson editor and the presenter, with their commands and the caption band."""

    def __init__(self, window: QWidget, session: Session, pages: PageNavigator, file_actions: FileActions) -> None:
        super().__init__(window)
        self._window = window
        self._session = session
        self._pages = pages
        self._file_actions = file_actions
        self.player = LessonPlayer(session, pages)
        self.presenter = Presenter(window)
        self.caption = CaptionWidget()
        self._editor: LessonEditor | None = None
        self.band = QFrame()
        self._buttons = QFrame()
        self._lay_out_band()
        for signal in (self.player.changed, self.presenter.changed, pages.switched):
            signal.connect(self._refresh)
        self.player.finished.connect(lambda: session.tell("That was the last step. Esc leaves the lesson."))
        file_actions.lesson_opened.connect(lambda: self.player.start(pages.own_document.lesson))

    def _lay_out_band(self) -> None:
        self._buttons.setObjectName("header")
        fix_size(self._buttons, 170)
        column = QVBoxLayout(self._buttons)
        column.setContentsMargins(0, 8, 18, 8)
        column.setSpacing(4)
        back = button("‹ Back", "The previous step (Page Up)", self.back)
        forward = button("Next ›", "The next step (Page Down)", self.forward)
        reset = button("Reset", "Put this step back as it was written (Backspace)", self.player.reset)
        leave = button("Leave", "Leave the lesson, and return to your own work (Esc)", self._pages.go_home)
        column.addWidget(Well((back, forward)))
        column.addWidget(Well((reset, leave)))
        row = QHBoxLayout(self.band)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self.caption, 1)
        row.addWidget(self._buttons)
        self.band.hide()

    @property
    def shows_controls(self) -> bool:
        return self.presenter.shows_controls or not self.presenter.active

    def _refresh(self) -> None:
        caption = self.player.caption
        page = self._pages.current
        size = HALL_TYPE if self.presenter.active else CAPTION_TYPE
        self.caption.show_caption(replace(caption, size=size) if caption else None)
        self.band.setVisible(caption is not None)
        self._buttons.setVisible(self.shows_controls)
        for control in (page.form, page.transport):
            control.setVisible(self.shows_controls)
        for figure in page.findChildren(FigureWidget):
            figure.set_enlarged(self.presenter.active)

    # Lessons

    def open(self, name: str) -> None:
        self.player.start(shipped_lesson(name))

    @property
    def lesson_to_hand_out(self) -> Lesson:
        """The lesson that is playing, or else the user's own as Save would write it."""
        player = self.player
        return player.lesson if player.lesson and not player.is_own else self._pages.project().document.lesson

    def forward(self) -> None:
        """Go to the next step of the lesson. Outside a lesson, a clicker steps the figure."""
        if self.player.lesson:
            self.player.next()
        else:
            self._pages.current.player.step(1)

    def back(self) -> None:
        if self.player.lesson:
            self.player.go(self.player.index - 1)
        else:
            self._pages.current.player.step(-1)

    @property
    def editor(self) -> LessonEditor:
        self._editor = self._editor or LessonEditor(
            self._window, self._session, self._pages, self.player, self._file_actions.save_own
        )
        return self._editor

    def _edit_playing(self) -> None:
        """Edit the lesson that is playing. One that ships is first added to the user's own, as it stands."""
        pages = self._pages
        player = self.player
        if player.lesson and not player.is_own:
            own = pages.own_document.lesson
            steps = player.lesson.steps
            drafts = [draft for draft in pages.drafts() if draft.is_changed and any(map(draft.stands_for, steps))]
            # Each copy has a document of its own, so that changing it leaves the original alone.
            copies = tuple(
                structs.replace(step, document=structs.replace(step.document))
                for step in with_drafts(player.lesson, drafts).steps
            )
            for draft in drafts:
                draft.note_copy(next(copy for step, copy in zip(steps, copies, strict=True) if draft.stands_for(step)))
            joined = Lesson(own.title or player.lesson.title, own.steps + copies)
            pages.edit_own(lambda document: structs.replace(document, lesson=joined))
            player.start(pages.own_document.lesson, len(own.steps) + player.index)
        self.editor.present()

    def _lesson_commands(self, menu: str) -> list[Command]:
        return [
            *(
                Command(menu, f"{number}  {text.title}", partial(self.open, name))
                for number, (name, text) in enumerate(catalogue().items(), 1)
            ),
            Command(f"{menu}:own", "Add this scene to my lesson", lambda: self.editor.add_scene(), ("Ctrl+K",)),
            Command(f"{menu}:own", "Edit my lesson…", lambda: self.editor.present()),
            Command(
                f"{menu}:own",
                "Play my lesson",
                lambda: self.editor.play(),
                enabled=lambda: self._pages.own_document.lesson.steps,
            ),
            Command(
                f"{menu}:own", "Edit the lesson on screen…", self._edit_playing, enabled=lambda: self.player.lesson
            ),
        ]

    # Presenting

    def _screen_commands(self) -> list[Command]:
        return [
            Command(
                "View:window/Present on",
                f"{screen.name() or 'Display'}, {screen.size().width()} × {screen.size().height()}",
                partial(self.presenter.start, screen),
            )
            for screen in QApplication.screens()
        ]

    def present_button(self) -> QPushButton:
        def present() -> None:
            screens = [replace(command, menu="") for command in self._screen_commands()]
            if len(screens) > 1 and not self.presenter.active:
                pop_up(made, made.mapToGlobal(made.rect().bottomLeft()), screens, self._session.attempt)
            else:
                self.presenter.toggle()

        made = button("Present", "Full screen, with the controls out of the way (F11)", present, "primary")
        return made

    def commands(self) -> list[Command]:
        player = self.player
        presenter = self.presenter
        return [
            *self._lesson_commands("Lessons"),
            Command("Lessons:play", "Next step", self.forward, ("PgDown",)),
            Command("Lessons:play", "Previous step", self.back, ("PgUp",)),
            Command("Lessons:play", "Reset this step", player.reset, ("Backspace",), enabled=lambda: player.lesson),
            Command("Lessons:play", "Leave the lesson", self._pages.go_home, enabled=lambda: player.lesson),
            Command(
                "View:window", "Present", presenter.toggle, ("F11", "Ctrl+Shift+F"), checked=lambda: presenter.active
            ),
            *self._screen_commands(),
            Command(
                "View:window",
                "Controls while presenting",
                presenter.toggle_controls,
                ("V",),
                enabled=lambda: presenter.active,
                checked=lambda: presenter.shows_controls,
            ),
            Command(
                "View:window",
                "Highlight the pointer",
                presenter.toggle_pointer,
                ("L",),
                enabled=lambda: presenter.active,
                checked=lambda: presenter.highlights_pointer,
            ),
        ]
