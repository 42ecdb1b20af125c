"""A convolution as blocks: the window as a cuboid through the input, the filters, and their maps in a stack."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor

from convscope.figures.canvas import Canvas, colour, mixed
from convscope.figures.grid_view import frame_shape
from convscope.figures.stepper.frame import StepperFrame
from convscope.figures.stepper.marks import draw_sign
from convscope_core.explain.filter_bank import FilterBank
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.linear import Dense
from convscope_core.util.numbers import counted

MOST_PLANES = 12
MOST_FILTERS = 6
MOST_RULED = 14
MOST_WIRED = 12
SMALLEST_WINDOW = 7
_MAP = "#5f7fbf"
"""The colour of any plane that is not red, green or blue."""
_SLOPE = -0.75
"""How far a plane rises for each unit that it lies further right."""


@dataclass(frozen=True)
class _Block:
    """A volume, drawn as planes that recede up and to the right. A deep one has fewer planes than channels."""

    front: QRectF
    depth: float
    channels: int
    shape: Pair

    @classmethod
    def fitting(cls, room: QRectF, channels: int, shape: Pair, side: float, longest: float) -> "_Block":
        """Centre a block whose longer side is `side`. Its depth grows with the channels, up to `longest`."""
        depth = longest * min(math.log2(channels) / 3, 0.8 + math.log2(channels) / 45, 1)
        width, height = (max(side * size / max(shape), SMALLEST_WINDOW) for size in shape[::-1])
        front = QRectF(0, 0, width, height)
        front.moveCenter(room.center() - QPointF(depth, _SLOPE * depth) / 2)
        return cls(front, depth, channels, shape)

    @property
    def bounds(self) -> QRectF:
        return self.front.united(self.plane(self.channels - 1))

    def plane(self, channel: float) -> QRectF:
        shift = self.depth * channel / max(self.channels - 1, 1)
        return self.front.translated(shift, _SLOPE * shift)

    def part(self, channel: int, row: float, column: float, rows: float = 1, columns: float = 1) -> QRectF:
        plane = self.plane(channel)
        height, width = plane.height() / self.shape[0], plane.width() / self.shape[1]
        rect = QRectF(plane.left() + column * width, plane.top() + row * height, columns * width, rows * height)
        wider, taller = (max(SMALLEST_WINDOW - side, 0) / 2 for side in (rect.width(), rect.height()))
        return rect.adjusted(-wider, -taller, wider, taller)

    def draw(self, canvas: Canvas, fill: Callable[[int], QColor], first: int = 0) -> None:
        """Draw the planes from the back. Those in front of the channel `first` are only outlines, so that it shows."""
        count = min(self.channels, MOST_PLANES)
        planes = {round(place * (self.channels - 1) / max(count - 1, 1)) for place in range(count)}
        has_cells = max(self.shape) <= MOST_RULED and self.front.width() / self.shape[1] > 7
        for channel in sorted({*planes, first}, reverse=True):
            rect = self.plane(channel)
            if channel < first:
                canvas.box(rect, colour(canvas.theme.card, 0.3 / count), canvas.theme.faint, 1.5, 0.8)
                continue
            canvas.box(rect, fill(channel), canvas.theme.card, 1.5)
            if has_cells and (channel == first or count <= 4):
                self._rule(canvas, rect)

    def _rule(self, canvas: Canvas, rect: QRectF) -> None:
        rows, columns = self.shape
        for row in range(1, rows):
            y = rect.top() + rect.height() * row / rows
            canvas.line(QPointF(rect.left(), y), QPointF(rect.right(), y), canvas.theme.card, 0.8)
        for column in range(1, columns):
            x = rect.left() + rect.width() * column / columns
            canvas.line(QPointF(x, rect.top()), QPointF(x, rect.bottom()), canvas.theme.card, 0.8)


def _draw_cuboid(canvas: Canvas, front: QRectF, back: QRectF) -> None:
    amber = canvas.theme.amber
    top = [front.topLeft(), back.topLeft(), back.topRight(), front.topRight()]
    side = [front.topRight(), back.topRight(), back.bottomRight(), front.bottomRight()]
    for face in (top, side):
        canvas.polygon(face, colour(amber, 0.3), amber, 1.2)
    canvas.box(front, colour(amber, 0.15), amber, 1, 2.2)


class Blocks:
    """The three blocks of a layer, one under another in a narrow panel."""

    def __init__(self, bank: FilterBank, window: Window, panel: QRectF) -> None:
        self._bank = bank
        self._window = window
        self._panel = panel
        room = panel.adjusted(14, 40, -12, -8)
        unit = min(room.height() / 470, 1.25)
        middle = room.center().y()

        def band(top: float, height: float) -> QRectF:
            return QRectF(room.left(), middle + (top - 235) * unit, room.width(), height * unit)

        spare = 30 if len(bank) <= 3 else 0
        self._input_room, self._join = band(0, 128), band(152 + spare / 4, 44)
        self._filter_room, self._equals = band(198 + spare / 2, 100 - spare), band(324 - spare / 4, 24)
        self._output_room = band(348, 102)
        depth = min(34 * unit, 36)
        side = min(self._input_room.height() + _SLOPE * depth, room.width() - depth)
        shape = frame_shape(window)
        self._input = _Block.fitting(self._input_room, bank.shape[0], shape, side, depth)
        made = min(side * max(window.output_shape) / max(shape), self._output_room.height() + _SLOPE * depth)
        self._output = _Block.fitting(self._output_room, len(bank), window.output_shape, max(made, 18), depth)
        self._filters = self._place_filters()
        self.buttons = [(block.bounds.adjusted(-3, -3, 3, 3), index) for index, block in self._filters.items()]
        """Where to click for each filter on show, and for the first on the page before and after."""
        self._arrows = self._place_arrows()
        self.buttons += [(rect, index) for rect, _, index in self._arrows]

    def _place_filters(self) -> dict[int, _Block]:
        bank, room = self._bank, self._filter_room
        page = bank.page(MOST_FILTERS)
        count = min(len(bank), MOST_FILTERS)
        across = count if count <= 3 else math.ceil(count / 2)
        down = math.ceil(count / across)
        width, height = room.width() / across, room.height() / down
        side = min(0.68 * width, 0.68 * height, 52)
        blocks = {}
        for place, index in enumerate(page):
            slot = QRectF(room.left() + place % across * width, room.top() + place // across * height, width, height)
            blocks[index] = _Block.fitting(slot, len(bank.channels_read(index)), self._window.size, side, 0.36 * side)
        return blocks

    def _place_arrows(self) -> list[tuple[QRectF, str, int]]:
        bank, room = self._bank, self._filter_room
        page = bank.page(MOST_FILTERS)
        if len(page) == len(bank):
            return []
        before = max(page.start - MOST_FILTERS, 0) if page.start else len(bank) - 1
        return [
            (QRectF(room.left(), room.bottom() + 1, 22, 22), "‹", before),
            (QRectF(room.right() - 22, room.bottom() + 1, 22, 22), "›", page.stop % len(bank)),
        ]

    def draw_still(self, canvas: Canvas, frame: StepperFrame) -> None:
        theme, bank, panel = canvas.theme, self._bank, self._panel
        canvas.line(panel.topLeft() + QPointF(0, 18), panel.bottomLeft() - QPointF(0, 18), theme.line)
        canvas.text(panel.left() + 16, panel.top() + 26, "As volumes", 14, bold=True)

        def fill(channel: int, strength: float) -> QColor:
            return mixed(theme.planes[channel] if frame.is_colour else _MAP, theme.card, strength)

        def fill_of_filter(index: int, depth: int) -> QColor:
            return fill(bank.channels_read(index)[depth], 0.5 if index == bank.selected else 0.26)

        read = bank.channels_read(bank.selected)
        self._input.draw(canvas, lambda channel: fill(channel, 0.5 if channel in read else 0.15), read.start)
        for index, block in self._filters.items():
            block.draw(canvas, partial(fill_of_filter, index))
        chosen = self._filters[bank.selected]
        _draw_cuboid(canvas, chosen.front, chosen.plane(chosen.channels - 1))
        self._output.draw(
            canvas, lambda index: mixed(_MAP, theme.card, 0.55 if index == bank.selected else 0.22), bank.selected
        )
        if bank.groups > 1:
            self._draw_wiring(canvas)
        else:
            draw_sign(canvas, self._join.center(), "×" if isinstance(bank.op, Dense) else "⊛", 21)
        draw_sign(canvas, self._equals.center(), "=", 21)
        self._draw_captions(canvas)

    def _draw_captions(self, canvas: Canvas) -> None:
        bank, theme = self._bank, canvas.theme
        groups = f", {bank.groups:,} groups" if bank.groups > 1 else " in"
        captions = (
            (self._input_room, counted(bank.shape[0], "channel") + groups),
            (self._filter_room, counted(len(bank), "filter")),
            (self._output_room, counted(len(bank), "unit" if isinstance(bank.op, Dense) else "map") + " out"),
        )
        for room, caption in captions:
            canvas.text(
                room.center().x(), room.bottom() + 12, caption, 12, theme.muted, align="centre", room=room.width() + 20
            )
        for rect, arrow, _ in self._arrows if canvas.is_live else ():
            canvas.box(rect.adjusted(1, 1, -1, -1), theme.well, radius=6)
            canvas.text(rect.center().x(), rect.center().y(), arrow, 13, theme.muted, align="centre")

    def _draw_wiring(self, canvas: Canvas) -> None:
        """Join channels, above, to the filters that read them. A large layer is drawn with fewer of each."""
        bank, theme = self._bank, canvas.theme
        room = self._join.adjusted(0, 7, 0, -5)
        depth, each = bank.shape[0] // bank.groups, len(bank) // bank.groups
        groups = min(bank.groups, MOST_WIRED // min(max(depth, each), 3))
        channels, filters = (min(count, MOST_WIRED // groups) for count in (depth, each))
        group, own = divmod(bank.selected, each)
        selected = group % groups * filters + own % filters

        def dots(count: int, y: float) -> list[QPointF]:
            return [QPointF(room.left() + room.width() * (place + 0.5) / count, y) for place in range(count)]

        above, below = dots(groups * channels, room.top()), dots(groups * filters, room.bottom())
        for index, end in enumerate(below):
            for channel, start in enumerate(above):
                if channel // channels == index // filters:
                    canvas.line(start, end, theme.faint, 1)
        for channel, start in enumerate(above):
            if channel // channels == selected // filters:
                canvas.line(start, below[selected], theme.amber, 2)
        for dot in (*above, *below):
            canvas.dot(dot, 2.8, theme.amber if dot is below[selected] else theme.muted)

    def draw_step(self, canvas: Canvas, frame: StepperFrame) -> None:
        """Draw the window through the channels that it reads, and the cell that it makes."""
        bank = self._bank
        down, across = self._window.axes
        row, column = frame.window_cell
        place = row * down.stride, column * across.stride, down.span, across.span
        read = bank.channels_read(bank.selected)
        _draw_cuboid(canvas, self._input.part(read.start, *place), self._input.part(read[-1], *place))
        canvas.box(self._output.part(bank.selected, row, column), None, canvas.theme.amber, 1.5, 2.2)
