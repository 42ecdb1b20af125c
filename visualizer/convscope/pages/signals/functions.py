"""The page on which one function slides along another."""

from msgspec.structs import replace
from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QMouseEvent

from convscope.figures.canvas import Canvas
from convscope.figures.signals.functions import FunctionsLayout, Panel, draw_functions
from convscope.pages.opening import Opener
from convscope.pages.signals.common import NATURAL_SIZE, SignalsPage
from convscope.state.frame_players import ShiftPlayer
from convscope.state.session import Session
from convscope.widgets.figure_widget import FigureWidget
from convscope_core.demos.signals.settings import NARROWEST, WIDEST, SignalView
from convscope_core.demos.signals.shapes import Name, with_stroke
from convscope_core.demos.signals.sliding import SAMPLES_PER_UNIT

_NAMES: tuple[Name, Name] = ("f", "g")
_SHAPES = {
    "box": "Box",
    "triangle": "Triangle",
    "gaussian": "Gaussian",
    "exponential": "Exponential",
    "ramp": "Ramp",
    "impulse": "Impulse",
    "tones": "Noisy tones",
    "drawn": "Your drawing",
}
_WIDTHS = tuple(half / 2 for half in range(int(2 * NARROWEST), int(2 * WIDEST) + 1))
_NEAR_ZERO = 0.25


class FunctionsWidget(FigureWidget):
    """Shows the two functions and their convolution. Dragging draws a function, or slides one along the other."""

    natural_size = NATURAL_SIZE

    def __init__(self, player: ShiftPlayer) -> None:
        super().__init__("Convolution of two functions")
        self._player = player
        self._held: Panel | Name | None = None
        self._pen = (0.0, 0.0)
        self._gesture = object()

    @property
    def figure_layout(self) -> FunctionsLayout:
        return FunctionsLayout.of(self.figure_size, self._player.session.document.signals)

    def draw(self, canvas: Canvas) -> None:
        draw_functions(canvas, self.figure_layout, self._player.view, self._player.shift)

    def _under(self, point: QPointF) -> Panel | Name | None:
        """Return the function or the panel whose card is under a point."""
        layout = self.figure_layout
        name = next((name for name, card in zip(_NAMES, layout.cards, strict=False) if card.contains(point)), None)
        return name or next((panel for panel in layout.panels if panel.card.contains(point)), None)

    def _pen_at(self, name: Name, point: QPointF) -> tuple[float, float]:
        """Return the place and the value that a point stands for on a function's plot."""
        plot = self.figure_layout.plots[_NAMES.index(name)]
        place, height = plot.read(point)
        # Tracing the axis should not tip the plot over into negative values.
        if plot.up[0] == 0 and -_NEAR_ZERO < height < 0:
            height = 0
        if self._player.slide.discrete:
            place = round(place) / SAMPLES_PER_UNIT
        return place, height

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._held = self._under(self.point(event))
            self._gesture = object()
            if isinstance(self._held, str):
                self._pen = self._pen_at(self._held, self.point(event))
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.point(event)
        held = self._held
        if isinstance(held, Panel):
            self._player.go(held.sliding.read(point)[0])
        elif held:
            start = self._pen
            self._pen = self._pen_at(held, point)
            self._player.session.edit(
                lambda document: replace(document, signals=with_stroke(document.signals, held, start, self._pen)),
                self._gesture,
            )
        elif (under := self._under(point)) is None:
            self.unsetCursor()
        else:
            self.setCursor(Qt.CursorShape.SizeHorCursor if isinstance(under, Panel) else Qt.CursorShape.CrossCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._held = None


class FunctionsPage(SignalsPage):
    """Chooses two functions, and plays the flip and the slide."""

    def __init__(self, session: Session, _opener: Opener) -> None:
        player = ShiftPlayer(session, SignalView())
        super().__init__(player, FunctionsWidget(player), "signals")
        form = self.form
        for name in _NAMES:
            self._add_function(name)
        form.note(lambda: "Drag on the plot of f or g to draw it, and on the large plots to slide.")
        form.heading("Show")
        tips = {False: "Functions, and the area under their product", True: "Sequences, and the sum of their products"}
        form.segments({False: "Continuous", True: "Discrete"}, tips, *self.setting("discrete"))
        form.switch("Beside correlation", "Compare with the same slide without the flip", *self.setting("correlation"))
        self.add_whole_switch()
        form.refresh()

    def _add_function(self, name: Name) -> None:
        form = self.form
        shape, choose = self.setting(name)
        form.heading("The function that stays" if name == "f" else "The function that slides")
        form.choice(name, f"The shape of {name}", lambda: {"": _SHAPES}, shape, choose, titled=True)
        with form.when(lambda: shape() not in ("impulse", "drawn")):
            tip = f"In units of t. A sequence has {SAMPLES_PER_UNIT} samples to each."
            form.number(f"Width of {name}", tip, *self.setting(f"{name}_width"), _WIDTHS)
