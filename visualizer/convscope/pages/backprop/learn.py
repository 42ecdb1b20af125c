"""The page on which gradient descent recovers a hidden kernel."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from convscope.figures.canvas import Canvas
from convscope.figures.learning import draw_outputs, draw_step
from convscope.figures.message import draw_message
from convscope.pages.backprop.common import add_page_switch
from convscope.pages.frame_page import FramePage
from convscope.pages.input_choice import add_input_choice
from convscope.pages.opening import Opener
from convscope.state.learner import Learner
from convscope.state.session import Session
from convscope.widgets.commands import Command
from convscope.widgets.controls import button
from convscope.widgets.curve_card import CurveCard
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.veil import Veil
from convscope_core.document import edits
from convscope_core.document.presets import KERNELS, preset_name
from convscope_core.document.traces import SMALLEST_PHOTO
from convscope_core.util.numbers import number_text

DECADES = 12
"""How many powers of ten the plot of the loss spans, from 10⁻⁹ up."""
LOWEST_POWER = -9


class _LearnWidget(FigureWidget):
    """A figure that follows the learner."""

    def __init__(self, name: str, learner: Learner) -> None:
        super().__init__(name)
        self._learner = learner
        learner.changed.connect(self.update)

    def draw(self, canvas: Canvas) -> None:
        area = QRectF(QPointF(), self.figure_size)
        canvas.box(area, canvas.theme.page)
        self._draw_in(canvas, area, self._learner)

    def _draw_in(self, canvas: Canvas, area: QRectF, learner: Learner) -> None:
        raise NotImplementedError


class _Outputs(_LearnWidget):
    """The photo, the learned kernel, its output and the target."""

    natural_size = QSizeF(1180, 480)

    def _draw_in(self, canvas: Canvas, area: QRectF, learner: Learner) -> None:
        card = area.adjusted(18, 14, -18, -1)
        if learner.descent:
            draw_outputs(canvas, card, learner.descent, learner.frame)
        else:
            draw_message(canvas, card, "This cannot work yet" if learner.problem else "Descending…", learner.problem)


class _Step(_LearnWidget):
    """The gradient, the update rule and the hidden kernel."""

    natural_size = QSizeF(660, 200)

    def _draw_in(self, canvas: Canvas, area: QRectF, learner: Learner) -> None:
        if learner.descent:
            draw_step(canvas, area.adjusted(0.5, 0.5, -0.5, -0.5), learner.descent, learner.frame, learner.view.reveals)


class LearnPage(FramePage):
    """Plays the descent, with its outputs, its latest step and its loss."""

    def __init__(self, session: Session, _opener: Opener) -> None:
        self.learner = Learner(session)
        body = QWidget()
        super().__init__(self.learner, _Outputs("Learning figure", self.learner), "learning", body)
        self.loss = CurveCard("Loss, on a log scale", lambda power: number_text(10 ** (power + LOWEST_POWER)), DECADES)
        row = QHBoxLayout()
        row.setContentsMargins(18, 11, 18, 14)
        row.setSpacing(12)
        for widget, share in ((_Step("One step of descent", self.learner), 62), (self.loss, 38)):
            widget.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
            row.addWidget(widget, share)
        column = QVBoxLayout(body)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.figure, 64)
        column.addLayout(row, 36)
        Veil(body, self.learner.feed)
        self._add_controls()
        self.learner.changed.connect(self._plot)

    def _add_controls(self) -> None:
        form = self.form
        session = self.session
        learner = self.learner
        add_page_switch(form, "learn")
        add_input_choice(form)
        stand_in = "That is too small to learn from, so a photo stands in."
        form.note(lambda: stand_in if min(session.document.plane) < SMALLEST_PHOTO else "")
        form.heading("Hidden kernel")
        form.choice(
            "Hidden kernel",
            "It is the kernel of Convolve, so you can type any kernel there",
            lambda: {"": {name: preset.title for name, preset in KERNELS.items()}},
            lambda: preset_name(session.document.bank.kernel[0]),
            lambda name: session.edit(lambda document: edits.with_preset(document, KERNELS[name])),
            lambda: "Your own",
        )
        form.switch(
            "Show it",
            "Show the hidden kernel before it is found (H)",
            lambda: learner.view.reveals,
            lambda on: learner.set(reveals=on),
        )
        form.heading("Descent")
        tip = "In units of 1 / the loss's steepest curvature. Past 2 (about 3.8 with momentum) descent runs away."
        form.number("Step size", tip, *self.setting("rate"), (0.01, 0.03, 0.1, 0.2, 0.5, 1, 1.5, 1.9, 2.1, 3, 4))
        form.switch(
            "Momentum", "Keep most of the last step, which speeds up the slow directions", *self.setting("momentum")
        )
        form.buttons(button("New random weights", "Start again from other weights (Ctrl+R)", self._restart))
        form.refresh()

    def _restart(self) -> None:
        self.change(seed=self.session.document.learning.seed + 1)
        self.learner.scrub(0)

    def _plot(self) -> None:
        self.loss.setVisible(self.learner.descent is not None)
        if descent := self.learner.descent:
            losses = descent.losses[: self.learner.frame + 1]
            powers = np.log10(np.maximum(losses, 10.0**LOWEST_POWER)) - LOWEST_POWER
            self.loss.show_curves(np.stack((np.arange(len(losses)), powers), axis=1), [], self.learner.stops[-1], None)
            self.loss.value.setText(number_text(float(losses[-1]), 3))

    @property
    def ready(self) -> bool:
        return not self.learner.busy

    def set_active(self, active: bool) -> None:
        self.learner.set_active(active)

    def _reveal(self) -> None:
        self.learner.set(reveals=not self.learner.view.reveals)
        self.form.refresh()

    def commands(self) -> list[Command]:
        return [
            *super().commands(),
            Command("Step:run", "New random weights", self._restart, ("Ctrl+R",)),
            Command(
                "View:show", "Show the hidden kernel", self._reveal, ("H",), checked=lambda: self.learner.view.reveals
            ),
        ]
