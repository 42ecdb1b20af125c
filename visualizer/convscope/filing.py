"""Saving and opening documents, and never losing work while doing so."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QWidget

from convscope.commands import Command
from convscope.state.recovery import Recovery
from convscope.state.session import Session
from convscope.widgets.dialogs import ask_to_save, ask_where_to_save
from convscope.workspaces.opening import Opener
from convscope.workspaces.registry import Workspaces
from convscope_core.edits import first_document
from convscope_core.errors import InputError
from convscope_core.files.projects import SUFFIX, open_project, save_project
from convscope_core.project import Project


class Filing(QObject):
    lesson_opened = Signal(object, object, bool)
    """A project with a lesson, its path, and whether it has become the open document."""

    def __init__(self, window: QWidget, session: Session, opener: Opener, workspaces: Workspaces) -> None:
        super().__init__(window)
        self._window, self._session, self._opener, self._workspaces = window, session, opener, workspaces
        self.path: Path | None = None
        self._saved = workspaces.project()
        self.recovery = Recovery(session, self._unsaved)
        opener.handlers[SUFFIX] = self.open
        session.changed.connect(self._show_title)
        session.touched.connect(lambda: None if window.isWindowModified() else self._show_title())
        self._show_title()

    def commands(self) -> list[Command]:
        return [
            Command("File", "New", self.new, ("Ctrl+N",)),
            Command("File:save", "Save", self.save, ("Ctrl+S",)),
            Command("File:save", "Save as…", lambda: self.save(ask=True), ("Ctrl+Shift+S",)),
            Command("File:save", "Recover unsaved work", self.offer_recovery, (), self.recovery.orphans),
        ]

    def _unsaved(self) -> Project | None:
        project = self._workspaces.project()
        return None if project.has_same_work(self._saved) else project

    def _show_title(self) -> None:
        name = f"{self.path.name.replace('[*]', '')}[*] – Convscope" if self.path else "Convscope[*]"
        self._window.setWindowTitle(name)
        self._window.setWindowModified(self._unsaved() is not None)

    def may_leave(self) -> bool:
        """Ask about unsaved work, and say whether it may now be closed."""
        if self._unsaved():
            answer = ask_to_save(self._window, self.path.name if self.path else "this document")
            if answer is None or (answer and not self.save()):
                return False
        self.recovery.discard()
        return True

    def new(self) -> None:
        self.take(Project(first_document()), None)

    def open(self, path: Path) -> None:
        self._opener.worker.submit(lambda: open_project(path), lambda project: self._arrive(project, path))

    def _arrive(self, project: Project, path: Path) -> None:
        """A lesson plays over whatever is open. It becomes the document only if there is none to displace."""
        if not project.document.lesson.steps:
            self.take(project, path)
            return
        is_open = not self.path and not self._unsaved() and self.take(project, path)
        self._opener.note(path)
        self.lesson_opened.emit(project, path, is_open)

    def take(self, project: Project, path: Path | None) -> bool:
        if not self.may_leave():
            return False
        self.path, self._saved = path, project
        self._workspaces.open(project)
        self._show_title()
        if path:
            self._opener.note(path)
        return True

    def save(self, ask: bool = False) -> bool:
        path = self.path
        if ask or not path:
            path = ask_where_to_save(
                self._window, "Save", path.name if path else "untitled", {SUFFIX: "Convscope document"}
            )
        if not path:
            return False
        if path.suffix.lower() != SUFFIX:
            # The dialog takes the end of "week 3.1" for a suffix, and so has not asked about replacing this file.
            path = path.with_name(path.name + SUFFIX)
            if path.exists():
                self._session.complain(f"Nothing was saved: {path.name} exists. Give its full name to replace it.")
                return False
        project = self._workspaces.project()
        try:
            save_project(path, project)
        except InputError as error:
            self._session.complain(error)
            return False
        self.path, self._saved = path, project
        self.recovery.discard()
        self._opener.note(path)
        self._show_title()
        self._session.tell(f"Saved {path.name}.")
        return True

    def offer_recovery(self) -> None:
        for path in self.recovery.orphans()[:1]:
            choices = {"Restore it": partial(self._recover, path), "Discard it": partial(self._drop, path)}
            self._session.tell("Convscope closed with unsaved work, and kept a copy.", choices)

    def _drop(self, path: Path) -> None:
        self.recovery.delete_orphan(path)
        self.offer_recovery()

    def _recover(self, path: Path) -> None:
        def read() -> Project | InputError:
            try:
                return open_project(path)
            except InputError as error:
                return error

        def recovered(project: Project | InputError) -> None:
            if isinstance(project, InputError):
                self._session.tell(f"The copy cannot be restored. {project}", {"Discard it": partial(self._drop, path)})
            elif self.take(project, None):
                self._saved = Project(first_document())
                self.recovery.adopt(path)
                self._show_title()

        self._opener.worker.submit(read, recovered)
