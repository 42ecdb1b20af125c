"""The workspaces, each built when it is first wanted so that the window opens at once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, cast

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

if TYPE_CHECKING:
    from convscope.state.training import Training
    from convscope.workspaces.network.workspace import NetworkWorkspace

TITLES: dict[WorkspaceKey, str] = {
    "convolve": "Convolve",
    "backprop": "Backprop",
    "network": "Network",
    "signals": "Signals",
    "counts": "Sharing",
}
_TABS: dict[WorkspaceKey, WorkspaceKey] = {
    "nudge": "backprop",
    "learn": "backprop",
    "check": "backprop",
    "filters": "signals",
    "matrix": "counts",
}
"""The tab of each page that is not the first of its tab."""


def tab_of(key: WorkspaceKey) -> WorkspaceKey:
    return _TABS.get(key, key)


def _page_class(key: WorkspaceKey) -> Callable[[Session, Opener], Workspace]:
    """Import a page's class. Launching loads only the page that it shows."""
    match key:
        case "convolve":
            from convscope.workspaces.convolve import ConvolveWorkspace

            return ConvolveWorkspace
        case "backprop":
            from convscope.workspaces.backprop.gradients import GradientsWorkspace

            return GradientsWorkspace
        case "nudge":
            from convscope.workspaces.backprop.gradients import NudgeWorkspace

            return NudgeWorkspace
        case "learn":
            from convscope.workspaces.backprop.learn import LearnWorkspace

            return LearnWorkspace
        case "check":
            from convscope.workspaces.backprop.check import CheckWorkspace

            return CheckWorkspace
        case "network":
            from convscope.workspaces.network.workspace import NetworkWorkspace

            return NetworkWorkspace
        case "signals":
            from convscope.workspaces.signals.functions import FunctionsWorkspace

            return FunctionsWorkspace
        case "filters":
            from convscope.workspaces.signals.filters import FiltersWorkspace

            return FiltersWorkspace
        case "counts":
            from convscope.workspaces.sharing.counts import CountsWorkspace

            return CountsWorkspace
        case "matrix":
            from convscope.workspaces.sharing.matrix import MatrixWorkspace

            return MatrixWorkspace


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

    def page(self, key: WorkspaceKey) -> Workspace:
        if key not in self._built:
            page = self._built[key] = _page_class(key)(self._session, self._opener)
            page.restore(self._views.of(key))
            self.addWidget(page)
        return self._built[key]

    @property
    def current(self) -> Workspace:
        return self.page(self.key)

    @property
    def network(self) -> "NetworkWorkspace":
        return cast("NetworkWorkspace", self.page("network"))

    @property
    def training(self) -> "Training":
        """Asking for it builds the Network page, and so loads a data set."""
        return self.network.training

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
        return self.training.saved_runs() if "network" in self._built else ()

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
            self.training.pause()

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
            workspace.restore(views.of(key))
        if runs or (runs is not None and "network" in self._built):
            self.training.restore(views.network, runs)
        self._enter(views.workspace)

    def show_runs(self, runs: tuple[SavedRun, ...]) -> None:
        self.training.restore(self.training.view, runs)
