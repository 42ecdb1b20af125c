"""How a network is trained."""

import math
from typing import Literal

import msgspec

from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_range

Optimiser = Literal["adam", "sgd"]
OPTIMISER_TITLES = {"adam": "Adam", "sgd": "SGD with momentum"}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The hyperparameters of a run."""

    optimiser: Optimiser = "adam"
    learning_rate: float = 0.003
    batch_size: int = 64
    weight_decay: float = 0.0
    seed: int = 0
    shift: int = 0
    """The most pixels by which a training image is moved."""

    def __post_init__(self) -> None:
        check_range("batch size", (self.batch_size,), 1)
        check_range("shift", (self.shift,), 0)
        if not 0 < self.learning_rate < math.inf:
            raise InputError(f"The learning rate must be above zero, not {self.learning_rate}.")
        if not 0 <= self.weight_decay < math.inf:
            raise InputError(f"The weight decay must be zero or more, not {self.weight_decay}.")
        if not 0 <= self.seed < 2**63:
            raise InputError(f"The seed must be a whole number from 0 to 2⁶³ − 1, not {self.seed}.")
