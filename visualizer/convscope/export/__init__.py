"""Figures, movies, handouts and code, made from the same pages that the window shows."""
