"""The figures of the Network page."""
