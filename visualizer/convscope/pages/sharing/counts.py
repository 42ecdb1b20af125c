"""The page that counts the weights of a dense layer and of a convolution."""

from convscope.figures.canvas import Canvas
from convscope.figures.sharing.counts import draw_counts
from convscope.pages.frame_page import FramePage
from convscope.pages.opening import Opener
from convscope.pages.sharing.common import NATURAL_SIZE, add_page_switch
from convscope.state.frame_players import GrowthPlayer
from convscope.state.session import Session
from convscope.widgets.figure_widget import FigureWidget
from convscope_core.demos.sharing.settings import LIMITS, CountView


class CountsWidget(FigureWidget):
    """Shows the counts for the image as far as it has grown."""

    natural_size = NATURAL_SIZE

    def __init__(self, player: GrowthPlayer) -> None:
        super().__init__("The weights of a dense layer and of a convolution")
        self._player = player

    def draw(self, canvas: Canvas) -> None:
        draw_counts(canvas, self.figure_size, self._player.counts)


class CountsPage(FramePage):
    """Grows an image, and compares the weights that a dense layer and a convolution need for it."""

    def __init__(self, session: Session, _opener: Opener) -> None:
        player = GrowthPlayer(session, CountView())
        super().__init__(player, CountsWidget(player), "counts")
        form = self.form
        add_page_switch(form, "counts")
        form.heading("Image")
        tip = "The image's width and height"
        read_side, _ = self.setting("side")
        form.integer("Side", tip, read_side, self._set_side, least=1, most=LIMITS["side"], doubles=True)
        self._add_size("channels", "Channels", "3 for colour")
        form.heading("Dense layer")
        self._add_size("units", "Units", "Each has a weight for every number in the image", doubles=True)
        form.heading("Convolution")
        self._add_size("kernel", "Filter size", "A filter's width and height. It is as deep as the image.")
        self._add_size("filters", "Filters", "Each makes one map", doubles=True)
        form.note(lambda: "Play to grow the image, and see which count grows with it.")
        form.refresh()

    def _add_size(self, name: str, title: str, tip: str, doubles: bool = False) -> None:
        self.form.integer(title, tip, *self.setting(name), 1, LIMITS[name], doubles)

    def _set_side(self, side: int) -> None:
        """Show the new size at once, however far the image had grown."""
        self.change(side=side)
        self.player.scrub(1)
