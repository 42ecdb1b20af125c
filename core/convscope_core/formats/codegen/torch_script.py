"""A network as a short PyTorch program, with its weights in an .npz beside it."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from convscope_core.io.atomic import atomic_write
from convscope_core.nn.model import Model
from convscope_core.nn.normalization import Normalization
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv, Pad
from convscope_core.ops.dropout import Dropout
from convscope_core.ops.geometry import Pair, Window
from convscope_core.ops.linear import Dense, Flatten
from convscope_core.ops.norm import Scale
from convscope_core.ops.op import Op
from convscope_core.ops.pool import GlobalPool, Pool
from convscope_core.util.arrays import Array, Shape, shape_text
from convscope_core.util.errors import InputError

_ACTIVATIONS = {"relu": "ReLU()", "leaky_relu": "LeakyReLU({})", "sigmoid": "Sigmoid()", "tanh": "Tanh()"}
_PADS = {
    "zeros": "ZeroPad2d",
    "reflect": "ReflectionPad2d",
    "replicate": "ReplicationPad2d",
    "circular": "CircularPad2d",
}
_PROGRAM = '''"""A network from Convscope. Its weights are in the .weights.npz beside this file."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

CLASSES = {classes!r}

model = nn.Sequential(
{modules}
)
with np.load(Path(__file__).with_suffix(".weights.npz")) as weights:
    model.load_state_dict({{name: torch.from_numpy(values) for name, values in weights.items()}})
model.eval()


def prepare(pixels):
    """Turn (N, {channels}, {height}, {width}) pixels, from 0 to 255, into what the model takes."""
    return {normalization}


if __name__ == "__main__":
    print(model(prepare(torch.zeros(1, {channels}, {height}, {width}))))
'''


def _short(pair: Pair) -> str:
    return str(pair[0] if pair[0] == pair[1] else pair)


def _options(window: Window, usual_stride: Pair, pads_itself: bool) -> str:
    rows, columns = window.axes
    named = (
        ("stride", (rows.stride, columns.stride), usual_stride),
        ("padding", (rows.before, columns.before) if pads_itself else (0, 0), (0, 0)),
        ("dilation", (rows.dilation, columns.dilation), (1, 1)),
    )
    return "".join(f", {name}={_short(value)}" for name, value, usual in named if value != usual)


def _sides(window: Window) -> tuple[int, ...]:
    return window.columns.before, window.columns.after, window.rows.before, window.rows.after


def _convolution(layer: Conv | Pad, shape: Shape) -> list[str]:
    window = layer.window(shape)
    if layer.padding_mode not in _PADS:
        raise InputError(f"PyTorch has no {layer.padding_mode} padding.")
    for axis in window.axes:
        most = {"reflect": axis.size - 1, "circular": axis.size}.get(layer.padding_mode, math.inf)
        if max(axis.before, axis.after) > most:
            raise InputError(
                f"PyTorch cannot add this much {layer.padding_mode} padding to maps of {shape_text(shape[1:])}."
            )
    pad = f"{_PADS[layer.padding_mode]}({_sides(window)})"
    if isinstance(layer, Pad):
        return [pad]
    even = layer.padding_mode == "zeros" and all(axis.before == axis.after for axis in window.axes)
    options = _options(window, (1, 1), even) + f", groups={layer.groups}" * (layer.groups > 1)
    return [pad] * (not even) + [f"Conv2d({shape[0]}, {layer.filters}, {_short(layer.size)}{options})"]


def _evened(layer: Pool, shape: Shape) -> Pool:
    """Padding at the end that is left out of the result is what `ceil_mode` does."""
    window = layer.window(shape)
    rows, columns = ((axis.before, axis.before) for axis in window.axes)
    if (layer.kind == "max" or not layer.count_include_pad) and any(axis.before != axis.after for axis in window.axes):
        with suppress(InputError):
            evened = replace(layer, padding=(rows, columns), ceil_mode=True)
            return evened if evened.output_shape(shape)[1:] == window.output_shape else layer
    return layer


def _pooling(layer: Pool, shape: Shape) -> list[str]:
    layer = _evened(layer, shape)
    window, is_max = layer.window(shape), layer.kind == "max"
    even = all(axis.before == axis.after <= axis.taps // 2 for axis in window.axes)
    if not is_max and (layer.dilation != (1, 1) or not (even or (layer.count_include_pad and not layer.ceil_mode))):
        raise InputError(
            "PyTorch cannot average over dilated windows, or leave uneven padding out. Export ONNX instead."
        )
    options = _options(window, layer.size, even) + ", ceil_mode=True" * (layer.ceil_mode and even)
    options += ", count_include_pad=False" * (not (is_max or layer.count_include_pad) and any(_sides(window)))
    # Pad just as far as the last window: `ceil_mode` may add an overhang, or drop a window that starts in the padding.
    bottom, right = (max(axis.start(axis.outputs - 1) + axis.span - axis.before - axis.size, 0) for axis in window.axes)
    sides = (window.columns.before, right, window.rows.before, bottom)
    pad = f"ConstantPad2d({sides}, {'-torch.inf' if is_max else 0})"
    return [pad] * (not even) + [f"{'Max' if is_max else 'Avg'}Pool2d({_short(layer.size)}{options})"]


def _modules(layer: Op, shape: Shape, is_flat: bool) -> list[str]:
    """The last module holds the layer's weights, if it has any."""
    unflatten = [f"Unflatten(1, {shape})"] * is_flat
    match layer:
        case Scale():
            return [f"BatchNorm{1 if is_flat else 2}d({shape[0]})"]
        case Conv() | Pad():
            return unflatten + _convolution(layer, shape)
        case Pool():
            return unflatten + _pooling(layer, shape)
        case GlobalPool():
            return [*unflatten, "AdaptiveAvgPool2d(1)"]
        case Activation():
            return [_ACTIVATIONS[layer.kind].format(f"{layer.slope:.8g}")]
        case Dropout():
            return [f"Dropout({layer.rate:g})"]
        case Flatten():
            return ["Flatten()"]
        case Dense():
            return ["Flatten()"] * (not is_flat) + [f"Linear({math.prod(shape)}, {layer.units})"]
    raise InputError(f"{layer.title} cannot be written for PyTorch.")


def _preparation(normalization: Normalization) -> str:
    mean, deviation = (
        repr(values[0]) if len(values) == 1 else f"torch.tensor({list(values)}).view(-1, 1, 1)"
        for values in (normalization.mean, normalization.deviation)
    )
    scaled = {1: "pixels / 255", 255: "pixels.float()"}.get(
        int(normalization.scale) if normalization.scale in (1, 255) else 0, f"pixels / 255 * {normalization.scale!r}"
    )
    return (
        scaled
        if (normalization.mean, normalization.deviation) == ((0,), (1,))
        else f"({scaled} - {mean}) / {deviation}"
    )


def save_torch_script(path: Path, model: Model, normalization: Normalization, classes: tuple[str, ...]) -> None:
    network, modules, is_flat = model.network(), [], False
    state: dict[str, Array] = {}
    parameters = network.split(model.parameters)
    for index, layer in enumerate(network.layers):
        modules += _modules(layer, network.input_shapes(index)[0], is_flat)
        is_flat = isinstance(layer, Dense | Flatten) or (is_flat and isinstance(layer, Activation | Dropout | Scale))
        if index in parameters and not isinstance(layer, Pad):
            weights, bias = parameters[index].values()
            own = {"weight": weights, "bias": bias}
            if isinstance(layer, Scale):
                # With PyTorch's usual epsilon, these statistics change nothing.
                own |= {
                    "weight": weights.ravel(),
                    "running_mean": 0 * bias,
                    "running_var": 0 * bias + (1 - 1e-5),
                    "num_batches_tracked": np.array(0),
                }
            state |= {f"{len(modules) - 1}.{name}": values for name, values in own.items()}
    modules += ["Flatten()"] * (not is_flat) + {
        "scores": [],
        "softmax": ["Softmax(1)"],
        "log_softmax": ["LogSoftmax(1)"],
    }[model.head]
    channels, height, width = network.input_shape
    program = _PROGRAM.format(
        classes=list(classes), modules="\n".join(f"    nn.{module}," for module in modules),
        normalization=_preparation(normalization), channels=channels, height=height, width=width,
    )  # fmt: skip
    with atomic_write(path) as script, atomic_write(weights_path(path)) as archive:
        np.savez(archive, allow_pickle=False, **state)
        script.write(program.encode())


def weights_path(script: Path) -> Path:
    """A name of its own, since a data set called like the script may well lie there."""
    return script.with_suffix(".weights.npz")
