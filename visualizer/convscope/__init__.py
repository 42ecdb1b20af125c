"""Convscope."""
