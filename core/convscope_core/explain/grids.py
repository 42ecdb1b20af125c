"""An array as a figure shows it: with a name and a colouring."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from convscope_core.explain.colouring import Colouring, Display
from convscope_core.explain.derived_arrays import Channels, UseCounts, shrunk
from convscope_core.explain.lazy_arrays import LazyArray, StoredArray
from convscope_core.util.arrays import Array, sample, volume_text
from convscope_core.util.caching import cached_property
from convscope_core.util.numbers import spellings

GridKind = Literal[
    "input", "kernel", "bias", "convolved", "activated", "pooled", "target",
    "convolved_gradient", "activated_gradient", "pooled_gradient", "bias_gradient", "turned_kernel_gradient",
    "other",
]  # fmt: skip
"""What a grid holds. "kernel" is one filter as it was typed; "other" is any grid that needs no telling apart."""


@dataclass(frozen=True, eq=False)
class Grid:
    """An array, with what a figure calls it and how it is best coloured. `role` and `symbol` are only shown."""

    role: str
    symbol: str
    array: LazyArray
    natural: Display | Colouring = "signed"
    follows_display: bool = False
    """Whether the user's choice of display applies."""
    fractions: tuple[str, ...] = ()
    origin: tuple[int, ...] = ()
    """The channels of a larger array that it shows, if it is such a part."""
    kind: GridKind = "other"
    is_vector: bool = False
    """Whether it is a list of units, laid out in rows."""
    first_unit: int = 0
    is_turned: bool = False
    """Whether it shows the document's kernel turned 180°."""
    is_nonnegative: bool = False
    """Whether no value can be below zero, so that a signed scale needs only its upper half."""
    _colourings: dict[Display, Colouring] = dataclasses.field(default_factory=dict, init=False, repr=False)

    @cached_property
    def spellings(self) -> dict[float, str]:
        return spellings(self.fractions)

    @property
    def shape_text(self) -> str:
        _, rows, columns = self.array.shape
        if self.is_vector and rows * columns == 1:
            return f"unit {self.first_unit}"
        if self.is_vector:
            return f"{rows * columns:,} units" + (f", {columns} to a row" if rows > 1 else "")
        return volume_text(self.array.shape)

    @property
    def counts_uses(self) -> bool:
        return isinstance(self.array, UseCounts)

    def colouring(self, display: Display | None = None) -> Colouring:
        choice = display if display and self.follows_display else self.natural
        if isinstance(choice, Colouring):
            return choice
        if choice not in self._colourings:
            fitted = Colouring.fitting(self.array.overview, choice, self.array.scale_range)
            self._colourings[choice] = fitted.one_sided() if self.is_nonnegative else fitted
        return self._colourings[choice]

    def thumbnail(self, side: int) -> "Grid":
        return dataclasses.replace(self, array=shrunk(self.array, side))

    def channels(self, channels: range) -> "Grid":
        """Return some of its channels, coloured as the whole is."""
        if len(channels) == self.array.shape[0]:
            return self
        origin = tuple(self.origin or range(self.array.shape[0]))[channels.start : channels.stop]
        return dataclasses.replace(self, array=Channels(self.array, channels), natural=self.colouring(), origin=origin)

    @cached_property
    def has_short_numbers(self) -> bool:
        """Whether it holds only small whole numbers, which a small cell has room for."""
        values = sample(self.array.overview)
        return bool((values == values.round()).all() and self.array.bound < 1000)


def common_scale(grids: Sequence[Grid]) -> Colouring:
    """Return one signed scale that suits all these grids."""
    scales = [grid.colouring("signed") for grid in grids]
    top = max(scale.high for scale in scales)
    return Colouring("signed", -top, top, any(scale.saturates for scale in scales))


def kernel_grid(symbol: str, values: Array, fractions: tuple[str, ...], kind: GridKind = "kernel") -> Grid:
    """Return a grid of weights, coloured a little short of the palette's ends to keep the numbers on them calm."""
    weights = StoredArray(values)
    top = 1.5 * weights.bound or 1.0
    return Grid("Kernel", symbol, weights, Colouring("signed", -top, top), fractions=fractions, kind=kind)
