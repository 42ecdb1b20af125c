"""The workspaces, each built when it is first wanted so that the window opens at once."""

import importlib
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from convscope.state.session import Session
from convscope.workspaces.opening import Opener
from convscope.workspaces.workspace import Workspace
from convscope_core.document import Lesson, Step
from convscope_core.history import History
from convscope_core.project import Project
from convscope_core.training.saved_runs import SavedRun
from convscope_core.view import Views, WorkspaceKey

TITLES: dict[WorkspaceKey, str] = {
    "convolve": "Convolve",
    "backprop": "Backprop",
    "network": "Network",
    "signals": "Signals",
    "counts": "Sharing",
}
_PAGES: dict[WorkspaceKey, tuple[WorkspaceKey, str, str]] = {
    "convolve": ("convolve", "convolve", "ConvolveWorkspace"),
    "backprop": ("backprop", "backprop.gradients", "GradientsWorkspace"),
    "nudge": ("backprop", "backprop.gradients", "NudgeWorkspace"),
    "learn": ("backprop", "backprop.learn", "LearnWorkspace"),
    "check": ("backprop", "backprop.check", "CheckWorkspace"),
    "network": ("network", "network.workspace", "NetworkWorkspace"),
    "signals": ("signals", "signals.functions", "FunctionsWorkspace"),
    "filters": ("signals", "signals.filters", "FiltersWorkspace"),
    "counts": ("counts", "sharing.counts", "CountsWorkspace"),
    "matrix": ("counts", "sharing.matrix", "MatrixWorkspace"),
}
"""Each workspace's tab, module and class."""


def tab_of(key: WorkspaceKey) -> WorkspaceKey:
    return _PAGES[key][0]


class Pages(QStackedWidget):
    """Every workspace, with one of them in view."""

    switched = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__()
        self._session, self._opener = session, opener
        self._built: dict[WorkspaceKey, Workspace] = {}
        self._views = Views()
        """What the workspaces that are not built yet will start from."""
        self.key: WorkspaceKey = "convolve"
        session.workspace_wanted.connect(self.switch_to)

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
        if key != self.key and self.key in self._built:
            self._leave_current()
        self._enter(key)

    def _enter(self, key: WorkspaceKey) -> None:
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

    # The work on screen

    def views(self) -> Views:
        return replace(self._views, workspace=self.key, **{key: each.view for key, each in self._built.items()})

    def runs(self) -> tuple[SavedRun, ...]:
        runs: tuple[SavedRun, ...] = self["network"].training.saved_runs() if "network" in self._built else ()
        return runs

    def project_on_screen(self) -> Project:
        return Project(self._session.document, self.views(), self.runs())

    def scene(self) -> Step:
        """Return what is on screen as a lesson's step. Of the runs, it keeps the curves and the moment on show."""
        project = self.project_on_screen()
        runs = tuple(run.as_shown() if run is project.run else run.thinned() for run in project.runs)
        document = replace(project.document, lesson=Lesson())
        return Step("", "", document, project.views, runs if self.key == "network" else ())

    def finish_typing(self) -> None:
        """A field takes in its text as it loses the focus."""
        self.current.setFocus()

    def stand_still(self) -> None:
        """Stop whatever is changing the work."""
        self.finish_typing()
        self.current.play_when_ready(False)
        if "network" in self._built:
            self["network"].training.pause()

    def _leave_current(self) -> None:
        self.current.play_when_ready(False)
        self.current.set_active(False)

    def show_work(self, history: History, views: Views, runs: tuple[SavedRun, ...] | None = None) -> None:
        """Without `runs`, the training goes on as it is."""
        if self.key in self._built:
            self._leave_current()
        self._views = views
        self._session.start(history)
        for key, workspace in self._built.items():
            workspace.restore(getattr(views, key))
        if runs or (runs is not None and "network" in self._built):
            self["network"].training.restore(views.network, runs)
        self._enter(views.workspace)

    def show_runs(self, runs: tuple[SavedRun, ...]) -> None:
        training = self["network"].training
        training.restore(training.view, runs)
