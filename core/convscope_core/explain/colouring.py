"""How values become colours. A colouring is always labelled, and never changes a number."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from convscope_core.explain.no_data import blanked
from convscope_core.util.arrays import Array, finite_range, sample, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text

Display = Literal["signed", "clip", "abs", "stretch"]
DISPLAY_TITLES: dict[Display, str] = {
    "signed": "Signed colour",
    "clip": "Clipped to 0..255",
    "abs": "Absolute value",
    "stretch": "Stretched",
}
_MANY = 4096
_SAMPLE = 30_000
_ENGINE_NOISE = 1e-3
"""The gap beyond which two values surely differ, as a part of the largest sum possible."""

Range = tuple[float, float]

Rgb = tuple[int, int, int]


def _palette(*stops: Rgb) -> Array:
    """Return 256 colours that run evenly through some stops. Of three, the second is level 128."""
    places = np.linspace(0, 255, len(stops)).round()
    return (
        np.stack([np.interp(np.arange(256), places, each) for each in zip(*stops, strict=True)], 1)
        .round()
        .astype(np.uint8)
    )


_LIGHT_ZERO, _DARK_ZERO = (247, 247, 247), (38, 43, 56)
SIGNED_PALETTES = {
    False: _palette((190, 52, 38), _LIGHT_ZERO, (33, 102, 172)),
    True: _palette((255, 120, 102), _DARK_ZERO, (104, 174, 255)),
}
"""On a light ground and on a dark one. Zero is near the ground's own colour, so that what stands out is not zero."""
_ONE_SIDED_PALETTES = {
    False: _palette(_LIGHT_ZERO, (107, 165, 214), (33, 102, 172), (8, 42, 96)),
    True: _palette(_DARK_ZERO, (52, 112, 200), (104, 174, 255), (222, 238, 255)),
}
_PLANE_PALETTES = [_palette((16, 14, 18), end) for end in ((244, 72, 64), (58, 190, 100), (72, 138, 252))]
GRAY_PALETTE = np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
SOFT_PALETTE = (40 + GRAY_PALETTE * (196 / 255)).astype(np.uint8)
NAN_COLOUR = (214, 92, 224)
"""The colour of NaN, which is in none of the palettes."""


@dataclass(frozen=True)
class Colouring:
    """A palette, and the values `low` and `high` at its two ends."""

    display: Display
    low: float
    high: float
    saturates: bool = False
    """Whether some values lie beyond the ends."""
    soft: bool = False
    """Whether gray stops short of black and white, which are harsh behind numbers."""
    is_floor: bool = False
    """Whether no value lies below `low`, even if some lie above `high`."""
    plane: int | None = None
    """Red, green or blue, as 0, 1 or 2, to be shown in its own colour in place of gray."""

    @classmethod
    def fitting(cls, values: Array, display: Display, usual: Range | None = None) -> "Colouring":
        """Fit the `scale_range` of these values. In a large map a few extremes saturate, or the rest would be faint."""
        if display == "clip":
            return cls(display, 0, 255)
        low, high = usual or scale_range(values, blanked(values))
        least, most = finite_range(values)
        if display == "stretch":
            return cls(display, low, high, least < low or high < most) if low < high else cls(display, low, low + 1)
        top = max(-low, high)
        if values.size > _MANY:
            sizes = np.nan_to_num(np.abs(sample(values, _SAMPLE)), posinf=0)
            common = np.quantile(np.where(sizes > top, 0, sizes), 0.995)
            top = min(float(f"{common:.2g}"), top) if common > top / 50 else top
        top = top or 1.0
        return cls(display, -top if display == "signed" else 0, top, low < high and top < max(-least, most))

    @classmethod
    def for_input(cls, values: Array, is_image: bool) -> "Colouring":
        """Show pixels as they are, unless they use so little of their range that the picture would be lost."""
        low, high = scale_range(values, blanked(values))
        if is_image and values.dtype != np.uint8 and values.size > _MANY:
            # In a deep picture, a few hot pixels may be all that reaches beyond a dim scene.
            common = float(np.quantile(np.nan_to_num(sample(values, _SAMPLE), nan=low).clip(low, high), 0.995))
            high = common if 0 < common - low < (high - low) / 16 else high
        if len(values) > 3 and values.size > _MANY and not is_image and low >= 0:
            # Among many maps, the strongest few cells would leave all the others dark.
            usual = cls.fitting(values, "abs", (low, high))
            return cls("stretch", 0, usual.high, usual.saturates, soft=True, is_floor=finite_range(values)[0] >= 0)
        saturates = (low, high) != finite_range(values)
        if is_image and low >= 0 and high <= 255 and (high - low >= 64 or high == low):
            return cls("clip", 0, 255, saturates)
        if low < 0:
            return cls("signed", -max(-low, high), max(-low, high), saturates)
        return cls("stretch", low if is_image and high > low else 0, high or 1, saturates, soft=not is_image)

    def one_sided(self) -> "Colouring":
        """Return the scale for values that cannot be negative."""
        return replace(self, low=0) if self.display == "signed" else self

    @property
    def is_one_sided(self) -> bool:
        return self.display == "abs" or (self.display == "signed" and self.low == 0)

    def palette(self, dark: bool = False) -> Array:
        if self.display == "signed":
            return (_ONE_SIDED_PALETTES if self.is_one_sided else SIGNED_PALETTES)[dark]
        if self.plane is not None:
            return _PLANE_PALETTES[self.plane]
        return SOFT_PALETTE if self.soft else GRAY_PALETTE

    @property
    def labels(self) -> tuple[str, str]:
        low, high = (number_text(end, 3, whole_digits=6) for end in (self.low, self.high))
        beyond = self.saturates
        return f"≤ {low}" if beyond and not (
            self.is_one_sided or self.is_floor
        ) else low, f"≥ {high}" if beyond else high

    def levels(self, values: Array) -> Array:
        """Return each value's place in the palette, as uint8. NaN takes the place of zero."""
        if values.dtype == np.uint8 and (self.low, self.high) == (0, 255):
            return values
        with np.errstate(all="ignore"):
            # Halves cannot overflow, but the ends may be too close for floats to tell apart.
            scale = 255 / 2 / max(self.high / 2 - self.low / 2, 1e-300, 1e-17 * abs(self.low))
            scaled = np.multiply(values, scale, dtype=np.result_type(values, np.float32))
            if self.display == "abs":
                np.abs(scaled, out=scaled)
            np.copyto(scaled, 0, where=np.isnan(scaled))
            scaled += 0.5 - self.low * scale
            return np.asarray(np.clip(scaled, 0, 255, out=scaled).astype(np.uint8))

    def colours(self, volume: Array, dark: bool = False) -> Array:
        """Colour a (1, H, W) map through the palette, or a (3, H, W) one channel by channel. Returns (H, W, 3)."""
        colours = self._of_levels(self.levels(volume), dark)
        if np.isnan(volume.max(initial=0)):
            colours[np.isnan(volume).any(axis=0)] = NAN_COLOUR
        return colours

    def _of_levels(self, levels: Array, dark: bool = False) -> Array:
        if len(levels) == 1:
            return np.asarray(self.palette(dark).take(levels[0], axis=0))
        return np.stack(list(SOFT_PALETTE[levels, 0] if self.soft else levels), axis=-1)

    def pixels(self, volume: Array) -> Array:
        """Like `colours`, but for a file: NaN is not marked, and gray is (H, W)."""
        levels = self.levels(volume)
        return levels[0] if len(volume) == 1 and self.display != "signed" else self._of_levels(levels)


def scale_range(values: Array, data: Array | None, exact: Callable[[float], float] = float, bound: float = 0) -> Range:
    """Return the range that a palette should span. `data` has NaN for the values that come of a no-data marker.

    Rounding noise must not be spread over a palette. So where the values are sums of up to `bound`, `exact` gives what
    one of them truly is.
    """
    kept = values if data is None else np.where(np.isnan(data), np.nan, values)
    low, high = finite_range(kept if np.isfinite(kept).any() else values)
    if high - low > _ENGINE_NOISE * bound or exact(low) != exact(high):
        return low, high
    return exact(low), exact(low)


def picture(values: Array, display: Display, usual: Range | None = None) -> Array:
    """Return the uint8 pixels of a map or of three channels: (H, W) if they are gray, else (H, W, 3)."""
    volume = values.reshape(-1, *values.shape[-2:])
    if len(volume) not in (1, 3):
        raise InputError(f"A picture has 1 or 3 channels, but this is {shape_text(values.shape)}. Save it as .npy.")
    return Colouring.fitting(volume, display, usual).pixels(volume)
