"""Which channels have rows in the arrangement by channel, and where each part of a row lies."""

import bisect
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from PySide6.QtCore import QRectF

from convscope.figures.cells import shows_numbers
from convscope.figures.grid_view import frame_shape
from convscope.figures.stepper.frame import StepperFrame
from convscope_core.explain.arrangements import MOST_ROWS
from convscope_core.explain.stages import SumStage

ROW_GAP = 8
NOTE_HEIGHT = 30
"""The height of a row that holds only words."""
LARGEST_CELL = 60
KERNEL_CELL = 40
"""The size that a kernel's cells keep beside a large input, so that they can be edited."""
PATCH_CELL = 32
"""The same, where the enlarged window beside the kernel takes as much room again."""
WIDEST = 1.5
"""How many times wider than its row is high a map may be."""
LONGEST_PATCH = 7
NARROWEST_RESULT = 96

Column = Literal["name", "source", "patch", "sign", "kernel", "equals", "made", "value", "join", "result"]
_SIGNS: tuple[Column, ...] = ("sign", "equals", "join")


@dataclass(frozen=True)
class ChannelChoice:
    """The channels on show, numbered as in the whole input."""

    read: range
    """All that the filter reads."""
    rows: tuple[int, ...]
    """Those that have rows, from top to bottom. If there is room, some of them may be ones that it does not read."""
    first: int
    """How many channels have scrolled out of view above them."""
    hidden_cut: int
    """How many channels are neither read nor shown."""
    is_ranked: bool = False
    """Whether the rows are in the order of their shares of the present cell."""

    @classmethod
    def of(cls, frame: StepperFrame, stage: SumStage, height: float) -> "ChannelChoice":
        read = range(stage.first_channel, stage.first_channel + stage.steps.taps[0])
        total = stage.whole_source.array.shape[0]
        if stage.bank and total <= MOST_ROWS:
            return cls(read, tuple(range(total)), 0, 0)
        if len(read) <= MOST_ROWS:
            return cls(read, tuple(read), 0, total - len(read))
        count = MOST_ROWS if height > 480 else MOST_ROWS - 1
        if frame.within_cell:
            # Terms are taken in the channels' order, so the rows follow that.
            first = min(frame.channel - frame.channel % count, len(read) - count)
            return cls(read, tuple(read[first : first + count]), first, total - len(read))
        first = min(max(frame.view.first_row, 0), len(read) - count)
        sizes = np.abs(stage.explain(*frame.position[:2]).partial_sums)
        order = np.argsort(-np.nan_to_num(sizes, nan=np.inf), kind="stable")
        ranked = tuple(read[index] for index in order[first : first + count])
        is_held = len(frame.held_rows) == count and all(channel in read for channel in frame.held_rows)
        rows = frame.held_rows if is_held else ranked
        return cls(read, rows, first, total - len(read), rows == ranked)

    @property
    def live(self) -> list[int]:
        """The rows that the filter reads, numbered as in the stage's source."""
        return [self.read.index(channel) for channel in self.rows if channel in self.read]

    @property
    def others(self) -> int:
        """How many channels are read but have no row."""
        return len(self.read) - len(self.live)


class Cells(NamedTuple):
    """The side of a cell in each column."""

    source: float
    kernel: float
    made: float
    result: float


class RowPlan:
    """Rows as high as will fit, and the columns that they share."""

    def __init__(self, stage: SumStage, choice: ChannelChoice, room: QRectF, has_result: bool) -> None:
        """With `has_result`, the rows lead to one more grid at the right."""
        self._stage = stage
        self._choice = choice
        self._has_result = has_result
        heights = range(16, 300)
        too_high = bisect.bisect(heights, False, key=lambda height: not self._fits(height, room))
        self.height = heights[max(too_high - 1, 0)]
        self.cells = self._cells(self.height)
        widths = self._widths(self.height)
        if has_result:
            # Width that the rows cannot use goes first to a result that is a picture.
            columns = stage.result.array.shape[2]
            spare = max(room.width() - sum(widths.values()) - 24, 0)
            cell = max(self.cells.result, min((widths["result"] + spare) / columns, 1.8 * self.height / columns, 24))
            if stage.keeps_scale and max(stage.window.rows.stride, stage.window.columns.stride) > 1:
                # What a stride shrinks must not look larger than its input.
                cell = min(cell, max(self.cells.made, 0.8 * widths["source"] / columns))
            self.cells = self.cells._replace(result=cell)
            widths["result"] = max(cell * columns, NARROWEST_RESULT)
        self.columns = self._spread(widths, room)
        tall = self._heights(self.height)
        top = room.center().y() - (sum(tall) + ROW_GAP * (len(tall) - 1)) / 2
        self.bands: list[tuple[float, float]] = []
        """The top and the height of each row: the channels', then any for the others and for the cut channels."""
        for height in tall:
            self.bands.append((top, height))
            top += height + ROW_GAP

    def rect(self, column: Column, row: int) -> QRectF:
        top, height = self.bands[row]
        return QRectF(self.columns[column].left(), top, self.columns[column].width(), height)

    def _cells(self, height: float) -> Cells:
        stage = self._stage

        def fitting(shape: tuple[int, ...], most: float) -> float:
            return min(height / shape[0], WIDEST * height / shape[1], most)

        made_shape = stage.result.array.shape[1:]
        source = fitting(frame_shape(stage.window), LARGEST_CELL)
        roomy = max(source, PATCH_CELL if self._has_patch(source) else KERNEL_CELL)
        # A map keeps the input's scale, unless it is a few numbers in a row that has room for them.
        is_few = shows_numbers(source, 1) and not self._choice.others
        made = source if stage.keeps_scale and not is_few else fitting(made_shape, roomy)
        # The result is not held to one row, and as the subject of the figure it is drawn larger.
        result = min(max(1.3 * made, min(height, 46 * max(made_shape)) / max(made_shape)), 1.7 * height / made_shape[1])
        return Cells(source, fitting(stage.window.size, roomy), made, result)

    def _has_patch(self, cell: float) -> bool:
        """Say whether the window is shown enlarged beside the input, which is too small to show its numbers."""
        stage = self._stage
        is_legible = shows_numbers(cell, 1) and (stage.source.has_short_numbers or cell >= 34)
        return not is_legible and max(stage.window.size) <= LONGEST_PATCH and stage.keeps_scale

    def _widths(self, height: float) -> dict[Column, float]:
        stage = self._stage
        cells = self._cells(height)
        kernel = cells.kernel * stage.window.size[1]
        columns = stage.result.array.shape[2]
        widths: dict[Column, float] = {
            "name": 38 if self._choice.read.stop > 100 else 28,
            "source": max(cells.source * frame_shape(stage.window)[1], 40),
            "patch": kernel + 12 if self._has_patch(cells.source) else 0,
            "sign": 30,
            "kernel": max(kernel, 76),
            "equals": 26,
            "made": max(cells.made * columns, 56),
            "value": 48,
        }
        if self._has_result:
            widths |= {"join": 70, "result": max(cells.result * columns, NARROWEST_RESULT)}
        return widths

    def _heights(self, height: float) -> list[float]:
        stage = self._stage
        cells = self._cells(height)
        made = cells.made * stage.result.array.shape[1]
        tallest = max(
            cells.source * frame_shape(stage.window)[0], cells.kernel * stage.window.size[0], made, NOTE_HEIGHT
        )
        heights = [tallest] * len(self._choice.rows)
        if self._choice.others:
            heights.append(max(made, NOTE_HEIGHT) if stage.makes_one_map else NOTE_HEIGHT)
        return heights + [NOTE_HEIGHT] * bool(self._choice.hidden_cut)

    def _fits(self, height: float, room: QRectF) -> bool:
        heights = self._heights(height)
        is_low_enough = sum(heights) + ROW_GAP * (len(heights) - 1) <= room.height()
        return is_low_enough and sum(self._widths(height).values()) <= room.width()

    def _spread(self, widths: dict[Column, float], room: QRectF) -> dict[Column, QRectF]:
        """Give spare width to the signs, within reason, and centre the whole."""
        signs = [column for column in _SIGNS if column in widths]
        extra = min(max(room.width() - sum(widths.values()), 0) / len(signs), 44)
        widths = {column: width + extra * (column in signs) for column, width in widths.items()}
        x = max(room.center().x() - sum(widths.values()) / 2, room.left())
        columns = {}
        for column, width in widths.items():
            columns[column] = QRectF(x, room.top(), width, room.height())
            x += width
        return columns
