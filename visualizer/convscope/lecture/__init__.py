"""Giving a lecture: playing and writing lessons, and presenting."""
