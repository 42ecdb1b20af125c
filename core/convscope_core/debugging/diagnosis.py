"""Comparing someone's array with the right one, and naming the cause of any difference."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convscope_core.arguments import as_array, one_of
from convscope_core.arrays import Array, shape_text
from convscope_core.debugging.comparing import differing, first_mismatch, first_true, fitted
from convscope_core.debugging.patterns import describe
from convscope_core.debugging.questions import Question, questions
from convscope_core.debugging.suspects import Explanation, Lineup, message
from convscope_core.debugging.tolerances import Tolerance, tolerance
from convscope_core.errors import InputError
from convscope_core.numbers import number_text

GRADIENTS = {"input": "∂L/∂X", "kernel": "∂L/∂K", "bias": "∂L/∂B"}
MOST_CAUSES = 5


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Of several gradients, the fields describe the first that is wrong, and `causes` covers them all."""

    correct: bool
    expected: Array = field(repr=False)
    answer: Array = field(repr=False)
    wrong: Array | None = field(repr=False)
    """The cells that differ, or None if the shapes do."""
    first_mismatch: tuple[int, ...] | None = None
    causes: tuple[str, ...] = ()
    pattern: str | None = None
    """How the answer is wrong, where no cause fits."""
    gradient: str | None = None
    explanations: tuple[Explanation, ...] = field(default=(), repr=False)
    """The mistakes behind this array's causes."""
    others: tuple["Diagnosis", ...] = field(default=(), repr=False)
    """Further gradients that are wrong."""

    @property
    def summary(self) -> str:
        subject = GRADIENTS.get(self.gradient or "", "The answer")
        if self.first_mismatch is None:
            return f"{subject} is correct."
        if self.wrong is None:
            got, right = (shape_text(array.shape) or "one number" for array in (self.answer, self.expected))
            return f"{subject} has the wrong shape: it is {got}, and should be {right}."
        values = [float(array[self.first_mismatch]) for array in (self.answer, self.expected)]
        digits = next((n for n in range(5, 18) if number_text(values[0], n) != number_text(values[1], n)), 5)
        got, right = (number_text(value, digits) for value in values)
        if self.wrong.size == 1:
            return f"{subject} is {got}, and should be {right}."
        return (
            f"{subject} is wrong in {np.count_nonzero(self.wrong):,} of {self.wrong.size:,} cells. "
            f"The first is {list(self.first_mismatch)}: it is {got}, and should be {right}."
        )

    def __str__(self) -> str:
        lines, found = [self.summary], [message(explanation) for explanation in self.explanations]
        if len(found) > 1:
            lines += ["Several causes fit; each gives exactly this answer:", *(f"- {cause}" for cause in found)]
        elif found:
            lines.append(f"Cause: {found[0]}")
        elif self.pattern:
            lines.append(f"No known mistake gives this answer. {self.pattern}")
        return "\n".join([*lines, *map(str, self.others)])


def diagnose(
    x: Any,
    kernel: Any,
    answer: Any,
    bias: Any = None,
    *,
    op: str = "conv2d",
    grad_output: Any = None,
    gradient: str | None = None,
    **options: Any,
) -> Diagnosis:
    """Compare `answer` with what `op` gives, and name the known mistakes that reproduce it.

    `options` are those of `op`. For pooling, `kernel` is the size. For "conv2d_backward", `answer` is (dx, dk) or
    (dx, dk, db), or the one array that `gradient` names: "input", "kernel" or "bias".
    """
    return combined([examine(*part) for part in paired(op, x, kernel, answer, bias, grad_output, gradient, options)])


def paired(
    op: str, x: Any, kernel: Any, answer: Any, bias: Any, grad_output: Any, gradient: str | None,
    options: dict[str, Any],
) -> list[tuple[Question, Array, str | None]]:  # fmt: skip
    """Return each array of an answer with its question and, if it is one of a convolution's gradients, its name."""
    asked = questions(op, x, kernel, bias, grad_output, options)
    if len(asked) == 1:
        if gradient is not None and not (gradient == "input" and op.endswith("backward")):
            raise InputError(f'gradient={gradient!r} is for op="conv2d_backward".')
        return [(asked[0], _as_answer(answer), None)]
    if gradient is not None:
        answers = {one_of(gradient, list(GRADIENTS), "gradient"): answer}
    elif isinstance(answer, tuple | list) and len(answer) in (2, 3) and _as_answer(answer[0]).ndim > 1:
        answers = dict(zip(GRADIENTS, answer[:2] if answer[-1] is None else answer, strict=False))
    else:
        raise InputError('answer must be (dx, dk) or (dx, dk, db). For one array, say which: gradient="input".')
    by_name = dict(zip(GRADIENTS, asked, strict=True))
    return [(by_name[name], _as_answer(value), name) for name, value in answers.items()]


def _as_answer(value: Any) -> Array:
    """An empty array is a wrong answer, not bad input."""
    return value if isinstance(value, np.ndarray) and value.size == 0 else as_array(value, "answer")


@np.errstate(all="ignore")
def compare(question: Question, answer: Array, gradient: str | None = None) -> Diagnosis:
    """Say whether and where an answer is wrong, but not why."""
    expected, answer = question.expected, fitted(answer, question.expected.shape)
    allowed = tolerance(question, answer).cells
    if answer.shape != expected.shape:
        return Diagnosis(False, expected, answer, None, first_mismatch(answer, expected, allowed), gradient=gradient)
    wrong = differing(answer, expected, allowed)
    mismatch = first_true(wrong) if wrong.any() else None
    return Diagnosis(mismatch is None, expected, answer, wrong, mismatch, gradient=gradient)


@np.errstate(all="ignore")
def examine(question: Question, answer: Array, gradient: str | None = None) -> Diagnosis:
    found = compare(question, answer, gradient)
    if found.first_mismatch is None:
        return found
    allowed = _strict_enough(tolerance(question, found.answer), found)
    lineup = Lineup(question, found.answer, allowed, found.first_mismatch)
    if explanations := lineup.explanations():
        return explained(found, explanations)
    pattern = describe(question, found.answer, found.wrong, allowed.usual)
    if lineup.gave_up:
        pattern += " The arrays are too large to try every mistake: try a small crop."
    return replace(found, pattern=pattern)


def _strict_enough(allowed: Tolerance, found: Diagnosis) -> Tolerance:
    """If only small cells are wrong, the usual tolerance would let every mistake that changes nothing fit."""
    if found.wrong is None:
        return allowed
    worst = np.abs(found.answer[found.wrong] - found.expected[found.wrong]).max()
    return replace(allowed, usual=float(worst) / 2) if worst <= allowed.usual else allowed


def explained(diagnosis: Diagnosis, explanations: list[Explanation]) -> Diagnosis:
    kept = tuple(explanations[:MOST_CAUSES])
    return replace(diagnosis, explanations=kept, causes=tuple(map(message, kept)))


def combined(parts: list[Diagnosis]) -> Diagnosis:
    if len(parts) == 1:
        return parts[0]
    wrong = [part for part in parts if not part.correct]
    if not wrong:
        return replace(parts[0], gradient=None)
    causes = tuple(f"{GRADIENTS[part.gradient or '']}: {cause}" for part in wrong for cause in part.causes)
    return replace(wrong[0], causes=causes, others=tuple(wrong[1:]))
