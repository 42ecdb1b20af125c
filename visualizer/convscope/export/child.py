"""Running `convscope export` in a process of its own, so that the window never waits for it.

The child writes each report of progress as a line, and goes on only when it gets a line back. So closing its input
cancels it on any system, and it still cleans up.
"""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from convscope.state.tasks import Progress
from convscope_core.errors import InputError
from convscope_core.files.atomic import writing
from convscope_core.files.projects import SUFFIX, save_project
from convscope_core.project import Project


def export_in_child(project: Project, arguments: Sequence[str], progress: Progress) -> None:
    with ExitStack() as stack:
        with writing("the export's temporary files"):
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="convscope-", ignore_cleanup_errors=True))
            errors = stack.enter_context(tempfile.TemporaryFile())
        save_project(document := Path(folder, f"export{SUFFIX}"), project)
        # -P keeps the working folder's own modules off the child's path.
        command = [sys.executable, "-P", "-m", "convscope", "export", str(document), "--supervised"]
        pipe = subprocess.PIPE
        with subprocess.Popen([*command, *arguments], bufsize=0, stdin=pipe, stdout=pipe, stderr=errors) as child:
            assert child.stdin
            assert child.stdout
            for line in child.stdout:
                progress(*map(int, line.split()))
                with suppress(OSError):  # The child has died, which its status tells.
                    child.stdin.write(b"\n")
        if child.returncode:
            errors.seek(0)
            said = errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            raise InputError(said.removeprefix("convscope: ") or "The export stopped before it was finished.")
