"""Everything that one picture of the network shows."""

from dataclasses import dataclass, field

from convscope.figures.network.layout import Cell
from convscope_core.document.views import NetworkView
from convscope_core.nn.inspection import Inspection
from convscope_core.ops.geometry import Pair
from convscope_core.util.arrays import Array


@dataclass(frozen=True, eq=False)
class NetworkFrame:
    inspection: Inspection
    view: NetworkView
    classes: tuple[str, ...]
    truth: int | None = None
    dead: dict[int, Array] = field(default_factory=dict)
    frozen: tuple[Pair, ...] = ()
    hover: Cell | None = None

    def class_name(self, index: int) -> str:
        return self.classes[index] if index < len(self.classes) else str(index)
