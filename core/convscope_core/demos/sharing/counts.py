"""How many weights a dense layer and a convolution need for one image."""

from dataclasses import dataclass

import numpy as np

from convscope_core.demos.sharing.settings import CountSetup
from convscope_core.util.numbers import number_text

ZOOM = 100
BYTES_PER_WEIGHT = 4
_GROWTH_STEPS = 120


@dataclass(frozen=True)
class Counts:
    """The weights that each of the two layers needs for an image of one size."""

    setup: CountSetup
    side: int
    """The image's side at present."""

    @property
    def dense(self) -> int:
        return self.side**2 * self.setup.channels * self.setup.units

    @property
    def shared(self) -> int:
        return self.setup.kernel**2 * self.setup.channels * self.setup.filters

    @property
    def zooms(self) -> list[float]:
        """The larger count, then a hundredth of it, and so on while the smaller still fits inside."""
        levels = [float(max(self.dense, self.shared))]
        while levels[-1] / ZOOM >= min(self.dense, self.shared):
            levels.append(levels[-1] / ZOOM)
        return levels


def growth(setup: CountSetup) -> list[int]:
    """Return the sides through which the image grows: from the filter's, by even ratios, with every power of two."""
    powers = [2**power for power in range(setup.side.bit_length()) if 2**power >= setup.kernel]
    return sorted({*np.geomspace(setup.kernel, setup.side, _GROWTH_STEPS).round().astype(int).tolist(), *powers})


def _in_thousands(value: float, names: tuple[str, ...]) -> str:
    """Write a value to three digits, with the name of its power of a thousand."""
    rounded = float(f"{value:.3g}")
    digit_count = len(f"{rounded:.0f}")
    power = min((digit_count - 1) // 3, len(names) - 1)
    return f"{number_text(value / 1000**power, 3)} {names[power]}".strip()


def count_words(count: float) -> str:
    return _in_thousands(count, ("", "thousand", "million", "billion", "trillion", "quadrillion"))


def memory_words(weights: int) -> str:
    return _in_thousands(weights * BYTES_PER_WEIGHT, ("bytes", "kB", "MB", "GB", "TB", "PB"))
