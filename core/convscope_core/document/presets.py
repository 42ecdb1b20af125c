"""The named kernels."""

import re
from dataclasses import dataclass

import numpy as np

from convscope_core.util.arrays import Array


@dataclass(frozen=True, eq=False)
class Preset:
    """A well-known kernel, with the way that its fractions are written."""

    title: str
    weights: Array
    fractions: tuple[str, ...] = ()


def _preset(title: str, rows: list[list[int]], divisor: int = 1) -> Preset:
    fractions = tuple(f"{value}/{divisor}" for value in sorted(set(np.ravel(rows))) if value and divisor > 1)
    return Preset(title, np.array(rows) / divisor, fractions)


def _both_ways(name: str, title: str, side: int, middle: int) -> dict[str, Preset]:
    vertical = _preset(f"{title}, vertical edges", [[side, 0, -side], [middle, 0, -middle], [side, 0, -side]])
    return {name: vertical, f"{name}-horizontal": Preset(f"{title}, horizontal edges", vertical.weights.T.copy())}


KERNELS = {
    "vertical-edges": _preset("Vertical edges", [[1, 0, -1]] * 3),
    "horizontal-edges": _preset("Horizontal edges", [[1, 1, 1], [0, 0, 0], [-1, -1, -1]]),
    **_both_ways("sobel", "Sobel", 1, 2),
    **_both_ways("scharr", "Scharr", 3, 10),
    "diagonal-edges": _preset("Diagonal edges", [[0, 1, 1], [-1, 0, 1], [-1, -1, 0]]),
    "identity": _preset("Identity", [[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
    "ridge": _preset("Ridge", [[0, -1, 0], [-1, 4, -1], [0, -1, 0]]),
    "outline": _preset("Outline", [[-1, -1, -1], [-1, 8, -1], [-1, -1, -1]]),
    "sharpen": _preset("Sharpen", [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "box-blur": _preset("Box blur", [[1, 1, 1]] * 3, 9),
    "gaussian": _preset("Gaussian blur", [[1, 2, 1], [2, 4, 2], [1, 2, 1]], 16),
    "emboss": _preset("Emboss", [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]]),
}
_ALIASES = {
    "vertical": "vertical-edges",
    "horizontal": "horizontal-edges",
    "sobel-vertical": "sobel",
    "sobel-x": "sobel",
    "sobel-y": "sobel-horizontal",
    "scharr-vertical": "scharr",
    "scharr-x": "scharr",
    "scharr-y": "scharr-horizontal",
    "box": "box-blur",
    "blur": "box-blur",
    "gaussian-blur": "gaussian",
}


def find_kernel(name: str) -> Preset | None:
    """Look a preset up by its name or its title, whatever the case and the separators."""
    key = _slug(name)
    titled = {_slug(preset.title): preset for preset in KERNELS.values()}
    return KERNELS.get(_ALIASES.get(key, key)) or titled.get(key)


def preset_name(weights: Array) -> str | None:
    """Name the preset that has exactly these (kh, kw) weights."""
    return next((name for name, preset in KERNELS.items() if np.array_equal(preset.weights, weights)), None)


def _slug(name: str) -> str:
    return re.sub(r"[\s_,-]+", "-", name.strip().lower())
