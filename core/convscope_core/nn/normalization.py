"""How pixels become the numbers that a network takes."""

import math

import msgspec
import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError


class Normalization(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A network sees (pixel / 255 · scale − mean) / deviation. The last two have one value, or one a channel."""

    scale: float = 1.0
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)

    def __post_init__(self) -> None:
        if not (self.mean and self.deviation and all(0 < value < math.inf for value in (self.scale, *self.deviation))):
            raise InputError("The input's scale and standard deviation must be above zero.")
        if not all(map(math.isfinite, self.mean)):
            raise InputError("The input's mean must be finite.")

    def factors(self, channels: int) -> Array:
        """Return the factor and offset that prepare each channel, (channels, 2)."""
        if not {len(self.mean), len(self.deviation)} <= {1, channels}:
            raise InputError(f"Give one mean and standard deviation, or one for each of the {channels} channels.")
        deviation = np.broadcast_to(self.deviation, channels)
        return np.stack((self.scale / 255 / deviation, -np.array(self.mean) / deviation), axis=1)

    def apply(self, pixels: Array) -> Array:
        """Prepare a (C, H, W) image."""
        factor, offset = self.factors(len(pixels)).astype(np.float32).T[..., None, None]
        return np.asarray(pixels.astype(np.float32) * factor + offset)


IMAGENET = Normalization(1, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
