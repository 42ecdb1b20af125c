"""Running a function on a suite of cases, and reporting the smallest that it fails."""

import itertools
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from convscope_core.checker.calling import Subject, Trial, Watch
from convscope_core.checker.causes import confirmed_diagnosis, further_causes, weights_in_effect
from convscope_core.checker.pasting import pasteable_test
from convscope_core.checker.report import CheckReport
from convscope_core.checker.signatures import Function, name_of
from convscope_core.checker.styles import CHECKED_OPS
from convscope_core.checker.suite import Suite
from convscope_core.ops.arguments import AnyPadding, as_padding, one_of
from convscope_core.ops.geometry import check_sliding
from convscope_core.util.errors import InputError

MOST_PADDING = 16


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
        sides = as_padding(padding)
        check_sliding((1, 1), sides, (1, 1))
        if not isinstance(sides, str) and np.max(sides) > (1 if subject.pools else MOST_PADDING):
            raise InputError(f"A check's cases are small: its padding is at most {MOST_PADDING}, or 1 for pooling.")
    suite = Suite(subject, flip, padding)
    suite.run(suite.probes())
    trials = suite.passed + suite.failed
    report = CheckReport(name_of(function), _covered(subject, trials), tuple(suite.notes.values()))
    if not suite.failed:
        return report

    smallest = suite.failed[0]
    diagnosis = None if smallest.error else confirmed_diagnosis(smallest, trials)
    if diagnosis and not diagnosis.causes:
        report = replace(report, notes=(*weights_in_effect(suite.failed[1:]), *report.notes))
    # A slip that raises on one size may broadcast on another, and then look like some other mistake.
    further = () if smallest.hint else tuple(further_causes(diagnosis, trials))
    return replace(
        report,
        case=smallest.case,
        diagnosis=diagnosis,
        error=smallest.error,
        hint=smallest.hint,
        further=further,
        convention=_convention(suite, smallest),
        test=pasteable_test(subject, smallest),
    )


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
        words = []
        flags = []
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
    """Return a phrase for each thing that the trials varied."""

    def listed(values: Any) -> str:
        return ", ".join(sorted({str(value) for value in values}))

    specs = [trial.spec for trial in trials]
    cases = [trial.case for trial in trials]
    covered = [f"{len(trials)} cases", *dict.fromkeys(trial.order.text(subject.pools) for trial in trials)]
    sizes = listed("{}×{}".format(*spec.size) for spec in specs)
    covered.append(f"window {sizes}" if subject.pools else f"kernel {sizes}")
    for option in ("stride", "padding"):
        fixed = "" if subject.signature.takes(option) else " (it has no such parameter)"
        covered.append(f"{option} {listed(case.options[option] for case in cases)}{fixed}")
    if not subject.pools:
        covered.append("bias" if any(spec.bias for spec in specs) else "no bias")
    if any(spec.dilation > 1 for spec in specs):
        covered.append("dilation")
    return (*covered, f"{listed(case.x.dtype for case in cases)} input")
