"""Reading matrices in square brackets, as NumPy, PyTorch, Python and MATLAB write them."""

import re
from dataclasses import replace

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import ABBREVIATED, Row, read_rows
from convscope_core.io.matrices.delimited import split_typed
from convscope_core.io.matrices.factors import apply_surroundings
from convscope_core.util.arrays import shape_text
from convscope_core.util.errors import InputError

_MAX_DEPTH = 8
# NumPy wraps at 75 characters, so a line that it broke is longer than this.
_WRAPPED_LINE = 55
_PROMPT = re.compile(r"^(?:Out|In ) ?\[\d*\]:", re.MULTILINE)
_SCALAR = re.compile(
    r"(?:np\.(?:float|u?int)\d+|float)\(['\"]?([^()'\"\n]*)['\"]?\)|(?:np|numpy|torch|math)\.(nan|inf)"
)
_CONTINUATION = re.compile(r"(?<=;) *\.\.\.(?= *\n)")

_Shape = tuple[int, ...]


def read_bracketed(text: str) -> Loaded:
    text = _PROMPT.sub("", text)
    text = _SCALAR.sub(r"\1\2", text)
    text = _CONTINUATION.sub("", text)
    start = max(text.find("["), 0)
    end = text.rfind("]") + 1 or len(text)
    rows, shapes = _scan(text[start:end], text.count("\n", 0, start) + 1)
    loaded = read_rows(rows)
    axes = _shape_of(shapes) or (1,)
    loaded = replace(loaded, values=loaded.values.reshape(*axes, -1))
    return apply_surroundings(loaded, text[:start], text[end:])


def _scan(text: str, line: int) -> tuple[list[Row], list[tuple[int, _Shape]]]:
    """Return all rows, and the line and shape of each outermost bracket. Shapes leave out the last axis."""
    rows: list[Row] = []
    # For each open bracket, its line and the brackets that have closed inside it.
    stack: list[tuple[int, list[tuple[int, _Shape]]]] = [(line, [])]
    previous = ""
    for content, bracket in re.findall(r"([^\[\]]*)([\[\]]|\Z)", text):
        innermost = previous == "[" and bracket != "["
        if not innermost and (stray := content.strip(",; \t\n")):
            place = line + content.count("\n", 0, content.index(stray))
            fault = (
                ABBREVIATED if "..." in stray else f"“{stray.splitlines()[0]:.30}” stands outside the rows' brackets."
            )
            raise InputError(f"Line {place}: {fault}")
        found = _rows_inside(content, line, nested=len(stack) > 2) if innermost else []
        rows += found
        line += content.count("\n")
        if bracket == "[":
            stack.append((line, []))
            if len(stack) > _MAX_DEPTH:
                raise InputError(f"Line {line}: the brackets are nested too deeply.")
        elif bracket == "]":
            if len(stack) == 1:
                raise InputError(f"Line {line}: a “]” has no “[” before it.")
            opened, children = stack.pop()
            own_rows = () if len(found) == 1 else (len(found),)
            stack[-1][1].append((opened, _stacked(children) if children else own_rows))
        previous = bracket
    if len(stack) > 1:
        raise InputError(f"Line {stack[-1][0]}: a “[” is never closed.")
    return rows, stack[0][1]


def _shape_of(outermost: list[tuple[int, _Shape]]) -> _Shape:
    """Return the shape of the whole. Rows that each have their own brackets may lack the pair around them all."""
    if len(outermost) > 1 and outermost[0][1]:
        raise InputError(f"Line {outermost[1][0]}: a second matrix starts here. Give one at a time.")
    return outermost[0][1] if len(outermost) == 1 else _stacked(outermost)


def _stacked(children: list[tuple[int, _Shape]]) -> _Shape:
    """Return the shape of a bracket that holds these blocks, which must all be alike."""
    first = children[0][1]
    for line, shape in children:
        if shape != first:
            this, that = (f"{shape_text(axes)} rows" if axes else "a bare row" for axes in (shape, first))
            raise InputError(f"Line {line}: this block has {this}, but the first has {that}.")
    return (len(children), *first)


def _rows_inside(content: str, line: int, *, nested: bool) -> list[Row]:
    """Return the rows in an innermost bracket. A line break ends a row in MATLAB, but only wraps one in Python."""
    rows = [
        Row(number, split_typed(part))
        for number, text in enumerate(content.split("\n"), line)
        for part in text.split(";")
        if part.strip()
    ]
    if len(rows) == 1 or (rows and ";" in content):
        return rows
    first_line = content.partition("\n")[0]
    if rows and not nested and not re.search(r",\s*\n", content):
        if len(first_line) < _WRAPPED_LINE:
            return rows
        if len(rows[-1].cells) == len(rows[0].cells):
            raise InputError(
                f"Line {line}: this could be {len(rows)} rows or one long row. "
                "End each row with “;”, or put double brackets around a single row."
            )
    return [Row(line, split_typed(content))]
