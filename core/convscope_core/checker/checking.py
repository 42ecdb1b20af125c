"""Running a function on a suite of cases, and reporting the smallest that it fails."""

import itertools
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from convscope_core.checker.calling import Subject, Trial, Watch
from convscope_core.checker.cases import Case
from convscope_core.checker.comparing import fitted
from convscope_core.checker.diagnosis import GRADIENTS, Diagnosis, combined, compare, explained
from convscope_core.checker.mistakes import Mistake
from convscope_core.checker.pasting import pasteable_test
from convscope_core.checker.patterns import describe, other_kernel
from convscope_core.checker.problems import Problem
from convscope_core.checker.search import Hypothesis, Search
from convscope_core.checker.signatures import Function, name_of
from convscope_core.checker.styles import CHECKED_OPS
from convscope_core.checker.suite import Suite
from convscope_core.checker.tolerances import tolerance
from convscope_core.ops.arguments import AnyPadding, as_padding, one_of
from convscope_core.ops.op import check_sliding
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

SWAPPED = "The gradients are returned in the wrong order. Return (dx, dk) or (dx, dk, db)."
MOST_PADDING = 16
ENOUGH_FAILURES = 3


@dataclass(frozen=True, eq=False)
class CheckReport:
    name: str
    covered: tuple[str, ...]
    notes: tuple[str, ...]
    """Limits of the function, and valid choices that it makes."""
    case: Case | None = None
    """The smallest case that fails."""
    diagnosis: Diagnosis | None = None
    error: str | None = None
    """What stopped the function, if it gave no answer."""
    hint: str | None = None
    """What that error usually means."""
    further: tuple[str, ...] = ()
    """Mistakes that only a larger case brings out."""
    convention: str | None = None
    test: str | None = field(default=None, repr=False)

    @property
    def correct(self) -> bool:
        return self.case is None

    @property
    def first_mismatch(self) -> tuple[int, ...] | None:
        return self.diagnosis.first_mismatch if self.diagnosis else None

    @property
    def causes(self) -> tuple[str, ...]:
        return (self.diagnosis.causes if self.diagnosis else ()) + self.further

    @property
    def pattern(self) -> str | None:
        return self.diagnosis.pattern if self.diagnosis else None

    @property
    def doubt(self) -> str | None:
        return self.diagnosis.doubt if self.diagnosis else None

    @property
    def expected(self) -> Array | None:
        return self.diagnosis.expected if self.diagnosis else None

    @property
    def wrong(self) -> Array | None:
        return self.diagnosis.wrong if self.diagnosis else None

    def __str__(self) -> str:
        verdict = f"{self.name} passes."
        if self.case:
            verdict = f"{self.name} fails. The smallest failing case is {self.case}.\n{self.error or self.diagnosis}"
        coverage = "\n".join([f"Covered: {'; '.join(self.covered)}.", *self.notes])
        test = self.test and f"A test to paste:\n\n{self.test.rstrip()}"
        return "\n\n".join(filter(None, (self.convention, verdict, self.hint, *self.further, coverage, test)))


def check(
    function: Function,
    *,
    op: str = "conv2d",
    style: str | None = None,
    forward: Function | None = None,
    flip: bool = False,
    padding: AnyPadding | None = None,
    watch: Watch = nullcontext,
) -> CheckReport:
    """Run `function` on small cases, and report the smallest that it gets wrong and why.

    `style` is "plain", "cs231n" or "deeplearning-ai"; by default the signature decides. `forward` makes the cache
    of a backward function. `flip` and `padding` say what the assignment asks for, where the signature does not.
    """
    subject = Subject(function, one_of(op, CHECKED_OPS, "op"), style, forward, watch)
    if flip and subject.pools:
        raise InputError("Pooling has no kernel to flip.")
    if padding is not None:
        check_sliding((1, 1), sides := as_padding(padding), (1, 1))
        if not isinstance(sides, str) and np.max(sides) > (1 if subject.pools else MOST_PADDING):
            raise InputError(f"A check's cases are small: its padding is at most {MOST_PADDING}, or 1 for pooling.")
    suite = Suite(subject, flip, padding)
    suite.run(suite.probes())
    report = CheckReport(name_of(function), _covered(subject, suite.passed + suite.failed), tuple(suite.notes.values()))
    if not suite.failed:
        return report

    smallest = suite.failed[0]
    trials = suite.passed + suite.failed
    diagnosis = None if smallest.error else _diagnosis(smallest, trials)
    if diagnosis and not diagnosis.causes:
        report = replace(report, notes=(*_weights_in_effect(suite.failed[1:]), *report.notes))
    # A slip that raises on one size may broadcast on another, and then look like some other mistake.
    further = () if smallest.hint else tuple(_further(diagnosis, trials))
    return replace(
        report, case=smallest.case, diagnosis=diagnosis, error=smallest.error, hint=smallest.hint,
        further=further, convention=_convention(suite, smallest),
        test=pasteable_test(subject, smallest),
    )  # fmt: skip


def _diagnosis(smallest: Trial, trials: list[Trial]) -> Diagnosis:
    """Of the causes that fit the smallest case, keep those that also fit the most other cases."""
    if len(smallest.parts) > 1:
        (dx, first, _), (dk, second, _) = smallest.parts[:2]
        if compare(dk, smallest.order.our_kernel(first)).correct and second.size == dx.expected.size:
            return replace(smallest.compared[0], causes=(SWAPPED,), pattern=SWAPPED)
    parts = []
    for index, part in enumerate(smallest.examined):
        if part.hypotheses:
            peers = [trial for trial in trials if len(trial.parts) > index]
            searches = [_search_for(*trial.parts[index][:2]) for trial in peers]
            scores = [_score(hypothesis, searches) for hypothesis in part.hypotheses]
            part = explained(part, [e for e, n in zip(part.hypotheses, scores, strict=True) if n == max(scores)])
            failures = [
                search
                for trial, search in zip(peers, searches, strict=True)
                if trial.case.x.shape != smallest.case.x.shape and not trial.compared[index].correct
            ]
            if _is_coincidence(part.hypotheses[0], failures):
                problem = smallest.parts[index][0]
                pattern = describe(problem, part.answer, part.wrong, tolerance(problem, part.answer).usual)
                part = replace(explained(part, []), pattern=pattern)
        parts.append(part)
    return combined(parts)


@np.errstate(all="ignore")
def _is_coincidence(hypothesis: Hypothesis, failures: list[Search]) -> bool:
    """A few cells can fit by chance. A real mistake shows on other sizes too, if only together with another."""
    if len(failures) < ENOUGH_FAILURES or _score(hypothesis, failures):
        return False
    return not any(search.with_one_more(hypothesis) for search in failures[:ENOUGH_FAILURES])


def _weights_in_effect(failed: list[Trial]) -> list[str]:
    """The smallest case has too few outputs to solve for the weights, so a larger one is asked."""
    for trial in failed:
        for problem, answer, _ in trial.parts:
            given = fitted(answer, problem.expected.shape)
            if found := other_kernel(problem, given, tolerance(problem, given).usual):
                return [f"A clue from {trial.case}. {found}"]
    return []


def _further(diagnosis: Diagnosis | None, trials: list[Trial]) -> Iterator[str]:
    """Name the mistakes that hide behind those of the smallest case."""
    diagnosed = {part.gradient: part for part in (diagnosis, *diagnosis.others)} if diagnosis else {}
    answers = [(trial.case, part) for trial in trials for part in trial.parts]
    for gradient in dict.fromkeys(part[2] for _, part in answers):
        known = diagnosed[gradient].hypotheses if gradient in diagnosed else ((),)
        if not known:
            continue
        searches = [(case, _search_for(*part[:2])) for case, part in answers if part[2] == gradient]
        for case, mistake in _hidden(known[0], searches):
            subject = f"{GRADIENTS[gradient]} is also wrong" if gradient else "It also fails"
            yield f"{subject} on {case}. {mistake.message}"


@np.errstate(all="ignore")
def _hidden(known: Hypothesis, searches: list[tuple[Case, Search]]) -> Iterator[tuple[Case, Mistake]]:
    """Add a mistake for each case that the known ones do not reproduce, if that spoils no case which they do."""
    for case, search in searches:
        if search.reproduces(known):
            continue
        if len(known) == 1 and any(alone.name == known[0].name for (alone,) in search.with_one_more(())):
            # Another variant of the same mistake is nothing new.
            continue
        # Mistakes such as truncation show for one type of input only.
        peers = [other for its_case, other in searches if its_case.x.dtype == case.x.dtype]
        settled = [peer for peer in peers if peer.reproduces(known)]
        fitting = [found for found in search.with_one_more(known) if _score(found, settled) == len(settled)]
        if not fitting:
            return
        best = max(fitting, key=partial(_score, searches=peers))
        yield case, next(mistake for mistake in best if mistake not in known)
        known = best


def _search_for(problem: Problem, answer: Array) -> Search:
    answer = fitted(answer, problem.expected.shape)
    return Search(problem, answer, tolerance(problem, answer))


@np.errstate(all="ignore")
def _score(hypothesis: Hypothesis, searches: list[Search]) -> int:
    return sum(search.reproduces(hypothesis) for search in searches)


def _convention(asked: Suite, smallest: Trial) -> str | None:
    """Say so if the function is right for an assignment with other conventions."""
    subject = asked.subject
    if subject.pools:
        return None
    paddings: list[Any] = [asked.padding or "valid"]
    if not subject.signature.takes("padding"):
        paddings += [name for name in ("valid", "same", "full") if name not in paddings]
    for padding, flip in list(itertools.product(paddings, (asked.flip, not asked.flip)))[1:]:
        suite = Suite(subject, flip, padding)
        suite.run([smallest], keep_going=False)
        if suite.failed or not suite.passed:
            continue
        words, flags = [], []
        if flip != asked.flip:
            words.append("a flipped kernel" if flip else "a kernel that is not flipped")
            flags.append("with --flip (flip=True)" if flip else "without --flip")
        if padding != paddings[0]:
            words.append(f"“{padding}” padding")
            flags.append(f'with --padding {padding} (padding="{padding}")')
        return (
            f"{name_of(subject.function)} is right for {' and '.join(words)}. "
            f"If your assignment asks for that, check it {' and '.join(flags)}."
        )
    return None


def _covered(subject: Subject, trials: list[Trial]) -> tuple[str, ...]:
    def listed(values: Any) -> str:
        return ", ".join(sorted({str(value) for value in values}))

    specs, cases = [trial.spec for trial in trials], [trial.case for trial in trials]
    covered = [f"{len(trials)} cases", *dict.fromkeys(trial.order.text(subject.pools) for trial in trials)]
    covered.append(f"{'window' if subject.pools else 'kernel'} " + listed("{}×{}".format(*r.size) for r in specs))
    for option in ("stride", "padding"):
        fixed = "" if subject.signature.takes(option) else " (it has no such parameter)"
        covered.append(f"{option} {listed(case.options[option] for case in cases)}{fixed}")
    if not subject.pools:
        covered.append("bias" if any(spec.bias for spec in specs) else "no bias")
    covered += ["dilation"] * any(spec.dilation > 1 for spec in specs)
    return (*covered, f"{listed(case.x.dtype for case in cases)} input")
