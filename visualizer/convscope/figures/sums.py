"""Sums written out term by term, shortened in the middle when they are too long for their line."""

from collections.abc import Callable
from typing import NamedTuple

from convscope.figures.canvas import Canvas
from convscope.figures.theme import text_width
from convscope_core.estimates import Estimate
from convscope_core.numbers import MINUS, is_exact, number_text

MOST_TERMS = 64
TERM_DIGITS = 4


class Word(NamedTuple):
    text: str
    tone: str | None = None
    bold: bool = False


def words_width(words: list[Word], size: int) -> float:
    return sum(text_width(word.text, size, word.bold) for word in words)


def write(canvas: Canvas, x: float, middle: float, words: list[Word], size: int, room: float) -> float:
    """Write words in a row, in smaller type if they need it. Return where they end."""
    size = max(min(size, int(size * room / max(words_width(words, size), 1))), 8)
    merged: list[Word] = []
    for word in words:
        if merged and merged[-1][1:] == word[1:]:
            merged[-1] = word._replace(text=merged[-1].text + word.text)
        else:
            merged.append(word)
    for word in merged:
        x += canvas.text(x, middle, word.text, size, word.tone, word.bold)
    return x


def signed(text: str, first: bool, wide: bool = False) -> str:
    """Join a number to the sum before it."""
    space = "  " if wide else " "
    if first:
        return text
    return f"{space}{MINUS}{space}{text[1:]}" if text.startswith(MINUS) else f"{space}+{space}{text}"


def bracketed(text: str) -> str:
    return f"({text})" if text.startswith(MINUS) else text


def equals(value: float, digits: int = 6, from_rounded: bool = False) -> str:
    """Write "= 38", or "≈ 0.3333" where the value or the terms shown before it were rounded."""
    return f"{'=' if is_exact(value, digits) and not from_rounded else '≈'} {number_text(value, digits)}"


def any_rounded(terms: Estimate) -> bool:
    """Say whether a term loses digits when written. Those beyond the first few dozen are not written."""
    return not all(is_exact(term, TERM_DIGITS) for term in terms.ravel()[:MOST_TERMS].shown.tolist())


def fitted_terms(count: int, word: Callable[[int], Word], size: int, room: float, gap: str = " + …") -> list[Word]:
    """Return as many of the first and last terms as fit."""
    if count <= MOST_TERMS:
        words = [word(index) for index in range(count)]
        if words_width(words, size) * 0.8 <= room or count < 3:
            return words
    head, tail = [word(0)], [word(count - 1)]
    while len(head) + len(tail) < count - 1:
        side, index = (head, len(head)) if len(head) <= len(tail) else (tail, count - 1 - len(tail))
        if words_width([*head, *tail, word(index), Word(gap)], size) * 0.9 > room:
            break
        side.append(word(index))
    return [*head, Word(gap), *reversed(tail)]
