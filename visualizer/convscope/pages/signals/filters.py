"""The page on which a kernel filters a noisy signal."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QMouseEvent

from convscope.figures.canvas import Canvas
from convscope.figures.signals.filters import FiltersLayout, draw_filters
from convscope.pages.opening import Opener
from convscope.pages.signals.common import NATURAL_SIZE, SignalsPage
from convscope.state.frame_players import SamplePlayer
from convscope.state.session import Session
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.form import whole_numbers
from convscope_core.demos.signals.filtering import filtering_of
from convscope_core.demos.signals.settings import HIGHEST_CUT, LONGEST, SignalView

_RECORDINGS = {"tones": "Three tones", "wave": "Slow wave", "pulses": "Pulses"}
_FILTERS = {
    "Reduce noise": {"average": "Moving average", "gaussian": "Gaussian"},
    "Keep frequencies": {"low": "Low-pass", "high": "High-pass", "band": "Band-pass"},
}
_CUTS = (1, *range(2, 32, 2), *range(32, HIGHEST_CUT, 4))
_NOISES = (0, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2)


class FiltersWidget(FigureWidget):
    """Shows the filtering. Dragging on the signals moves the kernel."""

    natural_size = NATURAL_SIZE

    def __init__(self, player: SamplePlayer) -> None:
        super().__init__("A signal, a kernel and the result, with their spectra")
        self._player = player
        self._sliding = False

    @property
    def figure_layout(self) -> FiltersLayout:
        return FiltersLayout.of(self.figure_size, filtering_of(self._player.session.document.signals))

    def draw(self, canvas: Canvas) -> None:
        draw_filters(canvas, self.figure_layout, self._player.frame, self._player.view.whole)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        on_signals = self.figure_layout.cards[0].contains(self.point(event))
        self._sliding = on_signals and event.button() == Qt.MouseButton.LeftButton
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._sliding:
            sample, _ = self.figure_layout.waves[0].read(self.point(event))
            self._player.go(sample)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._sliding = False


class FiltersPage(SignalsPage):
    """Chooses a signal and a filter, and plays one through the other."""

    def __init__(self, session: Session, _opener: Opener) -> None:
        player = SamplePlayer(session, SignalView())
        super().__init__(player, FiltersWidget(player), "filters")
        form = self.form
        form.heading("Signal")
        form.choice("Signal", "What lies under the noise", lambda: {"": _RECORDINGS}, *self.setting("recording"))
        form.number("Noise", "The noise's standard deviation", *self.setting("noise"), _NOISES)
        form.heading("Kernel")
        form.choice("Filter", "What the kernel is designed to do", lambda: _FILTERS, *self.setting("filter"))
        form.spinner(
            "Length",
            "An odd number of weights. A longer kernel cuts more sharply.",
            lambda: str(self.setup.length),
            lambda text: self.change(length=whole_numbers(text, "Length", 3, LONGEST, (1,))[0]),
            lambda by: self.change(length=min(max(self.setup.length + 2 * by, 3), LONGEST)),
        )
        with form.when(lambda: self.setup.filter in ("low", "high")):
            form.number("Cut-off, Hz", "Where the gain passes one half", *self.setting("cut"), _CUTS)
        with form.when(lambda: self.setup.filter == "band"):
            form.number(
                "From, Hz",
                "The lowest frequency to keep",
                lambda: self.setup.band[0],
                lambda cut: self.change(band=(cut, self.setup.band[1])),
                _CUTS,
            )
            form.number(
                "To, Hz",
                "The highest frequency to keep",
                lambda: self.setup.band[1],
                lambda cut: self.change(band=(self.setup.band[0], cut)),
                _CUTS,
            )
        form.heading("Show")
        self.add_whole_switch()
        form.refresh()
