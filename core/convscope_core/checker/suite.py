"""Which layouts and cases a function is held to, and which of its failures are only limits of its design."""

import itertools
import sys
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from convscope_core.checker import introspection
from convscope_core.checker.calling import Subject, Trial
from convscope_core.checker.cases import CONV_CASES, CONV_PROBE, POOL_CASES, POOL_PROBE, AxisOrder, CaseSpec
from convscope_core.checker.signatures import DIALECTS, Dialect
from convscope_core.ops.arguments import as_pair
from convscope_core.util.errors import InputError

LAYOUT_MISTAKES = {"channels summed", "channels not summed", "channels last"}
"""Mistakes that also describe a right function that was given a layout it was not written for."""


class _Fit(IntEnum):
    """How near a trial came to the right answer."""

    RAISED = 0
    RAN = 1
    SHAPED = 2
    EXPLAINED = 3
    RIGHT = 4


@dataclass
class Suite:
    """Runs a function on the cases that its signature can express, and sorts the trials into passed and failed."""

    subject: Subject
    flip: bool
    padding: Any
    """What the assignment asks for, where the signature does not say."""
    passed: list[Trial] = field(default_factory=list)
    failed: list[Trial] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)
    """Remarks for the report, by topic, so that each is made once."""

    def run(self, probes: list[Trial], *, keep_going: bool = True) -> None:
        """Run every case in the layout of each probe. Without `keep_going`, stop at the first failure."""
        for probe in probes:
            for spec in self._specs(probe.order, probe.dialect):
                trial = self.subject.run(spec, probe.order, probe.dialect, self.flip)
                if trial.mutated:
                    self.notes["mutates"] = "It changes an array that it is given. Work on a copy."
                if trial.passed:
                    self.passed.append(trial)
                elif limit := self._limit(trial):
                    self.notes.setdefault(*limit)
                else:
                    self.failed.append(trial)
                    if not keep_going:
                        return

    def probes(self) -> list[Trial]:
        """Return a trial in each layout that the function is meant to take, the simplest first."""
        dialects = [d for d in DIALECTS if d.container != "tensor" or "torch" in sys.modules]
        probe = POOL_PROBE if self.subject.pools else CONV_PROBE
        best: list[Trial] = []
        for padding, dialect in itertools.product((0, 1), dialects):
            if not (spec := self._adapted(replace(probe, padding=padding, bias=not self.subject.pools), dialect)):
                continue
            trials = [self.subject.run(spec, order, dialect, self.flip) for order in self.subject.orders]
            if not best or _promise(trials) > _promise(best):
                best = trials
            # The word for an average cannot be told from a wrong answer, so all of them are tried.
            if any(trial.passed if self.subject.signature.takes("mode") else trial.well_shaped for trial in best):
                break
        return self._meant(best)

    def _meant(self, trials: list[Trial]) -> list[Trial]:
        """Of the probes in every layout, return those in the layouts that the function seems written for."""
        simplest = trials[0]
        handles_ranks = introspection.handles_ranks(self.subject.signature.words)
        if simplest.order == AxisOrder("hw") and not simplest.passed and _fit(simplest) >= _Fit.SHAPED:
            return [simplest]
        families = [list(group) for _, group in itertools.groupby(trials, lambda trial: trial.order.ranks)]
        bests = [next((t for t in family if t.passed), None) or max(family, key=_fit) for family in families]
        if simplest.hint and max(map(_fit, trials)) < _Fit.SHAPED:
            # It got as far as a usual slip. Where that does not raise, it broadcasts by accident.
            return [simplest]
        if not any(trial.passed for trial in bests):
            return [max(trials, key=lambda trial: (_fit(trial), trial.progress))]
        # Code that never asks how many axes it has takes other layouts only by accident.
        meant = [t for t in bests if (t.passed or _fit(t) >= _Fit.SHAPED) and handles_ranks]
        meant = meant or [next(trial for trial in bests if trial.passed)]
        crashes = [trial for trial in trials[1:] if trial.raised and not trial.refused]
        if len(crashes) == len(trials[1:]) > 0 and introspection.branches_on_rank(self.subject.signature.words):
            # It has a branch for channels, and no layout gets through it.
            meant.append(max(crashes, key=lambda trial: trial.progress))
        for trial in bests:
            if trial not in meant and trial.well_shaped and not trial.passed:
                self.notes["layout"] = (
                    f"Given {trial.order.text(self.subject.pools)} it returns wrong values. "
                    "It does not seem written for that, so this was not counted."
                )
        return meant

    def _specs(self, order: AxisOrder, dialect: Dialect) -> list[CaseSpec]:
        adapted = (self._adapted(spec, dialect) for spec in (POOL_CASES if self.subject.pools else CONV_CASES))
        # Without a filter or batch axis, other counts would only repeat a case or trouble code for RGB.
        layered = "o" in order.kernel or "n" in order.x
        return list(dict.fromkeys(spec if layered else replace(spec, counts=(1, 3, 1)) for spec in adapted if spec))

    def _adapted(self, spec: CaseSpec, dialect: Dialect) -> CaseSpec | None:
        """Return the case as far as the signature can express it, or None if it would test nothing."""
        subject = self.subject
        signature = subject.signature
        if not signature.takes("stride"):
            spec = replace(spec, stride=spec.size if subject.pools else (1, 1))
        if signature.names_padding:
            spec = replace(spec, padding="same" if spec.padding else 0)
        elif not signature.takes("padding"):
            spec = replace(spec, padding=self.padding or 0)
        spec = replace(spec, bias=spec.bias and signature.takes("bias"))
        unsuited = self._is_unsuited(spec, dialect)
        try:
            window = spec.window(spec.padding)
            # With a stride, "same" has two meanings: only cases on which they agree are fair.
            unsuited |= spec.padding == "same" and window != spec.window("same-tf")
        except InputError:
            return None
        padding_only = subject.pools and any(max(axis.before, axis.after) >= axis.taps for axis in window.axes)
        return None if unsuited or padding_only else spec

    def _is_unsuited(self, spec: CaseSpec, dialect: Dialect) -> bool:
        """Say whether the signature cannot be passed this case, or the function would never meet it."""
        subject = self.subject
        signature = subject.signature
        pairs = {"stride": spec.stride, "size": spec.size if subject.pools else (1, 1)}
        if signature.takes("padding") and not signature.names_padding:
            pairs["padding"] = as_pair(spec.padding, "padding")
        uneven = (role for role, (down, across) in pairs.items() if down != across)
        is_square = spec.size[0] == spec.size[1]
        return (
            any(signature.takes(role) and not signature.takes_pair(role, dialect) for role in uneven)
            or (subject.pools and not signature.takes("size") and spec.size != (2, 2))
            or (not subject.pools and signature.takes("size") and not is_square)
            or (subject.style == "deeplearning-ai" and not is_square)
            or (spec.dilation > 1 and not signature.takes("dilation"))
            # A layer inside a network only ever meets floats.
            or ("int" in spec.values and (subject.style != "plain" or subject.op.endswith("_backward")))
        )

    def _limit(self, trial: Trial) -> tuple[str, str] | None:
        """Return a key and a note if this failure is a stated limit or a valid choice, and not a fault."""
        subject = self.subject
        if trial.spec.values == "tied" and trial.mistakes == {"ties"}:
            return "ties", trial.causes[0]
        if subject.op.startswith("avg") and trial.spec.padding and trial.mistakes == {"padding not counted"}:
            note = "Its averages leave out the padding, as TensorFlow's do. PyTorch's count it; both are valid."
            return "divisor", note
        if not self.passed:
            return None
        # What it has already done right cannot be what it declines.
        proven = {trait for passed in self.passed for trait in passed.spec.traits}
        for trait in trial.spec.traits:
            if trait not in proven and (trial.refused or self._declines(trait, trial)):
                outcome = trial.error or "It gives another answer there."
                return trait, f"Not covered: it is not written for {trait}. {outcome}"
        overlapping = subject.pools and trial.spec.stride != trial.spec.size
        if trial.refused and (isinstance(trial.raised, NotImplementedError) or overlapping):
            return str(trial.error), f"Not covered: it refuses {trial.case}. {trial.error}"
        return None

    def _declines(self, trait: str, trial: Trial) -> bool:
        """Say whether the function's code, or its error, shows that it is not written for a trait of this case."""
        signature = self.subject.signature
        match trait:
            case "non-square kernels" if kernel := signature.parameter("kernel"):
                return introspection.reads_one_side(signature.function, kernel.name, trial.order.kernel)
            case "even kernels" if not self.subject.pools:
                return introspection.halves(signature.words) or trial.spec.padding == "same"
            case "sizes that the stride does not divide" if self.subject.pools:
                return "reshape" in str(trial.raised)
            case "integer input":
                return trial.raised is not None
        return False


def _fit(trial: Trial) -> _Fit:
    if trial.error:
        return _Fit.RAISED
    if trial.passed:
        return _Fit.RIGHT
    if trial.mistakes - LAYOUT_MISTAKES and (trial.well_shaped or not trial.mistakes & LAYOUT_MISTAKES):
        return _Fit.EXPLAINED
    return _Fit.SHAPED if trial.well_shaped else _Fit.RAN


def _promise(trials: list[Trial]) -> tuple[bool, bool, bool]:
    """Rank a dialect by the best of its trials."""
    return max((trial.passed, trial.well_shaped, not trial.error) for trial in trials)
