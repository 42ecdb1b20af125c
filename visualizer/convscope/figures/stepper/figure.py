"""The stepper's figure: a pure function of a frame and a size."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF, QSizeF

from convscope.figures.canvas import Canvas
from convscope.figures.message import draw_message
from convscope.figures.stepper.arithmetic import draw_puzzle
from convscope.figures.stepper.channels import ChannelLayout
from convscope.figures.stepper.frame import StepperFrame
from convscope.figures.stepper.gradient_arithmetic import draw_panel
from convscope.figures.stepper.layout import Cards, StepperLayout, draw_tabs, tab_row
from convscope.figures.stepper.pipeline import chip_rects, draw_pipeline
from convscope.figures.stepper.side_by_side import CompareLayout, PlanesLayout
from convscope.figures.stepper.standard import StandardLayout
from convscope.figures.stepper.wipe import WipeLayout
from convscope_core.explain.arrangements import ARRANGEMENT_TITLES, Arrangement
from convscope_core.explain.stages import StageError

_LAYOUTS: dict[Arrangement, type[StepperLayout]] = {
    "standard": StandardLayout,
    "planes": PlanesLayout,
    "channels": ChannelLayout,
    "wipe": WipeLayout,
    "compare": CompareLayout,
}


class StepperFigure:
    """A frame laid out at one size, ready to be painted or pointed at."""

    def __init__(self, frame: StepperFrame, size: QSizeF) -> None:
        self.frame = frame
        self._rect = QRectF(QPointF(), size)
        self._bare = frame.view.bare and not frame.view.ask
        layout = _LAYOUTS[frame.arrangement]
        self.cards = Cards.filling(size, bare=self._bare, has_arithmetic=layout.has_arithmetic)
        card = self.cards.grids
        self.layout = layout(frame, frame.stage, card) if frame.stage else None
        strip = self.cards.pipeline
        choices = [(ARRANGEMENT_TITLES[each], each) for each in frame.arrangements]
        has_tabs = len(choices) > 1 and not self._bare
        self.tabs = tab_row(choices if has_tabs else [], strip.right() - 2, strip.center().y(), 9, 26)
        """The buttons that choose the arrangement."""
        self._strip = strip.adjusted(0, 0, self.tabs[0].rect.left() - strip.right() - 18, 0) if self.tabs else strip

    def stage_at(self, point: QPointF) -> str | None:
        if self._bare:
            return None
        chips = zip(self.frame.trace.stages, chip_rects(self.frame.trace, self._strip), strict=True)
        return next((stage.key for stage, rect in chips if rect.contains(point)), None)

    def arrangement_at(self, point: QPointF) -> Arrangement | None:
        return next((tab.value for tab in self.tabs if tab.rect.contains(point)), None)

    def paint(self, canvas: Canvas) -> None:
        frame = self.frame
        view = frame.view
        layout = self.layout
        still = (frame.trace, view.stage, frame.arrangement, layout and layout.still_key, view.ask, self._bare)
        canvas.layer(still, self._rect, canvas.theme.page, self._draw_still)
        if not layout:
            return
        stage = layout.stage
        # While the room guesses, the pointer must give nothing away.
        layout.draw_step(canvas, replace(frame, hover=None) if view.ask else frame)
        if self.cards.arithmetic.isEmpty():
            return
        panel = self.cards.arithmetic.adjusted(12, 4, -12, -4)
        if view.ask:
            draw_puzzle(canvas, panel, frame, stage)
            return
        key = (stage, frame.position, frame.by_product, frame.channel, view.display, view.uses, frame.pinned_values)
        canvas.layer(key, panel, canvas.theme.card, lambda inner: draw_panel(inner, panel, frame, stage))

    def _draw_still(self, canvas: Canvas) -> None:
        frame = self.frame
        cards = self.cards
        stage = frame.trace.stage(frame.view.stage)
        # Only someone at the window can press the tabs, so exports leave them out.
        tabs = self.tabs if canvas.is_live else []
        if not self._bare:
            draw_pipeline(
                canvas,
                self._strip if tabs else cards.pipeline,
                frame.trace,
                stage,
                hides_sizes=frame.view.ask == "size",
            )
        if isinstance(stage, StageError):
            title = "Check my answer" if stage.key == "waiting" else "This cannot work yet"
            draw_message(canvas, cards.grids.united(cards.arithmetic), title, stage.message)
            return
        assert self.layout
        for card in (cards.grids, cards.arithmetic):
            if not card.isEmpty():
                canvas.card(card)
        self.layout.draw_still(canvas, frame)
        draw_tabs(canvas, tabs, frame.arrangement)
