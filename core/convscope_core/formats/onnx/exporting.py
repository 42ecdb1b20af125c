"""A network as an ONNX file."""

from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper

from convscope_core.formats.flatness import flat_nodes
from convscope_core.formats.onnx.importing import NOTE_KEY, Notes
from convscope_core.formats.onnx.nodes import Layer, Output
from convscope_core.formats.onnx.table import row_of
from convscope_core.io.atomic import atomic_write
from convscope_core.nn.graph import INPUT
from convscope_core.nn.model import Model

OPSET, IR_VERSION = 19, 9
_IMAGE = "image"
_HEADS = {"softmax": "Softmax", "log_softmax": "LogSoftmax"}


def _written(model: Model) -> Output:
    """Write the nodes. The result is named after the model's head."""
    network, out = model.network(), Output()
    parameters, flat = network.split(model.parameters), flat_nodes(network)
    names = {INPUT: _IMAGE}

    def shaped(value: int, as_vector: bool) -> str:
        if as_vector == (value in flat):
            return names[value]
        return out.add("Flatten", names[value]) if as_vector else out.add("Unsqueeze", names[value], np.array([2, 3]))

    for index, (op, sources) in enumerate(network.nodes):
        inputs = [shaped(source, index in flat) for source in sources]
        layer = Layer(op, inputs, network.shape(sources[0]), parameters.get(index, {}), index in flat)
        names[index] = row_of(op).write(out, layer)
    result = shaped(network.output, as_vector=True)
    if model.head in _HEADS or result != out.nodes[-1].name:
        out.add(_HEADS.get(model.head, "Identity"), result)
    out.nodes[-1].output[0] = model.head
    return out


def save_onnx(path: Path, model: Model, notes: Notes) -> None:
    """It takes prepared images, (N, C, H, W), and gives (N, classes)."""
    out = _written(model)
    ends = ((_IMAGE, model.input_shape), (model.head, (model.output_places.size,)))
    inputs, outputs = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape])] for name, shape in ends
    )
    graph = helper.make_graph(out.nodes, "convscope", inputs, outputs, out.constants)
    # GELU came an opset later, and other files should not need a newer runtime for it.
    opset = OPSET + any(node.op_type == "Gelu" for node in out.nodes)
    written = helper.make_model(
        graph, producer_name="Convscope", ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", opset)]
    )
    helper.set_model_props(written, {NOTE_KEY: msgspec.json.encode(notes).decode()})
    with atomic_write(path) as file:
        file.write(written.SerializeToString())
