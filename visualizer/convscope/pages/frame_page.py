"""A page round a frame player, whose settings are one part of the document."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from convscope.pages.page import Page
from convscope.state.frame_player import FramePlayer
from convscope.widgets.figure_widget import FigureWidget


class FramePage(Page):
    """A page that plays through a row of frames."""

    player: FramePlayer[Any]

    def __init__(self, player: FramePlayer[Any], figure: FigureWidget, part: str, body: QWidget | None = None) -> None:
        """`part` names the page's field of the document. `body` holds the figure, if there is more beside it."""
        super().__init__(player.session, player, body or figure)
        self.setFocusProxy(figure)
        self.figure = figure
        self._part = part
        player.changed.connect(figure.update)

    def change(self, **changes: Any) -> None:
        """Edit settings in this page's part of the document."""
        part = self._part
        self.session.edit(lambda document: replace(document, **{part: replace(getattr(document, part), **changes)}))

    def setting(self, name: str) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        """Return the functions that read and write a setting."""
        return (
            lambda: getattr(getattr(self.session.document, self._part), name),
            lambda value: self.change(**{name: value}),
        )

    def restore(self, view: Any) -> None:
        self.player.restore(view)
        self.form.refresh()

    def set_active(self, active: bool) -> None:
        self.player.pause()
