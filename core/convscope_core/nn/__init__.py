"""Graphs of ops, the executor that runs them, and ways to look inside a network. Nothing here trains."""
