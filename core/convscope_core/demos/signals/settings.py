"""What the Signals pages are set to, and where their transports stand."""

import math
from typing import Literal, get_args

import msgspec

from convscope_core.util.errors import InputError
from convscope_core.util.structs import FrozenStruct

ShapeName = Literal["box", "triangle", "gaussian", "exponential", "ramp", "impulse", "tones", "drawn"]
FilterKind = Literal["average", "gaussian", "low", "high", "band"]
Recording = Literal["tones", "wave", "pulses"]

NARROWEST, WIDEST = 0.5, 4.0
"""The limits of a function's width."""
KNOTS = 17
"""The number of values in a drawn function: one at every quarter from −2 to 2."""
TALLEST = 1.0
"""The greatest height of a drawn function."""
SAMPLE_RATE = 256
HIGHEST_CUT = SAMPLE_RATE // 2 - 1
LONGEST = 127
"""The greatest length of a filter."""
LOUDEST_NOISE = 2.0


class SignalSetup(FrozenStruct, frozen=True):
    """The two functions f and g that are convolved, and the recording and the filter that is run over it."""

    f: ShapeName = "box"
    g: ShapeName = "exponential"
    f_width: float = 2.0
    g_width: float = 2.0
    f_drawn: tuple[float, ...] = (0.0,) * KNOTS
    g_drawn: tuple[float, ...] = (0.0,) * KNOTS
    discrete: bool = False
    correlation: bool = False
    """Show correlation beside convolution."""
    recording: Recording = "tones"
    noise: float = 0.3
    """The standard deviation of the noise on the recording."""
    filter: FilterKind = "band"
    length: int = 61
    cut: float = 12.0
    """The cut-off of the low- and the high-pass filter, in hertz."""
    band: tuple[float, float] = (12.0, 32.0)

    def __post_init__(self) -> None:
        for name, kind in (
            (self.f, ShapeName),
            (self.g, ShapeName),
            (self.recording, Recording),
            (self.filter, FilterKind),
        ):
            if name not in get_args(kind):
                raise InputError(f"“{name}” is not one of {', '.join(get_args(kind))}.")
        if not all(NARROWEST <= width <= WIDEST for width in (self.f_width, self.g_width)):
            raise InputError(f"A width can be from {NARROWEST:g} to {WIDEST:g}.")
        for knots in (self.f_drawn, self.g_drawn):
            if len(knots) != KNOTS or not all(abs(value) <= TALLEST for value in knots):
                raise InputError(f"A drawn function is {KNOTS} values from −{TALLEST:g} to {TALLEST:g}.")
        if not 0 <= self.noise <= LOUDEST_NOISE:
            raise InputError(f"The noise can be from 0 to {LOUDEST_NOISE:g}.")
        if not (3 <= self.length <= LONGEST and self.length % 2):
            raise InputError(f"A filter's length is an odd number from 3 to {LONGEST}, so that it has a middle.")
        if not all(1 <= cut <= HIGHEST_CUT for cut in (self.cut, *self.band)):
            raise InputError(f"A cut-off can be from 1 to {HIGHEST_CUT} Hz.")
        if self.band[0] >= self.band[1]:
            raise InputError("A band must start below where it ends.")


class SignalView(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where the animation of a sliding function or filter stands."""

    shift: float | None = None
    """The shift x, or n if discrete, or the sample under a filter's middle. None is a place with some overlap."""
    flip: float = 1.0
    """How far g has turned over, from 0 to 1. It slides only once it has."""
    whole: bool = False
    """Show the result beyond the shift too."""
    speed: float = 0.4

    def __post_init__(self) -> None:
        if not (math.isfinite(self.shift or 0) and 0 <= self.flip <= 1 and 0 <= self.speed <= 1):
            raise InputError("A view's shift is a finite number, and its flip and speed are from 0 to 1.")
