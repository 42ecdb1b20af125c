"""One function slid along another, as an integral or as a sum."""

import functools
from dataclasses import dataclass

import numpy as np

from convscope_core.demos.signals.rows import full_convolution
from convscope_core.demos.signals.settings import SignalSetup
from convscope_core.demos.signals.shapes import Waveform
from convscope_core.util.arrays import Array
from convscope_core.util.caching import cached_property

REACH = 4
"""How far a function slides to either side of zero."""
SAMPLES_PER_UNIT = 2
CELLS_PER_UNIT = 100
_EXTENT = 12
"""How far from zero a function is sampled. Beyond this even the widest tail is negligible."""
_PROBES = 10


def _sampled(function: Waveform, places: Array, discrete: bool) -> Array:
    """Return a function's value at each place, or over the cell around it if it is continuous."""
    if discrete:
        # One decimal, so that the written sum is exact and can be checked in the head.
        return np.asarray(function(places / SAMPLES_PER_UNIT).round(1) + 0.0)
    if function.shape == "impulse":
        return np.asarray((np.abs(places) < 1 / CELLS_PER_UNIT) * CELLS_PER_UNIT / 2)
    # The mean over each cell keeps the area right where a jump falls inside one.
    probes = ((np.arange(_PROBES) + 0.5) / _PROBES - 0.5) / CELLS_PER_UNIT
    return np.asarray(function(places[:, None] + probes).mean(axis=1))


@dataclass(frozen=True, eq=False)
class Slide:
    """The sampled functions f and g, and their convolution if `flips`, or else their correlation."""

    discrete: bool
    flips: bool
    places: Array
    """Each t, or each k. They are symmetric about zero, so reversing an array flips its function."""
    f: Array
    g: Array
    impulses: tuple[bool, bool]
    """Whether f and g are Dirac impulses, which have an area but no height."""

    @property
    def density(self) -> int:
        """The number of samples in one unit of shift."""
        return 1 if self.discrete else CELLS_PER_UNIT

    @property
    def reach(self) -> int:
        return REACH * (SAMPLES_PER_UNIT if self.discrete else 1)

    @cached_property
    def shifts(self) -> Array:
        return np.arange(-self.reach * self.density, self.reach * self.density + 1) / self.density

    @cached_property
    def result(self) -> Array:
        """The value at each of `shifts`."""
        full = full_convolution(self.f, self.g if self.flips else self.g[::-1]) / self.density
        margin = (len(full) - len(self.shifts)) // 2
        return np.asarray(full[margin:-margin].round(12) + 0.0)

    def nearest(self, shift: float) -> float:
        return round(min(max(shift, -self.reach), self.reach) * self.density) / self.density

    def value(self, shift: float) -> float:
        return float(self.result[round((shift + self.reach) * self.density)])

    def moved(self, shift: float) -> Array:
        """Return g(shift − t), or for correlation g(t − shift), at each place."""
        g = self.g[::-1] if self.flips else self.g
        return np.interp(np.arange(len(g)) - round(shift * self.density), np.arange(len(g)), g, 0, 0)

    def terms(self, shift: float) -> list[tuple[float, float]]:
        """Return the two factors of each product that is not zero."""
        return [(f, g) for f, g in zip(self.f.tolist(), self.moved(shift).tolist(), strict=True) if f and g]


@functools.lru_cache(4)
def slide_of(setup: SignalSetup, flips: bool = True) -> Slide:
    if setup.discrete:
        places = np.arange(-_EXTENT * SAMPLES_PER_UNIT, _EXTENT * SAMPLES_PER_UNIT + 1.0)
    else:
        places = (np.arange(-_EXTENT * CELLS_PER_UNIT, _EXTENT * CELLS_PER_UNIT) + 0.5) / CELLS_PER_UNIT
    f, g = (_sampled(Waveform.of(setup, name), places, setup.discrete) for name in ("f", "g"))
    first, second = (shape == "impulse" and not setup.discrete for shape in (setup.f, setup.g))
    return Slide(discrete=setup.discrete, flips=flips, places=places, f=f, g=g, impulses=(first, second))
