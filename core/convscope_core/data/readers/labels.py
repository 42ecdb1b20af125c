"""Telling which column holds the labels, and turning labels of any usual kind into class names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from convscope_core.util.arrays import Array, shape_text
from convscope_core.util.errors import InputError

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_LABEL_HEADING = re.compile(
    r"(?:label|class|target|category)(?:e?s|[-_ ]?(?:id|name))?|y|digit|character", re.IGNORECASE
)
ID_HEADING = re.compile(
    r"|index|idx|row|unnamed: 0|(?:image|img|sample|row)?[-_ ]?id|(?:file|image)[-_ ]?(?:name|path)?|path"
    r"|usage|split|fold|set",
    re.IGNORECASE,
)
"""The headings of columns that name a row or its split, and so hold no classes."""
_MISSING_LABEL = re.compile(r"|\?|nan|#?n/a|null|[-+]?inf(?:inity)?|#[A-Z/0]+[!?]|##+", re.IGNORECASE)


def missing_marks(labels: Iterable[str]) -> set[str]:
    """Return the cells of a column that stand for no label. Among names or symbols, ? is a class like any other."""
    distinct = set(labels)
    marks = set(filter(_MISSING_LABEL.fullmatch, distinct))
    return marks if all(map(_NUMBER.fullmatch, distinct - marks)) else marks - {"?"}


def evident_heading(headings: Collection[str], *, alone: bool) -> str | None:
    """Return the one heading that means a class. With `alone`, any will do that has no rival."""
    familiar = [heading for heading in headings if _LABEL_HEADING.fullmatch(heading)]
    fitting = familiar or (list(headings) if alone else [])
    return fitting[0] if len(fitting) == 1 else None


def first_few(names: list[str]) -> str:
    listed = ", ".join(f"“{name}”" for name in names[:3])
    return f"{listed} and more" if len(names) > 3 else listed


def label_names(labels: Array, count: int) -> Array:
    """Return one string for each of `count` images."""
    if labels.ndim > 1 and labels.size == count:
        labels = labels.ravel()
    elif labels.ndim == 2 and labels.dtype.kind in "biuf":
        if not np.allclose(labels.sum(axis=1), 1, atol=0.01):
            raise InputError(f"The labels are {shape_text(labels.shape)}, but not one-hot: each image has one class.")
        labels = labels.argmax(axis=1)
    if labels.shape != (count,):
        raise InputError(f"There are {count:,} images, but {shape_text(labels.shape) or 1} labels.")
    if labels.dtype.kind == "f" and not (whole := np.isfinite(labels) & (labels == labels.round())).all():
        raise InputError(f"The label {labels[~whole][0]:g} is not a class: labels are whole numbers or names.")
    distinct, places = np.unique(labels, return_inverse=True)
    names = [label.decode(errors="replace") if isinstance(label, bytes) else str(label) for label in distinct.tolist()]
    return np.array(list(map(_plain, names)))[places]


def _plain(name: str) -> str:
    """Make 7 and 7.0 one class, but leave a name such as 007 alone."""
    if not _NUMBER.fullmatch(name) or (name.isascii() and name.isdigit()):
        return name
    value = float(name.replace(",", "."))
    return str(int(value)) if value.is_integer() else name


def folded(name: str) -> str:
    """Return what is left of a name once case and the ways to encode a letter make no difference."""
    return unicodedata.normalize("NFKC", name).casefold()


def spelled_alike(splits: list[Array]) -> list[Array]:
    """Give Cat, cat and CAT their commonest spelling. The letters A and a stay two classes if training has both."""
    usual: dict[str, str] = {}
    counts = Counter(splits[0].tolist())
    for name, _ in counts.most_common():
        usual.setdefault(folded(name), name)

    def spelling(name: str) -> str:
        return name if len(name) == 1 and name in counts else usual.get(folded(name), name)

    return [np.array(list(map(spelling, names.tolist()))) for names in splits]


def sorted_classes(labels: Array) -> list[str]:
    """Sort as people do, with 2 before 10."""

    def key(name: str) -> list[str | int]:
        return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))]

    return sorted(np.unique(labels).tolist(), key=key)


def titled(classes: list[str], names: Array | None) -> tuple[str, ...]:
    """Give numbered classes the names that came with them, where these fit."""
    if names is not None and all(map(str.isdecimal, classes)):
        titles = label_names(names, len(names)).tolist()
        if len(titles) == len(classes):
            return tuple(titles)
        if int(classes[-1]) < len(titles):
            return tuple(titles[int(number)] for number in classes)
    return tuple(classes)
