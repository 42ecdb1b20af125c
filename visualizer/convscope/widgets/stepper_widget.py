"""The stepper's figure on screen: pointing, dragging, zooming and typing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QContextMenuEvent, QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent

from convscope.figures.canvas import Canvas
from convscope.figures.frame import Spot, StepperFrame
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.message import FIRST_LAUNCH, draw_message
from convscope.figures.stepper import StepperFigure
from convscope.figures.stepper_layout import StepperLayout
from convscope.state.breakpoints import BreakpointController
from convscope.state.stepper import GLIDE_SECONDS, Stepper
from convscope.widgets.cell_editor import CellEditor, Writers
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.veil import Veil

LARGEST_ZOOMED_CELL = 110
READABLE_CELL = 48
DRAG_DISTANCE = 4


class Tool(Protocol):
    """A tool, such as the brush, that takes over dragging on the input."""

    def drag(self, grid_view: GridView, start: QPointF, point: QPointF) -> None: ...

    def drop(self) -> None: ...

    def draw(self, canvas: Canvas, grid_view: GridView) -> None: ...


class StepperWidget(FigureWidget):
    """Shows a stepper's figure, and turns the pointer and the keys into moves and edits."""

    menu_wanted = Signal(object, object)
    """The spot that was right-clicked, if any, and where on the screen."""

    def __init__(self, stepper: Stepper, breakpoints: BreakpointController, writers: Writers) -> None:
        super().__init__("Figure")
        self._stepper = stepper
        self._breakpoints = breakpoints
        # The editor comes after the veil, so that what is being typed stays clear.
        Veil(self, stepper.feed)
        self.editor = CellEditor(self, lambda: self._layout, stepper.session, writers)
        self.editor.selected.connect(self.redraw)
        self.tool: Tool | None = None
        self._pointer: QPointF | None = None
        self._dragging: Callable[[QPointF], object] | None = None
        self._clicked: Callable[[], object] | None = None
        self._pressed_at = QPointF()
        self._notches = 0.0
        self._figure: StepperFigure | None = None
        stepper.changed.connect(self.redraw)
        stepper.moved.connect(self._follow_window)

    def redraw(self) -> None:
        self._figure = None
        self.update()

    @property
    def figure(self) -> StepperFigure | None:
        """The figure as it now stands, laid out afresh after each `redraw`. None until there is a trace."""
        stepper = self._stepper
        if stepper.trace and not self._figure:
            frame = StepperFrame(
                stepper.trace,
                stepper.view,
                stepper.window_at,
                selection=self.editor.selection,
                pinned_values=self._breakpoints.pinned_values,
            )
            self._figure = StepperFigure(frame, self.figure_size)
            if self._figure.layout and self._pointer and not self._dragging:
                self._figure.frame = replace(frame, hover=self._figure.layout.spot_at(self._pointer))
        return self._figure

    @property
    def _layout(self) -> StepperLayout | None:
        return self.figure.layout if self.figure else None

    def _spot_at(self, point: QPointF) -> Spot | None:
        return self._layout.spot_at(point) if self._layout else None

    def draw(self, canvas: Canvas) -> None:
        if not self.figure:
            area = QRectF(QPointF(), self.figure_size)
            canvas.box(area, canvas.theme.page)
            draw_message(canvas, area.adjusted(18, 14, -18, -14), "Starting the engine", FIRST_LAUNCH)
            return
        self.figure.paint(canvas)
        if self.tool and self._layout:
            self.tool.draw(canvas, self._layout.source)

    def edit_kernel(self) -> None:
        if self._stepper.view.uses:
            self._stepper.set(uses=False)
        if self._layout and self._layout.kernels:
            self.setFocus()
            self.editor.select(Spot("kernel", self._layout.kernels[0].channel, 0, 0))

    # Zooming

    def zoom_by(self, factor: float, grid_view: GridView | None = None, point: QPointF | None = None) -> None:
        """Zoom about a point of a grid view, or else about the window."""
        if not (layout := self._layout):
            return
        view = self._stepper.view
        closest = LARGEST_ZOOMED_CELL * view.zoom / min(layout.source.cell, layout.result.cell)
        zoom = max(min(view.zoom * factor, closest), 1)
        if grid_view and point:
            down, across = grid_view.position_at(point)
            rows, columns = frame_shape(grid_view.frame)
            offset = (point - grid_view.box.center()) / (grid_view.cell * zoom / view.zoom)
            self._look_at((down - offset.y()) / rows, (across - offset.x()) / columns, zoom=zoom)
        else:
            self._look_at(*self._window_centre(layout), zoom=zoom)

    def zoom_to_numbers(self) -> None:
        """Go between the whole picture and numbered cells."""
        if layout := self._layout:
            self.zoom_by(1e-9 if self._stepper.view.zoom > 1 else READABLE_CELL / layout.source.cell)

    def _look_at(self, down: float, across: float, **changes: float) -> None:
        self._stepper.set(centre=(min(max(down, 0.0), 1.0), min(max(across, 0.0), 1.0)), **changes)

    def _window_rect(self, layout: StepperLayout) -> QRectF:
        down, across = layout.windowed.frame.axes
        row, column, _ = self._stepper.position
        return layout.windowed.mark(down.start(row), across.start(column), down.span, across.span)

    def _window_centre(self, layout: StepperLayout) -> tuple[float, float]:
        grid_view = layout.windowed
        down, across = grid_view.position_at(self._window_rect(layout).center())
        rows, columns = frame_shape(grid_view.frame)
        return down / rows, across / columns

    def _follow_window(self) -> None:
        """Keep the window and its result in view, unless it races."""
        stepper = self._stepper
        if stepper.view.zoom == 1 or self._dragging or (stepper.playing and stepper.rate > 200):
            return
        self._figure = None
        if layout := self._layout:
            cell = layout.stepped.rect(*stepper.position[:2])
            if not (layout.windowed.halo.contains(self._window_rect(layout)) and layout.stepped.halo.contains(cell)):
                self._look_at(*self._window_centre(layout))

    # The pointer

    def mousePressEvent(self, event: QMouseEvent) -> None:
        figure = self.figure
        layout = self._layout
        point = self.point(event)
        self._pressed_at = point
        self._dragging = None
        self._clicked = None
        if not figure or event.button() == Qt.MouseButton.RightButton:
            return
        spot = self._spot_at(point)
        self.editor.select(spot if spot and spot.role == "kernel" else None)
        if key := figure.stage_at(point):
            self._stepper.show_stage(key)
        elif layout and spot and spot.role != "kernel":
            self._press_grid(layout, spot, point, event.button() == Qt.MouseButton.MiddleButton)
        elif layout and (index := layout.filter_at(point)) is not None:
            self._stepper.select_filter(index)
        if layout:
            for rect, _, channel in layout.tabs:
                if rect.contains(point):
                    self._stepper.set(channel=channel)

    def _press_grid(self, layout: StepperLayout, spot: Spot, point: QPointF, pans: bool) -> None:
        """Begin a drag on a grid. It moves the window; zoomed in, it pans, unless it starts on the window."""
        grid_view = layout.source if spot.role == "source" else layout.result
        stepper = self._stepper
        down, across = layout.windowed.frame.axes

        def move_window(to: QPointF) -> None:
            row, column = grid_view.cell_at(to)
            if grid_view is layout.windowed:
                row, column = (
                    axis.nearest_output(at) for axis, at in zip((down, across), grid_view.position_at(to), strict=True)
                )
            stepper.go_to_cell(row, column, GLIDE_SECONDS / 2)

        def pan(to: QPointF) -> None:
            shift = (to - point) / grid_view.cell
            rows, columns = frame_shape(grid_view.frame)
            self._look_at(grid_view.centre[0] - shift.y() / rows, grid_view.centre[1] - shift.x() / columns)

        if (tool := self.tool) and spot.role == "source" and not pans:
            self._dragging = lambda to: tool.drag(grid_view, point, to)
            self._clicked = None
            tool.drag(grid_view, point, point)
        elif pans or (stepper.view.zoom > 1 and not self._window_rect(layout).contains(point)):
            self._dragging = pan
            self._clicked = lambda: move_window(point)
        else:
            self._dragging = move_window
            move_window(point)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = self.point(event)
        self._pointer = point
        if self._dragging:
            if not self._clicked or (point - self._pressed_at).manhattanLength() > DRAG_DISTANCE:
                self._clicked = None
                self._dragging(point)
                self.redraw()
            return
        spot = self._spot_at(point)
        self.setCursor(self._cursor_at(point, spot))
        if self.figure and spot != self.figure.frame.hover:
            self.redraw()

    def _cursor_at(self, point: QPointF, spot: Spot | None) -> Qt.CursorShape:
        if spot and spot.role == "kernel" and self.editor.editable(spot):
            return Qt.CursorShape.IBeamCursor
        if spot and spot.role == "source" and self.tool:
            return Qt.CursorShape.CrossCursor
        return Qt.CursorShape.PointingHandCursor if self._is_on_button(point) else Qt.CursorShape.ArrowCursor

    def _is_on_button(self, point: QPointF) -> bool:
        """Say whether a point is on a stage of the pipeline, a filter of the bank or a channel's tab."""
        if self.figure and self.figure.stage_at(point):
            return True
        if not (layout := self._layout):
            return False
        return layout.filter_at(point) is not None or any(rect.contains(point) for rect, _, _ in layout.tabs)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked = self._clicked
        dragged = self._dragging
        self._clicked = None
        self._dragging = None
        if clicked:
            clicked()
        if dragged and self.tool:
            self.tool.drop()
        self.redraw()

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        spot = self._spot_at(self.point(event))
        if self.editor.editable(spot) and not self.tool and event.button() == Qt.MouseButton.LeftButton:
            self.editor.select(spot)
            self.editor.begin()
        else:
            self.mousePressEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        layout = self._layout
        point = self.point(event)
        if not (layout and (spot := layout.spot_at(point))):
            return
        self.editor.finish()
        if spot.role == "kernel" and layout.kernels[0].grid.kind == "kernel":
            # A touchpad sends fractions of a notch.
            self._notches += event.angleDelta().y() / 120
            if notches := int(self._notches):
                self._notches -= notches
                self.editor.nudge(spot, notches)
        else:
            self.zoom_by(1.4 ** (event.angleDelta().y() / 120), layout.grid_view_of(spot), point)

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu_wanted.emit(self._spot_at(QPointF(event.pos()) / self.scale), event.globalPos())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() != QEvent.Type.KeyRelease and self.editor.wants(event):
            event.accept()
            if event.type() == QEvent.Type.KeyPress:
                self.editor.take(event)
            return True
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            layout = self._layout
            spot = self._spot_at(self.point(event))
            self.zoom_by(1 + event.value(), layout.grid_view_of(spot) if layout and spot else None, self.point(event))
        elif event.type() == QEvent.Type.Leave:
            self._pointer = None
            self.redraw()
        elif event.type() == QEvent.Type.Resize:
            self.editor.finish()
            self._figure = None
        return super().event(event)
