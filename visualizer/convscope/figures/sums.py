"""Sums written out term by term, shortened in the middle when they are too long for their line."""

import math
from collections.abc import Callable, Sequence

from convscope.figures.formula import Word, formula_width
from convscope_core.util.estimates import Estimate
from convscope_core.util.numbers import MINUS, is_exact, number_text

MOST_TERMS = 64
TERM_DIGITS = 4


def signed(text: str, first: bool, wide: bool = False) -> str:
    """Join a number to the sum before it. After a `wide` gap a minus is bracketed, or it would seem to take a group."""
    if first:
        return text
    if wide:
        return f"  +  {bracketed(text)}"
    return f" {MINUS} {text[1:]}" if text.startswith(MINUS) else f" + {text}"


def bracketed(text: str) -> str:
    return f"({text})" if text.startswith(MINUS) else text


def equals(value: float, digits: int = 6, from_rounded: bool = False) -> str:
    """Write "= 38", or "≈ 0.3333" where the value or the terms shown before it were rounded."""
    return f"{'=' if is_exact(value, digits) and not from_rounded else '≈'} {number_text(value, digits)}"


def short_texts(values: Sequence[float]) -> tuple[list[str], bool]:
    """Write the parts of a sum briefly, and say whether that is exact. Rounded parts all end on the same decimal."""
    texts = [number_text(value, TERM_DIGITS, whole_digits=5) for value in values]
    if all(is_exact(value, TERM_DIGITS) and not 1e5 <= abs(value) < math.inf for value in values):
        return texts, True
    largest = max(abs(value) for value in values if math.isfinite(value))
    if not 1e-2 <= largest < 1e5:
        return [number_text(value, TERM_DIGITS if largest > 1 else 3, whole_digits=5) for value in values], False
    decimals = 0 if largest >= 1000 else 1 if largest >= 100 else 2 if largest >= 0.5 else 3
    rounded = (f"{value:z.{decimals}f}".replace("-", MINUS) for value in values)
    return [
        short if value and math.isfinite(value) else text
        for value, text, short in zip(values, texts, rounded, strict=True)
    ], False


def any_rounded(terms: Estimate) -> bool:
    """Say whether a term loses digits when written. Those beyond the first few dozen are not written."""
    return not all(is_exact(term, TERM_DIGITS) for term in terms.ravel()[:MOST_TERMS].shown.tolist())


def fitted_terms(count: int, word: Callable[[int], Word], size: int, room: float, gap: str = " + …") -> list[Word]:
    """Return as many of the first and last terms as fit."""
    if count <= MOST_TERMS:
        words = [word(index) for index in range(count)]
        if formula_width(words, size) * 0.8 <= room or count < 3:
            return words
    head, tail = [word(0)], [word(count - 1)]
    width = formula_width([*head, Word(gap), *tail], size)
    while len(head) + len(tail) < count - 1:
        side, index = (head, len(head)) if len(head) <= len(tail) else (tail, count - 1 - len(tail))
        term = word(index)
        width += formula_width(term, size)
        if width * 0.9 > room:
            break
        side.append(term)
    return [*head, Word(gap), *reversed(tail)]


def product_words(terms: Sequence[tuple[float, float]], size: int, room: float) -> list[Word]:
    """Write a sum of products, with both factors of each."""

    def word(index: int) -> Word:
        product = "×".join(bracketed(number_text(factor)) for factor in terms[index])
        return Word(f" + {product}" if index else product)

    return fitted_terms(len(terms), word, size, room) if terms else [Word("0")]
