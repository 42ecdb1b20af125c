"""Where the stepper is, and where a step takes it. Positions are computed, never listed."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from convscope_core.util.arrays import Shape

Unit = Literal["product", "channel", "cell", "row"]
LAST_TERM = 2**31
"""A term beyond any cell's last, which `Steps.clamped` brings back to that."""


class Position(NamedTuple):
    """A cell, and the latest of its terms that has been taken."""

    row: int
    column: int
    term: int


@dataclass(frozen=True)
class Steps:
    """The positions of a stage that has this many cells, each with a term for every tap."""

    rows: int
    columns: int
    taps: Shape

    @property
    def terms(self) -> int:
        return math.prod(self.taps)

    def size(self, unit: Unit) -> int:
        """Return the number of terms in one unit."""
        taps = self.taps[1] * self.taps[2]
        return {"product": 1, "channel": taps, "cell": self.terms, "row": self.terms * self.columns}[unit]

    def count(self, unit: Unit) -> int:
        return self.rows * self.columns * self.terms // self.size(unit)

    def index(self, position: Position) -> int:
        return (position.row * self.columns + position.column) * self.terms + position.term

    def number(self, position: Position, unit: Unit) -> int:
        """Return which unit, from 0, holds a position."""
        return self.index(position) // self.size(unit)

    def end_of(self, number: int, unit: Unit) -> Position:
        """Return the position at which a unit is complete. Numbers out of range give the first or last."""
        cell, term = divmod((min(max(number, 0), self.count(unit) - 1) + 1) * self.size(unit) - 1, self.terms)
        return Position(*divmod(cell, self.columns), term)

    def moved(self, position: Position, unit: Unit, count: int) -> Position:
        """Step by whole units. Forward, the first step finishes a unit that is half done."""
        number = self.number(position, unit)
        if count > 0 and position != self.end_of(number, unit):
            count -= 1
        if number + count < 0:
            return min(position, self.end_of(0, "cell"))
        return self.end_of(number + count, unit)

    def cell(self, row: int, column: int) -> Position:
        """Return the nearest cell, complete."""
        return Position(min(max(row, 0), self.rows - 1), min(max(column, 0), self.columns - 1), self.terms - 1)

    def clamped(self, position: Position | None) -> Position:
        if position is None:
            return self.cell(0, 0)
        return self.cell(*position[:2])._replace(term=min(max(position.term, 0), self.terms - 1))

    @property
    def last(self) -> Position:
        return self.cell(self.rows, self.columns)

    def tap(self, position: Position) -> Shape:
        """Return the channel, row and column within the window of a position's term."""
        channel, tap = divmod(position.term, self.taps[1] * self.taps[2])
        return channel, *divmod(tap, self.taps[2])

    def carried_over(self, position: Position, old: "Steps") -> Position:
        """Keep a position in about the same place after the geometry changed."""
        if old == self:
            return position
        if position == old.last and old.count("cell") > 1:
            return self.last
        if max(old.rows, old.columns) < 16 and max(self.rows, self.columns) < 32:
            return self.cell(position.row, position.column)
        return self.cell(position.row * self.rows // old.rows, position.column * self.columns // old.columns)
