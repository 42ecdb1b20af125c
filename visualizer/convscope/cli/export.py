"""`convscope export`: save a figure, a movie, a handout or code, with no display."""

import signal
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import get_args

from tqdm import tqdm

from convscope.cli.options import add_reading, announce_reading, reading
from convscope.export.formats import FORMATS, SCENE_SECONDS, Library, Options, parse_size, suffix_of
from convscope_core.document.page_keys import PageKey
from convscope_core.io.atomic import check_not_an_input, check_writable
from convscope_core.util.cancellation import Token, checkpoint


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="DOCUMENT", help="a .convscope file, lesson:NAME, or an image or a matrix")
    add("-o", "--output", required=True, type=Path, metavar="OUT", help=f"ends in one of {', '.join(FORMATS)}")
    add("--size", metavar="WxH", help="in pixels (default: 1920x1080 for PNG and MP4, else 1280x720)")
    add("--step", type=int, metavar="N", help="one step of a lesson, from 1")
    add("--workspace", choices=get_args(PageKey), help="in place of the one that was on screen")
    add("--theme", choices=("light", "dark"), default="light")
    add("--seconds", type=float, metavar="S", help=f"a movie's length (default: {SCENE_SECONDS} for each scene)")
    add("--snippet", choices=get_args(Library), default="numpy", help="the library that a .py uses (default: numpy)")
    add_reading(parser)
    add("--supervised", action="store_true", help=SUPPRESS)


def run(arguments: Namespace) -> int:
    suffix = suffix_of(arguments.output)
    size = parse_size(arguments.size) if arguments.size else FORMATS[suffix].size
    options = Options(size, arguments.seconds, arguments.theme, arguments.snippet)
    check_writable(arguments.output)
    check_not_an_input(arguments.output, [arguments.target])

    from convscope.export.scenes import chosen_scenes, open_target, steps_through_cells
    from convscope.export.writing import export

    target = open_target(arguments.target, **reading(arguments))
    if target.loaded:
        announce_reading(target.loaded, arguments.array)
    scenes = chosen_scenes(target, suffix, arguments.step, arguments.workspace)
    if FORMATS[suffix].kind == "text" and not steps_through_cells(scenes[0].step):
        scenes = chosen_scenes(target, suffix, arguments.step, "convolve")
        print("That scene has no worked example, so this is the one in its Convolve tab.", file=sys.stderr)
    with _cancelled_by_signals(), _progress(arguments.supervised) as progress:
        export(scenes, arguments.output, options, progress)
    return 0


@contextmanager
def _cancelled_by_signals() -> Iterator[None]:
    """Let SIGINT and SIGTERM cancel the work inside the block.

    A KeyboardInterrupt could land in a Qt slot, which would drop it and go on.
    """
    token = Token()
    usual_hook = sys.excepthook

    def stop(*_: object) -> None:
        token.cancel()
        sys.excepthook = lambda *_: None  # Qt prints what it drops.

    usual_handlers = {each: signal.signal(each, stop) for each in (signal.SIGINT, signal.SIGTERM)}
    try:
        with token.watching():
            yield
    finally:
        sys.excepthook = usual_hook
        for each, handler in usual_handlers.items():
            signal.signal(each, handler)
        if token.cancelled:
            raise KeyboardInterrupt


@contextmanager
def _progress(supervised: bool) -> Iterator[Callable[[int, int], None]]:
    """Give a function that reports progress: as a bar, or as lines for a supervising window."""

    def report(done: int, total: int) -> None:
        checkpoint()
        if supervised:
            print(done, total, flush=True)  # For the window, as `export.child` describes.
        bar.update(100 * done // total - bar.n)

    shape = "Exporting {percentage:3.0f}%|{bar}| {remaining} left"
    with tqdm(total=100, bar_format=shape, leave=False, delay=1, disable=supervised or None) as bar:
        yield report
