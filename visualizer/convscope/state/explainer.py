"""Explaining slow cells off the GUI thread, such as a weight's gradient, which sums a whole photo."""

from typing import NamedTuple

from msgspec.structs import replace
from PySide6.QtCore import QObject, Signal

from convscope.state.feed import Feed
from convscope_core.document.views import StepperView
from convscope_core.explain.stages import Stage
from convscope_core.ops.explanation import Explanation
from convscope_core.ops.geometry import Pair


class _Place(NamedTuple):
    """What one piece of slow work is for."""

    stage: Stage
    cell: Pair
    channel: int

    @classmethod
    def of(cls, stage: Stage, view: StepperView) -> "_Place":
        return cls(stage, stage.steps.clamped(view.position)[:2], view.current_channel(stage.steps))


class Explainer(QObject):
    """Until the current cell has been worked out, the figure stays on the last one that was."""

    arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.feed = Feed(parent)
        self._ready: _Place | None = None
        self._asked: _Place | None = None

    def follow(self, stage: Stage | None, view: StepperView) -> None:
        if self._ready and self._ready.stage is not stage:
            self._ready = self._asked = None
            self.feed.cancel()
        if not (stage and stage.is_slow):
            return
        self._ready = self._ready or _Place(stage, stage.cell_at_hand or (0, 0), 0)
        wanted = _Place.of(stage, view)
        # One cell is finished before the next is begun, or while playing none would ever be shown.
        if wanted != self._ready and not self._asked:
            self._asked = wanted
            self.feed.request(lambda: stage.work_out(*wanted.cell, wanted.channel), self._take)

    def _take(self, explanation: Explanation) -> None:
        assert self._asked
        self._ready, self._asked = self._asked, None
        self._ready.stage.keep(*self._ready.cell, explanation)
        self.arrived.emit()

    def shown(self, view: StepperView) -> StepperView:
        """Return the nearest view that can be drawn at once."""
        ready = self._ready
        if not ready or _Place.of(ready.stage, view) == ready:
            return view
        channel = None if view.channel is None and ready.channel == 0 else ready.channel
        return replace(view, position=ready.stage.steps.cell(*ready.cell), unit="cell", channel=channel)
