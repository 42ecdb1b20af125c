"""Following an ONNX graph from its input to its output, as a chain of layers."""

import math
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np
import onnx
from onnx import helper
from onnx.reference import ReferenceEvaluator

from convscope_core.formats.onnx.chain import Chain
from convscope_core.formats.onnx.operators import OPERATORS, Call
from convscope_core.formats.onnx.reading import Graph, attributes, node_title, read_graph
from convscope_core.nn.graph import chain as chain_of
from convscope_core.nn.model import Model
from convscope_core.nn.normalization import Normalization
from convscope_core.ops.norm import Scale
from convscope_core.util.arrays import Array, Shape, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.limits import check_memory

NOTE_KEY = "convscope"
_MOVES = {"Concat", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"}
_CONSTANT_OPERATORS = _MOVES | {
    *("Add", "Cast", "CastLike", "Constant", "ConstantOfShape", "Div", "Equal", "Expand", "Gather", "Mul"),
    *("Neg", "Reciprocal", "ReduceProd", "Shape", "Size", "Split", "Sqrt", "Sub", "Where"),
}
_USUAL_SIDES = (28, 32, 64, 96, 128, 224, 256)
_IMAGENET = Normalization(1, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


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


class _Walk:
    def __init__(self, graph: Graph, chain: Chain) -> None:
        self._graph, self._chain = graph, chain
        self._live = {graph.input: chain.places}
        """The last layer's output, in each arrangement that the graph has given it."""
        self._constants = dict(graph.constants)
        self._shapes = {graph.input: chain.places.shape}
        self._computed_bytes = 0

    def run(self) -> None:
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
        if self._graph.output not in self._live or not self._chain.layers:
            raise _Refusal(f"{self._graph.name} has no layers between its input and its output.", 0)
        self._chain.places = self._live[self._graph.output]

    def _visit(self, node: onnx.NodeProto) -> None:
        chain, op = self._chain, node.op_type
        known = {name: self._constants[name] for name in node.input if name in self._constants}
        flowing = [name for name in node.input if name and name not in known]
        if node.domain not in ("", "ai.onnx"):
            raise InputError(f"operators of {node.domain} are not supported")
        if op in ("Shape", "Size") and flowing:
            known, flowing = {flowing[0]: np.broadcast_to(np.float32(0), self._shapes[flowing[0]])}, []
        if not flowing and op in _CONSTANT_OPERATORS:
            results = _evaluate(node, self._graph.opset, known)
            self._constants.update(zip(node.output, results, strict=True))
            self._computed_bytes += sum(result.nbytes for result in results)
            check_memory(self._computed_bytes, "the constants so far")
            return
        if not self._live.keys() >= set(flowing) or (len(flowing) > 1 and op != "Concat"):
            raise InputError("it is part of a branch, such as a residual one, and only a chain of layers can be opened")
        if op not in _MOVES and op not in OPERATORS:
            raise InputError("this operator is not supported")
        flows_at = list(node.input).index(flowing[0]) if flowing else None
        if flows_at is None or (flows_at and op not in ("Add", "Sub", "Mul", "Div")) or (op == "Concat" and known):
            raise InputError("it does not take the image where it should")
        options = attributes(node)
        if op in _MOVES:
            check_memory(sum(places.nbytes for places in self._live.values()), "the copies of its input")
            (chain.places,) = _evaluate(node, self._graph.opset, known | {name: self._live[name] for name in flowing})
        elif chain.head != "scores":
            raise InputError("it follows the softmax, which must come last")
        elif unknown := options.keys() - OPERATORS[op][1]:
            raise InputError(f"its attribute {min(unknown)} is not supported")
        else:
            chain.places, self._live = self._live[flowing[0]], {}
            with np.errstate(all="ignore"):
                OPERATORS[op][0](
                    chain, Call(op, self._graph.opset, options, list(map(known.get, node.input)), flows_at)
                )
        self._live[node.output[0]] = chain.places
        self._shapes[node.output[0]] = chain.places.shape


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
        for batch in graph.input_dims[:1] if graph.input_dims[0] else (2, 1):
            chain = Chain(shape, batch or 1)
            chain.places = (np.moveaxis(chain.places, 1, -1) if channels_last else chain.places).reshape(-1, *given)
            try:
                _Walk(graph, chain).run()
                output = chain.image_places()
            except MemoryError:
                raise InputError(f"There is not enough free memory to read {graph.name}.") from None
            except InputError as error:
                refusals.append(
                    error
                    if isinstance(error, _Refusal)
                    else _Refusal(f"The output of {graph.name} mixes the images of a batch.", len(graph.nodes))
                )
                continue
            parts = [part.ravel() for pair in chain.parameters for part in pair or ()]
            with np.errstate(over="ignore"):
                parameters = np.concatenate([np.zeros(0), *parts]).astype(np.float32)
            return Model(
                graph.name,
                shape,
                chain_of(chain.layers),
                parameters,
                chain.head,
                given,
                channels_last,
                np.array(output, ndmin=0),
            )
    if not refusals:
        taken = shape_text(size or "?" for size in graph.input_dims)
        raise InputError(f"{graph.name} takes {taken}, which is not a batch of images.")
    raise InputError(str(max(refusals, key=lambda refusal: refusal.progress)))


def import_model(path: Path) -> tuple[Model, Notes]:
    """Return a model, with its class names if the file has them and the likeliest way to prepare its input."""
    graph = read_graph(path)
    model = build_model(graph)
    try:
        notes = msgspec.json.decode(graph.notes.get(NOTE_KEY, "{}"), type=Notes)
        (notes.normalization or Normalization()).factors(model.input_shape[0])
    except (msgspec.DecodeError, InputError):
        notes = Notes()
    if notes.normalization is None:
        # Keras models often begin by dividing by 255 themselves.
        rescales = isinstance(model.layers[0], Scale) and abs(model.parameters[0]) < 0.03
        is_imagenet = model.input_shape[0] == 3 and model.output_places.size == 1000
        notes.normalization = Normalization(255) if rescales else _IMAGENET if is_imagenet else Normalization()
    return model, notes
