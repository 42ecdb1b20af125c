"""Telling the training, test and validation splits by their names, and choosing which of them to use."""

import re
from collections.abc import Collection
from typing import TypeVar

from convscope_core.data.readers.raw import RawDataset

_Source = TypeVar("_Source")
_SPLIT_WORD = re.compile(
    r"(?<![a-z])[xy]?(?:(?P<train>train(?:ing)?)|(?P<test>test(?:ing)?|t10k)"
    r"|(?P<val>val(?:id(?:ation)?)?|dev|eval(?:uation)?|holdout))(?:ing|sets?|data|images|labels|[xy])?"
    r"(?:(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))",  # A capital also ends the word, as in trainA.
    re.IGNORECASE,
)
_BESIDE_SPLIT_WORD = re.compile(r"[\W\d_]*(?:[a-z]|sets?|data|images)?")


def split_of(name: str) -> tuple[str | None, str]:
    """Return "train", "test", "val" or None for a name, and the rest of it, which the other splits share."""
    if not (matches := list(_SPLIT_WORD.finditer(name))):
        return None, name.lower()
    match = matches[-1]
    start, end = match.span(match.lastgroup or 0)
    return match.lastgroup, (name[:start] + name[end:]).lower()


def is_split_name(name: str) -> bool:
    """Say whether a name means a split and nothing more, as test_2017 does and test_tube does not."""
    split, rest = split_of(name)
    return bool(split and _BESIDE_SPLIT_WORD.fullmatch(rest))


def in_order_of_use(splits: Collection[str | None]) -> tuple[str | None, list[str]]:
    """Return the split to train on, and those that could be tested on, the best first."""
    training, *others = (split for split in ("train", None, "test", "val") if split in splits)
    return training, [split for split in others if split]


def note_validation(tests: list[str], raw: RawDataset) -> None:
    """Note what becomes of the validation images, given the splits that could be tested on."""
    if len(tests) == 2:
        raw.notes.append("the validation images are not used")
    elif tests == ["val"]:
        raw.notes.append("the validation images are the test set")


def train_and_test(sources: dict[str | None, _Source], raw: RawDataset) -> list[_Source]:
    """Choose what to train on and, if there is more, what to test on."""
    training, tests = in_order_of_use(sources)
    note_validation(tests, raw)
    return [sources[split] for split in (training, *tests[:1])]
