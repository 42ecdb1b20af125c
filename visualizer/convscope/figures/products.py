"""A sum of products, written out with both factors of each."""

from collections.abc import Sequence

from convscope.figures.sums import Word, bracketed, fitted_terms
from convscope_core.numbers import number_text


def product_words(terms: Sequence[tuple[float, float]], size: int, room: float) -> list[Word]:
    def word(index: int) -> Word:
        return Word(" + " * (index > 0) + "×".join(bracketed(number_text(factor)) for factor in terms[index]))

    return fitted_terms(len(terms), word, size, room) if terms else [Word("0")]
