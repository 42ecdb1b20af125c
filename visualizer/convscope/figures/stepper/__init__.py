"""The stepper's figure: its cards, each arrangement of its grids, and the written arithmetic."""
