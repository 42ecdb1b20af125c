"""The workspaces, each built when it is first wanted so that the window opens at once."""

import dataclasses
import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from convscope.state.jobs import Worker
from convscope.state.session import Session
from convscope.workspaces.opening import Opener
from convscope.workspaces.workspace import Workspace
from convscope_core.document import Document, Lesson, Step
from convscope_core.history import History
from convscope_core.project import Project
from convscope_core.training.pretraining import pretrained
from convscope_core.training.setup import NetworkSetup
from convscope_core.training.timeline import SavedRun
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


@dataclass(frozen=True)
class Visit:
    """Another document is on screen for a while. What was there before waits here, with its history."""

    title: str
    history: History
    views: Views
    is_lesson: bool = False
    run: SavedRun | None = None
    earlier_runs: Sequence[object] = ()
    """A lesson trains networks of its own, so the user's runs wait here too."""


class Workspaces(QStackedWidget):
    switched = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__()
        self._session, self._opener = session, opener
        self._built: dict[WorkspaceKey, Workspace] = {}
        self._views = Views()
        """What the workspaces that are not built yet will start from."""
        self.key: WorkspaceKey = "convolve"
        self._visits: list[Visit] = []
        """The first holds the user's own work."""
        self._pretrainer = Worker(self)
        self._pretrainer.refused.connect(session.complain)
        opener.handlers[".onnx"] = self._open_model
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

    def _open_model(self, path: Path) -> None:
        def opened() -> None:
            self.end_visit()
            self.go_home()
            self.switch_to("network")
            self._opener.note(path)

        self["network"].models.open(path, opened)

    def shut_down(self) -> None:
        for workspace in self._built.values():
            workspace.shut_down()

    # Saving and restoring

    def views(self) -> Views:
        return replace(self._views, workspace=self.key, **{key: each.view for key, each in self._built.items()})

    def _saved_run(self, document: Document) -> SavedRun | None:
        run: SavedRun | None = (
            self["network"].training.saved_run(document.network) if "network" in self._built else None
        )
        return run

    def project(self) -> Project:
        """Return the user's own work, even during a visit."""
        if not self._visits:
            return self.project_on_screen()
        home, lesson = self._visits[0], next((visit for visit in self._visits if visit.is_lesson), None)
        return Project(
            home.history.current, home.views, lesson.run if lesson else self._saved_run(home.history.current)
        )

    def project_on_screen(self) -> Project:
        return Project(self._session.document, self.views(), self._saved_run(self._session.document))

    def scene(self) -> Step:
        """Return what is on screen as a lesson's step. Of a run, it keeps the moment on show."""
        project = self.project_on_screen()
        run = project.run if self.key == "network" else None
        run = run and replace(run, snapshots=(run.snapshots[run.shown],), shown=0)
        return Step("", "", replace(project.document, lesson=Lesson()), project.views, run)

    @property
    def own_document(self) -> Document:
        return self._visits[0].history.current if self._visits else self._session.document

    def edit_own(self, change: Callable[[Document], Document], gesture: object = None) -> None:
        (self._visits[0].history if self._visits else self._session.history).record(change(self.own_document), gesture)
        self._session.changed.emit()

    def open(self, project: Project) -> None:
        self._visits = []
        self._show(History(project.document), project.views, project.run, restores_run=True)

    def _leave_current(self) -> None:
        self.current.play_when_ready(False)
        self.current.set_active(False)

    def _show(self, history: History, views: Views, run: SavedRun | None = None, restores_run: bool = False) -> None:
        self._pretrainer.cancel()
        if self.key in self._built:
            self._leave_current()
        self._views = views
        self._session.start(history)
        for key, workspace in self._built.items():
            workspace.restore(getattr(views, key))
        if restores_run and (run or "network" in self._built):
            self["network"].training.restore(views.network, run)
        self._enter(views.workspace)

    # Visits

    @property
    def visit(self) -> Visit | None:
        """The latest visit, unless it is a lesson."""
        return self._visits[-1] if self._visits and not self._visits[-1].is_lesson else None

    @property
    def in_lesson(self) -> bool:
        return any(visit.is_lesson for visit in self._visits)

    @property
    def busy(self) -> bool:
        return self._pretrainer.busy

    def begin_visit(self, title: str, document: Document, views: Views) -> None:
        before = self._visits.pop() if self.visit else Visit(title, self._session.history, self.views())
        self._visits.append(dataclasses.replace(before, title=title))
        self._show(History(document), replace(views, network=before.views.network))

    def end_visit(self, keep: bool = False) -> None:
        """With `keep`, what is on screen becomes an edit of the document that was there before."""
        if visit := self.visit:
            self._visits.pop()
            left, views, was_edited = self._session.document, self.views(), self._session.history.can_undo
            self._show(visit.history, visit.views)
            if keep:
                self._adopt(left, views)
            elif was_edited:
                self._session.tell(
                    "Your changes to that layer were set aside.",
                    {"Keep them as my work": partial(self._adopt, left, views)},
                )

    def _adopt(self, layer: Document, views: Views) -> None:
        """Take over a visit's layer, and leave the rest of the user's document as it is."""
        parts = ("source", "bank", "gray", "convolves", "sliding", "activation", "pool", "backprop")
        history = self._session.history
        history.record(replace(history.current, **{name: getattr(layer, name) for name in parts}))
        self._show(history, views)

    def show_step(self, step: Step) -> None:
        if self.in_lesson:
            del self._visits[1:]
        else:
            self.end_visit()
            if "network" in self._built:
                self["network"].training.pause()
            project, earlier = self.project(), self["network"].training.earlier if "network" in self._built else ()
            self._visits = [Visit("", self._session.history, project.views, True, project.run, earlier)]
        self._show(History(step.document), step.views, step.run, restores_run=True)
        if step.trained:
            setup = step.document.network
            self._pretrainer.submit(lambda: pretrained(setup, step.trained), partial(self._take_pretrained, setup))

    def _take_pretrained(self, setup: NetworkSetup, run: SavedRun) -> None:
        training = self["network"].training
        if training.setup.run_key == setup.run_key:
            training.restore(self._views.network, run)

    def go_home(self) -> None:
        """Leave the lesson, and put everything back as the user left it."""
        if self.in_lesson:
            home, self._visits = self._visits[0], []
            self._show(home.history, home.views, home.run, restores_run=True)
            if home.earlier_runs:
                self["network"].training.earlier = list(home.earlier_runs)
