"""The workspaces, each built when it is first wanted so that the window opens at once."""

import dataclasses
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from convscope.state.drafts import Draft
from convscope.state.jobs import Worker
from convscope.state.session import Session
from convscope.workspaces.opening import Opener
from convscope.workspaces.workspace import Workspace
from convscope_core.document import Document, Lesson, Step
from convscope_core.history import History
from convscope_core.project import Project
from convscope_core.training.pretraining import pretrained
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


@dataclass(frozen=True)
class Visit:
    """Another document is on screen for a while. What was there before waits here, with its history."""

    title: str
    history: History
    views: Views
    is_lesson: bool = False
    runs: tuple[SavedRun, ...] = ()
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
        self._draft: Draft | None = None
        """The lesson's step on screen."""
        self._drafts_aside: dict[Document, Draft] = {}
        """The other steps that have been changed, by their documents as written."""
        self._pretrainer = Worker(self)
        self._pretrainer.refused.connect(self._refuse_pretraining)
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

    def _runs(self) -> tuple[SavedRun, ...]:
        runs: tuple[SavedRun, ...] = self["network"].training.saved_runs() if "network" in self._built else ()
        return runs

    def project(self) -> Project:
        """Return the user's own work, even during a visit, with the changes made to the steps of their lesson."""
        home = self._visits[0] if self._visits else None
        document = self.own_document
        if drafts := [draft for draft in self.drafts() if draft.is_own and draft.is_changed]:
            document = replace(document, lesson=_with_drafts(document.lesson, drafts))
        return Project(
            document, home.views if home else self.views(), home.runs if home and home.is_lesson else self._runs()
        )

    def project_on_screen(self) -> Project:
        return Project(self._session.document, self.views(), self._runs())

    def scene(self) -> Step:
        """Return what is on screen as a lesson's step. Of the runs, it keeps the curves and the moment on show."""
        project = self.project_on_screen()
        runs = tuple(run.as_shown() if run is project.run else run.thinned() for run in project.runs)
        document = replace(project.document, lesson=Lesson())
        return Step("", "", document, project.views, runs if self.key == "network" else ())

    @property
    def own_document(self) -> Document:
        return self._visits[0].history.current if self._visits else self._session.document

    def edit_own(self, change: Callable[[Document], Document], gesture: object = None) -> None:
        (self._visits[0].history if self._visits else self._session.history).record(change(self.own_document), gesture)
        self._session.changed.emit()

    def open(self, project: Project) -> None:
        self._put_draft_aside()
        aside = self._drafts_aside.items()
        self._drafts_aside = {key: draft for key, draft in aside if draft.is_unsaved and not draft.is_own}
        self._visits = []
        self._show(History(project.document), project.views, project.runs)

    def open_behind_lesson(self, project: Project) -> None:
        """Replace the user's own work, and leave a lesson that is playing on screen."""
        if not self.in_lesson:
            self.open(project)
            return
        self._drop_own_drafts()
        self._visits[0] = Visit("", History(project.document), project.views, True, project.runs)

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

    def _show(self, history: History, views: Views, runs: tuple[SavedRun, ...] | None = None) -> None:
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

    # Visits to a network's layer

    @property
    def visit(self) -> Visit | None:
        """The latest visit, unless it is a lesson."""
        return self._visits[-1] if self._visits and not self._visits[-1].is_lesson else None

    @property
    def visit_is_edited(self) -> bool:
        return bool(self.visit and self._session.history.can_undo)

    def begin_visit(self, title: str, document: Document, views: Views) -> None:
        before = self._visits.pop() if self.visit else Visit(title, self._session.history, self.views())
        self._visits.append(dataclasses.replace(before, title=title))
        self._show(History(document), replace(views, network=before.views.network))

    def end_visit(self, keep: bool = False) -> None:
        """With `keep`, what is on screen becomes an edit of the document that was there before."""
        if visit := self.visit:
            self.finish_typing()
            left, views, was_edited = self._session.document, self.views(), self.visit_is_edited
            self._visits.pop()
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

    # Lessons

    @property
    def in_lesson(self) -> bool:
        return any(visit.is_lesson for visit in self._visits)

    @property
    def busy(self) -> bool:
        return self._pretrainer.busy

    def current_draft(self) -> Draft | None:
        """Return the lesson's step on screen, brought up to date."""
        if self._draft:
            self._draft.views = self.visit.views if self.visit else self.views()
            self._draft.runs = self._runs()
        return self._draft

    def drafts(self) -> list[Draft]:
        """List the step on screen, and then the others that have been changed."""
        return [draft for draft in (self.current_draft(), *self._drafts_aside.values()) if draft]

    def with_drafts(self, lesson: Lesson) -> Lesson:
        return _with_drafts(lesson, [draft for draft in self.drafts() if draft.is_changed])

    def write_drafts(self) -> None:
        """Make the changes to the steps of the user's own lesson part of it, and the way the present one looks too."""
        lesson, draft = self.project().document.lesson, self.current_draft()
        places = [at for at, step in enumerate(self.own_document.lesson.steps) if draft and draft.stands_for(step)]
        if draft and places:
            # Where a step that plays by itself has got to is not how it should start.
            if not draft.step.plays:
                lesson = _with_drafts(lesson, [draft])
            draft.move_to(lesson.steps[places[0]])
        self._drop_own_drafts()
        self.edit_own(lambda document: replace(document, lesson=lesson))

    def show_step(self, step: Step, is_own: bool = False) -> None:
        """Show a step as it was last left."""
        self.end_visit()
        self._put_draft_aside()
        if not self.in_lesson:
            self.stand_still()
            self._visits = [Visit("", self._session.history, self.views(), True, self._runs())]
        self._show_draft(self._drafts_aside.pop(step.document, Draft(step, is_own)))

    def reset_step(self) -> None:
        self.end_visit()
        if draft := self._take_draft():
            draft.reset()
            self._show_draft(draft)

    def go_home(self) -> None:
        """Leave the lesson, and put everything back as the user left it."""
        if self.in_lesson:
            self.end_visit()
            self._put_draft_aside()
            home = self._visits.pop()
            self._show(home.history, home.views, home.runs)

    def _show_draft(self, draft: Draft) -> None:
        self._show(draft.history, draft.views, draft.runs)
        self._draft = draft
        if draft.needs_training:
            setup, steps = draft.step.document.network, draft.step.trained
            self["network"].training.await_trained()
            self._pretrainer.submit(lambda: pretrained(setup, steps), partial(self._take_pretrained, draft))
        self._session.touched.emit()

    def _take_pretrained(self, draft: Draft, run: SavedRun) -> None:
        training = self["network"].training
        draft.take_trained(run)
        others = (each for each in training.saved_runs() if each.setup.run_key != run.setup.run_key)
        training.restore(training.view, (*others, run))

    def _refuse_pretraining(self, error: Exception) -> None:
        training = self["network"].training
        training.restore(training.view, training.saved_runs())
        self._session.complain(error)

    def _take_draft(self) -> Draft | None:
        if self._draft:
            self.stand_still()
        self._pretrainer.cancel()
        draft, self._draft = self.current_draft(), None
        return draft

    def _put_draft_aside(self) -> None:
        if (draft := self._take_draft()) and draft.is_changed:
            self._drafts_aside[draft.step.document] = draft

    def _drop_own_drafts(self) -> None:
        self._drafts_aside = {key: draft for key, draft in self._drafts_aside.items() if not draft.is_own}


def _with_drafts(lesson: Lesson, drafts: list[Draft]) -> Lesson:
    steps = (
        next((draft.written_into(step) for draft in drafts if draft.stands_for(step)), step) for step in lesson.steps
    )
    return replace(lesson, steps=tuple(steps))
