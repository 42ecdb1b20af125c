"""What a row of the table is given, and what it gives back."""

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from convscope_core.ops.op import Op, Parameters
from convscope_core.util.arrays import Shape

AnyOp = TypeVar("AnyOp", bound=Op, covariant=True)


@dataclass(frozen=True)
class Layer(Generic[AnyOp]):
    """A node as its code sees it. The code leaves its result in `y`, and changes no array in place."""

    op: AnyOp
    inputs: list[str]
    """The variables that it reads. A layer with one input finds it in `y`."""
    shape: Shape
    """The shape of its first input."""
    batch: tuple[int, ...]
    """In NumPy, the axes before the channels. In PyTorch there is always one."""
    is_flat: bool
    """In PyTorch, its inputs are (batch, units)."""
    parameters: Parameters
    names: dict[str, str]
    """The variable that holds each parameter."""

    @property
    def weight(self) -> str:
        return self.names["weight"]

    @property
    def bias(self) -> str:
        return self.names["bias"]


class Line(NamedTuple):
    """One statement of a program."""

    text: str
    module: str | None = None
    """The module of torch.nn that does the same to `y`, if there is one. A line that uses parameters has one."""
    state: Parameters | None = None
    """That module's tensors. A network must hold every module that has a state, even an empty one."""
