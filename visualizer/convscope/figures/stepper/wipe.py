"""The wipe: the result laid over its source, with the edge between them at the window."""

from dataclasses import replace

from PySide6.QtCore import QPointF, QRectF

from convscope.figures.canvas import Canvas
from convscope.figures.grid_view import GridView, frame_shape, plain_frame
from convscope.figures.stepper import marks
from convscope.figures.stepper.frame import Spot, StepperFrame
from convscope.figures.stepper.headings import describe_cell, describe_kernel, describe_source, draw_key, title_of
from convscope.figures.stepper.layout import FOOTER, HEADING, PADDING, Pane, StepperLayout, stacked
from convscope.figures.stepper.standard_slots import COMFORTABLE_CELL, SLICE_GAP
from convscope_core.explain.arrangements import MOST_ROWS
from convscope_core.explain.stages import Stage, SumStage

KERNEL_WIDTH = 150
KERNEL_GAP = 40
NARROWEST = 400
"""The least width that the two headings and legends need."""


class WipeLayout(StepperLayout):
    """Right of the window is the result. While the window sweeps, the result is above it."""

    has_arithmetic = False

    def __init__(self, frame: StepperFrame, stage: Stage, card: QRectF) -> None:
        super().__init__(frame, stage, card)
        kernel = stage.kernel if isinstance(stage, SumStage) else None
        beside = KERNEL_WIDTH + KERNEL_GAP if kernel else 0
        room = card.adjusted(PADDING + beside, HEADING, -PADDING, -FOOTER)
        rows, columns = frame_shape(stage.window)
        cell = max(min(room.width() / columns, room.height() / rows), 1e-6)
        if frame.view.zoom == 1:
            margin = max(room.width() - max(cell * columns, NARROWEST), 0) / 2
            room.adjust(margin, 0, -margin, 0)
        self._room = room
        self.source = self.placed(stage.source, room, cell, frame.channel_shown(stage.steps.taps[0]), stage.window)
        self.result = self._laid_over(frame)
        self.panes = [
            Pane("source", self.source.channel, self.source),
            Pane("result", self.result.channel, self.result),
        ]
        if kernel:
            depth, _, width = kernel.array.shape
            slot = QRectF(room.left() - beside, room.top(), KERNEL_WIDTH, room.height())
            slices = [(kernel, channel) for channel in (range(depth) if depth <= MOST_ROWS else [frame.channel])]
            views = stacked(slices, slot, min(KERNEL_WIDTH / width, COMFORTABLE_CELL), SLICE_GAP)
            self.panes += [Pane("kernel", each.channel, each) for each in views]
        self._edge = self.result.rect(*frame.window_cell).center()

    def _laid_over(self, frame: StepperFrame) -> GridView:
        """Place the result so that each cell lies on the middle of its window."""
        result = self.stage.result
        down, across = self.stage.window.axes
        _, rows, columns = result.array.shape
        top, left = ((axis.span - axis.stride) / 2 for axis in (down, across))
        rect = self.source.rect(top, left, rows * down.stride, columns * across.stride)
        box = rect.intersected(self.source.box)
        return replace(
            self.source, grid=result, frame=plain_frame(result), colouring=result.colouring(frame.view.display),
            channel=frame.channel_shown(result.array.shape[0]), cell=self.source.cell * down.stride,
            origin=(rect.left(), rect.top()), bounds=(box.x(), box.y(), box.width(), box.height()),
        )  # fmt: skip

    def holds_window_at(self, point: QPointF) -> bool:
        is_on_edge = self._view.whole and abs(point.x() - self._edge.x()) < 8 and self.source.box.contains(point)
        return is_on_edge or super().holds_window_at(point)

    def spot_at(self, point: QPointF) -> Spot | None:
        is_after = point.x() > self._edge.x() if self._view.whole else point.y() < self._edge.y()
        if is_after and self.result.box.contains(point):
            return Spot("result", self.result.channel, *self.result.cell_at(point))
        return super().spot_at(point)

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        room, stage = self._room, self.stage
        self.source.draw(canvas)
        canvas.text(room.left(), room.top() - HEADING + 26, title_of(stage.source), 16, bold=True)
        canvas.text(room.right(), room.top() - HEADING + 26, title_of(stage.result), 16, bold=True, align="right")
        key = QRectF(room.left(), room.bottom() + 4, room.width() / 2 - 6, FOOTER - 8)
        draw_key(canvas, self.source, key)
        draw_key(canvas, self.result, key.translated(room.width() / 2 + 6, 0))
        for kernel in self.kernels:
            kernel.draw(canvas)
        for kernel in self.kernels[:1]:
            x, y = room.left() - KERNEL_WIDTH - KERNEL_GAP, kernel.box.top() - HEADING
            canvas.text(x, y + 26, title_of(kernel.grid), 16, bold=True)
            canvas.text(
                x,
                y + 45,
                describe_kernel(stage, kernel.grid),
                12,
                canvas.theme.muted,
                room=KERNEL_WIDTH + KERNEL_GAP - 6,
            )

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        theme, box = canvas.theme, self.source.box
        if frame.view.whole:
            x = min(max(self._edge.x(), box.left()), box.right())
            with canvas.clipped(QRectF(QPointF(x, box.top()), box.bottomRight())):
                self.result.draw(canvas)
            for tone, width in (("#70000000", 4), (theme.amber, 2)):
                canvas.line(QPointF(x, box.top()), QPointF(x, box.bottom()), tone, width)
        else:
            marks.draw_so_far(canvas, frame, self.result)
        room, y = self._room, self._room.top() - HEADING + 45
        hover = frame.hover if frame.hover and frame.hover.role != "kernel" else None
        before, after = (
            describe_source(frame, self.source),
            describe_cell(self.result, *frame.position[:2], briefly=True),
        )
        if hover and hover.role == "source":
            before = describe_cell(self.source, *hover[2:], briefly=True)
        elif hover:
            after = describe_cell(self.result, *hover[2:], briefly=True)
        canvas.text(room.left(), y, before, 12, theme.muted, room=room.width() / 2 - 6)
        canvas.text(room.right(), y, after, 12, theme.muted, align="right", room=room.width() / 2)
        marks.draw_window(canvas, frame, self.source)
        marks.draw_pointing(canvas, replace(frame, hover=None), self)
