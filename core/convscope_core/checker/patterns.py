"""Describing how an answer is wrong, when no known mistake says why."""

import itertools
from dataclasses import replace

import numpy as np

from convscope_core.checker.comparing import differing
from convscope_core.checker.problems import Problem
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.numbers import number_text

SAMPLE = 100_000
FARTHEST_SHIFT = 3
MOST_WEIGHTS = 100
SPARE_EQUATIONS = 5
"""With as many unknowns as outputs any answer would fit, so a fit needs this many outputs more."""


def describe(problem: Problem, answer: Array, wrong: Array | None, allowed: float) -> str:
    """Return a sentence on how an answer is wrong. `wrong` marks its cells, or is None if the shape is wrong."""
    expected = problem.expected
    if wrong is None:
        return _shapes(answer, expected, allowed)
    laid_out = answer
    if problem.channels_last:
        answer, expected, wrong = (np.moveaxis(array, -1, -3) for array in (answer, expected, wrong))
    answer, expected, wrong = np.atleast_2d(answer, expected, wrong)
    return (
        _values(answer, expected, wrong, allowed)
        or _moved(answer, expected, wrong, allowed)
        or other_kernel(problem, laid_out, allowed)
        or _places(wrong, "filter" if problem.reference.quantity == "dk" else "image")
        or "The wrong cells follow no simple pattern."
    )


def _same(a: Array, b: Array, allowed: float) -> bool:
    """Say whether two arrays of several cells agree. A corner is compared first, since most guesses fail there."""
    if a.shape != b.shape or a.size < 2:
        return False
    return not any(differing(a[part], b[part], allowed).any() for part in (np.s_[..., :8], np.s_[...]))


def _shapes(answer: Array, expected: Array, allowed: float) -> str:
    """Describe an answer of the wrong shape."""
    if answer.size == expected.size and _same(answer.ravel(), expected.ravel(), allowed):
        return f"The values are right and in order: reshape them to {shape_text(expected.shape)}."
    if answer.ndim != expected.ndim:
        return f"The answer has {answer.ndim} axes where the right one has {expected.ndim}."
    small, large = sorted((answer, expected), key=lambda array: array.size)
    spare = [more - less for less, more in zip(small.shape, large.shape, strict=True)]
    if min(spare) >= 0:
        for start in itertools.product(*({0, extra // 2, extra} for extra in spare)):
            if _same(small, large[tuple(map(slice, start, np.add(start, small.shape)))], allowed):
                if small is answer:
                    return f"The answer is only a part of the right one, from index {list(start)}."
                return f"The right answer is inside this one, from index {list(start)}."
    return "The shape is wrong, and the answer is neither a part of the right one nor an extension of it."


def _values(answer: Array, expected: Array, wrong: Array, allowed: float) -> str | None:
    """Describe an answer that is not finite, is all zeros, or is off by an offset or a factor."""
    theirs, ours = (array[wrong][:SAMPLE].astype(np.float64) for array in (answer, expected))
    if not np.isfinite(theirs).all():
        return "Some cells are NaN or infinite: look for a division by zero, an empty window or np.empty."
    if not answer.any():
        return "Every cell is 0: the result may never be stored."
    offset = float(np.median(theirs - ours))
    if _same(answer, expected + offset, 2 * allowed):
        return f"Every cell is too {'high' if offset > 0 else 'low'} by a constant offset, {number_text(abs(offset))}."
    peak = np.abs(ours).argmax()
    factor = float(theirs[peak] / ours[peak])
    if np.isfinite(factor) and _same(answer, expected * factor, 2 * allowed * max(abs(factor), 1)):
        return f"Every cell is the right value times a constant factor, {number_text(factor)}."
    if answer.ndim > 2 and answer[(0,) * (answer.ndim - 2)].size > 1:
        offsets = answer[..., :1, :1] - expected[..., :1, :1]
        if _same(answer, expected + offsets, 2 * allowed):
            return "Each map is off by a constant of its own: look at the bias."
    return None


def _moved(answer: Array, expected: Array, wrong: Array, allowed: float) -> str | None:
    """Describe an answer whose values are right, but turned, shifted or shuffled."""
    turns = {
        "transposed": expected.mT,
        "turned 180°": expected[..., ::-1, ::-1],
        "upside down": expected[..., ::-1, :],
        "mirrored left to right": expected[..., ::-1],
    }
    for words, turned in turns.items():
        if _same(answer, turned, allowed):
            return f"The answer is the right one, {words}."
    shifts = itertools.product(range(-FARTHEST_SHIFT, FARTHEST_SHIFT + 1), repeat=2)
    for down, right in sorted(shifts, key=lambda shift: abs(shift[0]) + abs(shift[1]))[1:]:
        theirs = answer[..., _kept(down), _kept(right)]
        ours = expected[..., _kept(-down), _kept(-right)]
        if 3 * ours.size < expected.size or not _same(theirs, ours, allowed) or np.ptp(ours) <= allowed:
            continue
        # A symmetric array matches its own shift, so the shift must also account for a fair share of the wrong cells.
        if 3 * np.count_nonzero(wrong[..., _kept(down), _kept(right)]) >= np.count_nonzero(wrong):
            moves = ((down, "down", "up"), (right, "right", "left"))
            words = " and ".join(f"{abs(by)} {forth if by > 0 else back}" for by, forth, back in moves if by)
            return f"The answer is the right one, shifted {words}."
    if answer.size <= SAMPLE and _same(np.sort(answer, None), np.sort(expected, None), allowed):
        return "The values are right but in the wrong places: look for a reshape that should be a transpose."
    return None


def other_kernel(problem: Problem, answer: Array, allowed: float) -> str | None:
    """Solve for the weights that give this answer, which shows any slip in indexing a kernel, known or not."""
    reference = problem.reference
    if reference.quantity != "conv" or reference.groups > 1 or answer.shape != problem.expected.shape:
        return None
    unknowns = reference.weights[0].size
    shape = reference.shape
    if unknowns > MOST_WEIGHTS or not unknowns + SPARE_EQUATIONS <= answer.size // shape[1] <= SAMPLE // 10:
        return None
    single_weights = np.eye(unknowns).reshape(unknowns, *reference.weights.shape[1:])
    windows = replace(reference, weights=single_weights, bias=np.zeros(1)).compute((range(shape[2]), range(shape[3])))
    maps = (np.moveaxis(answer, -1, -3) if problem.channels_last else answer).reshape(shape) - reference.bias
    inputs, outputs = (np.moveaxis(array, 1, -1).reshape(-1, array.shape[1]) for array in (windows, maps))
    if not (np.isfinite(inputs).all() and np.isfinite(outputs).all()):
        return None
    solved, _, rank, _ = np.linalg.lstsq(inputs, outputs)
    if rank < unknowns or not _same(inputs @ solved, outputs, allowed):
        return None
    used, given = (weights.reshape(-1, *reference.window.size) for weights in (solved.T, reference.weights))
    worst = np.abs(used - given).sum(axis=(1, 2)).argmax()
    theirs, ours = (
        "; ".join(" ".join(number_text(weight) for weight in row) for row in planes[worst].round(4) + 0.0)
        for planes in (used, given)
    )
    return f"The windows are right but the weights are not: it acts as if “{ours}” were “{theirs}”."


def _kept(shift: int) -> slice:
    """Return the part of an axis that a shift still covers."""
    return slice(shift, None) if shift >= 0 else slice(shift)


def _places(wrong: Array, outermost: str) -> str | None:
    """Describe where the wrong cells lie. `outermost` names the first of four axes."""
    if np.count_nonzero(wrong) == 1:
        return "Only one cell is wrong."
    names = (outermost, "channel", "row", "column")[-wrong.ndim :]
    for axis, name in enumerate(names):
        hit = np.flatnonzero(wrong.any(axis=tuple(other for other in range(wrong.ndim) if other != axis)))
        if len(hit) == 1 < wrong.shape[axis]:
            return f"Only {name} {hit[0]} is wrong."
    plane = np.asarray(wrong.reshape(-1, *wrong.shape[-2:]).any(axis=0))
    for width in range(1, min((min(plane.shape) + 1) // 2, 32)):
        if not plane[width:-width, width:-width].any():
            return f"Only the border is wrong, to a depth of {width}: look at the padding and the loops' limits."
    if not plane[0, 0] and np.count_nonzero(plane) == plane.size - 1:
        return "Only the first window is right: look at how the window moves, and whether the sum is reset."
    return None
