"""What moves over the stepper's grids: the window, its links, and whatever is pointed at."""

import itertools

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath

from convscope.figures.canvas import Canvas, colour
from convscope.figures.cells import SMALLEST_TILE, corner_radius, tile
from convscope.figures.frame import Spot, StepperFrame
from convscope.figures.grid_view import MOST_OUTLINES, GridView
from convscope.figures.stepper_layout import StepperLayout
from convscope_core.explain.backward.stages import CompareStage, RouteStage, TotalStage
from convscope_core.explain.stages import PoolStage, Stage, SumStage
from convscope_core.util.numbers import number_text


def draw_marks(canvas: Canvas, frame: StepperFrame, stage: Stage, layout: StepperLayout) -> None:
    """Draw everything that lies over a stage's grids."""
    if isinstance(stage, CompareStage):
        _mark_wrong_cells(canvas, stage, layout.kernels[0])
    _draw_window(canvas, frame, stage, layout)
    if frame.hover and layout.grid_view_of(frame.hover):
        _draw_links(canvas, frame.hover, stage, layout)
    _draw_breakpoints_and_pin(canvas, frame, layout.stepped)
    if frame.selection and (grid_view := layout.grid_view_of(frame.selection)):
        rect = grid_view.mark(*frame.selection[2:])
        grid_view.outline(canvas, rect, canvas.theme.card, 6)
        grid_view.outline(canvas, rect, canvas.theme.accent, 3)


def _mark_wrong_cells(canvas: Canvas, stage: CompareStage, grid_view: GridView) -> None:
    rows, columns = grid_view.visible()
    if grid_view.cell >= 2 * SMALLEST_TILE:
        with canvas.clipped(grid_view.box):
            for row, column in np.argwhere(stage.wrong[rows.start : rows.stop, columns.start : columns.stop]).tolist():
                centre = grid_view.rect(rows[row], columns[column]).topRight() + QPointF(-0.17, 0.17) * grid_view.cell
                canvas.dot(centre, 0.11 * grid_view.cell, "#c0261c", "#ffffff")
                for arm in (QPointF(0.045, 0.045), QPointF(0.045, -0.045)):
                    canvas.line(centre - arm * grid_view.cell, centre + arm * grid_view.cell, "#ffffff", 1.4)


def _kernel_slice(layout: StepperLayout, channel: int) -> GridView | None:
    """Return the kernel's slice for a channel, or else the first that is on show."""
    first = layout.kernels[0] if layout.kernels else None
    return next((grid_view for grid_view in layout.kernels if grid_view.channel == channel), first)


def _draw_window(canvas: Canvas, frame: StepperFrame, stage: Stage, layout: StepperLayout) -> None:
    """Outline the window, the kernel and the current cell, and join them with guides."""
    amber = canvas.theme.amber
    source = layout.windowed
    result = layout.stepped
    position = frame.position
    down, across = stage.window.axes
    row, column = frame.window_at or position[:2]
    top, left = row * down.stride, column * across.stride
    window = source.mark(top, left, down.span, across.span)
    cell = result.mark(row, column)
    kernel = _kernel_slice(layout, frame.channel)

    stops = [(source, window), (result, cell)]
    if kernel and stage.pairing_sign:
        partner = kernel.mark(row, column)
        stops.insert(1, (kernel, partner))
        kernel.outline(canvas, partner, amber, 4)
    elif kernel:
        block = kernel.box if frame.by_product else layout.kernels[0].box.united(layout.kernels[-1].box)
        stops.insert(1, (kernel, block))
        canvas.box(block, None, amber, radius=corner_radius(kernel.cell), width=1.5)
    _draw_guides(canvas, layout, stops[::-1] if stage.scatters else stops)

    dilated = (down.span, across.span) != stage.window.size
    if dilated and source.cell >= 4 and down.taps * across.taps <= MOST_OUTLINES:
        source.outline(canvas, window, amber, 1.2, dashed=True)
        for i, j in np.ndindex(*stage.window.size):
            source.outline(canvas, source.rect(top + i * down.dilation, left + j * across.dilation), amber, 3)
        if stage.key == "kernel":
            _draw_inserted_zeros(canvas, stage, source, (top, left))
    else:
        source.outline(canvas, window, amber, 2 if frame.by_product else 4)

    _, i, j = stage.steps.tap(position)
    if frame.by_product:
        source.outline(canvas, source.mark(top + i * down.dilation, left + j * across.dilation), amber, 5)
        if kernel and not stage.pairing_sign:
            kernel.outline(canvas, kernel.mark(*stage.weight_under(i, j)), amber, 5)
    pooling = stage.forward if isinstance(stage, RouteStage) else stage
    # The winner's dot would answer a question to the room.
    shows_winners = (row, column) == position[:2] and not frame.view.ask
    if isinstance(pooling, PoolStage) and pooling.pool.takes_max and shows_winners:
        draw_winners(canvas, frame, pooling, source, (top, left))
    if position.term < stage.steps.terms - 1 and isinstance(stage, SumStage | TotalStage):
        _draw_running_sum(canvas, frame, stage, result)
    result.outline(canvas, cell, amber, 4)


def _draw_inserted_zeros(canvas: Canvas, stage: Stage, grid_view: GridView, corner: tuple[float, float]) -> None:
    """Mark the cells between the taps of a spread-out gradient, where the input is multiplied by zero."""
    if grid_view.cell < 2 * SMALLEST_TILE:
        return
    down, across = stage.window.axes
    size = int(0.22 * grid_view.cell + 3)
    with canvas.clipped(grid_view.box):
        for i, j in np.ndindex(down.span, across.span):
            if i % down.dilation or j % across.dilation:
                rect = grid_view.rect(corner[0] + i, corner[1] + j).adjusted(2, 2, -2, -2)
                canvas.box(rect, colour(canvas.theme.card, 0.9), radius=corner_radius(grid_view.cell))
                canvas.text(rect.center().x(), rect.center().y(), "× 0", size, canvas.theme.muted, align="centre")


def _draw_guides(canvas: Canvas, layout: StepperLayout, stops: list[tuple[GridView, QRectF]]) -> None:
    """Join the window to the kernel and the result. Among numbers a guide keeps to the gap between two rows."""
    free = QPainterPath()
    free.addRect(layout.slots["source"].united(layout.slots["result"]).adjusted(-4, -4, 4, 4))
    for sign in layout.operators:
        free.addRect(sign)
    with canvas.clipped(free):
        for (left, start), (right, end) in itertools.pairwise(stops):
            start, end = start.intersected(left.halo), end.intersected(right.halo)
            if start.isEmpty() or end.isEmpty():
                continue
            leaves = left.box.right() if left.cell >= SMALLEST_TILE else start.right()
            enters = right.box.left() if right.cell >= SMALLEST_TILE else end.left()
            for first, last in ((start.top(), end.top()), (start.bottom(), end.bottom())):
                corners = ((start.right(), first), (leaves, first), (enters, last), (end.left(), last))
                canvas.polyline([QPointF(*corner) for corner in corners], canvas.theme.amber, 1.2, dashed=True)


def draw_winners(
    canvas: Canvas, frame: StepperFrame, stage: PoolStage, grid_view: GridView, corner: tuple[float, float]
) -> None:
    """Mark a pooling window's winner with a filled dot, and the cells that tie with it with hollow ones."""
    if grid_view.cell < 1.5 * SMALLEST_TILE:
        return
    _, i, j = stage.steps.tap(frame.position)
    down, across = stage.window.axes
    taps = i * across.taps + j + 1 if frame.by_product else None
    with canvas.clipped(grid_view.halo):
        for rank, (i, j) in enumerate(stage.explain(*frame.position[:2]).winners(frame.channel, taps)):
            rect = grid_view.rect(corner[0] + i * down.dilation, corner[1] + j * across.dilation)
            centre = rect.topRight() + QPointF(-0.19, 0.19) * grid_view.cell
            radius = max(0.085 * grid_view.cell, 2.5)
            canvas.dot(
                centre, radius, canvas.theme.card if rank else canvas.theme.amber, canvas.theme.amber_ink, width=1.2
            )


def _draw_running_sum(canvas: Canvas, frame: StepperFrame, stage: Stage, grid_view: GridView) -> None:
    row, column, term = frame.position
    if grid_view.cell < 2 * SMALLEST_TILE:
        return
    total = stage.explain(row, column).running_sum(term)
    rect = tile(QPointF(*grid_view.origin), grid_view.cell, row, column)
    text = f"{number_text(total, 3)}…"
    with canvas.clipped(grid_view.box):
        canvas.box(rect, canvas.theme.card, radius=corner_radius(grid_view.cell))
        size = int(min(0.27 * grid_view.cell + 3.5, 1.4 * grid_view.cell / len(text)))
        canvas.text(rect.center().x(), rect.center().y(), text, max(size, 7), canvas.theme.amber_ink, align="centre")


def _draw_links(canvas: Canvas, hover: Spot, stage: Stage, layout: StepperLayout) -> None:
    """Light up what the cell under the pointer is linked to.

    An output lights its window, an input the outputs that it feeds, a weight each pixel that it multiplies.
    """
    accent = canvas.theme.accent
    down, across = stage.window.axes
    if stage.pairing_sign:
        for _, each in layout.grid_views():
            each.highlight(canvas, np.array([hover.row]), np.array([hover.column]), accent)
    elif hover.role == "kernel":
        i, j = stage.weight_under(hover.row, hover.column)
        rows, columns = down.landing(range(down.outputs))[:, i], across.landing(range(across.outputs))[:, j]
        layout.windowed.highlight(canvas, rows, columns, accent)
    elif layout.grid_view_of(hover) is layout.stepped:
        layout.windowed.highlight(canvas, *stage.landing(hover.row, hover.column), accent)
    else:
        layout.stepped.highlight(canvas, down.outputs_reading(hover.row), across.outputs_reading(hover.column), accent)
    if grid_view := layout.grid_view_of(hover):
        grid_view.outline(canvas, grid_view.mark(hover.row, hover.column), accent, 2.5)


def _draw_breakpoints_and_pin(canvas: Canvas, frame: StepperFrame, grid_view: GridView) -> None:
    theme = canvas.theme
    large = grid_view.cell >= 2 * SMALLEST_TILE
    with canvas.clipped(grid_view.halo):
        for cell in frame.view.breakpoints.cells:
            rect = grid_view.rect(*cell)
            centre = rect.topLeft() + QPointF(0.19, 0.19) * grid_view.cell if large else rect.center()
            canvas.dot(centre, max(0.085 * grid_view.cell, 4), theme.danger, theme.card, width=1.5)
        if frame.view.pin:
            rect = grid_view.rect(*frame.view.pin)
            draw_pin(canvas, rect.topRight() + QPointF(-0.19, 0.19) * grid_view.cell if large else rect.center())


def draw_pin(canvas: Canvas, centre: QPointF) -> None:
    canvas.painter.save()
    canvas.painter.translate(centre)
    canvas.painter.rotate(45)
    canvas.box(QRectF(-4.5, -4.5, 9, 9), canvas.theme.accent, canvas.theme.card, radius=1.5, width=1.5)
    canvas.painter.restore()
