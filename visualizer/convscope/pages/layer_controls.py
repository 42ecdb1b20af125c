"""The sidebar sections that set up one convolution layer. Convolve and Backprop share them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from convscope.widgets.controls import button
from convscope.widgets.form import Form, whole_numbers
from convscope_core.document import edits
from convscope_core.document.document import Document, Sliding
from convscope_core.document.presets import KERNELS, preset_name
from convscope_core.io.matrices.cells import parse_number
from convscope_core.io.matrices.parsing import parse_matrix
from convscope_core.kernels.activation_table import ACTIVATION_TITLES
from convscope_core.ops.activation import Activation
from convscope_core.ops.geometry import Axis, Padding, Pair
from convscope_core.ops.pool import Pool
from convscope_core.util.arrays import shape_text
from convscope_core.util.limits import MAX_KERNEL_SIDE
from convscope_core.util.numbers import number_text, spellings

MOST_PADDING = 512
MOST_STRIDE = 64
MOST_POOL = 16
_KERNEL_CHOICES = {
    "": {name: preset.title for name, preset in KERNELS.items()} | {"random": "Random", "none": "No convolution"}
}
_PADDING_TIPS = {
    "valid": "No padding",
    "same": "f − 1 cells in all, so that at stride 1 the output has the input's size",
    "full": "f − 1 cells on each side: every overlap counts",
}
_MODE_TITLES = {
    "zeros": "Zeros",
    "reflect": "Reflect",
    "symmetric": "Symmetric",
    "replicate": "Replicate",
    "circular": "Circular",
}
_MODE_NAMES = {
    "zeros": ("0 0 | 1 2 3 | 0 0", "constant", "constant", "BORDER_CONSTANT", "zeros"),
    "reflect": ("3 2 | 1 2 3 | 2 1", "reflect", "mirror", "BORDER_REFLECT_101", "reflect"),
    "symmetric": ("2 1 | 1 2 3 | 3 2", "symmetric", "reflect", "BORDER_REFLECT", "has none"),
    "replicate": ("1 1 | 1 2 3 | 3 3", "edge", "nearest", "BORDER_REPLICATE", "replicate"),
    "circular": (
        "2 3 | 1 2 3 | 1 2",
        "wrap",
        "wrap",
        "BORDER_WRAP (in copyMakeBorder; filter2D refuses it)",
        "circular",
    ),
}
"""An example of each padding mode, and its names in NumPy, SciPy, OpenCV and PyTorch."""


def _mode_tip(mode: str) -> str:
    example, numpy, scipy, opencv, torch = _MODE_NAMES[mode]
    return f"What the padding holds: {example}\nNumPy: {numpy}\nSciPy: {scipy}\nOpenCV: {opencv}\nPyTorch: {torch}"


def padding_control(
    form: Form, name: str, read: Callable[[], tuple[Pair, Pair]], write: Callable[[Padding], object]
) -> None:
    """Add a spinner for padding, which takes one number, rows × columns, or the four sides."""

    def text() -> str:
        (top, bottom), (left, right) = read()
        if (top, left) == (bottom, right):
            return " × ".join(map(str, dict.fromkeys((top, left))))
        return f"{top} {bottom} {left} {right}"

    def put(sides: list[int]) -> None:
        top, bottom, left, right = (min(max(side, 0), MOST_PADDING) for side in sides)
        write(((top, bottom), (left, right)) if top + bottom + left + right else "valid")

    def typed(words: str) -> None:
        numbers = whole_numbers(words, name, 0, MOST_PADDING, (1, 2, 4))
        put([number for number in numbers for _ in range(4 // len(numbers))])

    tip = "Cells added round the input. Type 2 × 1 for rows and columns, or four numbers: top, bottom, left, right."
    form.spinner(name, tip, text, typed, lambda by: put([side + by for pair in read() for side in pair]))


def padding_sides(padding: Padding, plane: Pair, size: Pair, stride: Pair, dilation: Pair) -> tuple[Pair, Pair]:
    """Return a padding as (top, bottom) and (left, right), whether it is given so or by name."""
    if not isinstance(padding, str):
        return padding
    rows, columns = (Axis(plane[i], size[i], stride[i], dilation[i]).padded_by(padding) for i in range(2))
    return (rows.before, rows.after), (columns.before, columns.after)


class LayerControls:
    """Adds the sections for a layer's kernel, window, activation and pooling to a form."""

    def __init__(self, form: Form) -> None:
        self._form = form
        self._edit = form.session.edit
        self._random = np.random.default_rng()

    @property
    def _document(self) -> Document:
        return self._form.session.document

    def _apply(self, change: Callable[..., Document], *arguments: Any, **changes: Any) -> None:
        self._edit(lambda document: change(document, *arguments, **changes))

    def add_kernel(self, add_sources: Callable[[], None] = lambda: None) -> None:
        """Add the kernel's section. `add_sources` puts other ways to bring a kernel under the presets."""
        form = self._form
        apply = self._apply
        form.heading("Kernel")
        form.choice(
            "Kernel",
            "Choose a preset, or click the kernel in the figure and type (K)",
            lambda: _KERNEL_CHOICES,
            self._preset,
            self._choose_preset,
            lambda: f"Custom {shape_text(self._document.bank.size)}",
        )
        add_sources()
        with form.when(lambda: self._document.convolves):
            with form.when(lambda: self._document.channels > 1):
                form.segments(
                    {False: "Each channel", True: "Sum channels"},
                    {
                        False: "One kernel filters each channel on its own, as a photo filter does",
                        True: "A slice for each channel; their partial sums make one map, as in a CNN",
                    },
                    lambda: self._document.bank.channels > 1,
                    lambda sums: apply(edits.summing_channels, sums),
                )
                with form.when(lambda: self._document.bank.channels > 1):
                    form.spinner(
                        "Groups",
                        "Each filter reads only its own group of channels. A group for each channel is depthwise.",
                        lambda: str(self._document.bank.groups),
                        lambda text: apply(edits.with_groups, whole_numbers(text, "Groups", 1, 10**6, (1,))[0]),
                        self._nudge_groups,
                    )

            def size() -> Pair:
                return self._document.bank.size

            spinner = form.pair(
                "Size", "The kernel's size.", size, lambda new: apply(edits.resized, new), least=1, most=MAX_KERNEL_SIDE
            )
            spinner.field.setAccessibleName("Kernel size")
            form.spinner(
                "Bias",
                "Added to every output",
                self._bias_text,
                lambda text: apply(edits.with_bias, parse_number(text), parse_matrix(text).fractions),
                lambda by: apply(edits.with_bias, self._bias + by),
            )
            form.buttons(
                button("Normalise", "Scale the weights to sum to 1 (Ctrl+L)", lambda: apply(edits.normalised)),
                button("Rotate", "Turn the kernel a quarter clockwise (Ctrl+R)", lambda: apply(edits.rotated)),
                button(
                    "Add filter", "Add another filter, with its own map (Ctrl+T)", lambda: apply(edits.added_filter)
                ),
            )
            with form.when(lambda: len(self._document.bank.weights) > 1):
                form.buttons(
                    button("Duplicate", "Copy the selected filter (Ctrl+D)", lambda: apply(edits.duplicated_filter)),
                    button("Remove", "Remove the selected filter (Ctrl+Delete)", lambda: apply(edits.removed_filter)),
                )

    def _nudge_groups(self, by: int) -> None:
        beyond = (
            each for each in edits.possible_groups(self._document)[::by] if (each - self._document.bank.groups) * by > 0
        )
        if groups := next(beyond, None):
            self._apply(edits.with_groups, groups)

    def _preset(self) -> str | None:
        kernel = self._document.bank.kernel
        if not self._document.convolves:
            return "none"
        return preset_name(kernel[0]) if (kernel == kernel[0]).all() else None

    def _choose_preset(self, name: str) -> None:
        if name == "none":
            self._apply(replace, convolves=False)
        elif name == "random":
            self._apply(edits.randomised, self._random)
        else:
            self._apply(edits.with_preset, KERNELS[name])

    @property
    def _bias(self) -> float:
        return float(self._document.bank.bias[self._document.bank.selected])

    def _bias_text(self) -> str:
        return spellings(self._document.bank.fractions).get(self._bias) or number_text(self._bias, 6)

    @property
    def _sliding(self) -> Sliding:
        return self._document.sliding

    def _sliding_setter(self, name: str) -> Callable[[Any], None]:
        return lambda value: self._apply(edits.with_sliding, **{name: value})

    def add_window(self) -> None:
        form = self._form

        def sides() -> tuple[Pair, Pair]:
            return padding_sides(
                self._sliding.padding,
                self._document.plane,
                self._document.bank.size,
                self._sliding.stride,
                self._sliding.dilation,
            )

        def rare() -> bool:
            return (
                self._sliding != Sliding(self._sliding.stride, self._sliding.padding)
                or self._sliding.padding == "same-tf"
            )

        with form.when(lambda: self._document.convolves):
            form.heading("Window")
            titles = {"valid": "Valid", "same": "Same", "full": "Full"}
            form.segments(
                titles,
                _PADDING_TIPS,
                lambda: "same" if self._sliding.padding == "same-tf" else self._sliding.padding,
                self._sliding_setter("padding"),
            )
            padding_control(form, "Padding", sides, self._sliding_setter("padding"))
            form.pair(
                "Stride",
                "How far the window moves.",
                lambda: self._sliding.stride,
                self._sliding_setter("stride"),
                least=1,
                most=MOST_STRIDE,
            )
            with form.fold("Dilation, border, flip, transposed", rare):
                self._add_rare_window_controls()

    def _add_rare_window_controls(self) -> None:
        form = self._form
        form.pair(
            "Dilation",
            "The distance between taps.",
            lambda: self._sliding.dilation,
            self._sliding_setter("dilation"),
            least=1,
            most=MOST_STRIDE,
        )
        with form.when(lambda: not self._sliding.transposed):
            border = form.choice(
                "Border",
                "What the padding holds",
                lambda: {"": _MODE_TITLES},
                lambda: self._sliding.padding_mode,
                self._sliding_setter("padding_mode"),
                titled=True,
            )
            form.watch(lambda: border.show_tips(list(map(_mode_tip, _MODE_TITLES))))
        with form.when(lambda: self._sliding.padding in ("same", "same-tf")):
            form.switch(
                "TensorFlow's “same”",
                "Pad only as much as the last window needs, which is less at some strides",
                lambda: self._sliding.padding == "same-tf",
                lambda on: self._sliding_setter("padding")("same-tf" if on else "same"),
            )
        form.switch(
            "Flip the kernel",
            "Turn it 180°, as mathematics does and CNNs do not",
            lambda: self._sliding.flip,
            self._sliding_setter("flip"),
        )
        form.switch(
            "Transposed",
            "Run the convolution backwards, to enlarge",
            lambda: self._sliding.transposed,
            self._sliding_setter("transposed"),
        )
        with form.when(lambda: self._sliding.transposed and max(self._sliding.stride + self._sliding.dilation) > 1):
            tip = "Output padding: cells added at the end, fewer than the stride."
            form.pair(
                "Extra cells",
                tip,
                lambda: self._sliding.output_padding,
                self._sliding_setter("output_padding"),
                least=0,
                most=MOST_STRIDE,
            )

    def add_activation(self) -> None:
        form = self._form

        def activation() -> Activation:
            return self._document.activation or Activation()

        form.heading("Activation")
        form.choice(
            "Activation",
            "The function applied to each output",
            lambda: {"": {None: "None", **ACTIVATION_TITLES}},
            lambda: self._document.activation and activation().kind,
            lambda kind: self._apply(replace, activation=kind and Activation(kind, 0.1)),
        )
        with form.when(lambda: activation().kind == "leaky_relu"):
            form.number(
                "Slope",
                "The slope below zero",
                lambda: activation().slope,
                lambda slope: self._apply(replace, activation=Activation("leaky_relu", slope)),
                (0.01, 0.05, 0.1, 0.2, 0.5),
            )

    def add_pooling(self) -> None:
        form = self._form

        def pool() -> Pool:
            return self._document.pool or Pool()

        def change(**changes: Any) -> None:
            self._apply(replace, pool=dataclasses.replace(pool(), **changes))

        form.heading("Pooling")
        form.segments(
            {None: "None", "max": "Max", "avg": "Average"},
            {None: "No pooling", "max": "Keep the largest of each window", "avg": "Keep the mean of each window"},
            lambda: self._document.pool and pool().kind,
            lambda kind: change(kind=kind) if kind else self._apply(replace, pool=None),
        )
        with form.when(lambda: self._document.pool):
            size = form.pair(
                "Size",
                "The pooling window.",
                lambda: pool().size,
                lambda new: change(size=new),
                least=1,
                most=MOST_POOL,
            )
            stride = form.pair(
                "Stride",
                "It follows the size until you change it.",
                lambda: pool().step,
                lambda new: change(stride=None if new == pool().size else new),
                least=1,
                most=MOST_STRIDE,
            )
            size.field.setAccessibleName("Pooling size")
            stride.field.setAccessibleName("Pooling stride")
            with form.fold(
                "Padding, rounding, divisor", lambda: pool() != Pool(pool().kind, pool().size, pool().stride)
            ):
                padding_control(
                    form,
                    "Pool padding",
                    lambda: padding_sides(
                        pool().padding, self._document.plane, pool().size, pool().step, pool().dilation
                    ),
                    lambda padding: change(padding=padding),
                )
                form.switch(
                    "Round up (ceil_mode)",
                    "Keep a last window that hangs over the edge",
                    lambda: pool().ceil_mode,
                    lambda on: change(ceil_mode=on),
                )
                with form.when(lambda: pool().kind == "avg"):
                    form.switch(
                        "Divisor counts padding",
                        "On as in PyTorch (count_include_pad), off as in TensorFlow",
                        lambda: pool().count_include_pad,
                        lambda on: change(count_include_pad=on),
                    )
