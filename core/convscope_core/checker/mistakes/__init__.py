"""The known mistakes. Adding one is one entry in a table; entries that share a name are ways to make one mistake."""

from convscope_core.checker.mistakes import channels, families, gradients, kernels, pooling, storing, windows
from convscope_core.checker.mistakes.entry import Mistake

__all__ = ["MISTAKES", "VARIANTS", "Mistake"]

MISTAKES = tuple(m for table in (kernels, windows, channels, pooling, gradients, storing) for m in table.MISTAKES)
"""The entries of the tables, in the order in which they are applied when several are made together."""
VARIANTS = (*families.scrambles(), *families.wrong_indices(), *families.on_one_axis(windows.MISTAKES))
"""Mistakes made by rule. Too many to try in pairs, and less exactly worded, they are named only if no entry fits."""
