"""Which layouts and cases a function is held to, and which of its failures are only limits of its design."""

import itertools
import sys
from dataclasses import dataclass, field, replace
from typing import Any

from convscope_core.checker import reading
from convscope_core.checker.calling import Subject, Trial
from convscope_core.checker.cases import CONV_LADDER, CONV_PROBE, POOL_LADDER, POOL_PROBE, CaseSpec, Form
from convscope_core.checker.signatures import DIALECTS, Dialect
from convscope_core.ops.arguments import as_pair
from convscope_core.util.errors import InputError

LAYOUT_MISTAKES = {"channels summed", "channels not summed", "channels last"}
"""These also describe a right function that was given a layout it was not written for."""
RAISED, RAN, SHAPED, EXPLAINED, RIGHT = range(5)


@dataclass
class Ladder:
    subject: Subject
    flip: bool
    padding: Any
    """What the assignment asks for, where the signature does not say."""
    passed: list[Trial] = field(default_factory=list)
    failed: list[Trial] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)

    def climb(self, probes: list[Trial], *, to_the_top: bool = True) -> None:
        for probe in probes:
            for rung in self._rungs(probe.form, probe.dialect):
                trial = self.subject.run(rung, probe.form, probe.dialect, self.flip)
                if trial.mutated:
                    self.notes["mutates"] = "It changes an array that it is given. Work on a copy."
                if trial.passed:
                    self.passed.append(trial)
                elif limit := self._limit(trial):
                    self.notes.setdefault(*limit)
                else:
                    self.failed.append(trial)
                    if not to_the_top:
                        return

    def probes(self) -> list[Trial]:
        """Return a trial in each layout that the function is meant to take, the simplest first."""
        dialects = [d for d in DIALECTS if d.container != "tensor" or "torch" in sys.modules]
        probe = POOL_PROBE if self.subject.pools else CONV_PROBE
        best: list[Trial] = []
        for padding, dialect in itertools.product((0, 1), dialects):
            if not (rung := self._adapted(replace(probe, padding=padding, bias=not self.subject.pools), dialect)):
                continue
            trials = [self.subject.run(rung, form, dialect, self.flip) for form in self.subject.forms]
            if not best or _promise(trials) > _promise(best):
                best = trials
            # The word for an average cannot be told from a wrong answer, so all of them are tried.
            if any(trial.passed if self.subject.signature.takes("mode") else trial.well_shaped for trial in best):
                break
        return self._meant(best)

    def _meant(self, trials: list[Trial]) -> list[Trial]:
        simplest, minds_rank = trials[0], reading.minds_rank(self.subject.signature.words)
        if simplest.form == Form("hw") and not simplest.passed and _fit(simplest) >= SHAPED:
            return [simplest]
        families = [list(group) for _, group in itertools.groupby(trials, lambda trial: trial.form.ranks)]
        bests = [next((t for t in family if t.passed), None) or max(family, key=_fit) for family in families]
        if simplest.hint and max(map(_fit, trials)) < SHAPED:
            # It got as far as a usual slip. Where that does not raise, it broadcasts by accident.
            return [simplest]
        if not any(trial.passed for trial in bests):
            return [max(trials, key=lambda trial: (_fit(trial), trial.progress))]
        # Code that never asks how many axes it has takes other layouts only by accident.
        meant = [t for t in bests if (t.passed or _fit(t) >= SHAPED) and minds_rank]
        meant = meant or [next(trial for trial in bests if trial.passed)]
        crashes = [trial for trial in trials[1:] if trial.raised and not trial.refused]
        if len(crashes) == len(trials[1:]) > 0 and reading.branches_on_rank(self.subject.signature.words):
            # It has a branch for channels, and no layout gets through it.
            meant.append(max(crashes, key=lambda trial: trial.progress))
        for trial in bests:
            if trial not in meant and trial.well_shaped and not trial.passed:
                self.notes["layout"] = (
                    f"Given {trial.form.text(self.subject.pools)} it returns wrong values. "
                    "It does not seem written for that, so this was not counted."
                )
        return meant

    def _rungs(self, form: Form, dialect: Dialect) -> list[CaseSpec]:
        adapted = (self._adapted(rung, dialect) for rung in (POOL_LADDER if self.subject.pools else CONV_LADDER))
        # Without a filter or batch axis, other counts would only repeat a case or trouble code for RGB.
        layered = "o" in form.kernel or "n" in form.x
        return list(dict.fromkeys(rung if layered else replace(rung, counts=(1, 3, 1)) for rung in adapted if rung))

    def _adapted(self, rung: CaseSpec, dialect: Dialect) -> CaseSpec | None:
        """Return the rung as far as the signature can express it, or None if it would test nothing."""
        subject, signature = self.subject, self.subject.signature
        if not signature.takes("stride"):
            rung = replace(rung, stride=rung.size if subject.pools else (1, 1))
        if signature.names_padding:
            rung = replace(rung, padding="same" if rung.padding else 0)
        elif not signature.takes("padding"):
            rung = replace(rung, padding=self.padding or 0)
        rung = replace(rung, bias=rung.bias and signature.takes("bias"))
        pairs = {"stride": rung.stride, "size": rung.size if subject.pools else (1, 1)}
        if signature.takes("padding") and not signature.names_padding:
            pairs["padding"] = as_pair(rung.padding, "padding")
        unsuited = (
            any(a != b and signature.takes(r) and not signature.takes_pair(r, dialect) for r, (a, b) in pairs.items())
            or (subject.pools and not signature.takes("size") and rung.size != (2, 2))
            or (not subject.pools and signature.takes("size") and rung.size[0] != rung.size[1])
            or (subject.style == "deeplearning-ai" and rung.size[0] != rung.size[1])
            or (rung.dilation > 1 and not signature.takes("dilation"))
            # A layer inside a network only ever meets floats.
            or ("int" in rung.values and (subject.style != "plain" or subject.op.endswith("_backward")))
        )
        try:
            window = rung.window(rung.padding)
            # With a stride, "same" has two meanings: only cases on which they agree are fair.
            unsuited |= rung.padding == "same" and window != rung.window("same-tf")
        except InputError:
            return None
        padding_only = subject.pools and any(max(axis.before, axis.after) >= axis.taps for axis in window.axes)
        return None if unsuited or padding_only else rung

    def _limit(self, trial: Trial) -> tuple[str, str] | None:
        """Return a key and a note if this failure is a stated limit or a valid choice, and not a fault."""
        subject, signature, traits = self.subject, self.subject.signature, trial.rung.traits
        if trial.rung.values == "tied" and trial.mistakes == {"ties"}:
            return "ties", trial.causes[0]
        if subject.op.startswith("avg") and trial.rung.padding and trial.mistakes == {"padding not counted"}:
            return (
                "divisor",
                "Its averages leave out the padding, as TensorFlow's do. PyTorch's count it; both are valid.",
            )
        if not self.passed:
            return None
        # What it has already done right cannot be what it declines.
        proven = {trait for passed in self.passed for trait in passed.rung.traits}
        kernel = signature.parameter("kernel")
        evidence = {
            "non-square kernels": kernel and reading.reads_one_side(signature.function, kernel.name, trial.form.kernel),
            "even kernels": not subject.pools and (reading.halves(signature.words) or trial.rung.padding == "same"),
            "sizes that the stride does not divide": subject.pools and "reshape" in str(trial.raised),
            "integer input": trial.raised,
        }
        for trait in traits:
            if trait not in proven and (trial.refused or evidence.get(trait)):
                return (
                    trait,
                    f"Not covered: it is not written for {trait}. {trial.error or 'It gives another answer there.'}",
                )
        overlapping = subject.pools and trial.rung.stride != trial.rung.size
        if trial.refused and (isinstance(trial.raised, NotImplementedError) or overlapping):
            return str(trial.error), f"Not covered: it refuses {trial.case}. {trial.error}"
        return None


def _fit(trial: Trial) -> int:
    if trial.error or trial.passed:
        return RAISED if trial.error else RIGHT
    if trial.mistakes - LAYOUT_MISTAKES and (trial.well_shaped or not trial.mistakes & LAYOUT_MISTAKES):
        return EXPLAINED
    return SHAPED if trial.well_shaped else RAN


def _promise(trials: list[Trial]) -> tuple[bool, bool, bool]:
    return max((trial.passed, trial.well_shaped, not trial.error) for trial in trials)
