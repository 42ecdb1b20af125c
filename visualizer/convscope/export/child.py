"""Running `convscope export` in a process of its own, so that the window never waits for it.

The child writes into a temporary folder, and prints each report of progress as a line. Its files are copied into place
once it has succeeded, so it can be killed at any moment.
"""

import contextvars
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from convscope_core.document.project import Project
from convscope_core.formats.project_file import SUFFIX, save_project
from convscope_core.io.atomic import atomic_write, writing
from convscope_core.util.cancellation import Cancelled, checkpoint, report_progress
from convscope_core.util.errors import InputError
from convscope_core.util.threads import wait_for


def export_in_child(project: Project, path: Path, arguments: Sequence[str]) -> None:
    """Export a project to `path`. `arguments` are further options of `convscope export`."""
    with ExitStack() as stack:
        with writing("the export's temporary files"):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="convscope-", ignore_cleanup_errors=True))
            errors = stack.enter_context(tempfile.TemporaryFile())
        document = Path(folder, f"export{SUFFIX}")
        save_project(document, project)
        if _run_export([str(document), f"--output={Path(folder, path.name)}", *arguments], errors):
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(said.removeprefix("convscope: ") or "The export stopped before it was finished.")
        for made in set(Path(folder).iterdir()) - {document}:
            with made.open("rb") as source:
                shutil.copyfileobj(source, stack.enter_context(atomic_write(path.with_name(made.name))))


def _run_export(arguments: Sequence[str], errors: IO[bytes]) -> int:
    """Return the child's exit status."""
    # -P keeps the working folder's own modules off the child's path.
    command = [sys.executable, "-P", "-m", "convscope", "export", "--supervised", *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors) as child:
        follower = threading.Thread(target=contextvars.copy_context().run, args=(_follow, child.stdout))
        follower.start()
        try:
            wait_for(follower)
            checkpoint()
        except BaseException:
            child.kill()
            follower.join()
            raise
    return child.returncode


def _follow(reports: Iterable[bytes]) -> None:
    """Pass the child's reports of progress on to the job that waits for it."""
    with suppress(Cancelled):
        for line in reports:
            report_progress(*map(int, line.split()))
