"""Editing a grid in place: a selected cell, moved with the arrows, and typed over as in a spreadsheet."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import numpy as np
from PySide6.QtCore import QEvent, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit

from convscope.figures.grid_view import GridView
from convscope.figures.stepper.frame import Spot
from convscope.figures.stepper.layout import StepperLayout
from convscope.state.session import Session
from convscope.widgets.controls import ARROWS, Key, describe
from convscope.widgets.figure_widget import FigureWidget
from convscope_core.document.document import Document
from convscope_core.explain.grids import GridKind
from convscope_core.io.matrices.cells import parse_number
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.util.arrays import Array
from convscope_core.util.errors import ChoiceNeeded, InputError
from convscope_core.util.numbers import fraction_value, number_text

Place = tuple[int | None, int, int]
"""Channel (None for all), row and column."""
Corner = tuple[list[int], int, int]
"""The channels of the document's array, a row and a column."""
Write = Callable[[Document, Corner, Array, Iterable[str]], Document]
"""A function that puts a block of values, some typed as fractions, into a document's grid."""
Writers = Mapping[GridKind, Write]
"""How to write each kind of grid that can be edited."""

_ENTER = (Key.Key_Return, Key.Key_Enter)
_STARTS_A_NUMBER = "0123456789+-−.,"


def _turned_back(grid_view: GridView, row: int, column: int) -> tuple[int, int]:
    _, rows, columns = grid_view.grid.array.shape
    if row >= rows or column >= columns:
        raise InputError("That block does not fit there.")
    return rows - 1 - row, columns - 1 - column


class CellEditor(QLineEdit):
    """The selection in the stepper's figure, and the text field that lies over it during typing."""

    selected = Signal()

    def __init__(
        self, widget: FigureWidget, layout: Callable[[], StepperLayout | None], session: Session, writers: Writers
    ) -> None:
        super().__init__(widget)
        self.setObjectName("cellEditor")
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        describe(self, "Cell value", "A number, or a fraction such as 1/9. Enter moves on; Esc cancels.")
        self.selection: Spot | None = None
        self._widget = widget
        self._layout = layout
        self._session = session
        self._writers = writers
        self._before: Document | None = None
        """The document when typing began. Each keystroke is applied to it afresh."""
        self._gesture = object()
        self._arrows_leave = False
        self.textEdited.connect(self._preview)
        self.hide()

    def editable(self, spot: Spot | None) -> tuple[GridView, Place] | None:
        """Return the grid view and the real cell at a spot, or None if it cannot be edited."""
        layout = self._layout()
        grid_view = spot and layout and layout.grid_view_of(spot)
        if not (spot and grid_view and grid_view.grid.kind in self._writers):
            return None
        down, across = grid_view.frame.axes
        row, column = np.array(spot.row), np.array(spot.column)
        if not (down.is_real(row) and across.is_real(column)):
            return None
        return grid_view, (grid_view.channel, int(down.sources(row)), int(across.sources(column)))

    def select(self, spot: Spot | None) -> None:
        self.finish()
        self.selection = spot if self.editable(spot) else None
        self.selected.emit()

    def write(self, spot: Spot, block: Array, fractions: Iterable[str] = (), gesture: object = None) -> None:
        """Write a block of values with its corner at a spot."""
        if target := self.editable(spot):
            grid_view, (_, row, column) = target
            if grid_view.grid.is_turned:
                row, column = _turned_back(grid_view, row + len(block) - 1, column + block.shape[1] - 1)
                block = block[::-1, ::-1]
            place = (grid_view.channels, row, column)
            write = self._writers[grid_view.grid.kind]
            before = self._before
            self._session.edit(lambda document: write(before or document, place, block, fractions), gesture)

    def paste_block(self, text: str, table: str | None = None) -> None:
        """Write a pasted block with its corner at the selected cell."""
        if not (self.selection and self.editable(self.selection)):
            raise InputError("Select the cell to paste at first.")
        try:
            loaded = parse_matrix(text, table=table)
        except ChoiceNeeded as doubt:
            self._session.ask(doubt, lambda table: self._session.attempt(lambda: self.paste_block(text, table)))
            return
        if loaded.values.ndim != 2:
            raise InputError("Only a flat block can be pasted into a cell. Use Edit, Paste as kernel.")
        self.write(self.selection, loaded.values, loaded.fractions)

    def _value(self, grid_view: GridView, place: Place) -> float:
        return float(grid_view.grid.array.cell(*place[1:]).shown[place[0] or 0])

    def nudge(self, spot: Spot, notches: int) -> None:
        """Move a weight in steps that suit the others: ninths among ninths, tenths among decimals."""
        if not (target := self.editable(spot)):
            return
        grid_view, (_, row, column) = target
        grid = grid_view.grid
        if grid.is_turned:
            row, column = _turned_back(grid_view, row, column)
        # The figure may be a moment behind a fast wheel, so count from the document.
        value = float(self._session.document.bank.kernel[grid_view.channels[0], row, column])
        weights = grid.array.whole()
        parts = 10.0
        if np.array_equal(weights, weights.round()):
            parts = 1
        elif grid.fractions:
            parts = max(abs(float(text.partition("/")[2])) for text in grid.fractions)
        moved = round(value * parts + notches, 9) if math.isfinite(value) else 0.0
        text = f"{moved + 0.0:.15g}/{parts:g}"
        as_fraction = grid.fractions and moved % parts and moved == round(moved)
        self.write(spot, np.array([[fraction_value(text)]]), [text] if as_fraction else [], ("scroll", spot))

    # Keys, while a cell is selected but not being typed in

    def wants(self, event: QKeyEvent) -> bool:
        if not self.editable(self.selection) or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            return False
        keys = (*ARROWS, *_ENTER, Key.Key_Escape, Key.Key_F2, Key.Key_Delete, Key.Key_Backspace)
        return event.key() in keys or (event.text() != "" and event.text() in _STARTS_A_NUMBER)

    def take(self, event: QKeyEvent) -> None:
        assert self.selection
        key = Key(event.key())
        if key in ARROWS:
            self._move(*ARROWS[key])
        elif key == Key.Key_Escape:
            self.select(None)
        elif key in (Key.Key_Delete, Key.Key_Backspace):
            self.write(self.selection, np.zeros((1, 1)))
        else:
            self.begin(None if key in (*_ENTER, Key.Key_F2) else event.text())

    def _move(self, down: int, across: int) -> None:
        """Move the selection. Sideways it runs on to the next row, and the slices on show follow one another."""
        layout = self._layout()
        if not (layout and self.selection and (target := self.editable(self.selection))):
            return
        grid_view, (_, row, column) = target
        _, rows, columns = grid_view.grid.array.shape
        panes = [pane for pane in layout.panes if pane.role == self.selection.role]
        layer = [pane.grid_view for pane in panes].index(grid_view)
        shape = (len(panes), rows, columns)
        index = (layer * rows + row + down) * columns + column + across
        layer, row, column = map(int, np.unravel_index(index % math.prod(shape), shape))
        spot = grid_view.frame.rows.position(row), grid_view.frame.columns.position(column)
        self.select(Spot(self.selection.role, panes[layer].key, *spot))

    # Typing

    def begin(self, typed: str | None = None) -> None:
        """Open the text field, holding what was typed or else the cell's value."""
        if not (self.selection and (target := self.editable(self.selection))):
            return
        grid_view, place = target
        rect = self._widget.on_screen(grid_view.rect(self.selection.row, self.selection.column))
        wider, taller = max(64 - rect.width(), 0) // 2, max(28 - rect.height(), 0) // 2
        self.setGeometry(rect.adjusted(-wider, -taller, wider, taller))
        self.setStyleSheet(f"font-size: {min(max(rect.height() // 3, 13), 26)}px")
        self._before = self._session.document
        self._gesture = object()
        self._arrows_leave = typed is not None
        value = self._value(grid_view, place)
        self.setText(typed or grid_view.grid.spellings.get(value) or number_text(value, 10))
        self.show()
        self.setFocus()
        if typed:
            self.setModified(True)
            self._preview()
        else:
            self.selectAll()

    def _apply(self) -> None:
        assert self.selection
        value = parse_number(self.text())
        fractions = parse_matrix(self.text()).fractions if "/" in self.text() else ()
        self.write(self.selection, np.array([[value]]), fractions, self._gesture)

    def _preview(self) -> None:
        with suppress(InputError):  # Half a number, such as "1/", is no mistake yet.
            self._apply()

    def finish(self, keep: bool = True) -> None:
        """Close the text field. Without `keep`, what was typed is taken back."""
        if not (before := self._before):
            return
        if keep and self.isModified():
            try:
                self._apply()
            except InputError as error:
                self._session.complain(error)
                keep = False
        self._before = None
        if not keep:
            self._session.edit(lambda _: before, self._gesture)
        if self.hasFocus():
            self._widget.setFocus()
        self.hide()

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.finish()
        if isinstance(event, QKeyEvent) and event.type() in (QEvent.Type.ShortcutOverride, QEvent.Type.KeyPress):
            moves = {**dict.fromkeys((*_ENTER, Key.Key_Tab, Key.Key_Space), (0, 1)), Key.Key_Backtab: (0, -1)}
            moves |= {key: move for key, move in ARROWS.items() if self._arrows_leave or move[0]}
            if event.key() in moves or event.key() == Key.Key_Escape:
                event.accept()
                if event.type() == QEvent.Type.KeyPress:
                    self.finish(keep=event.key() != Key.Key_Escape)
                    self._move(*moves.get(Key(event.key()), (0, 0)))
                return True
        return super().event(event)
