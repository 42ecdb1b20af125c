"""Comparing someone's array with the right one, and naming the cause of any difference."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convscope_core.checker.comparing import differing, first_true, fitted
from convscope_core.checker.mistakes import Mistake
from convscope_core.checker.patterns import describe
from convscope_core.checker.problems import Problem, problems_for
from convscope_core.checker.search import Hypothesis, Search, message
from convscope_core.checker.tolerances import FLOAT32, FLOAT64, Tolerance, is_rounding, shows_float32, tolerance
from convscope_core.ops.arguments import as_array, one_of
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text

GRADIENTS = {"input": "∂L/∂X", "kernel": "∂L/∂K", "bias": "∂L/∂B"}
MOST_CAUSES = 5
LOST_IN_FLOAT32 = Mistake(
    "float32",
    "",
    "It was computed in float32, which keeps about 7 digits: too few for such fine detail on such large values. "
    "Compute in float64, or subtract the data's offset first.",
)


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
    hypotheses: tuple[Hypothesis, ...] = field(default=(), repr=False)
    """The mistakes behind this array's causes."""
    others: tuple["Diagnosis", ...] = field(default=(), repr=False)
    """Further gradients that are wrong."""
    doubt: str | None = None
    """Why the answer cannot be judged, if it is neither shown to be correct nor shown to be wrong."""

    @property
    def summary(self) -> str:
        subject = GRADIENTS.get(self.gradient or "", "The answer")
        if self.first_mismatch is None:
            return f"{subject} is correct."
        if self.doubt:
            return f"{subject} cannot be judged."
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
        lines, found = [self.summary], [message(hypothesis) for hypothesis in self.hypotheses]
        if len(found) > 1:
            lines += ["Several causes fit; each gives exactly this answer:", *(f"- {cause}" for cause in found)]
        elif found:
            lines.append(f"Cause: {found[0]}")
        elif self.doubt:
            lines.append(self.doubt)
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
) -> list[tuple[Problem, Array, str | None]]:  # fmt: skip
    """Return each array of an answer with its problem and, if it is one of a convolution's gradients, its name."""
    asked = problems_for(op, x, kernel, bias, grad_output, options)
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
def compare(problem: Problem, answer: Array, gradient: str | None = None) -> Diagnosis:
    """Say whether and where an answer is wrong, but not why."""
    expected, answer = problem.expected, fitted(answer, problem.expected.shape)
    allowed = tolerance(problem, answer)
    if answer.shape != expected.shape:
        return Diagnosis(False, expected, answer, None, _first_of_misshapen(answer, allowed), gradient=gradient)
    wrong = allowed.exceeded(answer)
    mismatch = first_true(wrong) if wrong.any() else None
    return Diagnosis(mismatch is None, expected, answer, wrong, mismatch, gradient=gradient)


def _first_of_misshapen(answer: Array, allowed: Tolerance) -> tuple[int, ...]:
    """Return the first cell of the right answer that differs or is missing; its last if the answer only has more."""
    shape = allowed.problem.expected.shape
    wrong = np.ones(shape, bool)
    if answer.ndim == len(shape):
        shared = tuple(slice(min(pair)) for pair in zip(answer.shape, shape, strict=True))
        wrong[shared] = allowed.exceeded(answer[shared], shared)
    return first_true(wrong) if wrong.any() else tuple(length - 1 for length in shape)


@np.errstate(all="ignore")
def examine(problem: Problem, answer: Array, gradient: str | None = None) -> Diagnosis:
    found = compare(problem, answer, gradient)
    if found.first_mismatch is None:
        return found
    allowed = _strict_enough(tolerance(problem, found.answer), found)
    search = Search(problem, found.answer, allowed, found.first_mismatch)
    hypotheses = search.hypotheses()
    if blamed := _blamed_on_precision(found, allowed, hypotheses):
        return blamed
    if hypotheses:
        return explained(found, hypotheses)
    pattern = describe(problem, found.answer, found.wrong, allowed.usual)
    if search.gave_up:
        pattern += " The arrays are too large to try every mistake: try a small crop."
    return replace(found, pattern=pattern)


def _blamed_on_precision(found: Diagnosis, allowed: Tolerance, hypotheses: list[Hypothesis]) -> Diagnosis | None:
    """Return the verdict on an answer that rounding could have given, though it has lost too much to be correct."""
    problem, answer = allowed.problem, found.answer
    if found.wrong is None or not is_rounding(allowed, answer, FLOAT32):
        return None
    in_float32 = problem.in_float32()
    is_the_engines = not differing(answer, in_float32, allowed.decimals).any()
    # On large values float32 itself rounds to whole numbers, so that is no sign of a mistake.
    if not is_the_engines and any(not m.name.startswith("rounded") for mistakes in hypotheses for m in mistakes):
        return None
    precision = "float32" if problem.is_narrow else "float64"
    if problem.is_narrow or is_rounding(allowed, answer, FLOAT64):
        remedy = "Subtract the data's offset" + (", or give the input as float64." if problem.is_narrow else ".")
        reason = f"On values this large, {precision} rounds away the detail, so right and wrong code give like answers."
        return replace(found, doubt=f"{reason} {remedy}")
    is_evident = is_the_engines or shows_float32(problem, answer, in_float32)
    return explained(found, [(LOST_IN_FLOAT32,)]) if is_evident else None


def _strict_enough(allowed: Tolerance, found: Diagnosis) -> Tolerance:
    """If only small cells are wrong, the usual tolerance would let every mistake that changes nothing fit."""
    if found.wrong is None:
        return allowed
    worst = np.abs(found.answer[found.wrong] - found.expected[found.wrong]).max()
    return replace(allowed, usual=float(worst) / 2) if worst <= allowed.usual else allowed


def explained(diagnosis: Diagnosis, hypotheses: list[Hypothesis]) -> Diagnosis:
    kept = tuple(hypotheses[:MOST_CAUSES])
    return replace(diagnosis, hypotheses=kept, causes=tuple(map(message, kept)))


def combined(parts: list[Diagnosis]) -> Diagnosis:
    if len(parts) == 1:
        return parts[0]
    wrong = sorted((part for part in parts if not part.correct), key=lambda part: part.doubt is not None)
    if not wrong:
        return replace(parts[0], gradient=None)
    causes = tuple(f"{GRADIENTS[part.gradient or '']}: {cause}" for part in wrong for cause in part.causes)
    return replace(wrong[0], causes=causes, others=tuple(wrong[1:]))
