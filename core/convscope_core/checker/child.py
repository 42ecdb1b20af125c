"""The process in which a student's file runs. It reads a request from a folder and leaves its reply there, as JSON."""

import ast
import faulthandler
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

import numpy as np

from convscope_core.checker.checking import check
from convscope_core.checker.failures import failure_text
from convscope_core.checker.isolation import LOADING, REPLY, REQUEST, STACK, STEP
from convscope_core.checker.report import CheckReport
from convscope_core.util.errors import InputError

LOADING_ALLOWANCE = 4
"""How many times longer than a call a file may take to load, since some libraries import slowly."""


@cache
def _load(path: Path) -> tuple[ModuleType, list[str]]:
    """Run a file a statement at a time, so that a demonstration that fails at the top level is only noted."""
    try:
        statements = ast.parse(path.read_bytes(), str(path)).body
    except (SyntaxError, ValueError, OSError) as error:
        raise InputError(f"{path.name} cannot be read as Python: {error}") from None
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.path[:0] = [str(path.parent), str(Path.cwd())]
    if path.with_name("__init__.py").exists():
        module.__package__ = path.parent.name
        sys.path.append(str(path.parent.parent))
    sys.modules.setdefault(path.stem, module)
    sys.argv = [str(path)]
    futures: list[ast.stmt] = [s for s in statements if isinstance(s, ast.ImportFrom) and s.module == "__future__"]
    skipped = []
    for statement in statements:
        try:
            exec(compile(ast.Module([*futures, statement], []), path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            skipped.append(f"A top-level statement was skipped: {failure_text(error, path)}")
    return module, skipped


def _function(file: str, name: str) -> Any:
    module, skipped = _load(Path(file))
    if not callable(found := getattr(module, name, None)):
        own = [n for n, v in vars(module).items() if callable(v) and getattr(v, "__module__", "") == module.__name__]
        hint = skipped[0] if skipped else f"It has: {', '.join(own) or 'none'}."
        raise InputError(f"{Path(file).name} has no function named {name!r}. {hint}")
    return found


@contextmanager
def _watched(folder: Path, stack: TextIO, seconds: float, step: str) -> Iterator[None]:
    """Record the step that is under way, and end the process with a traceback if it outlasts `seconds`."""
    (folder / STEP).write_text(step, "utf-8")
    faulthandler.dump_traceback_later(seconds, exit=True, file=stack)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _plain(value: Any) -> Any:
    """Return a NumPy value in JSON's types. JSON has no NaN or infinity, so those become null."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.isfinite(value), value, np.array(None)).tolist()
    return value.tolist()


def _reply(report: CheckReport, skipped: list[str]) -> dict[str, Any]:
    fields = (
        "correct",
        "first_mismatch",
        "causes",
        "pattern",
        "error",
        "hint",
        "convention",
        "covered",
        "test",
        "expected",
    )
    reply = {name: getattr(report, name) for name in fields}
    diagnosis = report.diagnosis
    return reply | {
        "answer": diagnosis and diagnosis.answer,
        "gradient": diagnosis and diagnosis.gradient,
        "case": report.case and vars(report.case) | {"dtype": str(report.case.x.dtype)},
        "notes": [*report.notes, *skipped],
        "report": "\n\n".join([str(report), *skipped[:3]]),
    }


def main(folder: Path) -> None:
    request = json.loads((folder / REQUEST).read_text("utf-8"))
    with (folder / STACK).open("w") as stack:
        faulthandler.enable(stack)
        seconds = request["seconds"]
        try:
            with _watched(folder, stack, LOADING_ALLOWANCE * seconds, LOADING):
                function = _function(*request["function"])
                forward = request["forward"] and _function(*request["forward"])
            watch = partial(_watched, folder, stack, seconds)
            report = check(function, forward=forward, watch=watch, **request["options"])
            skipped = _load(Path(request["function"][0]))[1]
            if skipped and (report.error or "").startswith("NameError"):
                raise InputError(f"{skipped[0]} The function then stopped with a {report.error}")
            reply = _reply(report, skipped)
        except InputError as error:
            reply = {"bad_input": str(error)}
    (folder / REPLY).write_text(json.dumps(reply, default=_plain), "utf-8")
    # Their threads and exit handlers must not keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
