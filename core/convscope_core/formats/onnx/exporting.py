"""A network as an ONNX file."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx
from onnx import helper, numpy_helper

from convscope_core.formats.onnx.importing import NOTE_KEY, Notes
from convscope_core.io.atomic import atomic_write
from convscope_core.nn.model import Model
from convscope_core.ops.activation import Activation
from convscope_core.ops.conv import Conv, Pad
from convscope_core.ops.dropout import Dropout
from convscope_core.ops.geometry import Window
from convscope_core.ops.linear import Dense, Flatten
from convscope_core.ops.norm import Scale
from convscope_core.ops.op import Op
from convscope_core.ops.pool import GlobalPool, Pool
from convscope_core.util.arrays import Array, Shape
from convscope_core.util.errors import InputError

OPSET, IR_VERSION = 19, 9
_ACTIVATIONS = {"relu": "Relu", "leaky_relu": "LeakyRelu", "sigmoid": "Sigmoid", "tanh": "Tanh"}
_MODES = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.current, self.is_flat = "image", False

    def add(self, op: str, *constants: Array, **attributes: Any) -> None:
        name = f"{op.lower()}{len(self.nodes) + 1}"
        names = [f"{name}.{index}" for index in range(len(constants))]
        self.constants += map(numpy_helper.from_array, constants, names)
        self.nodes.append(helper.make_node(op, [self.current, *names], [name], name, **attributes))
        self.current = name

    def flatten(self) -> None:
        if not self.is_flat:
            self.add("Flatten")
        self.is_flat = True

    def unflatten(self) -> None:
        if self.is_flat:
            self.add("Unsqueeze", np.array([2, 3]))
        self.is_flat = False

    def layer(self, layer: Op, shape: Shape, parameters: tuple[Array, ...]) -> None:
        match layer:
            case Scale():
                # With these statistics, batch normalisation is just its scale and shift.
                self.add(
                    "BatchNormalization",
                    parameters[0].ravel(),
                    parameters[1],
                    0 * parameters[1],
                    0 * parameters[1] + 1,
                    epsilon=0.0,
                )
            case Conv() | Pad():
                self._convolution(layer, layer.window(shape), parameters)
            case Pool():
                self.unflatten()
                extra = {"count_include_pad": int(layer.count_include_pad)} if layer.kind == "avg" else {}
                self.add(
                    "MaxPool" if layer.kind == "max" else "AveragePool",
                    ceil_mode=int(layer.ceil_mode),
                    **_sliding(layer.window(shape)),
                    **extra,
                )
            case GlobalPool():
                self.unflatten()
                self.add("GlobalAveragePool")
            case Activation():
                self.add(
                    _ACTIVATIONS[layer.kind], **({"alpha": float(layer.slope)} if layer.kind == "leaky_relu" else {})
                )
            case Dropout():
                self.add("Dropout", np.array(layer.rate, np.float32))
            case Flatten():
                self.flatten()
            case Dense():
                self.flatten()
                self.add("Gemm", *parameters, transB=1)

    def _convolution(self, layer: Conv | Pad, window: Window, parameters: tuple[Array, ...]) -> None:
        self.unflatten()
        sliding = _sliding(window)
        if layer.padding_mode not in _MODES:
            raise InputError(f"ONNX has no {layer.padding_mode} padding.")
        if layer.padding_mode != "zeros" or isinstance(layer, Pad):
            top, left, bottom, right = sliding.pop("pads")
            self.add("Pad", np.array([0, 0, top, left, 0, 0, bottom, right]), mode=_MODES[layer.padding_mode])
        if not isinstance(layer, Pad):
            self.add("Conv", *parameters, group=layer.groups, **sliding)


def _sliding(window: Window) -> dict[str, list[int]]:
    rows, columns = window.axes
    return {
        "kernel_shape": list(window.size),
        "strides": [rows.stride, columns.stride],
        "dilations": [rows.dilation, columns.dilation],
        "pads": [rows.before, columns.before, rows.after, columns.after],
    }


def save_onnx(path: Path, model: Model, notes: Notes) -> None:
    """It takes prepared images, (N, C, H, W), and gives (N, classes)."""
    network, writer = model.network(), _Writer()
    parameters = network.split(model.parameters)
    for index, layer in enumerate(network.layers):
        writer.layer(layer, network.input_shapes(index)[0], tuple(parameters.get(index, {}).values()))
    writer.flatten()
    if model.head != "scores":
        writer.add("Softmax" if model.head == "softmax" else "LogSoftmax")
    writer.nodes[-1].output[0] = model.head
    ends = (("image", network.input_shape), (model.head, (network.classes,)))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])] for name, shape in ends
    )
    graph = helper.make_graph(writer.nodes, "convscope", inputs, outputs, writer.constants)
    written = helper.make_model(
        graph, producer_name="Convscope", ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)]
    )
    helper.set_model_props(written, {NOTE_KEY: msgspec.json.encode(notes).decode()})
    with atomic_write(path) as file:
        file.write(written.SerializeToString())
