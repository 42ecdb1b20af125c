"""How a network is trained."""

import math
from typing import Literal

import msgspec
import numpy as np

from convscope_core.ops.op import check_range
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

Optimiser = Literal["adam", "sgd"]
OPTIMISER_TITLES = {"adam": "Adam", "sgd": "SGD with momentum"}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    optimiser: Optimiser = "adam"
    learning_rate: float = 0.003
    batch_size: int = 64
    weight_decay: float = 0.0
    seed: int = 0
    shift: int = 0
    """Each training image is moved by up to this many pixels."""

    def __post_init__(self) -> None:
        check_range("batch size", (self.batch_size,), 1)
        check_range("shift", (self.shift,), 0)
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"The learning rate must be above zero, not {self.learning_rate}.")
        if not 0 <= self.weight_decay < math.inf:
            raise InputError(f"The weight decay must be zero or more, not {self.weight_decay}.")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {self.seed}.")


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
