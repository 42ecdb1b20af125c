"""Writing scenes in the format that a file's name asks for."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from convscope.export.formats import FORMATS, Library, Options, suffix_of
from convscope.export.gif import write_gif
from convscope.export.movies import FRAMES_PER_SECOND, Progress, frames
from convscope.export.mp4 import write_mp4
from convscope.export.offscreen import OffscreenRenderer, Scene, open_renderer
from convscope.export.stills import write_pdf, write_png, write_svg
from convscope.pages.page import Page
from convscope.state.stepper import Stepper
from convscope_core.explain.stages import Stage, StageError
from convscope_core.explain.trace import Trace
from convscope_core.formats.codegen.snippets import Snippet, snippet
from convscope_core.formats.worked_example import worked_example
from convscope_core.io.atomic import atomic_write
from convscope_core.util.errors import InputError


def export(scenes: Sequence[Scene], path: Path, options: Options, progress: Progress) -> None:
    """Write scenes to `path`.

    Nothing on disk changes unless `progress` has accepted the last report, when all is written.
    """
    suffix = suffix_of(path)
    with ExitStack() as stack:
        file = stack.enter_context(atomic_write(path))
        with open_renderer(options) as renderer:
            if FORMATS[suffix].kind == "movie":
                write = write_gif if suffix == ".gif" else write_mp4
                write(file, frames(renderer, scenes, options.seconds, progress), options.size, FRAMES_PER_SECOND)
            elif suffix == ".pdf":
                write_pdf(file, renderer, path.stem, _pages(renderer, scenes, progress))
            elif suffix == ".py":
                renderer.set_scene(scenes[0])
                program = program_of(renderer.page, options.library, path.stem)
                file.write(program.text.encode())
                for name, values in program.files.items():
                    np.save(stack.enter_context(atomic_write(path.with_name(name))), values)
            else:
                _write_one_scene(file, renderer, scenes[0], path)
        progress(1, 1)


def _write_one_scene(file: BinaryIO, renderer: OffscreenRenderer, scene: Scene, path: Path) -> None:
    renderer.set_scene(scene)
    match suffix_of(path):
        case ".png":
            write_png(file, renderer)
        case ".svg":
            write_svg(file, renderer, path.stem)
        case _:
            file.write(latex_of(renderer.page).encode())


def _pages(renderer: OffscreenRenderer, scenes: Sequence[Scene], progress: Progress) -> Iterator[None]:
    """Set the renderer to each page of a PDF in turn."""
    for done, scene in enumerate(scenes):
        progress(done, len(scenes))
        # A page cannot play, so it shows how playing ends.
        renderer.set_scene(scene.trained() if scene.step.plays else scene)
        if scene.step.plays:
            renderer.pose(1, 1)
        yield


def _stepping(page: Page) -> tuple[Stepper, Trace]:
    stepper = page.player
    if not isinstance(stepper, Stepper):
        raise InputError("This tab has no worked example. Convolve and Backprop do.")
    if not (stepper.trace and stepper.is_current):
        raise InputError("The worked example is still being computed. Try again in a moment.")
    return stepper, stepper.trace


def _stage_shown(stepper: Stepper, trace: Trace) -> Stage:
    stage = trace.stage(stepper.view.stage)
    if isinstance(stage, StageError):
        raise InputError(stage.message)
    return stage


def latex_of(page: Page) -> str:
    """Return the worked example of a page's current cell, as LaTeX."""
    stepper, trace = _stepping(page)
    return worked_example(_stage_shown(stepper, trace), *stepper.position[:2], trace.subject.name)


def program_of(page: Page, library: Library, stem: str | None = None) -> Snippet:
    """Return the forward pass that a page steps through, as a program."""
    stepper, trace = _stepping(page)
    if trace.computation is None:
        title = _stage_shown(stepper, trace).title
        raise InputError(f"{title} joins two branches, so it has no program of its own. Export the whole network.")
    return snippet(trace.computation, library, stem)
