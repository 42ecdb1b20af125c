"""The inputs that come with the app: worked examples, generated patterns and photos."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from convscope_core.data.photos import PHOTOS, read_photo
from convscope_core.document.document import Source

_SIDE = 8


def _matrix(title: str, values: Callable[[], ArrayLike]) -> tuple[str, Callable[[], Source]]:
    return title, lambda: Source.of(title, np.array(values(), np.float64), is_image=False)


def _photo(name: str) -> tuple[str, Callable[[], Source]]:
    title = PHOTOS[name].title
    return title, lambda: Source.of(title, read_photo(name), is_image=True)


def _colour_swatch() -> Source:
    """Return a tiny colour picture. Small numbers keep the three partial sums easy to follow by eye."""
    red = [[3, 3, 0, 0, 1], [3, 3, 0, 0, 1], [3, 2, 1, 0, 0], [0, 0, 3, 3, 0], [0, 1, 3, 3, 0]]
    green = [[0, 0, 3, 3, 2], [1, 0, 3, 2, 2], [2, 2, 2, 0, 0], [0, 1, 3, 2, 0], [0, 0, 3, 3, 1]]
    blue = [[0, 1, 0, 0, 3], [0, 0, 1, 0, 3], [0, 0, 2, 3, 3], [3, 3, 0, 0, 2], [3, 2, 0, 1, 3]]
    return Source.of("Colour 3 × 5 × 5", np.array([red, green, blue], np.float64), is_image=False)


def _maps() -> Source:
    """Return a stack of sparse maps, as a layer after a ReLU would read."""
    values = np.random.default_rng(8).integers(-2, 5, (8, 5, 5)).clip(0)
    return Source.of("Maps 8 × 5 × 5", values.astype(np.float64), is_image=False, are_maps=True)


_HEART = [[1, 20, 20, 20, 1], [20, 1, 1, 1, 20], [20, 1, 1, 1, 20], [1, 20, 1, 20, 1], [1, 1, 20, 1, 1]]
_ROWS, _COLUMNS = np.indices((_SIDE, _SIDE))

GROUPS: dict[str, dict[str, tuple[str, Callable[[], Source]]]] = {
    "Examples": {
        "heart": _matrix("Heart 5 × 5", lambda: _HEART),
        "four": _matrix("Numbers 4 × 4", lambda: [[1, 3, 2, 1], [2, 9, 1, 1], [1, 3, 2, 3], [5, 6, 1, 2]]),
        "colour": ("Colour 3 × 5 × 5", _colour_swatch),
        "maps": ("Maps 8 × 5 × 5", _maps),
    },
    "Photos": {name: _photo(name) for name in PHOTOS},
    "Patterns": {
        "edge": _matrix("Edge", lambda: 10 * (_COLUMNS < _SIDE // 2)),
        "checker": _matrix("Checker", lambda: 10 * ((_ROWS // 2 + _COLUMNS // 2) % 2)),
        "impulse": _matrix("Impulse", lambda: np.pad([[1]], 3)),
        "ramp": _matrix("Ramp", lambda: _COLUMNS),
        "noise": _matrix("Noise", lambda: np.random.default_rng(0).integers(0, 10, (_SIDE, _SIDE))),
    },
}
_ALL = {name: entry for group in GROUPS.values() for name, entry in group.items()}
TITLES = {name: title for name, (title, _) in _ALL.items()}


@functools.cache
def sample(name: str) -> Source:
    return _ALL[name][1]()
