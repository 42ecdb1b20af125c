"""What a trace is of."""

import math
from dataclasses import dataclass

from convscope_core.ops.geometry import Pair

FEW_CELLS = 1024
"""The size up to which a grid is read as numbers, and beyond which it is looked at as a picture."""


@dataclass(frozen=True)
class Subject:
    """What a trace is of, as far as that bears on how it is shown."""

    name: str
    plane: Pair
    """The rows and columns of the input."""
    is_image: bool = False
    is_colour: bool = False
    selected: int = 0
    """The filter on show."""
    fractions: tuple[str, ...] = ()
    """Weights that were typed as fractions."""

    @property
    def is_colour_photo(self) -> bool:
        return self.is_image and self.is_colour

    @property
    def is_large(self) -> bool:
        return math.prod(self.plane) > FEW_CELLS
