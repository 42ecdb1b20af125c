"""The workspaces, each built when it is first wanted so that the window opens at once."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QStackedWidget

from convscope.state.session import Session
from convscope.workspaces.convolve import ConvolveWorkspace
from convscope.workspaces.opening import Opener
from convscope.workspaces.workspace import Workspace

TITLES = {"convolve": "Convolve", "network": "Network"}


class Workspaces(QStackedWidget):
    switched = Signal()

    def __init__(self, session: Session, opener: Opener) -> None:
        super().__init__()
        self._session, self._opener = session, opener
        self._built: dict[str, Workspace] = {}
        self.key = ""

    def __getitem__(self, key: str) -> Workspace:
        if key not in self._built:
            self._built[key] = self._build(key)
            self.addWidget(self._built[key])
        return self._built[key]

    def _build(self, key: str) -> Workspace:
        if key == "network":
            from convscope.workspaces.network.workspace import NetworkWorkspace

            return NetworkWorkspace(self._session)
        return ConvolveWorkspace(self._session, self._opener)

    @property
    def current(self) -> Workspace:
        return self[self.key]

    def switch_to(self, key: str) -> None:
        if key != self.key:
            if self.key:
                self.current.set_active(False)
            self.key = key
            self.setCurrentWidget(self.current)
            self.current.set_active(True)
        self.current.setFocus()
        self.switched.emit()

    def show_input(self) -> None:
        self.switch_to("convolve")

    def shut_down(self) -> None:
        for workspace in self._built.values():
            workspace.shut_down()
