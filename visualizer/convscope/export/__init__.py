"""Figures, movies, handouts and code, made from the same workspaces that the window shows."""
