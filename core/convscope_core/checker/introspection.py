"""What a function's code says that it is meant to take. This tells a limit of its design from a fault."""

import ast
import dis
import inspect
import re
import textwrap
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any


def code_words(function: Callable[..., Any]) -> str:
    """Return the names, constants and operators of a function and its helpers in order. This needs no source."""
    function = inspect.unwrap(getattr(function, "func", function))
    codes: list[CodeType] = [function.__code__] if hasattr(function, "__code__") else []
    words = []
    for code in codes:
        helpers = (function.__globals__.get(name) for name in code.co_names)
        near = [h.__code__ for h in helpers if isinstance(h, FunctionType) and h.__globals__ is function.__globals__]
        codes += [c for c in dict.fromkeys((*near, *code.co_consts)) if isinstance(c, CodeType) and c not in codes]
        words += [step.argrepr for step in dis.get_instructions(code) if step.argrepr]
    return " ".join(words).replace("NULL + ", "").replace(" + NULL", "")


def handles_ranks(words: str) -> bool:
    """Say whether code is written for arrays with several numbers of axes."""
    return bool(re.search(r"\b(ndim|dim|atleast_3d|Ellipsis|len \w+ shape)\b", words))


def branches_on_rank(words: str) -> bool:
    """Say whether code has a test such as `x.ndim == 3`."""
    return bool(re.search(r"\b(ndim|len \w+ shape) [234] (bool\()?(==|>|<)", words))


def names_modes(words: str) -> bool:
    """Say whether code knows the word "same", or leaves its padding for SciPy to read as a mode."""
    hands_on = re.search(r"\b(correlate|convolve|fftconvolve)", words) and not re.search(r"'valid'|\bnp pad\b", words)
    return "'same'" in words.lower() or bool(hands_on)


def halves(words: str) -> bool:
    """Say whether code works from the kernel's centre, which an even kernel lacks."""
    return bool(re.search(r"\b2 //?( |$)", words))


def reads_one_side(function: Callable[..., Any], name: str, axes: str) -> bool:
    """Say whether a function looks at only one of an argument's height and width, as in `f = kernel.shape[0]`."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(function)))
    except (OSError, TypeError, SyntaxError):
        return False
    sides: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
            if re.fullmatch(rf"{name}\.shape(\[:\d\])?", ast.unparse(node.value)):
                sides |= {ast.unparse(target): axis for target, axis in zip(node.targets[0].elts, axes, strict=False)}
        elif isinstance(node, ast.expr):
            text = ast.unparse(node)
            if index := re.fullmatch(rf"{name}\.shape\[(-?\d)\]", text):
                sides[text] = axes[int(index[1]) % len(axes)]
            elif lengths := re.fullmatch(rf"len\({name}((\[0\])*)\)", text):
                sides[text] = axes[lengths[1].count("[") % len(axes)]
    return len({axis for target, axis in sides.items() if target != "_"} & {"h", "w"}) == 1
