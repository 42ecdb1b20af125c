"""What a row of the table is given: a node of the file to read, or a layer to write."""

from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import onnx
from onnx import helper, numpy_helper

from convscope_core.formats.onnx.tensors import Tensor
from convscope_core.ops.geometry import Pair
from convscope_core.ops.op import Op, Parameters
from convscope_core.util.arrays import Array, Shape
from convscope_core.util.errors import InputError

AnyOp = TypeVar("AnyOp", bound=Op, covariant=True)


@dataclass(frozen=True)
class Call:
    """One node of a file."""

    operator: str
    opset: int
    options: dict[str, Any]
    tensors: list[Tensor]
    """Its inputs that depend on the image. Reading the node turns the first into its result."""
    constants: list[Array | None]
    """All its inputs, with None for the tensors and for inputs that are left out."""
    flows_at: int
    """Where the first tensor stands among them."""
    is_last: bool
    """Nothing but moves of axes comes between it and the file's output."""

    def constant(self, index: int, attribute: str = "", default: Any = None) -> Any:
        """Newer opsets pass as an input what older ones pass as an attribute."""
        given = self.constants[index] if index < len(self.constants) else None
        return self.options.get(attribute, default) if given is None else given

    def pair(self, name: str, default: Any = (1, 1)) -> Pair:
        values = self.options.get(name, default)
        if len(values) != 2:
            raise InputError("only two-dimensional windows are supported")
        return int(values[0]), int(values[1])


@dataclass
class Output:
    """The nodes and constants of a file that is being written."""

    nodes: list[onnx.NodeProto] = field(default_factory=list)
    constants: list[onnx.TensorProto] = field(default_factory=list)

    def add(self, operator: str, *operands: str | Array, **attributes: Any) -> str:
        """Add a node that reads tensors, by name, and constants. Return the name of its result."""
        name = f"{operator.lower()}{len(self.nodes) + 1}"
        inputs: list[str] = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand, f"{name}.{len(inputs)}"))
            inputs.append(operand if isinstance(operand, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


@dataclass(frozen=True)
class Layer(Generic[AnyOp]):
    """One node of a network."""

    op: AnyOp
    inputs: list[str]
    shape: Shape
    """The shape of its first input."""
    parameters: Parameters
    is_flat: bool
    """Its inputs are (batch, units)."""

    @property
    def x(self) -> str:
        return self.inputs[0]
