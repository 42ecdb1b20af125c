"""The functions that f and g can be."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec.structs import replace

from convscope_core.demos.signals.settings import KNOTS, TALLEST, ShapeName, SignalSetup
from convscope_core.util.arrays import Array

Name = Literal["f", "g"]
KNOT_PLACES = np.linspace(-2, 2, KNOTS)
_NOISE_PLACES = np.linspace(-0.5, 0.5, 41)
_NOISE = np.random.default_rng(3).uniform(-0.2, 0.2, len(_NOISE_PLACES))


@dataclass(frozen=True)
class Waveform:
    """One of the two functions. `knots` are its heights if it is drawn."""

    shape: ShapeName
    width: float
    knots: tuple[float, ...]

    @classmethod
    def of(cls, setup: SignalSetup, name: Name) -> "Waveform":
        if name == "f":
            return cls(setup.f, setup.f_width, setup.f_drawn)
        return cls(setup.g, setup.g_width, setup.g_drawn)

    def __call__(self, t: Array) -> Array:
        """Return the heights at these places. An impulse is 1 at zero, as a sequence's is."""
        u = t / self.width
        inside = np.abs(u) <= 0.5
        match self.shape:
            case "box":
                heights = 1.0 * inside
            case "triangle":
                heights = (1 - 2 * np.abs(u)) * inside
            case "gaussian":
                heights = np.exp(-8 * u**2)
            case "exponential":
                heights = np.exp(-3 * np.abs(u)) * (u >= 0)
            case "ramp":
                heights = (u + 0.5) * inside
            case "impulse":
                heights = 1.0 * (t == 0)
            case "tones":
                tones = 0.55 * np.sin(2 * np.pi * u) + 0.25 * np.cos(10 * np.pi * u)
                heights = (tones + np.interp(u, _NOISE_PLACES, _NOISE)) * inside
            case "drawn":
                heights = np.interp(t, KNOT_PLACES, self.knots, 0, 0)
        return np.asarray(heights, np.float64)


def with_stroke(setup: SignalSetup, name: Name, start: tuple[float, float], end: tuple[float, float]) -> SignalSetup:
    """Draw a straight stroke between two points (t, height) over whatever the function is now."""
    knots = Waveform.of(setup, name)(KNOT_PLACES)
    (first, low), (last, high) = sorted((int(np.abs(KNOT_PLACES - t).argmin()), height) for t, height in (start, end))
    knots[first : last + 1] = np.linspace(low, high, last - first + 1) if last > first else end[1]
    drawn = tuple(np.clip(knots, -TALLEST, TALLEST).round(2).tolist())
    return replace(setup, **{name: "drawn", f"{name}_drawn": drawn})
