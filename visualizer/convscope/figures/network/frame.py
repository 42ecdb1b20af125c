"""Everything that one picture of the network shows."""

from dataclasses import dataclass, field

from convscope.figures.network.layout import Cell
from convscope_core.arrays import Array
from convscope_core.training.insight import Insight
from convscope_core.view import NetworkView
from convscope_core.window import Pair


@dataclass(frozen=True, eq=False)
class NetworkFrame:
    insight: Insight
    view: NetworkView
    classes: tuple[str, ...]
    truth: int | None = None
    dead: dict[int, Array] = field(default_factory=dict)
    frozen: tuple[Pair, ...] = ()
    hover: Cell | None = None

    def class_name(self, index: int) -> str:
        return self.classes[index] if index < len(self.classes) else str(index)
