"""What can be exported, and the choices that go with it. Nothing here loads Qt."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from convscope_core.util.errors import InputError

Library = Literal["numpy", "torch"]
Size = tuple[int, int]
"""Width and height."""

SHORTEST_SIDE = 120
LONGEST_SIDE = 8192
WIDEST_RATIO = 4
SHORTEST_SECONDS = 0.2
LONGEST_SECONDS = 3600
SCENE_SECONDS = 8


@dataclass(frozen=True)
class Format:
    """A kind of file that can be exported, with its default size."""

    title: str
    kind: Literal["still", "movie", "text"]
    size: Size = (1280, 720)


FORMATS = {
    ".png": Format("PNG picture", "still", (1920, 1080)),
    ".svg": Format("SVG drawing", "still"),
    ".pdf": Format("PDF drawing", "still"),
    ".gif": Format("GIF animation", "movie"),
    ".mp4": Format("MP4 movie", "movie", (1920, 1080)),
    ".tex": Format("LaTeX worked example", "text"),
    ".py": Format("Python program", "text"),
}


def suffix_of(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"Cannot write {path}: the name must end in one of {', '.join(FORMATS)}.")
    return path.suffix.lower()


def parse_size(text: str) -> Size:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*[xX×,]\s*(\d{1,9})\s*", text)):
        raise InputError(f"A size is a width and a height in pixels, such as 1280x720, not “{text}”.")
    return int(found[1]), int(found[2])


@dataclass(frozen=True)
class Options:
    """The settings of one export. Making them checks their limits."""

    size: Size
    seconds: float | None = None
    """The length of the whole movie. None gives each scene `SCENE_SECONDS`."""
    theme: str = "light"
    library: Library = "numpy"

    def __post_init__(self) -> None:
        short, long = sorted(self.size)
        if short < SHORTEST_SIDE or long > min(LONGEST_SIDE, WIDEST_RATIO * short):
            raise InputError(
                f"Each side can be from {SHORTEST_SIDE} to {LONGEST_SIDE:,} pixels, "
                f"and at most {WIDEST_RATIO} times the other."
            )
        if self.seconds is not None and not SHORTEST_SECONDS <= self.seconds <= LONGEST_SECONDS:
            raise InputError(f"A movie can last from {SHORTEST_SECONDS} to {LONGEST_SECONDS:,} seconds.")
