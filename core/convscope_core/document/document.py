"""What the user has set up, as one frozen value. Documents share their arrays, so none is ever written to."""

from typing import Literal

import msgspec
import numpy as np

from convscope_core.demos.descent import Learning
from convscope_core.demos.sharing.settings import CountSetup
from convscope_core.demos.signals.settings import SignalSetup
from convscope_core.document.views import Views
from convscope_core.explain.backward.values import Upstream
from convscope_core.io.loaded import Loaded, legible
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv, ConvTranspose
from convscope_core.ops.geometry import Padding, PaddingMode, Pair, check_sliding
from convscope_core.ops.pool import Pool
from convscope_core.training.saved_runs import SavedRun
from convscope_core.training.setup import NetworkSetup
from convscope_core.util.arrays import Array, shape_text, working_dtype
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_kernel_size, check_memory, check_range
from convscope_core.util.numbers import spellings
from convscope_core.util.structs import FrozenStruct


class Source(FrozenStruct, frozen=True):
    """The input: a picture, a matrix or a stack of maps."""

    name: str
    values: Array
    """The values, (C, H, W): uint8, float32 or float64."""
    is_image: bool
    """Whether the values are pixels on a 0..255 scale."""
    are_maps: bool = False
    """Whether the channels are feature maps or other measurements, so that three are not red, green and blue."""

    def __post_init__(self) -> None:
        values = self.values
        if values.ndim != 3 or not values.size or values.dtype not in (np.uint8, np.float32, np.float64):
            raise InputError(f"An input is channels × rows × columns of numbers, not {shape_text(values.shape)}.")

    @classmethod
    def of(cls, name: str, values: Array, *, is_image: bool, are_maps: bool = False) -> "Source":
        """Take an (H, W) or (C, H, W) array of any real type."""
        if values.ndim not in (2, 3):
            raise InputError(f"{name} is {shape_text(values.shape)}; an input is one matrix or one stack of channels.")
        dtype = values.dtype if values.dtype == np.uint8 else working_dtype(values.dtype)
        check_memory(values.size * dtype.itemsize, name)
        volume = np.ascontiguousarray(values.reshape(-1, *values.shape[-2:]), dtype)
        return cls(legible(name), volume, is_image, are_maps and len(volume) > 1)

    @classmethod
    def of_file(cls, name: str, loaded: Loaded) -> "Source":
        return cls.of(loaded.title(name), loaded.values, is_image=loaded.is_image, are_maps=not loaded.is_colour)

    @property
    def is_colour(self) -> bool:
        return len(self.values) == 3 and not self.are_maps


class Bank(FrozenStruct, frozen=True):
    """Filters of one size. In one group, a filter of depth 1 runs over each channel on its own; any other sums."""

    weights: Array
    """The weights, (filters, depth, kh, kw)."""
    bias: Array
    fractions: tuple[str, ...] = ()
    """Weights that were typed as fractions, such as "1/9"."""
    selected: int = 0
    groups: int = 1
    """The filters and the input's channels are each cut into this many runs, and a filter reads only its own."""

    def __post_init__(self) -> None:
        if self.weights.ndim != 4 or self.bias.shape != self.weights.shape[:1] or not self.weights.size:
            raise InputError("A bank of filters is filters × channels × rows × columns, with one bias for each filter.")
        if self.weights.dtype != np.float64 or self.bias.dtype != np.float64:
            raise InputError("A filter's weights and bias are 64-bit floats.")
        check_kernel_size(*self.size)
        if self.groups < 1 or len(self.weights) % self.groups:
            raise InputError(f"{len(self.weights)} filters cannot be shared out between {self.groups} groups.")
        if not 0 <= self.selected < len(self.weights):
            raise InputError(f"There is no filter {self.selected + 1}.")
        try:
            spellings(self.fractions)
        except (ValueError, ArithmeticError):
            raise InputError(f"{', '.join(self.fractions)} are not all fractions.") from None

    @property
    def size(self) -> Pair:
        return self.weights.shape[2], self.weights.shape[3]

    @property
    def depth(self) -> int:
        return int(self.weights.shape[1])

    @property
    def channels(self) -> int:
        """How many channels the filters take between them."""
        return self.depth * self.groups

    @property
    def kernel(self) -> Array:
        """The selected filter, (depth, kh, kw)."""
        return np.asarray(self.weights[self.selected])


class Sliding(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How the filters move. It keeps the settings of the plain and of the transposed form while either is in use."""

    stride: Pair = (1, 1)
    padding: Padding = "valid"
    dilation: Pair = (1, 1)
    padding_mode: PaddingMode = "zeros"
    flip: bool = False
    transposed: bool = False
    output_padding: Pair = (0, 0)

    def __post_init__(self) -> None:
        check_sliding(self.stride, self.padding, self.dilation)
        check_range("output padding", self.output_padding, 0)


Question = Literal["conv", "pool", "kernel", "bias", "input", "unpool"]
"""What an answer is to: the convolution's output, the pooling's, or one of their gradients."""


class Backprop(FrozenStruct, frozen=True):
    """The settings of the Backprop pages."""

    upstream: Upstream = "ones"
    """Where the gradient at the last stage comes from."""
    gradient: Array | None = None
    target: Array | None = None
    """The target. Like `gradient` it is (maps, H, W). Cells that the output has and these lack are zero."""
    channel: int = 0
    """The channel of ∂L/∂X on show."""
    nudge: float = 0.001

    def __post_init__(self) -> None:
        if any(values is not None and values.ndim != 3 for values in (self.gradient, self.target)) or self.channel < 0:
            raise InputError("A gradient or a target is maps × rows × columns.")
        if not 1e-12 <= self.nudge <= 1e6:
            raise InputError("The nudge can be from 1e-12 to 1,000,000.")


class Homework(FrozenStruct, frozen=True):
    """A student's answer, and the question that it is to."""

    question: Question = "conv"
    answer: Array | None = None


class Step(FrozenStruct, frozen=True):
    """A live scene, with its words."""

    title: str
    caption: str
    document: "Document"
    views: Views
    runs: tuple[SavedRun, ...] = ()
    answer: str = ""
    """The words that follow the caption, once the scene's question to the room has been answered."""
    plays: bool = False
    trained: int = 0
    """How many steps to train for, in place of a saved run."""

    def __post_init__(self) -> None:
        check_range("number of steps trained", (self.trained,), 0)


class Lesson(FrozenStruct, frozen=True):
    """A titled series of steps."""

    title: str = ""
    steps: tuple[Step, ...] = ()


class Document(FrozenStruct, frozen=True):
    """The settings of every page. `computation_of` makes a graph of its convolution, activation and pooling."""

    source: Source
    bank: Bank
    gray: bool = False
    convolves: bool = True
    sliding: Sliding = Sliding()
    activation: Activation | None = None
    pool: Pool | None = None
    backprop: Backprop = Backprop()
    learning: Learning = Learning()
    homework: Homework = Homework()
    network: NetworkSetup = NetworkSetup()
    signals: SignalSetup = SignalSetup()
    counts: CountSetup = CountSetup()
    lesson: Lesson = Lesson()

    @property
    def channels(self) -> int:
        return 1 if self.gray else len(self.source.values)

    @property
    def plane(self) -> Pair:
        return self.source.values.shape[1], self.source.values.shape[2]

    @property
    def convolution(self) -> Conv | ConvTranspose:
        """The op that the bank and the sliding set up, whether or not it is switched on."""
        sliding = self.sliding
        bank = self.bank
        geometry = len(bank.weights), bank.size, sliding.stride, sliding.padding, sliding.dilation, bank.groups
        if sliding.transposed:
            return ConvTranspose(*geometry, flip=sliding.flip, output_padding=sliding.output_padding)
        return Conv(*geometry, padding_mode=sliding.padding_mode, flip=sliding.flip)
