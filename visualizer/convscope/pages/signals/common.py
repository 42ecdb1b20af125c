"""What the pages of the Signals tab share."""

from PySide6.QtCore import QSizeF

from convscope.pages.frame_page import FramePage
from convscope.state.frame_player import FramePlayer
from convscope.widgets.commands import Command
from convscope.widgets.figure_widget import FigureWidget
from convscope_core.demos.signals.settings import SignalSetup, SignalView

NATURAL_SIZE = QSizeF(1120, 580)
_PAGES = {"signals": "Functions", "filters": "Filters"}
_PAGE_TIPS = {"signals": "Flip, slide, multiply and add up", "filters": "Filter a noisy signal, and see its spectrum"}


class SignalsPage(FramePage):
    """The base of the Signals pages: the switch between them, and showing the whole result."""

    def __init__(self, player: FramePlayer[SignalView], figure: FigureWidget, key: str) -> None:
        super().__init__(player, figure, "signals")
        self.form.heading("Signals")
        self.form.segments(_PAGES, _PAGE_TIPS, lambda: key, self.session.page_wanted.emit)

    @property
    def setup(self) -> SignalSetup:
        return self.session.document.signals

    def add_whole_switch(self) -> None:
        tip = "Also show the result ahead of the shift (W)"
        self.form.switch("Whole result", tip, lambda: self.player.view.whole, lambda _: self._toggle_whole())

    def _toggle_whole(self) -> None:
        self.player.set(whole=not self.player.view.whole)
        self.form.refresh()

    def commands(self) -> list[Command]:
        whole = Command("View:show", "Whole result", self._toggle_whole, ("W",), checked=lambda: self.player.view.whole)
        return [*super().commands(), whole]
