"""The stepper's figure on screen: pointing, dragging, zooming and typing."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QContextMenuEvent, QInputDevice, QKeyEvent, QMouseEvent, QNativeGestureEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from convscope.figures.canvas import Canvas
from convscope.figures.grid_view import GridView, frame_shape
from convscope.figures.message import FIRST_LAUNCH, draw_message
from convscope.figures.stepper.channels import ChannelLayout
from convscope.figures.stepper.figure import StepperFigure
from convscope.figures.stepper.frame import Spot, StepperFrame
from convscope.figures.stepper.layout import StepperLayout, window_rect
from convscope.figures.stepper.wipe import WipeLayout
from convscope.state.breakpoints import BreakpointController
from convscope.state.stepper import GLIDE_SECONDS, Stepper
from convscope.widgets.cell_editor import CellEditor, Writers
from convscope.widgets.figure_widget import FigureWidget
from convscope.widgets.veil import Veil

LARGEST_ZOOMED_CELL = 110
READABLE_CELL = 48
SMALLEST_READABLE_CELL = 26
DRAG_DISTANCE = 4
READABLE_RATE = 4
"""The most steps a second at which the rows of channels are chosen anew for each."""


def _is_touchpad(event: QWheelEvent) -> bool:
    """Only fingers scroll in phases, or sideways, or come from a device that says it is a touchpad."""
    has_phases = event.phase() != Qt.ScrollPhase.NoScrollPhase
    return has_phases or event.angleDelta().x() != 0 or event.deviceType() == QInputDevice.DeviceType.TouchPad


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
        Veil(self, stepper.explainer.feed)
        self.editor = CellEditor(self, lambda: self._layout, stepper.session, writers)
        self.editor.selected.connect(self.redraw)
        self.tool: Tool | None = None
        self._pointer: QPointF | None = None
        self._dragging: Callable[[QPointF], object] | None = None
        self._clicked: Callable[[], object] | None = None
        self._pressed_at = QPointF()
        self._notches = 0.0
        self._is_on_kernel = False
        self._second_click = QTimer(self, singleShot=True, interval=QApplication.doubleClickInterval())
        """Runs while a click on the input may yet become a double click."""
        self._second_click.timeout.connect(self.redraw)
        self._figure: StepperFigure | None = None
        self._rows: tuple[tuple[object, ...], tuple[int, ...]] = ((), ())
        """Where the view last stood, and the channels that had rows there."""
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
            view = stepper.explainer.shown(stepper.view)
            place = (view.stage, view.first_row, stepper.trace.subject.selected, view.position)
            frame = StepperFrame(
                stepper.trace,
                view,
                stepper.window_at if view is stepper.view else None,
                selection=self.editor.selection,
                pinned_values=self._breakpoints.pinned_values,
                held_rows=self._held_rows(place),
                unfolded=stepper.unfolded,
            )
            self._figure = StepperFigure(frame, self.figure_size)
            layout = self._figure.layout
            self._rows = (place, layout.choice.rows if isinstance(layout, ChannelLayout) else ())
            hover = layout.spot_at(self._pointer) if layout and self._pointer and not self._dragging else None
            self._is_on_kernel = bool(hover and hover.role == "kernel")
            if hover:
                self._figure.frame = replace(frame, hover=hover)
        return self._figure

    def _held_rows(self, place: tuple[object, ...]) -> tuple[int, ...]:
        """Rows must not change under someone who clicks or types in one, nor flicker too fast to be read."""
        before, rows = self._rows
        is_pressed = self._dragging or self._second_click.isActive()
        races = is_pressed or (self._stepper.playing and self._stepper.rate > READABLE_RATE)
        is_edited = self.editor.selection or self._is_on_kernel
        return rows if (races and before[:-1] == place[:-1]) or (is_edited and before == place) else ()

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
            for grid_view in self._layout.views("source"):
                self.tool.draw(canvas, grid_view)

    def edit_kernel(self) -> None:
        if self._stepper.view.uses:
            self._stepper.set(uses=False)
        panes = self._layout.panes if self._layout else []
        if kernel := next((pane for pane in panes if pane.role == "kernel"), None):
            self.setFocus()
            self.editor.select(Spot("kernel", kernel.key, 0, 0))
        elif self._stepper.view.arrangement:
            self._stepper.session.tell("The kernel is not in this arrangement. Y shows the next.")

    def scroll_rows(self, count: int) -> None:
        """Bring other channels into the rows. Inside a cell the rows follow the steps, so it steps."""
        layout = self._layout
        if not (self.figure and isinstance(layout, ChannelLayout)):
            return
        if self.figure.frame.within_cell:
            self._stepper.step(count, "channel")
        else:
            self.editor.select(None)
            self._stepper.set(first_row=min(max(layout.choice.first + count, 0), layout.choice.others))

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
            # A row of the arrangement by channel may have no room for a whole window of large cells.
            box, window = layout.source.box, layout.stage.window
            cell = min(
                READABLE_CELL, max(max(box.width(), box.height()) / (window.rows.span + 1), SMALLEST_READABLE_CELL)
            )
            self.zoom_by(1e-9 if self._stepper.view.zoom > 1 else cell / layout.source.cell)

    def _look_at(self, down: float, across: float, **changes: float) -> None:
        self._stepper.set(centre=(min(max(down, 0.0), 1.0), min(max(across, 0.0), 1.0)), **changes)

    def _pan(self, grid_view: GridView, shift: QPointF) -> None:
        cells = shift / grid_view.cell
        rows, columns = frame_shape(grid_view.frame)
        self._look_at(grid_view.centre[0] - cells.y() / rows, grid_view.centre[1] - cells.x() / columns)

    def _window_rect(self, layout: StepperLayout) -> QRectF:
        return window_rect(layout.windowed, self._stepper.position[:2])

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
        is_weight = bool(spot and spot.role in ("kernel", "bias"))
        self.editor.select(spot if is_weight else None)
        if key := figure.stage_at(point):
            self._stepper.show_stage(key)
        elif arrangement := figure.arrangement_at(point):
            self._stepper.arrange(arrangement)
        elif isinstance(layout, ChannelLayout) and layout.scroller.contains(point):
            self._dragging = self._drag_rows
            self._drag_rows(point)
        elif layout and spot and not is_weight and any(pane.grid_view.box.contains(point) for pane in layout.panes):
            self._press_grid(layout, spot, point, event.button() == Qt.MouseButton.MiddleButton)
        if layout and (index := layout.filter_at(point)) is not None:
            self._stepper.select_filter(index)
        for tab in layout.tabs if layout else ():
            if tab.rect.contains(point):
                self._stepper.set(channel=tab.value)

    def _drag_rows(self, point: QPointF) -> None:
        if isinstance(layout := self._layout, ChannelLayout) and layout.choice.others:
            share = min(max((point.y() - layout.scroller.top()) / layout.scroller.height(), 0), 1)
            self.scroll_rows(round(share * layout.choice.others) - layout.choice.first)

    def _press_grid(self, layout: StepperLayout, spot: Spot, point: QPointF, pans: bool) -> None:
        """Begin a drag on a grid. It moves the window; zoomed in, it pans, unless it starts on the window."""
        grid_view = layout.grid_view_of(spot)
        assert grid_view
        stepper = self._stepper
        down, across = layout.windowed.frame.axes

        def move_window(to: QPointF) -> None:
            row, column = grid_view.cell_at(to)
            if spot.role in layout.windowed_roles:
                row, column = (
                    axis.nearest_output(at) for axis, at in zip((down, across), grid_view.position_at(to), strict=True)
                )
            stepper.go_to_cell(row, column, GLIDE_SECONDS / 2)

        def pan(to: QPointF) -> None:
            self._pan(grid_view, to - point)

        if (tool := self.tool) and spot.role == "source" and not pans:
            self._dragging = lambda to: tool.drag(grid_view, point, to)
            self._clicked = None
            tool.drag(grid_view, point, point)
        elif pans or (stepper.view.zoom > 1 and not layout.holds_window_at(point)):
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
        if isinstance(layout := self._layout, WipeLayout) and layout.holds_window_at(point) and not self.tool:
            return Qt.CursorShape.SplitHCursor
        if spot and spot.role in ("kernel", "bias") and self.editor.editable(spot):
            return Qt.CursorShape.IBeamCursor
        if spot and spot.role == "source" and self.tool:
            return Qt.CursorShape.CrossCursor
        return Qt.CursorShape.PointingHandCursor if self._is_on_button(point) else Qt.CursorShape.ArrowCursor

    def _is_on_button(self, point: QPointF) -> bool:
        """Say whether a point is on a stage of the pipeline, a filter of the bank or a tab."""
        if self.figure and (self.figure.stage_at(point) or self.figure.arrangement_at(point)):
            return True
        if not (layout := self._layout):
            return False
        return layout.filter_at(point) is not None or any(rect.contains(point) for rect, _, _ in layout.tabs)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if (spot := self._spot_at(self.point(event))) and spot.role == "source":
            self._second_click.start()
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
        """Over a weight it changes the weight, and over many rows it scrolls them. A wheel zooms; two fingers pan."""
        if not (layout := self._layout):
            return
        point = self.point(event)
        spot = layout.spot_at(point)
        grid_view = spot and layout.grid_view_of(spot)
        # Some systems send a pinch as the wheel with Ctrl.
        pinches = bool(event.modifiers() & Qt.KeyboardModifier.ControlModifier)
        pans = _is_touchpad(event) and not pinches
        self.editor.finish()
        scrolls = isinstance(layout, ChannelLayout) and layout.scrolls_at(point) and not pinches
        is_weight = grid_view and grid_view.grid.kind == "kernel" and self.editor.editable(spot) and not pinches
        # Someone who scrolls through the rows must not change a weight by passing over it.
        if spot and is_weight and (not scrolls or spot == self.editor.selection):
            if notches := self._whole_notches(event):
                self.editor.nudge(spot, notches)
        elif grid_view and pans and self._stepper.view.zoom > 1:
            pixels = event.angleDelta() / 2 if event.pixelDelta().isNull() else event.pixelDelta()
            self._pan(grid_view, QPointF(pixels) / self.scale)
        elif scrolls:
            if notches := self._whole_notches(event):
                self.scroll_rows(-notches)
        elif grid_view and not pans:
            self.zoom_by(1.4 ** (event.angleDelta().y() / 120), grid_view, point)

    def _whole_notches(self, event: QWheelEvent) -> int:
        """A touchpad sends fractions of a notch, which are saved up."""
        self._notches += event.angleDelta().y() / 120
        notches = int(self._notches)
        self._notches -= notches
        return notches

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
