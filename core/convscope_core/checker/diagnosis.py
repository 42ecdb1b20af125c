"""Comparing someone's array with the right one, and naming the cause of any difference."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from convscope_core.checker.comparing import differing, first_true, fitted
from convscope_core.checker.mistakes.entry import Mistake
from convscope_core.checker.patterns import describe
from convscope_core.checker.problems import Call, Problem, problems_for
from convscope_core.checker.search import Hypothesis, Search, message
from convscope_core.checker.tolerances import FLOAT32, FLOAT64, Tolerance, is_rounding, shows_float32, tolerance
from convscope_core.ops.arguments import as_array, one_of
from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.caching import cached_property
from convscope_core.util.errors import InputError
from convscope_core.util.numbers import number_text

GRADIENTS = {"input": "∂L/∂X", "kernel": "∂L/∂K", "bias": "∂L/∂B"}
MOST_CAUSES = 5
LOST_IN_FLOAT32 = Mistake(
    name="float32",
    quantities="",
    message=(
        "It was computed in float32, which keeps about 7 digits: too few for such fine detail on such large values. "
        "Compute in float64, or subtract the data's offset first."
    ),
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """The verdict on an answer, and the causes if it is wrong.

    Of several gradients, the fields describe the first that is wrong, and `causes` covers them all.
    """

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
    """Which of a convolution's `GRADIENTS` the answer is."""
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
        lines = [self.summary]
        found = [message(hypothesis) for hypothesis in self.hypotheses]
        if len(found) > 1:
            lines += ["Several causes fit; each gives exactly this answer:", *(f"- {cause}" for cause in found)]
        elif found:
            lines.append(f"Cause: {found[0]}")
        elif self.doubt:
            lines.append(self.doubt)
        elif self.pattern:
            lines.append(f"No known mistake gives this answer. {self.pattern}")
        return "\n".join([*lines, *map(str, self.others)])


@dataclass(frozen=True, eq=False)
class Comparison:
    """One array beside its problem. The verdict is cheap and the diagnosis is not; each is worked out once."""

    problem: Problem
    given: Array
    gradient: str | None = None
    """Which of a convolution's `GRADIENTS` the array is."""

    @cached_property
    def answer(self) -> Array:
        """The given array, with the right answer's axes of length 1."""
        return fitted(self.given, self.problem.expected.shape)

    @cached_property
    def allowed(self) -> Tolerance:
        return tolerance(self.problem, self.answer)

    @cached_property
    @np.errstate(all="ignore")
    def verdict(self) -> Diagnosis:
        """Whether and where the answer is wrong, but not why."""
        expected = self.problem.expected
        if self.answer.shape == expected.shape:
            wrong = self.allowed.exceeded(self.answer)
            mismatch = first_true(wrong) if wrong.any() else None
        else:
            wrong = None
            mismatch = _first_of_misshapen(self.answer, self.allowed)
        return Diagnosis(
            correct=mismatch is None,
            expected=expected,
            answer=self.answer,
            wrong=wrong,
            first_mismatch=mismatch,
            gradient=self.gradient,
        )

    @cached_property
    @np.errstate(all="ignore")
    def diagnosis(self) -> Diagnosis:
        """The verdict, with the causes of a wrong answer or else its pattern."""
        verdict = self.verdict
        if verdict.first_mismatch is None:
            return verdict
        allowed = _strict_enough(self.allowed, verdict)
        search = Search(self.problem, self.answer, allowed, verdict.first_mismatch)
        hypotheses = search.hypotheses()
        if blamed := _blamed_on_precision(verdict, allowed, hypotheses):
            return blamed
        if hypotheses:
            return explained(verdict, hypotheses)
        pattern = describe(self.problem, self.answer, verdict.wrong, allowed.usual)
        if search.gave_up:
            pattern += " The arrays are too large to try every mistake: try a small crop."
        return replace(verdict, pattern=pattern)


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
    call = Call(op=op, x=x, kernel=kernel, bias=bias, grad_output=grad_output, options=options)
    return combined([comparison.diagnosis for comparison in comparisons_for(call, answer, gradient)])


def comparisons_for(call: Call, answer: Any, gradient: str | None = None) -> list[Comparison]:
    """Set each array of an answer beside its problem. `gradient` names the one array of a backward pass."""
    problems = problems_for(call)
    if len(problems) == 1:
        if gradient is not None and not (gradient == "input" and call.op.endswith("backward")):
            raise InputError(f'gradient={gradient!r} is for op="conv2d_backward".')
        return [Comparison(problems[0], _as_answer(answer))]
    if gradient is not None:
        answers = {one_of(gradient, list(GRADIENTS), "gradient"): answer}
    elif isinstance(answer, tuple | list) and len(answer) in (2, 3) and _as_answer(answer[0]).ndim > 1:
        answers = dict(zip(GRADIENTS, answer[:2] if answer[-1] is None else answer, strict=False))
    else:
        raise InputError('answer must be (dx, dk) or (dx, dk, db). For one array, say which: gradient="input".')
    by_name = dict(zip(GRADIENTS, problems, strict=True))
    return [Comparison(by_name[name], _as_answer(value), name) for name, value in answers.items()]


def _as_answer(value: Any) -> Array:
    """Return an answer as an array. An empty one is wrong, but is not bad input."""
    return value if isinstance(value, np.ndarray) and value.size == 0 else as_array(value, "answer")


def _first_of_misshapen(answer: Array, allowed: Tolerance) -> tuple[int, ...]:
    """Return the first cell of the right answer that differs or is missing; its last if the answer only has more."""
    shape = allowed.problem.expected.shape
    wrong = np.ones(shape, bool)
    if answer.ndim == len(shape):
        shared = tuple(slice(min(pair)) for pair in zip(answer.shape, shape, strict=True))
        wrong[shared] = allowed.exceeded(answer[shared], shared)
    return first_true(wrong) if wrong.any() else tuple(length - 1 for length in shape)


def _blamed_on_precision(found: Diagnosis, allowed: Tolerance, hypotheses: list[Hypothesis]) -> Diagnosis | None:
    """Return the verdict on an answer that rounding could have given, though it has lost too much to be correct."""
    problem = allowed.problem
    answer = found.answer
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
    """Narrow the usual tolerance if only small cells are wrong, or every mistake that changes nothing would fit."""
    if found.wrong is None:
        return allowed
    # The first wrong cell usually settles it, which spares a look at all the others.
    if abs(found.answer[found.first_mismatch] - found.expected[found.first_mismatch]) > allowed.usual:
        return allowed
    worst = np.abs(found.answer[found.wrong] - found.expected[found.wrong]).max()
    return replace(allowed, usual=float(worst) / 2) if worst <= allowed.usual else allowed


def explained(diagnosis: Diagnosis, hypotheses: list[Hypothesis]) -> Diagnosis:
    """Return the diagnosis with these hypotheses as its causes."""
    kept = tuple(hypotheses[:MOST_CAUSES])
    return replace(diagnosis, hypotheses=kept, causes=tuple(map(message, kept)))


def combined(parts: list[Diagnosis]) -> Diagnosis:
    """Return one diagnosis for the several gradients of a backward pass."""
    if len(parts) == 1:
        return parts[0]
    wrong = sorted((part for part in parts if not part.correct), key=lambda part: part.doubt is not None)
    if not wrong:
        return replace(parts[0], gradient=None)
    causes = tuple(f"{GRADIENTS[part.gradient or '']}: {cause}" for part in wrong for cause in part.causes)
    return replace(wrong[0], causes=causes, others=tuple(wrong[1:]))
