"""The tabs of the window. Each binds widgets to state."""
