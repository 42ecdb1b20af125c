"""A workspace round a reel, whose settings are one part of the document."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace
from PySide6.QtWidgets import QWidget

from convscope.pages.page import Page
from convscope.state.frame_player import FramePlayer
from convscope.widgets.figure_view import FigureView


class ReelPage(Page):
    def __init__(self, reel: FramePlayer[Any], figure: FigureView, part: str, body: QWidget | None = None) -> None:
        """`body` holds the figure, if there is more beside it."""
        super().__init__(reel.session, reel, body or figure)
        self.setFocusProxy(figure)
        self.reel, self.figure, self._part = reel, figure, part
        reel.changed.connect(figure.update)

    def change(self, **changes: Any) -> None:
        part = self._part
        self.session.edit(lambda document: replace(document, **{part: replace(getattr(document, part), **changes)}))

    def setting(self, name: str) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        """Return the functions that read and write a setting."""
        return (
            lambda: getattr(getattr(self.session.document, self._part), name),
            lambda value: self.change(**{name: value}),
        )

    def restore(self, view: Any) -> None:
        self.reel.restore(view)
        self.form.refresh()

    def set_active(self, active: bool) -> None:
        self.reel.pause()
