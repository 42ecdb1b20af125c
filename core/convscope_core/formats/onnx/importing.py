"""Following an ONNX graph from its input to its output, as a graph of layers."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from convscope_core.formats.onnx.nodes import Call
from convscope_core.formats.onnx.reading import Graph, attributes, module_name, node_title, read_graph
from convscope_core.formats.onnx.table import reader_of
from convscope_core.formats.onnx.tensors import Layers, Tensor, in_order
from convscope_core.nn.graph import INPUT
from convscope_core.nn.model import Model
from convscope_core.nn.normalization import IMAGENET, Normalization
from convscope_core.ops.norm import Scale
from convscope_core.util.arrays import Array, Shape, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

NOTE_KEY = "convscope"
_MOVES = {"Concat", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}
"""The operators that make no layer, since they only rearrange cells."""
_MEASURES = {"Shape", "Size"}
_CONSTANT_OPERATORS = _MOVES | {
    *("Add", "Cast", "CastLike", "Constant", "ConstantOfShape", "Div", "Equal", "Expand", "Gather", "Mul"),
    *("Neg", "Reciprocal", "ReduceProd", "Shape", "Size", "Split", "Sqrt", "Sub", "Where"),
}
_NO_BATCH = "mixes the images of a batch, or has lost its batch axis, as it does after squeeze()"
_LONGEST_NAME = 200
_USUAL_SIDES = (28, 32, 64, 96, 128, 224, 256)


class Notes(msgspec.Struct):
    """What an exported file says about its own input and output."""

    classes: tuple[str, ...] = ()
    normalization: Normalization | None = msgspec.field(default=None, name="preparation")


class _Refusal(InputError):
    def __init__(self, message: str, progress: int) -> None:
        super().__init__(message)
        self.progress = progress


def _evaluate(node: onnx.NodeProto, opset: int, inputs: dict[str, Array]) -> list[Array]:
    """Let the onnx library work out shape arithmetic, which it knows for every opset."""
    arrays = [inputs[name] for name in node.input if name]
    if node.op_type in ("ConstantOfShape", "Expand"):
        check_memory(16 * math.prod(map(int, arrays[-1])) * arrays[0].size, "A constant")
    elif node.op_type in ("Add", "Sub", "Mul", "Div", "Equal", "Where"):
        check_memory(8 * math.prod(np.broadcast_shapes(*(array.shape for array in arrays))), "A constant")
    elif node.op_type in ("Gather", "Concat"):
        sizes = [array.size for array in arrays]
        check_memory(8 * (math.prod(sizes) if node.op_type == "Gather" else sum(sizes)), "A constant")
    takes, gives = (list(map(helper.make_empty_tensor_value_info, names)) for names in (inputs, node.output))
    graph = helper.make_graph([node], "node", takes, gives)
    return list(map(np.asarray, ReferenceEvaluator(graph, opsets={"": opset, "ai.onnx": opset}).run(None, inputs)))


def _final_names(graph: Graph) -> set[str]:
    """Return the tensors from which moves alone lead to the output."""
    names = {graph.output}
    for node in reversed(graph.nodes):
        if node.op_type in _MOVES and names.intersection(node.output):
            names.update(node.input)
    return names


class _Walk:
    """One reading of a file's nodes, for one way to take its input for images."""

    def __init__(self, graph: Graph, image: Tensor) -> None:
        self._graph = graph
        self._layers = image.layers
        self._constants = dict(graph.constants)
        self._computed_bytes = 0
        self._final = _final_names(graph)
        self._reads_left = Counter(name for node in graph.nodes if node.op_type not in _MEASURES for name in node.input)
        self._live: dict[str, Tensor] = {}
        """The tensors that are still to be read."""
        self._live_bytes = 0
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._keep(graph.input, image)

    def run(self) -> Tensor:
        """Return the output."""
        for progress, node in enumerate(self._graph.nodes):
            try:
                self._visit(node)
            except MemoryError:
                raise
            except Exception as error:  # A malformed node makes NumPy and onnx raise nearly anything.
                reason = (
                    str(error).rstrip(".") if isinstance(error, InputError) else f"it is malformed ({error!s:.100})"
                )
                raise _Refusal(
                    f"{self._graph.name} cannot be opened at node {node_title(node)}: {reason}.", progress
                ) from error
        output = self._live.get(self._graph.output)
        if output is None or output.value == INPUT:
            raise _Refusal(f"{self._graph.name} has no layers between its input and its output.", 0)
        return output

    def _keep(self, name: str, tensor: Tensor) -> None:
        if name in self._shapes or name in self._constants:
            raise InputError(f"the name of its result, {name}, is taken")
        tensor.is_shared |= self._reads_left[name] > 1
        self._live[name] = tensor
        self._shapes[name] = tensor.places.shape
        self._live_bytes += tensor.places.nbytes

    def _take(self, name: str) -> Tensor:
        """Return a copy of a tensor for one reader. After the last, the tensor is let go."""
        if name not in self._live:
            raise InputError(f"it reads {name}, which is not the first result of a node before it")
        tensor = self._live[name]
        self._reads_left[name] -= 1
        if not self._reads_left[name]:
            self._live_bytes -= self._live.pop(name).places.nbytes
        return replace(tensor)

    def _visit(self, node: onnx.NodeProto) -> None:
        known = {name: self._constants[name] for name in node.input if name in self._constants}
        flowing = [name for name in node.input if name and name not in known]
        if node.domain not in ("", "ai.onnx"):
            raise InputError(f"operators of {node.domain} are not supported")
        if node.op_type in _MEASURES and flowing:
            self._compute(node, {flowing[0]: np.broadcast_to(np.float32(0), self._shapes[flowing[0]])})
        elif not flowing and node.op_type in _CONSTANT_OPERATORS:
            self._compute(node, known)
        else:
            check_memory(self._live_bytes, "the copies of its input")
            self._layers.module = module_name(node)[:_LONGEST_NAME]
            for name, tensor in zip(node.output, self._follow(node, flowing, known), strict=False):
                self._keep(name, tensor)

    def _compute(self, node: onnx.NodeProto, inputs: dict[str, Array]) -> None:
        results = _evaluate(node, self._graph.opset, inputs)
        self._constants.update(zip(node.output, results, strict=True))
        self._computed_bytes += sum(result.nbytes for result in results)
        check_memory(self._computed_bytes, "the constants so far")

    def _follow(self, node: onnx.NodeProto, flowing: list[str], known: dict[str, Array]) -> list[Tensor]:
        """Return the results of a node whose `flowing` inputs depend on the image."""
        tensors = list(map(self._take, flowing))
        if node.op_type in _MOVES and len({(tensor.value, tensor.head) for tensor in tensors}) == 1:
            if node.input[0] in known or (known if node.op_type == "Concat" else flowing[1:]):
                raise InputError("it does not take the image where it should")
            places = {name: tensor.places for name, tensor in zip(flowing, tensors, strict=True)}
            parts = _evaluate(node, self._graph.opset, known | places)
            is_shared = len(parts) > 1 or any(tensor.is_shared for tensor in tensors)
            results = [replace(tensors[0], places=moved, is_shared=is_shared) for moved in parts]
            for result in results:
                result.settle_channels()
            return results
        if any(tensor.head != "scores" for tensor in tensors):
            raise InputError("it follows the softmax that gives the output")
        call = Call(
            node.op_type,
            self._graph.opset,
            attributes(node),
            tensors,
            constants=list(map(known.get, node.input)),
            flows_at=list(node.input).index(flowing[0]) if flowing else 0,
            is_last=node.output[0] in self._final,
        )
        with np.errstate(all="ignore"):
            reader_of(call).read(tensors[0], call)
        return tensors[:1]


def _readings(dims: tuple[int | None, ...]) -> Iterator[tuple[tuple[int, ...], Shape, bool]]:
    """Yield each way to take the input for images: one image's dimensions, its shape, and if channels are last."""
    for side in _USUAL_SIDES if None in dims else (0,):
        match tuple(size or side for size in dims):
            case (first, middle, last) as given:
                ways = [(given, (first, middle, last), False), (given, (last, first, middle), True)]
                yield from ways[::-1] if last <= 4 < first else ways
            case (rows, columns) as given:
                yield given, (1, rows, columns), False
            case (count,) as given:
                for channels in (1, 3):
                    if channels * (root := math.isqrt(count // channels)) ** 2 == count:
                        yield given, (channels, root, root), False


def build_model(graph: Graph, dims: tuple[int | None, ...] | None = None) -> Model:
    """`dims` are one image's, for a model that takes any size. By default, the smallest usual one that fits."""
    refusals = []
    for given, shape, channels_last in _readings(graph.input_dims[1:] if dims is None else dims):
        # Two images show which axis is the batch. Some models claim any batch size, and reshape for one.
        for batch in (graph.input_dims[0],) if graph.input_dims[0] else (2, 1):
            places = in_order(batch, shape)
            places = (np.moveaxis(places, 1, -1) if channels_last else places).reshape(-1, *given)
            layers = Layers(batch, {INPUT: shape})
            try:
                output = _Walk(graph, Tensor(layers, INPUT, places)).run()
                output_places = np.array(output.image_places())
            except MemoryError:
                raise InputError(f"There is not enough free memory to read {graph.name}.") from None
            except InputError as error:
                refusals.append(
                    error
                    if isinstance(error, _Refusal)
                    else _Refusal(f"The output of {graph.name} {_NO_BATCH}.", len(graph.nodes))
                )
                continue
            nodes, parameters, modules = layers.leading_to(output.value)
            return Model(
                graph.name, shape, nodes, parameters, output.head, given, channels_last, output_places, modules
            )
    if not refusals:
        taken = shape_text(size or "?" for size in graph.input_dims)
        raise InputError(f"{graph.name} takes {taken}, which is not a batch of images.")
    raise InputError(str(max(refusals, key=lambda refusal: refusal.progress)))


def import_model(path: Path) -> tuple[Model, Notes]:
    """Return a model, with its class names if the file has them and the likeliest way to prepare its input."""
    graph = read_graph(path)
    model = build_model(graph)
    return model, notes_of(graph, model)


def notes_of(graph: Graph, model: Model) -> Notes:
    try:
        notes = msgspec.json.decode(graph.notes.get(NOTE_KEY, "{}"), type=Notes)
        (notes.normalization or Normalization()).factors(model.input_shape[0])
    except (msgspec.DecodeError, InputError):
        notes = Notes()
    if notes.normalization is None:
        # Keras models often begin by dividing by 255 themselves.
        rescales = isinstance(model.layers[0], Scale) and abs(model.parameters[0]) < 0.03
        is_imagenet = model.input_shape[0] == 3 and model.output_places.size == 1000
        notes.normalization = Normalization(255) if rescales else IMAGENET if is_imagenet else Normalization()
    return notes
