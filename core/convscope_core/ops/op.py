"""Layers as frozen descriptions, and the shapes that they make. They hold no weights."""

import math
from typing import Literal, get_args

import msgspec

from convscope_core.ops.geometry import NO_PIXEL, Padding, PaddingMode, Pair, Window
from convscope_core.util.arrays import Shape, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_kernel_size, check_memory

ActivationKind = Literal["relu", "leaky_relu", "sigmoid", "tanh"]
PoolKind = Literal["max", "avg"]
ACTIVATION_KINDS: tuple[ActivationKind, ...] = get_args(ActivationKind)
ACTIVATION_TITLES = {"relu": "ReLU", "leaky_relu": "Leaky ReLU", "sigmoid": "Sigmoid", "tanh": "Tanh"}
LARGEST_SETTING = 1_000_000


def check_range(name: str, values: tuple[int, ...], least: int) -> None:
    for value in values:
        if not least <= value <= LARGEST_SETTING:
            raise InputError(f"The {name} must be from {least} to {LARGEST_SETTING:,}, not {value}.")


def check_sliding(stride: Pair, padding: Padding, dilation: Pair) -> None:
    check_range("stride", stride, 1)
    check_range("dilation", dilation, 1)
    if not isinstance(padding, str):
        check_range("padding", padding[0] + padding[1], 0)


class _Layer(msgspec.Struct, frozen=True, tag_field="layer", tag=str.lower, forbid_unknown_fields=True):
    def output_shape(self, shape: Shape) -> Shape:
        return shape

    def weight_shape(self, shape: Shape) -> tuple[int, ...] | None:
        """A layer with weights also has a bias for each entry of their first axis."""
        return None


class Conv(_Layer, frozen=True):
    filters: int
    size: Pair = (3, 3)
    stride: Pair = (1, 1)
    padding: Padding = "valid"
    dilation: Pair = (1, 1)
    groups: int = 1
    padding_mode: PaddingMode = "zeros"

    def __post_init__(self) -> None:
        check_range("number of filters", (self.filters,), 1)
        check_range("number of groups", (self.groups,), 1)
        check_range("kernel size", self.size, 1)
        check_kernel_size(*self.size)
        check_sliding(self.stride, self.padding, self.dilation)

    @property
    def title(self) -> str:
        return f"Conv {shape_text(self.size)}"

    def window(self, height: int, width: int) -> Window:
        return Window.over((height, width), self.size, self.stride, self.padding, self.dilation, self.padding_mode)

    def output_shape(self, shape: Shape) -> Shape:
        if shape[0] % self.groups or self.filters % self.groups:
            raise InputError(
                f"{self.groups} groups must divide both the {shape[0]} channels and the {self.filters} filters."
            )
        return (self.filters, *self.window(*shape[1:]).output_shape)

    def weight_shape(self, shape: Shape) -> tuple[int, ...]:
        return (self.filters, shape[0] // self.groups, *self.size)


class Scale(Conv, frozen=True):
    """A fixed factor and offset for each channel: batch normalisation, as it acts once training is over."""

    @classmethod
    def over(cls, channels: int) -> "Scale":
        return cls(channels, (1, 1), groups=channels)

    @property
    def title(self) -> str:
        return "Batch norm"


class Pad(Conv, frozen=True):
    """Padding on its own: a fixed 1 × 1 convolution that copies each channel."""

    @property
    def title(self) -> str:
        return "Pad"


class Activation(_Layer, frozen=True):
    kind: ActivationKind = "relu"
    slope: float = 0.01
    """Of leaky ReLU, below zero."""

    def __post_init__(self) -> None:
        if not 0 <= self.slope < math.inf:
            raise InputError(f"The slope of a leaky ReLU must be zero or more, not {self.slope}.")

    @property
    def title(self) -> str:
        return ACTIVATION_TITLES[self.kind]


class Pool(_Layer, frozen=True):
    kind: PoolKind = "max"
    size: Pair = (2, 2)
    stride: Pair | None = None
    """None follows the size."""
    padding: Padding = "valid"
    dilation: Pair = (1, 1)
    ceil_mode: bool = False
    count_include_pad: bool = True

    def __post_init__(self) -> None:
        check_range("pooling size", self.size, 1)
        check_sliding(self.step, self.padding, self.dilation)

    @property
    def title(self) -> str:
        return "Max pool" if self.kind == "max" else "Average pool"

    @property
    def step(self) -> Pair:
        return self.stride or self.size

    def on(self, shape: Shape) -> "Pool":
        return self

    def window(self, height: int, width: int) -> Window:
        window = Window.over(
            (height, width), self.size, self.step, self.padding, self.dilation,
            ceil_mode=self.ceil_mode, noun="pooling window",
        )  # fmt: skip
        for axis in window.axes:
            check_memory(axis.outputs * axis.taps * 32, "This pooling")
            if (axis.table() == NO_PIXEL).all(axis=1).any():
                raise InputError(
                    f"With this much padding, a {shape_text(self.size)} pooling window holds nothing but padding. "
                    f"Use padding of at most {min(self.size) // 2}."
                )
        return window

    def output_shape(self, shape: Shape) -> Shape:
        return (shape[0], *self.window(*shape[1:]).output_shape)


class GlobalPool(_Layer, frozen=True):
    """The mean of each channel."""

    @property
    def title(self) -> str:
        return "Global average"

    def on(self, shape: Shape) -> Pool:
        """Return the ordinary pooling that this is, on an input of this shape."""
        return Pool("avg", shape[1:])

    def output_shape(self, shape: Shape) -> Shape:
        return (shape[0], 1, 1)


class Dropout(_Layer, frozen=True):
    rate: float = 0.25

    def __post_init__(self) -> None:
        if not 0 <= self.rate < 1:
            raise InputError(f"The dropout rate must be at least 0 and below 1, not {self.rate}.")

    @property
    def title(self) -> str:
        return "Dropout"


class Flatten(_Layer, frozen=True):
    """Makes each value a channel. A dense layer needs none before it."""

    @property
    def title(self) -> str:
        return "Flatten"

    def output_shape(self, shape: Shape) -> Shape:
        return (math.prod(shape), 1, 1)


class Dense(_Layer, frozen=True):
    """Reads its input flattened channel by channel, as PyTorch does."""

    units: int

    def __post_init__(self) -> None:
        check_range("number of units", (self.units,), 1)

    @property
    def title(self) -> str:
        return "Dense"

    def output_shape(self, shape: Shape) -> Shape:
        return (self.units, 1, 1)

    def weight_shape(self, shape: Shape) -> tuple[int, ...]:
        return (self.units, math.prod(shape))


Layer = Conv | Scale | Pad | Activation | Pool | GlobalPool | Dropout | Flatten | Dense
