"""Reading a LaTeX matrix, array or tabular."""

import re

from convscope_core.io.loaded import Loaded
from convscope_core.io.matrices.cells import Row, read_rows
from convscope_core.io.matrices.factors import apply_surroundings
from convscope_core.io.matrices.spelling import blanked
from convscope_core.util.errors import InputError

_BEGIN = re.compile(r"\\begin\{(?:\w*matrix\*?\}(?:\[[lcr]\])?|(?:array|tabular)\}\s*\{(?:[^{}]|\{[^{}]*\})*\})")
_END = re.compile(r"\\end\{(?:\w*matrix\*?|array|tabular)\}")
_ROW_END = re.compile(r"\\\\(?:\[[^\]\n]{0,12}\])?|\\cr\b")
_DECORATION = re.compile(
    r"\\(?:begin|end)\{\w+\*?\}|\\(?:left|right)[\[\]().|]|\\h?phantom\{[^{}]*\}|\\[\[\](),;:! ]|[$~]"
    r"|\\(?:hline|toprule|midrule|bottomrule|q?quad|displaystyle|centering|mathrm|mathbf|textbf|text)(?![a-z])"
)
_REWRITES = (
    (r"\\[dts]?frac *(?:\{([^{}]*)\}|(\d)) *(?:\{([^{}]*)\}|(\d))", r"{\1\2/\3\4}"),
    (r"(?<=\d) *\{(?=[^{}]*/)", " and "),  # A mixed number must not run together as 11/2.
    (r"(?<=\d) *\\(?:times|cdot) *10\^(?:\{([-+]?\d+)\}|(\d))", r"e\1\2"),
    (r"\\[clvd]?dots", "..."),
    (r"\\(?:times|cdot)", "*"),
    (r"\\infty", "inf"),
    (r"[{}]", ""),
    (r"(?<=[-+]) +", ""),
)


def read_latex(text: str) -> Loaded:
    text = re.sub(r"(?<!\\)%.*", "", text)
    begin = _BEGIN.search(text)
    end = _END.search(text)
    if begin and (second := _BEGIN.search(text, begin.end())):
        raise InputError(f"Line {_line_at(text, second.start())}: a second matrix starts here. Give one at a time.")
    if begin and not end:
        raise InputError(f"Line {_line_at(text, begin.start())}: \\begin has no \\end.")
    start = begin.end() if begin else 0
    stop = end.start() if end else len(text)
    rows = []
    line = _line_at(text, start)
    for written in _ROW_END.split(text[start:stop]):
        row = _plain(written)
        if row.strip():
            first_line = line + row.count("\n", 0, len(row) - len(row.lstrip()))
            rows.append(Row(first_line, [cell.strip() for cell in row.split("&")]))
        line += written.count("\n")
    before = text[: begin.start()] if begin else ""
    after = text[end.end() :] if end else ""
    return apply_surroundings(read_rows(rows), _plain(before), _plain(after))


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _plain(text: str) -> str:
    """Return LaTeX as plain text, with fractions as 1/9 and powers of ten as 1e-3."""
    text = _DECORATION.sub(blanked, text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text
