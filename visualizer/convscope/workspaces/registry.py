"""The workspaces, each built when it is first wanted so that the window opens at once."""

import importlib
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from convscope.state.session import Session
from convscope.workspaces.opening import Opener
from convscope.workspaces.workspace import Workspace
from convscope_core.document import Document
from convscope_core.history import History
from convscope_core.project import Project
from convscope_core.view import Views, WorkspaceKey

TITLES: dict[WorkspaceKey, str] = {"convolve": "Convolve", "backprop": "Backprop", "network": "Network"}
_PAGES: dict[WorkspaceKey, tuple[WorkspaceKey, str, str]] = {
    "convolve": ("convolve", "convolve", "ConvolveWorkspace"),
    "backprop": ("backprop", "backprop.gradients", "GradientsWorkspace"),
    "nudge": ("backprop", "backprop.gradients", "NudgeWorkspace"),
    "learn": ("backprop", "backprop.learn", "LearnWorkspace"),
    "check": ("backprop", "backprop.check", "CheckWorkspace"),
    "network": ("network", "network.workspace", "NetworkWorkspace"),
}
"""Each workspace's tab, module and class."""


def tab_of(key: WorkspaceKey) -> WorkspaceKey:
    return _PAGES[key][0]


@dataclass(frozen=True)
class Visit:
    """Another document is on screen for a while. The user's own waits here, with its history."""

    title: str
    history: History
    views: Views


class Workspaces(QStackedWidget):
    switched = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__()
        self._session, self._opener = session, opener
        self._built: dict[WorkspaceKey, Workspace] = {}
        self._views = Views()
        """What the workspaces that are not built yet will start from."""
        self.key: WorkspaceKey = "convolve"
        self.visit: Visit | None = None
        session.workspace_wanted.connect(self.switch_to)
        session.visit_wanted.connect(self.begin_visit)

    def __getitem__(self, key: WorkspaceKey) -> Any:
        if key not in self._built:
            self._built[key] = self._build(key)
            self._built[key].restore(getattr(self._views, key))
            self.addWidget(self._built[key])
        return self._built[key]

    def _build(self, key: WorkspaceKey) -> Workspace:
        _, module, name = _PAGES[key]
        workspace: Workspace = getattr(importlib.import_module(f"convscope.workspaces.{module}"), name)(
            self._session, self._opener
        )
        return workspace

    @property
    def current(self) -> Workspace:
        workspace: Workspace = self[self.key]
        return workspace

    def switch_to(self, key: WorkspaceKey) -> None:
        if self.visit and key == self.visit.views.workspace == "network":
            self.end_visit()
            return
        if key != self.key and self.key in self._built:
            self.current.set_active(False)
        self.key = key
        self.setCurrentWidget(self.current)
        self.current.set_active(True)
        self.current.setFocus()
        self.switched.emit()

    def show_input(self) -> None:
        self.switch_to(self.key if tab_of(self.key) == "backprop" else "convolve")

    def shut_down(self) -> None:
        for workspace in self._built.values():
            workspace.shut_down()

    # Saving and restoring

    def views(self) -> Views:
        return replace(self._views, workspace=self.key, **{key: each.view for key, each in self._built.items()})

    def project(self) -> Project:
        """Return the user's own work, even during a visit."""
        document, views = (
            (self.visit.history.current, self.visit.views) if self.visit else (self._session.document, self.views())
        )
        run = self["network"].training.saved_run(document.network) if "network" in self._built else None
        return Project(document, views, run)

    def open(self, project: Project) -> None:
        self.visit = None
        self._show(History(project.document), project.views)
        if project.run or "network" in self._built:
            self["network"].training.restore(project.views.network, project.run)

    def _show(self, history: History, views: Views) -> None:
        if self.key in self._built:
            self.current.set_active(False)
        self._views = views
        self._session.start(history)
        for key, workspace in self._built.items():
            workspace.restore(getattr(views, key))
        self.switch_to(views.workspace)

    def begin_visit(self, title: str, document: Document, views: Views) -> None:
        home = self.visit or Visit(title, self._session.history, self.views())
        self.visit = Visit(title, home.history, home.views)
        self._show(History(document), replace(views, network=home.views.network))

    def end_visit(self, keep: bool = False) -> None:
        """With `keep`, what is on screen becomes an edit of the user's own document."""
        if visit := self.visit:
            self.visit = None
            if keep:
                visit.history.record(self._session.document)
            self._show(visit.history, self.views() if keep else visit.views)
