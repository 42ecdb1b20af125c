"""The two layers whose parameters are counted, and where the transport stands."""

import msgspec

from convscope_core.util.errors import InputError

LIMITS = {"side": 16_384, "channels": 4096, "units": 1_000_000, "kernel": 31, "filters": 4096}
"""The largest value of each size."""


class CountSetup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A square image, a dense layer of so many units on it, and a convolution of so many filters."""

    side: int = 1024
    channels: int = 3
    units: int = 1000
    kernel: int = 3
    filters: int = 1

    def __post_init__(self) -> None:
        for name, most in LIMITS.items():
            if not 1 <= getattr(self, name) <= most:
                raise InputError(f"The {name} can be from 1 to {most:,}.")
        if self.kernel > self.side:
            raise InputError(f"A filter {self.kernel} wide does not fit an image {self.side} wide.")


class CountView(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where the animation of the growing image stands."""

    side: int | None = None
    """How far the image has grown. None is its full size."""
    speed: float = 0.4

    def __post_init__(self) -> None:
        if (self.side is not None and self.side < 1) or not 0 <= self.speed <= 1:
            raise InputError("A view's side is at least 1, and its speed is from 0 to 1.")
