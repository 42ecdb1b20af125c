"""Which scenes of a document or a lesson go into an export."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from convscope.export.formats import FORMATS
from convscope.export.offscreen import Scene
from convscope.figures.caption import Caption, place_in
from convscope_core.document import edits
from convscope_core.document.document import Lesson, Source, Step
from convscope_core.document.lessons import PREFIX, shipped_lesson
from convscope_core.document.page_keys import PageKey
from convscope_core.document.views import StepperView, Views
from convscope_core.formats.project_file import SUFFIX, open_project
from convscope_core.io.loaded import Loaded
from convscope_core.io.loading import read
from convscope_core.util.errors import InputError

CAPTION_TYPE = 17


@dataclass(frozen=True)
class Target:
    """What is to be exported: a document, a shipped lesson, or an image or a matrix."""

    name: str
    own_step: Step | None
    """What was on screen. A shipped lesson has only its steps."""
    lesson: Lesson
    loaded: Loaded | None = None
    """The image or matrix as it was read, if the target is one."""


def open_target(name: str, **reading: Any) -> Target:
    """Open a file or `lesson:NAME`. `reading` holds the options for an image or a matrix."""
    if name.startswith(PREFIX):
        return Target(name, None, shipped_lesson(name.removeprefix(PREFIX)))
    path = Path(name)
    if path.suffix.lower() == SUFFIX:
        project = open_project(path)
        return Target(name, Step("", "", project.document, project.views, project.runs), project.document.lesson)
    loaded = read(path, **reading)
    document = edits.with_source(edits.first_document(), Source.of_file(path.name, loaded))
    return Target(name, Step("", "", document, Views(convolve=StepperView(whole=True))), Lesson(), loaded)


def chosen_scenes(target: Target, suffix: str, number: int | None, page: PageKey | None) -> list[Scene]:
    """Choose the scenes to export. A document with a lesson stands for it, unless only a `page` is asked for."""
    own = target.own_step
    lesson = target.lesson
    if number is not None and not 1 <= number <= len(lesson.steps):
        has = f"steps 1 to {len(lesson.steps)}" if lesson.steps else "no lesson"
        raise InputError(f"There is no step {number}: {target.name} has {has}.")
    if own and number is None and (page or not lesson.steps):
        return [Scene(_on_page(own, page))]
    steps = {index: _on_page(step, page) for index, step in enumerate(lesson.steps, 1)}
    if number:
        steps = {number: steps[number]}
    elif page:
        steps = {index: step for index, step in steps.items() if step is lesson.steps[index - 1]} or {1: steps[1]}
    kind = FORMATS[suffix].kind
    if kind == "movie" or suffix == ".pdf":
        return [Scene(step, _caption(lesson, index), step.plays or len(steps) == 1) for index, step in steps.items()]
    suitable = [step for step in steps.values() if kind == "still" or steps_through_cells(step)]
    return [Scene((suitable or list(steps.values()))[0])]


def steps_through_cells(step: Step) -> bool:
    return isinstance(step.views.of(step.views.page), StepperView)


def _on_page(step: Step, page: PageKey | None) -> Step:
    if page in (None, step.views.page):
        return step
    return replace(step, views=replace(step.views, page=page))


def _caption(lesson: Lesson, number: int) -> Caption:
    step = lesson.steps[number - 1]
    place = place_in(lesson, number)
    return Caption(step.title, f"{step.caption} {step.answer}".strip(), place, CAPTION_TYPE)
