"""The page that writes the document's convolution as a matrix."""

from types import MappingProxyType

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QMouseEvent

from convscope.figures.canvas import Canvas
from convscope.figures.message import FIRST_LAUNCH, draw_message
from convscope.figures.sharing.matrix import draw_matrix
from convscope.figures.sharing.matrix_layout import MatrixLayout, Pointed
from convscope.pages.input_choice import add_input_choice
from convscope.pages.layer_controls import LayerControls
from convscope.pages.opening import Opener
from convscope.pages.page import Page
from convscope.pages.sharing.common import NATURAL_SIZE, add_page_switch
from convscope.state.session import Session
from convscope.state.stepper import Stepper
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.veil import Veil
from convscope_core.demos.sharing.matrix import matrix_around
from convscope_core.document.traces import convolution_trace
from convscope_core.document.views import StepperView
from convscope_core.explain.stages import StageError, SumStage


class _RowStepper(Stepper):
    """A stepper whose step is one output cell, which is one row of the matrix."""

    units = MappingProxyType({})

    @property
    def status(self) -> str:
        steps = self.stage and self.stage.steps
        return f"Row {steps.number(self.position, 'cell') + 1:,} of {steps.count('cell'):,}" if steps else ""


class MatrixWidget(FigureWidget):
    """Shows the matrix. Pointing picks out a weight, a pixel or an output, and dragging moves the window."""

    natural_size = NATURAL_SIZE

    def __init__(self, stepper: Stepper) -> None:
        super().__init__("The convolution as a matrix")
        self._stepper = stepper
        self.pointed = Pointed()
        self._dragged: MatrixLayout | None = None
        Veil(self, stepper.feed)
        stepper.changed.connect(self.update)
        stepper.traced.connect(lambda: self._point_at(Pointed()))

    @property
    def figure_layout(self) -> MatrixLayout | None:
        stepper = self._stepper
        stage = stepper.stage
        if not isinstance(stage, SumStage):
            return None
        return MatrixLayout.of(self.figure_size, matrix_around(stage, stepper.position[:2], stepper.view.channel or 0))

    def draw(self, canvas: Canvas) -> None:
        if layout := self.figure_layout:
            draw_matrix(canvas, layout, self._stepper.position[:2], self._stepper.window_at, self.pointed)
            return
        area = QRectF(QPointF(), self.figure_size)
        trace = self._stepper.trace
        canvas.box(area, canvas.theme.page)
        card = area.adjusted(16, 12, -16, -12)
        if not trace:
            draw_message(canvas, card, "Starting the engine", FIRST_LAUNCH)
        elif isinstance(error := trace.stages[0], StageError):
            draw_message(canvas, card, "This cannot work yet", error.message)

    def _point_at(self, pointed: Pointed) -> None:
        if pointed != self.pointed:
            self.pointed = pointed
            self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        # A drag keeps the layout that it began on, or a photo would scroll away under the pointer.
        self._dragged = self.figure_layout if event.button() == Qt.MouseButton.LeftButton else None
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.point(event)
        layout = self._dragged or self.figure_layout
        if not layout:
            return
        pointed = layout.pointed(point)
        self._point_at(Pointed() if self._dragged else pointed)
        if self._dragged and layout.source.box.contains(point):
            window = layout.matrix.stage.window
            down, across = layout.source.position_at(point)
            self._stepper.go_to_cell(window.rows.nearest_output(down), window.columns.nearest_output(across))
        elif self._dragged and pointed.output:
            self._stepper.go_to_cell(*pointed.output)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._dragged = None

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(Pointed())


class MatrixPage(Page):
    """Steps through the rows of the convolution's matrix."""

    def __init__(self, session: Session, _opener: Opener) -> None:
        self.stepper = _RowStepper(session, convolution_trace, StepperView())
        self.stepper.always_whole = True
        self.figure = MatrixWidget(self.stepper)
        super().__init__(session, self.stepper, self.figure)
        form = self.form
        controls = LayerControls(form)
        add_page_switch(form, "matrix")
        add_input_choice(form)
        with form.when(lambda: session.document.channels > 1):
            form.integer(
                "Channel",
                "Which channel's matrix is shown",
                lambda: min(self.view.channel or 0, session.document.channels - 1),
                lambda channel: self.stepper.set(channel=channel % session.document.channels),
                least=-1,
                most=10**6,
            )
        controls.add_kernel()
        controls.add_window()
        form.refresh()

    @property
    def view(self) -> StepperView:
        return self.stepper.settled_view

    def restore(self, view: StepperView) -> None:
        self.stepper.restore(view)
        self.form.refresh()

    def set_active(self, active: bool) -> None:
        self.stepper.set_active(active)
