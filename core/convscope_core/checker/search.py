"""Trying the known mistakes, alone and in pairs, against an answer."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from convscope_core.checker.comparing import differing, without_ones
from convscope_core.checker.mistakes import MISTAKES, VARIANTS
from convscope_core.checker.mistakes.entry import Mistake
from convscope_core.checker.problems import Problem
from convscope_core.checker.reference import Rectangle, ReferenceOp, cut
from convscope_core.checker.tolerances import Tolerance
from convscope_core.util.arrays import Array

Hypothesis = tuple[Mistake, ...]
"""Mistakes that are made together, in the order of the tables."""
ORDER = {mistake: place for place, mistake in enumerate(MISTAKES + VARIANTS)}
SMALL = 4096
"""An answer of up to this many cells is computed whole."""
LARGE = 1 << 20
"""About the most cells that are computed at once, or kept for one hypothesis."""
CROP_SIDE = 3
WORK_LIMIT = 150_000_000
"""The cells that may be spent on hypotheses that turn out false, before the search gives up."""


class Search:
    """The search for one answer's cause. A hypothesis is tried on shape, on a few crops, and then on every cell."""

    def __init__(self, problem: Problem, answer: Array, allowed: Tolerance, mismatch: tuple[int, ...] = ()) -> None:
        self.problem = problem
        self.allowed = allowed
        self.work = 0
        moved = problem.channels_last and answer.ndim > 2
        self.answer = np.moveaxis(answer, -1, -3) if moved else answer
        self.mismatch = (0, 0, *(mismatch[:-1] if problem.channels_last else mismatch))[-2:]
        """The row and column of the first wrong cell."""
        self._first_wrong = mismatch
        self._references: dict[Hypothesis, ReferenceOp] = {(): problem.reference}
        self._crops: dict[tuple[Hypothesis, Rectangle], Array] = {}

    @property
    def gave_up(self) -> bool:
        return self.work > WORK_LIMIT

    def hypotheses(self) -> list[Hypothesis]:
        """Return the single mistakes that reproduce the answer or, if none does, the pairs."""
        found = self.with_one_more(())
        if found or self.gave_up:
            # A valid choice at a tie is not to be blamed on something else that happens to fit.
            return [hypothesis for hypothesis in found if hypothesis[0].name == "ties"] or found
        possible = [mistake for mistake in self._applicable(MISTAKES) if not self._is_idle(mistake)]
        # Anything at all is "explained" by a pair that happens to give a constant.
        if self.answer.size < 2 or self.answer.min() == self.answer.max():
            return []
        return self._fitting([(a, b) for a, b in itertools.combinations(possible, 2) if a.name != b.name])

    def with_one_more(self, known: Hypothesis) -> list[Hypothesis]:
        """Return the ways to reproduce the answer by adding one mistake to those that are known."""
        names = {mistake.name for mistake in known}
        for table in (MISTAKES, VARIANTS):
            new = (mistake for mistake in self._applicable(table) if mistake.name not in names)
            if found := self._fitting([tuple(sorted((*known, m), key=ORDER.__getitem__)) for m in new]):
                break
        return found

    def _applicable(self, table: tuple[Mistake, ...]) -> list[Mistake]:
        reference = self.problem.reference
        return [m for m in table if reference.quantity in m.quantities.split() and m.when(reference)]

    def _is_idle(self, mistake: Mistake) -> bool:
        """Say whether a mistake of geometry leaves the reference as it was. Padding modes may matter in a pair."""
        right = self.problem.reference
        reference = self._references.get((mistake,))
        if reference is None or reference.window != right.window:
            return False
        return all(value is getattr(right, field) for field, value in vars(reference).items() if field != "window")

    def _fitting(self, candidates: list[Hypothesis]) -> list[Hypothesis]:
        """Return the candidates that reproduce the answer, one for each set of names."""
        found: dict[tuple[str, ...], Hypothesis] = {}
        # Those that need no new computation go first, in case the work runs out.
        for candidate in sorted(candidates, key=lambda mistakes: any(m.change for m in mistakes)):
            names = tuple(mistake.name for mistake in candidate)
            work_before = self.work
            if names not in found and not self.gave_up and self.reproduces(candidate) and not self._is_moot(candidate):
                found[names] = candidate
                self.work = work_before
        return sorted(found.values(), key=candidates.index)

    def _is_moot(self, mistakes: Hypothesis) -> bool:
        """Say whether the right answer fits these mistakes as well, in which case they explain no wrong cell."""
        right = Search(self.problem, self.problem.expected, self.allowed, self._first_wrong)
        return bool(self._first_wrong) and right.answer.shape == self.answer.shape and right.reproduces(mistakes)

    def reproduces(self, mistakes: Hypothesis) -> bool:
        """Say whether making these mistakes gives the answer, in shape and in every cell."""
        changes = tuple(mistake for mistake in mistakes if mistake.change)
        try:
            reference = self._reference(changes)
            answer = self.answer
            for mistake in mistakes:
                answer = mistake.undo(answer) if mistake.undo else answer
            shape = reference.shape
            if not _same_shape(answer.shape, shape, any_axes=reference.quantity == "db"):
                return False
            answer = answer.reshape(shape)
            return all(
                self._agrees(mistakes, self._crop(changes, region), cut(answer, region))
                for region in self._regions(reference)
            )
        except (ValueError, IndexError):
            # The mistakes do not fit these shapes or each other, so the student's code would have raised too.
            return False

    def _reference(self, changes: Hypothesis) -> ReferenceOp:
        """Return the reference with these mistakes made in it."""
        if changes in self._references:
            return self._references[changes]
        before = self._reference(changes[:-1])
        change = changes[-1].change
        assert change
        reference = change(before)
        operands = ((reference.x, before.x), (reference.grad, before.grad))
        copied = sum(new.size for new, old in operands if new is not old)
        self.work += copied // 8
        if copied < LARGE:
            self._references[changes] = reference
        return reference

    def _regions(self, reference: ReferenceOp) -> Iterator[Rectangle]:
        """Yield the parts of the answer to compare: a few telling crops, and then all of it in bands of rows."""
        *lead, height, width = reference.shape
        if not height * width:
            return
        if math.prod(reference.shape) <= SMALL or reference.quantity in ("dk", "db"):
            yield range(height), range(width)
            return
        for row, column in (self.mismatch, (height // 2, width // 2), (height, width), (0, 0)):
            yield _around(row, height), _around(column, width)
        # Bands grow, so that a false hypothesis is dropped cheaply.
        cells_in_row = math.prod(lead) * width
        if reference.quantity != "conv":
            cells_in_row *= math.prod(reference.window.size)
        start = 0
        rows = 1
        while start < height:
            yield range(start, min(start + rows, height)), range(width)
            start += rows
            rows = min(4 * rows, LARGE // cells_in_row + 1)

    def _crop(self, changes: Hypothesis, region: Rectangle) -> Array:
        """Return a region of the answer that these mistakes give, and count the work."""
        if (changes, region) in self._crops:
            return self._crops[changes, region]
        reference = self._reference(changes)
        if not changes and reference.quantity in ("dk", "db"):
            return self.problem.expected.reshape(reference.shape)
        crop = reference.compute(region)
        self.work += _cost(reference, crop)
        if crop.size <= SMALL:
            self._crops[changes, region] = crop
        return crop

    def _agrees(self, mistakes: Hypothesis, crop: Array, answer: Array) -> bool:
        """Say whether a computed crop is the answer's, once the mistakes in storing it are made."""
        finishes = [mistake.cells for mistake in mistakes if mistake.cells]
        if not finishes:
            return not differing(answer, crop, self.allowed.near(crop)).any()
        wrong = np.ones(answer.shape, bool)
        # Rounding noise decides which way a value on the brink is truncated, so either way counts.
        for nudge in (0, -self.allowed.usual, self.allowed.usual):
            values = crop + nudge
            for finish in finishes:
                values = finish(values, self.problem.reference)
            wrong &= differing(answer, values, self.allowed.near(values))
            if not wrong.any():
                return True
        return False


def _cost(reference: ReferenceOp, crop: Array) -> int:
    """Estimate the work that went into a crop, in cells."""
    taps = math.prod(reference.window.size)
    match reference.quantity:
        case "dk":
            return reference.grad.size * max(taps // 4, 1)
        case "db":
            return reference.grad.size
    return crop.size * 4 + taps * 500


def _same_shape(answer: tuple[int, ...], made: tuple[int, ...], *, any_axes: bool) -> bool:
    if any_axes:
        return math.prod(answer) == math.prod(made)
    return answer[-2:] == made[-2:] and without_ones(answer[:-2]) == without_ones(made[:-2])


def _around(index: int, length: int) -> range:
    start = max(min(index, length - CROP_SIDE), 0)
    return range(start, min(start + CROP_SIDE, length))


def message(hypothesis: Hypothesis) -> str:
    """Return the sentences that name a cause and its fix."""
    if len(hypothesis) == 1:
        return hypothesis[0].message
    return f"Two mistakes together. (1) {hypothesis[0].message} (2) {hypothesis[1].message}"
