"""Reusable controls, plots, and the widgets that hold figures."""
