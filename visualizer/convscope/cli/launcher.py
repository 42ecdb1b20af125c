"""`convscope launcher`: something to click, in the applications menu on Linux or on the desktop elsewhere."""

import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import platformdirs

from convscope_assets import ICON
from convscope_core.io.atomic import atomic_write, writing

_ENTRY = """[Desktop Entry]
Type=Application
Name=Convscope
Comment=See how convolution works
Exec="{python}" -P -m convscope %f
Icon={icon}
Categories=Education;Math;
StartupWMClass=convscope
"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--remove", action="store_true", help="remove it again")


def _launcher() -> tuple[Path, str]:
    """Return where this platform's launcher goes, and its text."""
    if sys.platform == "win32":
        python = Path(sys.executable).with_name("pythonw.exe")
        return (
            platformdirs.user_desktop_path() / "Convscope.cmd",
            f'@chcp 65001 >nul\r\n@start "" "{python}" -P -m convscope %*\r\n',
        )
    if sys.platform == "darwin":
        return (
            platformdirs.user_desktop_path() / "Convscope.command",
            f"#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m convscope\n",
        )
    # The specification escapes once for the quoting, and again for the file.
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", sys.executable).replace("\\", "\\\\").replace("%", "%%")
    return platformdirs.user_data_path() / "applications" / "convscope.desktop", _ENTRY.format(python=quoted, icon=ICON)


def run(arguments: Namespace) -> int:
    path, text = _launcher()
    with writing(path):
        if arguments.remove:
            path.unlink(missing_ok=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(text.encode())
            path.chmod(0o755)
    print(f"{'Removed' if arguments.remove else 'Wrote'} {path}.")
    return 0
