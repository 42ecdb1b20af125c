"""The past of a run, in bounded memory: snapshots to rewind to, and curves to plot."""

import bisect
from collections.abc import Iterable

import numpy as np

from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError
from convscope_core.util.structs import FrozenStruct

SNAPSHOT_BYTES = 96_000_000
DETAIL = 5
"""How densely snapshots are kept: every step up to 2⁵, and then 2⁴ for each doubling of the count."""
RECENT = 20
MOST_POINTS = 4096
EXPLOSION = 10
"""The multiple of the first loss beyond which a loss has exploded."""


class Snapshot(FrozenStruct, frozen=True):
    """All that training needs to go on from a step."""

    step: int
    images_seen: int
    parameters: Array
    moments: Array

    def __post_init__(self) -> None:
        fits = self.parameters.ndim == 1 and self.moments.shape == (2, len(self.parameters))
        if not (fits and self.parameters.dtype == self.moments.dtype == np.float32):
            raise InputError("A snapshot holds float32 parameters, and two moments for each.")
        if not 0 <= self.step <= self.images_seen < 2**53:
            raise InputError("A snapshot's counts of steps and images do not agree.")


def is_kept(step: int, detail: int = DETAIL) -> bool:
    return step % (1 << max(step.bit_length() - detail, 0)) == 0


class Curve:
    """Values against steps. When there are too many, neighbours are averaged."""

    def __init__(self, points: Iterable[Iterable[float]] = ()) -> None:
        self.points: list[tuple[int, float]] = [(int(step), value) for step, value in points]
        self._pending: list[float] = []

    def add(self, step: int, value: float) -> None:
        """Append the value of the next step. Late in a run, a point is the mean of several steps."""
        self._pending.append(value)
        if not self.points or step - self.points[-1][0] > step // MOST_POINTS:
            self.put(step, sum(self._pending) / len(self._pending))
            self._pending = []

    def put(self, step: int, value: float) -> None:
        at = bisect.bisect_left(self.points, step, key=lambda point: point[0])
        if at < len(self.points) and self.points[at][0] == step:
            self.points[at] = step, value
        else:
            self.points.insert(at, (step, value))
        if len(self.points) > 2 * MOST_POINTS:
            first, *middle, last = self.points
            pairs = zip(middle[::2], middle[1::2], strict=False)
            self.points = [first, *((later[0], (earlier[1] + later[1]) / 2) for earlier, later in pairs), last]

    def cut_after(self, step: int) -> None:
        del self.points[bisect.bisect_right(self.points, step, key=lambda point: point[0]) :]
        self._pending = []

    def recent_mean(self, step: int, count: int) -> float | None:
        end = bisect.bisect_right(self.points, step, key=lambda point: point[0])
        values = [value for _, value in self.points[max(end - count, 0) : end]]
        return sum(values) / len(values) if values else None

    def array(self) -> Array:
        return np.array(self.points, np.float64).reshape(-1, 2)


class SavedTimeline(FrozenStruct, frozen=True):
    """A timeline as a frozen value."""

    snapshots: tuple[Snapshot, ...]
    loss: Array
    """The loss curve, (points, 2): a step and its value."""
    accuracy: Array
    shown: int
    """The index of the snapshot on screen."""

    def __post_init__(self) -> None:
        steps = [snapshot.step for snapshot in self.snapshots]
        if not (0 <= self.shown < len(steps) and steps == sorted(set(steps))):
            raise InputError("A run holds snapshots in order, and shows one of them.")
        if not (_is_curve(self.loss, steps[-1]) and _is_curve(self.accuracy, steps[-1])):
            raise InputError("A run's curves hold steps in order, each with a value.")

    @property
    def head(self) -> Snapshot:
        return self.snapshots[-1]

    def only(self, index: int) -> "SavedTimeline":
        """Return one snapshot, with the curves that lead up to it."""
        snapshot = self.snapshots[index]
        loss, accuracy = (curve[curve[:, 0] <= snapshot.step] for curve in (self.loss, self.accuracy))
        return SavedTimeline((snapshot,), loss, accuracy, 0)


def _is_curve(points: Array, last_step: int) -> bool:
    if points.ndim != 2 or points.shape[1] != 2 or points.dtype != np.float64:
        return False
    steps = np.concatenate(([0], points[:, 0], [last_step]))
    return bool((steps[:-1] <= steps[1:]).all())


class Timeline:
    """The snapshots and curves of a run, and the snapshot that is on show."""

    def __init__(self, first: Snapshot) -> None:
        self.snapshots = [first]
        self.shown = first
        self.loss = Curve()
        self.accuracy = Curve()

    @classmethod
    def restored(cls, saved: SavedTimeline) -> "Timeline":
        timeline = cls(saved.snapshots[saved.shown])
        timeline.snapshots = list(saved.snapshots)
        timeline.loss = Curve(saved.loss.tolist())
        timeline.accuracy = Curve(saved.accuracy.tolist())
        return timeline

    def saved(self) -> SavedTimeline:
        return SavedTimeline(tuple(self.snapshots), self.loss.array(), self.accuracy.array(), self.index)

    @property
    def head(self) -> Snapshot:
        return self.snapshots[-1]

    @property
    def index(self) -> int:
        return self.snapshots.index(self.shown)

    def index_at(self, step: int) -> int:
        """Return the index of the last snapshot that is no later than a step."""
        return bisect.bisect_right(self.snapshots, step, key=lambda snapshot: snapshot.step) - 1

    def last_calm(self) -> Snapshot:
        """Return the last snapshot before the loss exploded. Weights can be finite, and yet far beyond saving."""
        points = self.loss.points
        calm = max((step for step, loss in points if loss <= EXPLOSION * points[0][1]), default=0)
        # The loss of a step is that of the weights before it.
        return self.snapshots[max(self.index_at(calm - 1), 0)]

    def show(self, index: int) -> None:
        self.shown = self.snapshots[min(max(index, 0), len(self.snapshots) - 1)]

    def forget_future(self) -> None:
        del self.snapshots[self.index + 1 :]
        self.loss.cut_after(self.shown.step)
        self.accuracy.cut_after(self.shown.step)

    def extend(self, snapshot: Snapshot, losses: list[float]) -> None:
        """Add a snapshot, with the losses of the steps that led up to it."""
        for step, loss in enumerate(losses, snapshot.step - len(losses) + 1):
            self.loss.add(step, loss)
        self.shown = snapshot
        every = [*self.snapshots, snapshot]
        room = max(SNAPSHOT_BYTES // (3 * snapshot.parameters.nbytes + 1), 3)
        recent = max(min(RECENT, room // 4), 2)
        for detail in range(DETAIL, -1, -1):
            self.snapshots = [each for each in every[:-recent] if is_kept(each.step, detail)] + every[-recent:]
            if len(self.snapshots) <= room:
                break
