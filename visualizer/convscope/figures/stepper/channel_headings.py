"""The title and the subtitle over each column of the arrangement by channel."""

from convscope.figures.canvas import Canvas
from convscope.figures.cells import shows_numbers
from convscope.figures.stepper.channel_rows import ChannelChoice, Column, RowPlan
from convscope.figures.stepper.frame import Role, StepperFrame
from convscope.figures.stepper.headings import describe_cell, describe_map, title_of
from convscope.figures.stepper.layout import StepperLayout
from convscope.figures.theme import text_width
from convscope_core.explain.grids import Grid
from convscope_core.explain.stages import Stage, SumStage

HEADING = 52


def row_noun(stage: Stage) -> str:
    return "filter" if stage.by_filter else "channel"


class ChannelHeadings:
    """The headings of a layout whose rows end at `right`. With `joins`, they lead to one more grid."""

    def __init__(self, layout: StepperLayout, choice: ChannelChoice, plan: RowPlan, right: float, joins: bool) -> None:
        assert isinstance(layout.stage, SumStage)
        self._layout = layout
        self._stage = layout.stage
        self._choice = choice
        self._plan = plan
        self._right = right
        self._joins = joins

    def draw_titles(self, canvas: Canvas) -> None:
        for column, title in self._titles().items():
            x, room = self._place(column, text_width(title, 16, True))
            canvas.text(x, self._top(column) + 20, title, 16, bold=True, room=room)

    def _titles(self) -> dict[Column, str]:
        stage = self._stage
        bank = stage.bank
        kernel, result = _short_title(stage.kernel), _short_title(stage.result)
        if bank and len(bank) > 1 and not stage.result.is_vector:
            kernel, result = f"Filter {bank.selected}", f"Map {bank.selected}"
        titles: dict[Column, str] = {"source": _short_title(stage.source), "kernel": kernel}
        if self._joins:
            return titles | {"made": "Partial sums S" if stage.makes_one_map else "Planes", "result": result}
        return titles | {"made": result}

    def _top(self, column: Column) -> float:
        return (self._layout.result.box.top() if column == "result" else self._plan.bands[0][0]) - HEADING + 2

    def _place(self, column: Column, width: float) -> tuple[float, float]:
        """Return where a heading starts, and the room that it has before the next."""
        columns = self._plan.columns
        following: dict[Column, Column] = {"source": "kernel", "kernel": "made"}
        end = columns[following[column]].left() - 8 if column in following else self._right - 6
        start = self._layout.result.box.left() if column == "result" else columns[column].left()
        if column == "result":
            start = min(start, end - width)
        return start, end - start

    def draw_subtitles(self, canvas: Canvas, frame: StepperFrame) -> None:
        """Write each column's shape under its title or, while one of its cells is pointed at, that cell's value."""
        stage, choice = self._stage, self._choice
        kernel = stage.kernel.shape_text + ", turned 180°" * stage.turned
        if stage.kernel.array.shape[0] < len(choice.read):
            kernel += ", for all"
        texts: dict[Column, str] = {"source": describe_map(self._layout.source, frame.view.zoom), "kernel": kernel}
        texts["made"] = f"one for each {row_noun(stage)}" if self._joins else stage.result.shape_text
        if choice.others:
            texts["made"] = self._describe_rows(frame)
        if self._joins:
            is_enlarged = (
                not shows_numbers(self._layout.result.cell, 1)
                and self._layout.result.cell > 1.2 * self._layout.source.cell
            )
            texts["result"] = stage.result.shape_text + ", enlarged" * is_enlarged
        columns: dict[Role, Column] = {"source": "source", "kernel": "kernel", "partial": "made"}
        columns["result"] = "result" if self._joins else "made"
        hover = frame.hover
        pointed = hover and frame.is_filled(hover) and self._layout.grid_view_of(hover)
        for column, text in texts.items():
            tone = canvas.theme.muted
            if hover and pointed and columns.get(hover.role) == column:
                name = "" if hover.key is None else f"{frame.name_in_input(hover.key)}: "
                text, tone = name + describe_cell(pointed, hover.row, hover.column, briefly=True), canvas.theme.accent
            x, room = self._place(column, text_width(text, 12))
            if column == "source" and text_width(text, 12) > room:
                text = text.partition(" to ")[0]
            canvas.text(x, self._top(column) + 38, text, 12, tone, room=room)

    def _describe_rows(self, frame: StepperFrame) -> str:
        first, count, total = self._choice.first, len(self._choice.live), len(self._choice.read)
        if frame.within_cell:
            return f"{frame.run_name(self._choice.read[first : first + count])}, of {total:,}"
        if not self._choice.is_ranked:
            return f"{count} of {total:,}"
        return (
            f"the {count} largest here, of {total:,}"
            if first == 0
            else f"{first + 1} to {first + count} of {total:,}, by size here"
        )


def _short_title(grid: Grid) -> str:
    """A gradient's symbol says what it is, and the columns are narrow."""
    return grid.symbol if len(grid.symbol) > 1 else title_of(grid)
