"""A synthetic colour data set: light shapes on darker backgrounds, where only the outline tells the class."""

from collections.abc import Callable

import numpy as np

from convscope_core.util.arrays import Array

SIDE = 32


def _polygon(x: Array, y: Array, sides: int) -> Array:
    normals = np.linspace(0, 2 * np.pi, sides, endpoint=False, dtype=np.float32)
    return np.asarray(np.max([x * np.cos(angle) + y * np.sin(angle) for angle in normals], axis=0))


def _bar(x: Array, y: Array, half_width: float) -> Array:
    return np.asarray(np.maximum(abs(x) - 1, abs(y) - half_width))


# The signed distance from each outline, at a radius of about 1. It gives antialiasing without supersampling.
_DISTANCES: dict[str, Callable[[Array, Array], Array]] = {
    "Circle": lambda x, y: np.sqrt(x * x + y * y) - 0.85,
    "Square": lambda x, y: np.maximum(abs(x), abs(y)) - 0.78,
    "Triangle": lambda x, y: _polygon(x, y, 3) - 0.55,
    "Cross": lambda x, y: np.minimum(_bar(x, y, 0.2), _bar(y, x, 0.2)),
    "Ring": lambda x, y: abs(np.sqrt(x * x + y * y) - 0.8) - 0.17,
    "Bar": lambda x, y: _bar(x, y, 0.27),
}
CLASSES = tuple(_DISTANCES)


def generate(count: int, seed: int) -> tuple[Array, Array]:
    """Return uint8 images (count, 3, 32, 32) and their labels, which take turns."""
    random = np.random.default_rng(seed)
    images = np.empty((count, 3, SIDE, SIDE), np.uint8)
    labels = np.arange(count, dtype=np.int64) % len(CLASSES)
    for label, distance in enumerate(_DISTANCES.values()):
        of_class = images[label :: len(CLASSES)]
        for part in np.array_split(of_class, len(of_class) // 64 + 1):  # Small parts stay in the cache.
            part[:] = _paint(distance, len(part), random)
    return images, labels


def _paint(distance: Callable[[Array, Array], Array], count: int, random: np.random.Generator) -> Array:
    """Paint `count` images of one shape, each with its own size, place, angle and colours."""

    def between(low: float, high: float, channels: int = 1) -> Array:
        return random.uniform(low, high, (count, channels, 1, 1)).astype(np.float32)

    columns = np.arange(SIDE, dtype=np.float32) - (SIDE - 1) / 2
    rows = columns[:, None]
    radius = between(8, 12)
    angle = between(0, 2 * np.pi)
    x, y = ((axis - between(-1, 1) * (14 - radius)) / radius for axis in (columns, rows))
    cos, sin = np.cos(angle), np.sin(angle)
    cover = np.clip(0.5 - radius * distance(x * cos + y * sin, y * cos - x * sin), 0, 1)

    ripple = between(0, 8) * np.sin(between(-0.7, 0.7) * columns + between(-0.7, 0.7) * rows)
    background = between(30, 95, 3) + between(-0.7, 0.7, 3) * columns + between(-0.7, 0.7, 3) * rows + ripple
    # Hues around the colour wheel: at least one channel is always bright.
    hue = between(0, 2 * np.pi) + np.arange(3, dtype=np.float32)[:, None, None] * (2 * np.pi / 3)
    colour = np.minimum(between(160, 210) + between(40, 100) * np.cos(hue), 255)
    return np.asarray(background + cover * (colour - background))
