"""What the pages of the Signals tab share."""

from PySide6.QtCore import QSizeF

from convscope.pages.frame_page import ReelPage
from convscope.state.frame_player import FramePlayer
from convscope.widgets.commands import Command
from convscope.widgets.figure_view import FigureView
from convscope_core.demos.signals.settings import SignalSetup, SignalView

NATURAL_SIZE = QSizeF(1120, 580)
_PAGES = {"signals": "Functions", "filters": "Filters"}
_PAGE_TIPS = {"signals": "Flip, slide, multiply and add up", "filters": "Filter a noisy signal, and see its spectrum"}


class SignalsPage(ReelPage):
    def __init__(self, reel: FramePlayer[SignalView], figure: FigureView, key: str) -> None:
        super().__init__(reel, figure, "signals")
        self.form.heading("Signals")
        self.form.segments(_PAGES, _PAGE_TIPS, lambda: key, self.session.page_wanted.emit)

    @property
    def setup(self) -> SignalSetup:
        return self.session.document.signals

    def add_whole_switch(self) -> None:
        tip = "Also show the result ahead of the shift (W)"
        self.form.switch("Whole result", tip, lambda: self.reel.view.whole, lambda _: self._toggle_whole())

    def _toggle_whole(self) -> None:
        self.reel.set(whole=not self.reel.view.whole)
        self.form.refresh()

    def commands(self) -> list[Command]:
        whole = Command("View:show", "Whole result", self._toggle_whole, ("W",), checked=lambda: self.reel.view.whole)
        return [*super().commands(), whole]
