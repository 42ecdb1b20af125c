"""Cutting a long call of a loop into short ones, since compiled code cannot be interrupted.

The pieces do the same arithmetic in the same order, so they give the same bits. Each class names one loop's arguments.
A cost is an estimate in nanoseconds.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Protocol, Self

from convscope_core.kernels import activations, dots, moves, pools, sums
from convscope_core.kernels.activation_table import FUNCTIONS, NUMBERS
from convscope_core.util.arrays import Array
from convscope_core.util.cancellation import checkpoint

MOST_COST = 50_000_000
VECTOR_BYTES = 32
WIDEST_VECTOR = 64
"""Values in the widest vector of `weighted_sums`."""
_FIRST_TILE = {3: 2, 5: 4, 7: 6, 8: 4}
"""How many sums `weighted_sums` takes first, for the small counts that it takes in two tiles."""


class _Call(Protocol):
    def __iter__(self) -> Iterator[Any]: ...

    def cost(self) -> int: ...

    def halves(self) -> tuple[Self, Self] | None: ...


def _middle(count: int, multiple: int = 1) -> int:
    """Return a multiple near the middle of a count that is larger than it."""
    return max(count // 2 // multiple, 1) * multiple


def _vectors(length: int, like: Array) -> int:
    return length * like.itemsize // VECTOR_BYTES + 1


class _Sums(NamedTuple):
    source: Array
    reads: Array
    source_pitch: int
    weights: Array
    sum_step: int
    term_step: int
    bias: Array
    target: Array
    writes: Array
    target_pitch: int
    rows: int
    length: int
    skew: int

    def cost(self) -> int:
        return self.writes.size * int(self.reads.shape[1]) * self.rows * _vectors(self.length, self.target)

    def halves(self) -> tuple[Self, Self] | None:
        """Cut the outermost loop, and only between tiles: an input gradient's sums overlap, so their order counts."""
        groups, count = self.writes.shape
        if groups > 1:
            cut = _middle(groups)
            return self._replace(reads=self.reads[:cut], writes=self.writes[:cut]), self._replace(
                reads=self.reads[cut:],
                writes=self.writes[cut:],
                weights=self.weights[cut * count * self.reads.shape[1] :],
                bias=self.bias[cut * count :],
            )
        if self.rows > 1:
            cut = _middle(self.rows, 2 if self.rows > 2 else 1)
            return self._replace(rows=cut), self._replace(
                rows=self.rows - cut,
                source=self.source[cut * self.source_pitch :],
                target=self.target[cut * self.target_pitch :],
            )
        if cut := _middle(count, 6) if count > 8 else _FIRST_TILE.get(count, 0):
            return self._replace(writes=self.writes[:, :cut]), self._replace(
                writes=self.writes[:, cut:], weights=self.weights[cut * self.sum_step :], bias=self.bias[cut:]
            )
        if self.length > WIDEST_VECTOR:
            return self._cut_line(_middle(self.length, WIDEST_VECTOR))
        return None

    def _cut_line(self, cut: int) -> tuple[Self, Self]:
        rest = self._replace(length=self.length - cut, source=self.source[cut:], target=self.target[cut:])
        return self._replace(length=cut), rest


class _BlockedSums(_Sums):
    def halves(self) -> tuple[Self, Self] | None:
        """Here the spans of a line are outside the sums, which can be cut only if they do not overlap."""
        if len(self.writes) > 1 or self.rows > 1:
            return super().halves()
        if self.length > sums.SPAN:
            return self._cut_line(_middle(self.length, sums.SPAN))
        return super().halves() if self.bias.size else None


class _Dots(NamedTuple):
    a: Array
    a_starts: Array
    a_pitch: int
    b: Array
    b_starts: Array
    b_pitch: int
    out: Array
    a_step: int
    b_step: int
    rows: int
    length: int
    rows_at_once: int

    def cost(self) -> int:
        return self.a_starts.size * max(int(self.b_starts.shape[1]), 4) * self.rows * _vectors(self.length, self.out)

    def halves(self) -> tuple[Self, Self] | None:
        (groups, a_lines), b_lines = self.a_starts.shape, self.b_starts.shape[1]
        if groups > 1:
            cut = _middle(groups)
            return self._replace(a_starts=self.a_starts[:cut], b_starts=self.b_starts[:cut]), self._replace(
                a_starts=self.a_starts[cut:], b_starts=self.b_starts[cut:], out=self.out[cut * a_lines * b_lines :]
            )
        if self.rows > self.rows_at_once:
            cut = _middle(self.rows, self.rows_at_once)
            return self._replace(rows=cut), self._replace(
                rows=self.rows - cut, a=self.a[cut * self.a_pitch :], b=self.b[cut * self.b_pitch :]
            )
        if b_lines > 4:
            cut = _middle(b_lines, 4)
            return self._replace(b_starts=self.b_starts[:, :cut]), self._replace(
                b_starts=self.b_starts[:, cut:], out=self.out[cut * self.b_step :]
            )
        if a_lines > 3:
            cut = _middle(a_lines, 3)
            return self._replace(a_starts=self.a_starts[:, :cut]), self._replace(
                a_starts=self.a_starts[:, cut:], out=self.out[cut * self.a_step :]
            )
        return None


class _Gather(NamedTuple):
    x: Array
    rows: Array
    runs: Array
    step: int
    lanes: int
    packed: Array

    def cost(self) -> int:
        if self.packed.size <= MOST_COST:
            return self.packed.size
        return len(self.x) * len(self.rows) * int(self.runs[:, 2].sum()) * self.lanes

    def halves(self) -> tuple[Self, Self] | None:
        if len(self.x) > 1:
            cut = _middle(len(self.x))
            return self._replace(x=self.x[:cut]), self._replace(x=self.x[cut:], packed=self.packed[cut:])
        if len(self.rows) > 1:
            # The pitch of a lone channel's rows is all that the loop reads from the shape.
            cut, rest = _middle(len(self.rows)), self.packed.reshape(1, -1, self.packed.shape[2])
            return self._replace(rows=self.rows[:cut]), self._replace(rows=self.rows[cut:], packed=rest[:, cut:])
        return None


def _sides(cut: int) -> tuple[slice, slice]:
    return slice(cut), slice(cut, None)


class _Clear(NamedTuple):
    values: Array

    def cost(self) -> int:
        return self.values.size

    def halves(self) -> tuple[Self, Self] | None:
        if self.values.size < 2:
            return None
        first, second = (self._replace(values=self.values[part]) for part in _sides(_middle(self.values.size)))
        return first, second


_CURVED = {NUMBERS[kind] for kind, function in FUNCTIONS.items() if not function.has_kink}


class _Activation(NamedTuple):
    x: Array
    out: Array
    number: int
    slope: float

    def cost(self) -> int:
        return self.out.size * (20 if self.number in _CURVED else 1)

    def halves(self) -> tuple[Self, Self] | None:
        if self.out.size <= WIDEST_VECTOR:
            return None
        sides = _sides(_middle(self.out.size, WIDEST_VECTOR))
        first, second = (self._replace(x=self.x[part], out=self.out[part]) for part in sides)
        return first, second


class _ActivationBackward(NamedTuple):
    gradient: Array
    at: Array
    out: Array
    number: int
    slope: float

    def cost(self) -> int:
        return self.out.size * (20 if self.number in _CURVED else 1)

    def halves(self) -> tuple[Self, Self] | None:
        if self.out.size <= WIDEST_VECTOR:
            return None
        sides = _sides(_middle(self.out.size, WIDEST_VECTOR))
        first, second = (self._replace(gradient=self.gradient[s], at=self.at[s], out=self.out[s]) for s in sides)
        return first, second


class _Pool(NamedTuple):
    x: Array
    rows: Array
    columns: Array
    row_counts: Array
    column_counts: Array
    winners: Array
    out: Array
    is_halving: int
    start: int
    stop: int

    def cost(self) -> int:
        reads: int = self.rows.shape[1] * self.columns.size * math.ceil(self.x.shape[3] / 4)
        return (self.stop - self.start) * 2 * reads

    def halves(self) -> tuple[Self, Self] | None:
        if self.stop - self.start < 2:
            return None
        cut = self.start + _middle(self.stop - self.start)
        return self._replace(stop=cut), self._replace(start=cut)


class _PoolLines(NamedTuple):
    x: Array
    table: Array
    counts: Array
    winners: Array
    out: Array
    start: int
    stop: int

    def cost(self) -> int:
        return (self.stop - self.start) * (self.table.size // 2 + 10 * int(self.x.shape[1]))

    def halves(self) -> tuple[Self, Self] | None:
        if self.stop - self.start <= pools.LINES:
            return None
        cut = self.start + _middle(self.stop - self.start, pools.LINES)
        return self._replace(stop=cut), self._replace(start=cut)


_CALLS: dict[Callable[..., None], Callable[..., _Call]] = {
    sums.weighted_sums: _Sums,
    sums.blocked_sums: _BlockedSums,
    dots.dot_products: _Dots,
    dots.quick_dot_products: _Dots,
    moves.gather: _Gather,
    moves.gather_backward: _Gather,
    moves.clear: _Clear,
    activations.activate: _Activation,
    activations.activate_backward: _ActivationBackward,
    pools.pool: _Pool,
    pools.pool_backward: _Pool,
    pools.pool_lines: _PoolLines,
    pools.pool_lines_backward: _PoolLines,
}
"""The other loops pass once over one buffer of a network, which the limit on memory keeps short."""


def pieces(loop: Callable[..., None], arguments: tuple[Any, ...]) -> Iterable[tuple[Iterable[Any], int]]:
    """List the arguments and the cost of each piece of a call."""
    if not (kind := _CALLS.get(loop)):
        return ((arguments, 0),)
    call = kind(*arguments)
    cost = call.cost()
    return ((call, cost),) if cost <= MOST_COST else _cut(call)


def _cut(whole: _Call) -> Iterator[tuple[_Call, int]]:
    waiting = [whole]
    while waiting:
        checkpoint()
        call = waiting.pop()
        cost = call.cost()
        if cost > MOST_COST and (halves := call.halves()):
            waiting += reversed(halves)
        else:
            yield call, cost
