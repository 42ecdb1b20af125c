"""Figures: a layout, and a way to paint it on any QPainter. No widgets, so an export never differs from the screen."""
