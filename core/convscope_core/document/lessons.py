"""The lessons that come with the app. Each is a TOML file whose steps name their scenes' settings."""

import functools
import tomllib
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import asdict, replace

from convscope_assets import LESSONS
from convscope_core.document import edits
from convscope_core.document.document import Bank, Document, Lesson, Step
from convscope_core.document.page_keys import PageKey
from convscope_core.document.presets import KERNELS
from convscope_core.document.samples import sample
from convscope_core.document.views import Views
from convscope_core.util.errors import InputError

PREFIX = "lesson:"


class _StepText(msgspec.Struct, forbid_unknown_fields=True):
    """One step, as its file has it."""

    title: str
    caption: str
    answer: str = ""
    page: PageKey = "convolve"
    input: str = "heart"
    crop: tuple[int, int, int, int] | None = None
    """The part of the input to keep: top, left, rows and columns."""
    kernels: list[str | list[Any]] = []
    """Presets' names, or weights."""
    bias: float = 0.0
    document: dict[str, Any] = {}
    view: dict[str, Any] = {}
    plays: bool = False
    trained: int = 0


class LessonText(msgspec.Struct, forbid_unknown_fields=True):
    """A lesson, as its file has it."""

    title: str
    step: list[_StepText]


@functools.cache
def catalogue() -> dict[str, LessonText]:
    """Return the lessons by name, in teaching order, which the numbers before the files' names give."""
    paths = sorted(LESSONS.glob("*.toml"))
    return {
        path.stem.partition("-")[2]: msgspec.convert(tomllib.loads(path.read_text("utf-8")), LessonText)
        for path in paths
    }


@functools.cache
def shipped_lesson(name: str) -> Lesson:
    if name not in catalogue():
        raise InputError(f"There is no lesson called “{name}”. Choose from {', '.join(catalogue())}.")
    return Lesson(catalogue()[name].title, tuple(map(_step, catalogue()[name].step)))


def _merged(part: Any, changes: dict[str, Any]) -> Any:
    """Change the named fields of a struct, and of the structs inside it."""
    fields = asdict(part)
    for name, value in changes.items():
        nested = isinstance(value, dict) and isinstance(fields.get(name), msgspec.Struct)
        fields[name] = _merged(fields[name], value) if nested else value
    return msgspec.convert(fields, type(part), dec_hook=lambda _kind, values: np.asarray(values, np.float64))


def _step(text: _StepText) -> Step:
    document = replace(edits.first_document(), source=sample(text.input))
    if text.crop:
        top, left, rows, columns = text.crop
        document = edits.cropped(document, range(top, top + rows), range(left, left + columns))
    if text.kernels:
        weights = [KERNELS[each].weights if isinstance(each, str) else each for each in text.kernels]
        stacked = np.array([np.array(each, np.float64, ndmin=3) for each in weights])
        fractions = sum((KERNELS[each].fractions for each in text.kernels if isinstance(each, str)), ())
        document = replace(document, bank=Bank(stacked, np.full(len(stacked), text.bias), fractions))
    scene: Document = _merged(document, text.document)
    views = _merged(Views(text.page), {text.page: text.view})
    return Step(text.title, text.caption, scene, views, answer=text.answer, plays=text.plays, trained=text.trained)
