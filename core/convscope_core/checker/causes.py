"""Weighing the causes of a function's smallest failure against its answers on all the other cases."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from convscope_core.checker.calling import Trial
from convscope_core.checker.cases import Case
from convscope_core.checker.diagnosis import GRADIENTS, Comparison, Diagnosis, combined, explained
from convscope_core.checker.mistakes.entry import Mistake
from convscope_core.checker.patterns import describe, other_kernel
from convscope_core.checker.search import Hypothesis, Search

SWAPPED = "The gradients are returned in the wrong order. Return (dx, dk) or (dx, dk, db)."
ENOUGH_FAILURES = 3
"""A cause that fits none of so many other failures is taken for chance."""


def confirmed_diagnosis(smallest: Trial, trials: list[Trial]) -> Diagnosis:
    """Of the causes that fit the smallest case, keep those that also fit the most other cases."""
    if _swaps_gradients(smallest):
        return replace(smallest.comparisons[0].verdict, causes=(SWAPPED,), pattern=SWAPPED)
    return combined([_confirmed(smallest, index, trials) for index in range(len(smallest.comparisons))])


def _swaps_gradients(trial: Trial) -> bool:
    if len(trial.comparisons) < 2:
        return False
    dx, dk = trial.comparisons[:2]
    first_as_dk = Comparison(dk.problem, trial.order.our_kernel(dx.given))
    return first_as_dk.verdict.correct and dk.given.size == dx.problem.expected.size


def _confirmed(smallest: Trial, index: int, trials: list[Trial]) -> Diagnosis:
    """Return the diagnosis of one of the arrays that the function returns."""
    comparison = smallest.comparisons[index]
    diagnosis = comparison.diagnosis
    if not diagnosis.hypotheses:
        return diagnosis
    peers = [trial for trial in trials if len(trial.comparisons) > index]
    searches = [_search_for(trial.comparisons[index]) for trial in peers]
    scores = {hypothesis: _score(hypothesis, searches) for hypothesis in diagnosis.hypotheses}
    best = [hypothesis for hypothesis, score in scores.items() if score == max(scores.values())]
    failures = [
        search
        for trial, search in zip(peers, searches, strict=True)
        if trial.case.x.shape != smallest.case.x.shape and not trial.comparisons[index].verdict.correct
    ]
    if not _is_coincidence(best[0], failures):
        return explained(diagnosis, best)
    pattern = describe(comparison.problem, diagnosis.answer, diagnosis.wrong, comparison.allowed.usual)
    return replace(explained(diagnosis, []), pattern=pattern)


@np.errstate(all="ignore")
def _is_coincidence(hypothesis: Hypothesis, failures: list[Search]) -> bool:
    """Say whether a cause fits by chance. A real one shows on other sizes too, if only together with another."""
    if len(failures) < ENOUGH_FAILURES or _score(hypothesis, failures):
        return False
    return not any(search.with_one_more(hypothesis) for search in failures[:ENOUGH_FAILURES])


def weights_in_effect(failed: list[Trial]) -> list[str]:
    """Return a note on the weights that the function applies, from the first case large enough to solve for them."""
    for trial in failed:
        for comparison in trial.comparisons:
            if found := other_kernel(comparison.problem, comparison.answer, comparison.allowed.usual):
                return [f"A clue from {trial.case}. {found}"]
    return []


def further_causes(diagnosis: Diagnosis | None, trials: list[Trial]) -> Iterator[str]:
    """Name the mistakes that hide behind those of the smallest case."""
    diagnosed = {part.gradient: part for part in (diagnosis, *diagnosis.others)} if diagnosis else {}
    answers = [(trial.case, comparison) for trial in trials for comparison in trial.comparisons]
    for gradient in dict.fromkeys(comparison.gradient for _, comparison in answers):
        known = diagnosed[gradient].hypotheses if gradient in diagnosed else ((),)
        if not known:
            continue
        searches = [(case, _search_for(comparison)) for case, comparison in answers if comparison.gradient == gradient]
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


def _search_for(comparison: Comparison) -> Search:
    return Search(comparison.problem, comparison.answer, comparison.allowed)


@np.errstate(all="ignore")
def _score(hypothesis: Hypothesis, searches: list[Search]) -> int:
    """Count the answers that a hypothesis reproduces."""
    return sum(search.reproduces(hypothesis) for search in searches)
