"""Running a function on a ladder of cases, and reporting the smallest that it fails."""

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
from convscope_core.checker.ladder import Ladder
from convscope_core.checker.mistakes import Mistake
from convscope_core.checker.pasting import pasteable_test
from convscope_core.checker.patterns import describe, other_kernel
from convscope_core.checker.questions import Question
from convscope_core.checker.search import Explanation, Lineup
from convscope_core.checker.signatures import Function, name_of
from convscope_core.checker.styles import CHECKED_OPS
from convscope_core.checker.tolerances import tolerance
from convscope_core.ops.arguments import AnyPadding, as_padding, one_of
from convscope_core.ops.op import check_sliding
from convscope_core.util.arrays import Array
from convscope_core.util.errors import InputError

SWAPPED = "The gradients are returned in the wrong order. Return (dx, dk) or (dx, dk, db)."
MOST_PADDING = 16
WITNESSES = 3


@dataclass(frozen=True, eq=False)
class Report:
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
) -> Report:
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
    ladder = Ladder(subject, flip, padding)
    ladder.climb(ladder.probes())
    report = Report(name_of(function), _covered(subject, ladder.passed + ladder.failed), tuple(ladder.notes.values()))
    if not ladder.failed:
        return report

    smallest = ladder.failed[0]
    trials = ladder.passed + ladder.failed
    diagnosis = None if smallest.error else _diagnosis(smallest, trials)
    if diagnosis and not diagnosis.causes:
        report = replace(report, notes=(*_weights_in_effect(ladder.failed[1:]), *report.notes))
    # A slip that raises on one size may broadcast on another, and then look like some other mistake.
    further = () if smallest.hint else tuple(_further(diagnosis, trials))
    return replace(
        report, case=smallest.case, diagnosis=diagnosis, error=smallest.error, hint=smallest.hint,
        further=further, convention=_convention(ladder, smallest),
        test=pasteable_test(subject, smallest),
    )  # fmt: skip


def _diagnosis(smallest: Trial, trials: list[Trial]) -> Diagnosis:
    """Of the causes that fit the smallest case, keep those that also fit the most other cases."""
    if len(smallest.parts) > 1:
        (dx, first, _), (dk, second, _) = smallest.parts[:2]
        if compare(dk, smallest.form.our_kernel(first)).correct and second.size == dx.expected.size:
            return replace(smallest.compared[0], causes=(SWAPPED,), pattern=SWAPPED)
    parts = []
    for index, part in enumerate(smallest.examined):
        if part.explanations:
            peers = [trial for trial in trials if len(trial.parts) > index]
            lineups = [_lineup(*trial.parts[index][:2]) for trial in peers]
            scores = [_score(explanation, lineups) for explanation in part.explanations]
            part = explained(part, [e for e, n in zip(part.explanations, scores, strict=True) if n == max(scores)])
            witnesses = [
                lineup
                for trial, lineup in zip(peers, lineups, strict=True)
                if trial.case.x.shape != smallest.case.x.shape and not trial.compared[index].correct
            ]
            if _is_coincidence(part.explanations[0], witnesses):
                question = smallest.parts[index][0]
                pattern = describe(question, part.answer, part.wrong, tolerance(question, part.answer).usual)
                part = replace(explained(part, []), pattern=pattern)
        parts.append(part)
    return combined(parts)


@np.errstate(all="ignore")
def _is_coincidence(explanation: Explanation, failures: list[Lineup]) -> bool:
    """A few cells can fit by chance. A real mistake shows on other sizes too, if only together with another."""
    if len(failures) < WITNESSES or _score(explanation, failures):
        return False
    return not any(lineup.with_one_more(explanation) for lineup in failures[:WITNESSES])


def _weights_in_effect(failed: list[Trial]) -> list[str]:
    """The smallest case has too few outputs to solve for the weights, so a larger one is asked."""
    for trial in failed:
        for question, answer, _ in trial.parts:
            given = fitted(answer, question.expected.shape)
            if found := other_kernel(question, given, tolerance(question, given).usual):
                return [f"A clue from {trial.case}. {found}"]
    return []


def _further(diagnosis: Diagnosis | None, trials: list[Trial]) -> Iterator[str]:
    """Name the mistakes that hide behind those of the smallest case."""
    diagnosed = {part.gradient: part for part in (diagnosis, *diagnosis.others)} if diagnosis else {}
    answers = [(trial.case, part) for trial in trials for part in trial.parts]
    for gradient in dict.fromkeys(part[2] for _, part in answers):
        known = diagnosed[gradient].explanations if gradient in diagnosed else ((),)
        if not known:
            continue
        lineups = [(case, _lineup(*part[:2])) for case, part in answers if part[2] == gradient]
        for case, mistake in _hidden(known[0], lineups):
            subject = f"{GRADIENTS[gradient]} is also wrong" if gradient else "It also fails"
            yield f"{subject} on {case}. {mistake.message}"


@np.errstate(all="ignore")
def _hidden(known: Explanation, lineups: list[tuple[Case, Lineup]]) -> Iterator[tuple[Case, Mistake]]:
    """Add a mistake for each case that the known ones do not reproduce, if that spoils no case which they do."""
    for case, lineup in lineups:
        if lineup.reproduces(known):
            continue
        if len(known) == 1 and any(alone.name == known[0].name for (alone,) in lineup.with_one_more(())):
            # Another form of the same mistake is nothing new.
            continue
        # Mistakes such as truncation show for one type of input only.
        peers = [other for its_case, other in lineups if its_case.x.dtype == case.x.dtype]
        settled = [peer for peer in peers if peer.reproduces(known)]
        fitting = [found for found in lineup.with_one_more(known) if _score(found, settled) == len(settled)]
        if not fitting:
            return
        best = max(fitting, key=partial(_score, lineups=peers))
        yield case, next(mistake for mistake in best if mistake not in known)
        known = best


def _lineup(question: Question, answer: Array) -> Lineup:
    answer = fitted(answer, question.expected.shape)
    return Lineup(question, answer, tolerance(question, answer))


@np.errstate(all="ignore")
def _score(explanation: Explanation, lineups: list[Lineup]) -> int:
    return sum(lineup.reproduces(explanation) for lineup in lineups)


def _convention(asked: Ladder, smallest: Trial) -> str | None:
    """Say so if the function is right for an assignment with other conventions."""
    subject = asked.subject
    if subject.pools:
        return None
    paddings: list[Any] = [asked.padding or "valid"]
    if not subject.signature.takes("padding"):
        paddings += [name for name in ("valid", "same", "full") if name not in paddings]
    for padding, flip in list(itertools.product(paddings, (asked.flip, not asked.flip)))[1:]:
        ladder = Ladder(subject, flip, padding)
        ladder.climb([smallest], to_the_top=False)
        if ladder.failed or not ladder.passed:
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

    rungs, cases = [trial.rung for trial in trials], [trial.case for trial in trials]
    covered = [f"{len(trials)} cases", *dict.fromkeys(trial.form.text(subject.pools) for trial in trials)]
    covered.append(f"{'window' if subject.pools else 'kernel'} " + listed("{}×{}".format(*r.size) for r in rungs))
    for option in ("stride", "padding"):
        fixed = "" if subject.signature.takes(option) else " (it has no such parameter)"
        covered.append(f"{option} {listed(case.options[option] for case in cases)}{fixed}")
    if not subject.pools:
        covered.append("bias" if any(rung.bias for rung in rungs) else "no bias")
    covered += ["dilation"] * any(rung.dilation > 1 for rung in rungs)
    return (*covered, f"{listed(case.x.dtype for case in cases)} input")
