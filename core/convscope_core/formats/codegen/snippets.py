"""A forward pass as a short NumPy or PyTorch program, which leaves its result in `y`."""

import math
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from convscope_core.explain.trace import Computation
from convscope_core.formats.codegen.table import row_of
from convscope_core.formats.codegen.walk import Library, node_lines, parameter_names, unflattened
from convscope_core.formats.flatness import flat_nodes
from convscope_core.io.writing import matrix_text
from convscope_core.nn.graph import Graph
from convscope_core.ops.activation import Activation
from convscope_core.ops.pool import Pooling
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError

MOST_WRITTEN_CELLS = 4096
MOST_WRITTEN_WEIGHTS = 250_000
_IMPORTS = {
    "numpy": "import numpy as np\nfrom numpy.lib.stride_tricks import sliding_window_view",
    "torch": "import numpy as np\nimport torch\nimport torch.nn.functional as F",
}


class Snippet(NamedTuple):
    text: str
    files: dict[str, Array]
    """The arrays that are too large to write out, by the names of the .npy files that it expects beside it."""


def snippet(computation: Computation, library: Library, stem: str | None = None) -> Snippet:
    """`stem` begins the names of any files. Without it, an array that is too large to write out is refused."""
    graph, copies = computation.graph, computation.copies
    if all(isinstance(op, Activation | Pooling) for op in graph.layers):
        # These take each channel on its own as it is.
        graph, copies = Graph(computation.x.array.shape, graph.nodes), 1
    nodes = zip(graph.layers, node_lines(graph, computation.parameters, library, (copies,) * (copies > 1)), strict=True)
    layers = [[f"# {op.title}", *(line.text for line in lines)] for op, lines in nodes]
    arrays = _Arrays(computation, stem)
    assignments = list(arrays.assignments())
    paragraphs: list[Iterable[str]] = [
        ["from pathlib import Path"] * bool(arrays.files),
        [_IMPORTS[library]],
        assignments,
        _opening(graph, copies, library),
        *layers,
        _closing(graph, copies, library),
    ]
    return Snippet("\n\n".join(filter(None, map("\n".join, paragraphs))) + "\n", arrays.files)


def _opening(graph: Graph, copies: int, library: Library) -> Iterator[str]:
    x = "torch.from_numpy(x)" if library == "torch" else "x"
    if copies > 1:
        yield f"y = {x}.reshape{(copies, *graph.input_shape)}  # The filters run over each channel on its own."
    else:
        yield f"y = {x}[None]  # a batch of one" if library == "torch" else "y = x"
    if library == "torch":
        for node in graph.parameter_specs:
            names = parameter_names(graph, node).values()
            yield f"{', '.join(names)} = {', '.join(f'torch.from_numpy({name})' for name in names)}"


def _closing(graph: Graph, copies: int, library: Library) -> Iterator[str]:
    maps, *plane = graph.output_shape
    shape = (maps * copies, *plane)
    if library == "torch" and graph.output in flat_nodes(graph):
        yield unflattened(graph.output_shape).text
    if copies > 1:
        yield f"y = y.swapaxes(0, 1).reshape{shape}  # The maps of one filter come together."
    elif library == "torch":
        yield "y = y[0]"
    yield f"print(y)  # maps, rows, columns: {shape_text(shape).replace('×', 'x')}"


class _Arrays:
    """The statements that make a program's input and parameters, and the files that they read."""

    def __init__(self, computation: Computation, stem: str | None) -> None:
        self._computation = computation
        self._stem = stem
        self.files: dict[str, Array] = {}

    def assignments(self) -> Iterator[str]:
        graph, x = self._computation.graph, self._computation.x.array
        yield "# channels, rows, columns"
        if math.prod(x.shape) > MOST_WRITTEN_CELLS:
            yield self._loaded("x", "input", x.whole())
        else:
            yield _written("x", x.whole())
        for node in graph.parameter_specs:
            yield f"# {row_of(graph.layers[node]).weight_axes}"
            for key, name in parameter_names(graph, node).items():
                values = self._computation.parameters[node][key]
                if values.size > MOST_WRITTEN_WEIGHTS:
                    yield self._loaded(name, name, values)
                else:
                    yield _with_fractions(_written(name, values), self._computation.subject.fractions)

    def _loaded(self, name: str, role: str, values: Array) -> str:
        if self._stem is None:
            raise InputError(
                f"The array of the {role} is too large to write out. Export a .py file, which gets an .npy beside it."
            )
        # The checksum keeps it from replacing any other file.
        checksum = zlib.crc32(np.ascontiguousarray(values).data, zlib.crc32(str(values.shape).encode()))
        file = f"{self._stem}-{role}-{checksum:08x}.npy"
        self.files[file] = values
        return f"{name} = np.load(Path(__file__).with_name({file!a})).astype(float)"


def _written(name: str, values: Array) -> str:
    text = matrix_text(values, "numpy").removesuffix(")")
    return re.sub(r"\n(?= )", "\n" + " " * len(f"{name} = "), f"{name} = {text}, dtype=float)")


def _with_fractions(assignment: str, fractions: Iterable[str]) -> str:
    """Write the numbers that were typed as fractions as they were typed."""
    for text in fractions:
        if found := re.fullmatch(r"(-?[1-9]\d{0,14})/([1-9]\d{0,14})", text):
            value = int(found[1]) / int(found[2])
            assignment = re.sub(rf"(?<=[\[ ]){re.escape(repr(value))}(?=[,\]])", text, assignment)
    return assignment
