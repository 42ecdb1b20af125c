"""Which values of a graph are vectors once it is exported.

The engine holds a vector as maps of one cell. PyTorch and ONNX drop the rows and columns, to leave (batch, units).
"""

from convscope_core.nn.graph import Graph
from convscope_core.ops.linear import Dense, Flatten
from convscope_core.ops.norm import Scale
from convscope_core.ops.op import Cellwise


def flat_nodes(graph: Graph) -> set[int]:
    """Return the nodes that read and make vectors. The others read and make maps."""
    flat: set[int] = set()
    for index, (op, inputs) in enumerate(graph.nodes):
        if isinstance(op, Dense | Flatten) or (isinstance(op, Cellwise | Scale) and flat.issuperset(inputs)):
            flat.add(index)
    return flat
