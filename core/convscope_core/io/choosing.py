"""Picking one of the arrays or sheets in a file."""

from collections.abc import Mapping

from convscope_core.util.errors import ChoiceNeeded, InputError


def choose(name: str, noun: str, choices: Mapping[str, str], wanted: str | None) -> str:
    """Return the key that was asked for, or the only one there is."""
    if not choices:
        raise InputError(f"{name} holds no {noun} with numbers in it.")
    if wanted is None and len(choices) == 1:
        return next(iter(choices))
    if wanted is not None and wanted in choices:
        return wanted
    problem = f"holds {len(choices)} {noun}s" if wanted is None else f"has no {noun} of numbers named “{wanted}”"
    raise ChoiceNeeded(f"{name} {problem}.", "array", {key: f"“{key}”: {what}" for key, what in choices.items()})
