"""What every tab is: a sidebar, a figure and a transport bar."""

from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, QTimer
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from convscope.state.player import Player, shortcut_of
from convscope.state.session import Session
from convscope.widgets.commands import Command
from convscope.widgets.form import Form
from convscope.widgets.transport import Transport
from convscope_core.document.views import PageView

STARTING_MILLISECONDS = 400
"""A moment to take in the scene before it moves."""


class Page(QWidget):
    """The base of every page: a sidebar, a body, and the transport bar that drives its player."""

    def __init__(self, session: Session, player: Player, body: QWidget) -> None:
        super().__init__()
        self.session = session
        self.player = player
        self.form = Form(session)
        self.transport = Transport(player)
        self.column = QVBoxLayout()
        self.column.addWidget(body, 1)
        self.column.addWidget(self.transport)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.setSpacing(0)
        row.addWidget(self.form)
        row.addLayout(self.column, 1)
        self.body = body
        self.setFocusProxy(body)
        self._starter = QTimer(self, interval=STARTING_MILLISECONDS)
        self._starter.timeout.connect(self._start_if_ready)

    @property
    def view(self) -> PageView:
        """This page's part of `Views`."""
        return self.player.view

    def restore(self, view: Any) -> None:
        """Show a saved view, of the type that `view` returns."""
        raise NotImplementedError

    @property
    def ready(self) -> bool:
        """Whether the figure shows the present document."""
        return True

    def play_when_ready(self, wanted: bool = True) -> None:
        """Start playing once the figure is ready or, if that is not `wanted`, call it off."""
        if wanted:
            self._starter.start()
        else:
            self._starter.stop()

    def _start_if_ready(self) -> None:
        if self.ready:
            self._starter.stop()
            self.player.play()

    def set_active(self, active: bool) -> None:
        """Start or stop work as the page comes into view or leaves it."""

    def paste(self, clipboard: QMimeData) -> bool:
        """Take the clipboard, or return False to have it opened as the input."""
        return False

    def take_drop(self, data: QMimeData) -> bool:
        """Take something dropped on the window, or return False to have it opened as the input."""
        return False

    def take_file(self, path: Path) -> bool:
        """Take a file chosen with Open, or return False to have it opened in the usual way."""
        return False

    def escape(self) -> None:
        """Leave whatever mode the page is in."""

    def shut_down(self) -> None:
        self.player.pause()

    def commands(self) -> list[Command]:
        """List the page's commands, which feed the menus and the keys while it is in view."""
        player = self.player
        return [
            Command("Step", "Play or pause", player.toggle, ("Space",)),
            Command("Step", "Step forward", lambda: player.step(1), ("Right",)),
            Command("Step", "Step back", lambda: player.step(-1), ("Left",)),
            Command("Step", "To the start", lambda: player.scrub(0), ("Home",)),
            Command("Step", "To the end", lambda: player.scrub(1), ("End",)),
            *(
                Command(
                    "Step:unit",
                    f"By {title.lower()}",
                    partial(player.set_unit, unit),
                    (shortcut_of(unit),),
                    enabled=partial(player.offers, unit),
                    checked=partial(self._steps_by, unit),
                )
                for unit, title in player.units.items()
            ),
            Command("Step:speed", "Faster", lambda: player.change_speed(1), (".",)),
            Command("Step:speed", "Slower", lambda: player.change_speed(-1), (",",)),
        ]

    def _steps_by(self, unit: str) -> bool:
        return self.player.unit == unit
