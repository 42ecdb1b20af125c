"""The Network page's figures on screen."""

import html
from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QToolTip

from convscope.figures.canvas import Canvas
from convscope.figures.network import panels
from convscope.figures.network.frame import NetworkFrame
from convscope.figures.network.layout import Cell
from convscope.figures.network.overview import NetworkFigure, card_in
from convscope.figures.stepper import FIRST_LAUNCH, draw_message
from convscope.state.analysis import Analysis
from convscope.state.training import Training
from convscope.widgets.figure_widget import FigureWidget, card_scale
from convscope.widgets.zoom import current_zoom, fix_size
from convscope_core.ops.geometry import Pair
from convscope_core.training.assessment import Patch
from convscope_core.util.arrays import Array

PAGE = panels.GALLERY_COLUMNS * panels.GALLERY_ROWS


def network_frame(training: Training, analysis: Analysis, hover: Cell | None = None) -> NetworkFrame | None:
    run, view, findings = training.run, training.view, analysis.findings
    if not (run and analysis.inspection):
        return None
    truth = run.truth(view.probe) if view.picture is None else None
    frozen = tuple((each.layer, each.channel) for each in training.setup.fixed)
    return NetworkFrame(
        analysis.inspection,
        view,
        run.class_names(training.setup),
        truth,
        findings.whole.dead if findings else {},
        frozen,
        hover,
    )


class NetworkWidget(FigureWidget):
    natural_size = QSizeF(1180, 520)
    cell_clicked = Signal(object)

    def __init__(self, training: Training, analysis: Analysis) -> None:
        super().__init__("Network figure")
        self._training, self._analysis = training, analysis
        self._hover: Cell | None = None
        self._view_shown = (training.view, training.setup)
        analysis.looked.connect(self.update)
        analysis.tested.connect(lambda: training.playing or self.update())
        training.changed.connect(self._follow_view)

    def _follow_view(self) -> None:
        shown = (self._training.view, self._training.setup)
        if shown != self._view_shown or not self._training.run:
            self._view_shown, self._hover = shown, None
            self.update()

    @property
    def figure(self) -> NetworkFigure | None:
        frame = network_frame(self._training, self._analysis, self._hover)
        return NetworkFigure(frame, self.figure_size) if frame else None

    def draw(self, canvas: Canvas) -> None:
        if figure := self.figure:
            figure.paint(canvas)
            return
        canvas.box(QRectF(QPointF(), self.figure_size), canvas.theme.page)
        problem = self._training.problem
        work = "Training the network" if self._training.awaits_trained else "Building the network"
        title = "This cannot work yet" if problem else work
        draw_message(canvas, card_in(self.figure_size), title, problem or FIRST_LAUNCH)

    def _class_at(self, figure: NetworkFigure, point: QPointF) -> int | None:
        return next((index for index, rect in figure.class_rows() if rect.contains(point)), None)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if not (figure := self.figure):
            return
        layout, point = figure.layout, self.point(event)
        hover = layout.cell_at(point) if figure.shows_maps else None
        on_layer = figure.shows_maps and (hover or layout.icon_at(point) or layout.heading_at(point) is not None)
        self.setCursor(
            Qt.CursorShape.PointingHandCursor
            if on_layer or self._class_at(figure, point) is not None
            else Qt.CursorShape.ArrowCursor
        )
        if hover != self._hover:
            self._hover = hover
            self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not (figure := self.figure):
            return
        training, layout, point = self._training, figure.layout, self.point(event)
        view, network = training.view, layout.network
        if (chosen := self._class_at(figure, point)) is not None:
            training.set(target=chosen, selected=(len(network.layers) - 1, chosen))
        elif not figure.shows_maps:
            training.set(selected=None, target=None)
        elif (index := layout.heading_at(point)) is not None:
            training.set(enlarged=index if view.enlarged is None else None)
        elif cell := layout.cell_at(point):
            training.set(selected=cell[:2])
            if event.button() == Qt.MouseButton.LeftButton and view.show != "kernels":
                self.cell_clicked.emit(cell)
        else:
            training.set(selected=layout.icon_at(point))


class _Panel(FigureWidget):
    """A small figure on a card."""

    natural_size = QSizeF(80, 80)

    def __init__(self, name: str, training: Training, analysis: Analysis) -> None:
        super().__init__(name)
        self._training, self._analysis = training, analysis
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        analysis.tested.connect(self.update)

    @property
    def scale(self) -> float:
        return card_scale(self)

    @property
    def area(self) -> QRectF:
        return QRectF(QPointF(), self.figure_size)


class Gallery(_Panel):
    """A page of test images: all of them, or those of one cell of the confusion matrix."""

    def __init__(self, training: Training, analysis: Analysis, width: int) -> None:
        super().__init__("Test images", training, analysis)
        fix_size(self, width, round(width * panels.GALLERY_ROWS / panels.GALLERY_COLUMNS))
        self.setToolTip("Click a test image (Up, Down), or scroll for more. A cross marks a wrong prediction.")
        self.cell: Pair | None = None
        self._top, self._probe = 0, -1
        analysis.looked.connect(lambda: training.playing or self.update())
        training.changed.connect(self._follow_probe)
        training.run_changed.connect(lambda: self.list_cell(None))

    @property
    def scale(self) -> float:
        """It stands in the sidebar, and grows with that."""
        return current_zoom()

    @property
    def listed(self) -> Array:
        run, findings = self._training.run, self._analysis.findings
        if self.cell and findings:
            return findings.shown.images_in(*self.cell)
        return np.arange(len(run.data.test_labels) if run else 0)

    def list_cell(self, cell: Pair | None) -> None:
        self.cell, self._top, self._probe = cell, 0, -1
        if cell and self.listed.size:
            self._training.set(probe=int(self.listed[0]), picture=None)
        self._training.changed.emit()

    def move_probe(self, count: int) -> None:
        if (listed := self.listed).size:
            place = np.searchsorted(listed, self._training.view.probe) + count
            self._training.set(probe=int(listed[place % len(listed)]), picture=None)

    def _follow_probe(self) -> None:
        if self._probe != self._training.view.probe:
            self._probe = self._training.view.probe
            place = int(np.searchsorted(self.listed, self._probe))
            if not self._top <= place < self._top + PAGE:
                self._top = place - place % PAGE
            self.update()

    def draw(self, canvas: Canvas) -> None:
        run, findings = self._training.run, self._analysis.findings
        page = self.listed[self._top : self._top + PAGE]
        mistaken = (
            findings.shown.tested[findings.shown.labels != findings.shown.predictions]
            if findings and (findings.step or self._training.setup.model)
            else []
        )
        view, listed = self._training.view, page.tolist()
        chosen = listed.index(view.probe) if view.picture is None and view.probe in listed else None
        panels.draw_gallery(
            canvas, self.area, run.data.test_images[page] if run else page, np.isin(page, mistaken).tolist(), chosen
        )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        for rect, image in zip(panels.gallery_rects(self.area), self.listed[self._top :], strict=False):
            if rect.contains(self.point(event)):
                self._training.set(probe=int(image), picture=None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        top = self._top - int(np.sign(event.angleDelta().y())) * panels.GALLERY_COLUMNS
        self._top = top if 0 <= top <= len(self.listed) - PAGE + panels.GALLERY_COLUMNS - 1 else self._top
        self.update()


class Confusion(_Panel):
    def __init__(self, training: Training, analysis: Analysis, gallery: Gallery, listed: Callable[[], object]) -> None:
        super().__init__("Confusion matrix", training, analysis)
        self._gallery, self._listed = gallery, listed
        self._hover: Pair | None = None

    def draw(self, canvas: Canvas) -> None:
        findings = self._analysis.findings
        canvas.box(self.area, canvas.theme.page)
        card = self.area.adjusted(0.5, 0.5, -0.5, -0.5)
        panels.draw_confusion(canvas, card, findings.shown if findings else None, (self._gallery.cell, self._hover))

    def describe_cell(self, cell: Pair) -> str:
        frame, findings = network_frame(self._training, self._analysis), self._analysis.findings
        if not (frame and findings):
            return ""
        true, predicted = map(frame.class_name, cell)
        return f"{len(findings.shown.images_in(*cell))} of “{true}” taken for “{predicted}”"

    def _cell_at(self, event: QMouseEvent) -> Pair | None:
        findings = self._analysis.findings
        return panels.confusion_cell(self.area, findings.shown.classes, self.point(event)) if findings else None

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if (cell := self._cell_at(event)) != self._hover:
            self._hover = cell
            QToolTip.showText(
                event.globalPosition().toPoint(),
                f"<nobr>{html.escape(self.describe_cell(cell))}</nobr>" if cell else "",
                self,
            )
            self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover = None
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        cell = self._cell_at(event)
        self._gallery.list_cell(None if cell == self._gallery.cell else cell)
        self._listed()
        self.update()


class InspectorWidget(_Panel):
    def __init__(self, training: Training, analysis: Analysis) -> None:
        super().__init__("Inspector", training, analysis)
        analysis.looked.connect(self.update)

    @property
    def _patches(self) -> list[Patch]:
        findings = self._analysis.findings
        return findings.patches if findings and findings.selected == self._training.view.selected else []

    def draw(self, canvas: Canvas) -> None:
        canvas.box(self.area, canvas.theme.card)
        frame, intact = network_frame(self._training, self._analysis), self._analysis.intact
        if frame and intact and frame.view.selected:
            panels.draw_inspector(canvas, self.area, frame, intact.parameters, self._patches)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (place := panels.patch_at(self.area, self.point(event))) is not None and place < len(self._patches):
            self._training.set(probe=self._patches[place].image, picture=None)
