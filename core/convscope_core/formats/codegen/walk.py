"""A graph as statements, node by node. The latest value is in `y`, and one that is needed later is given a name."""

from collections.abc import Iterator, Mapping
from typing import Literal

from convscope_core.formats.codegen.lines import Layer, Line
from convscope_core.formats.codegen.table import row_of
from convscope_core.formats.flatness import flat_nodes
from convscope_core.nn.graph import Graph
from convscope_core.ops.op import Parameters
from convscope_core.util.arrays import Shape

Library = Literal["numpy", "torch"]


def parameter_names(graph: Graph, node: int) -> dict[str, str]:
    """Name the variables that hold a node's parameters. If other nodes have some too, they carry its number."""
    number = str(node + 1) if len(graph.parameter_specs) > 1 else ""
    return {
        name: {"weight": "kernels" if len(spec.shape) == 4 else "weights"}.get(name, name) + number
        for name, spec in graph.parameter_specs.get(node, {}).items()
    }


def flattened(name: str = "y") -> Line:
    return Line(f"{name} = {name}.flatten(1)", "Flatten()")


def unflattened(shape: Shape, name: str = "y") -> Line:
    return Line(f"{name} = {name}[..., None, None]", f"Unflatten(1, {shape})")


def _saved_name(value: int) -> str:
    """A value carries the number of the layer that made it, and the input is y0."""
    return f"y{value + 1}"


def node_lines(
    graph: Graph, parameters: Mapping[int, Parameters], library: Library, batch: tuple[int, ...] = ()
) -> Iterator[list[Line]]:
    """Yield the lines of each node. They find the graph's input in `y`, and leave its output there."""
    flat = flat_nodes(graph) if library == "torch" else set()
    for index, (op, sources) in enumerate(graph.nodes):
        lines = []
        in_y = index - 1
        if any(reader > index for reader in graph.readers[in_y]):
            lines.append(Line(f"{_saved_name(in_y)} = y"))
        if in_y not in sources:
            in_y = sources[0]
            lines.append(Line(f"y = {_saved_name(in_y)}"))

        names = {source: "y" if source == in_y else _saved_name(source) for source in sources}
        for source, name in list(names.items()):
            if (source in flat) == (index in flat):
                continue
            if name != "y":
                # Later layers may need it as it was.
                names[source] = f"{name}_reshaped"
                lines.append(Line(f"{names[source]} = {name}"))
            lines.append(flattened(names[source]) if index in flat else unflattened(graph.shape(source), names[source]))

        layer = Layer(
            op,
            [names[source] for source in sources],
            graph.shape(sources[0]),
            batch,
            index in flat,
            parameters.get(index, {}),
            parameter_names(graph, index),
        )
        row = row_of(op)
        yield [*lines, *(row.torch(layer) if library == "torch" else map(Line, row.numpy(layer)))]
