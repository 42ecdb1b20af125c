"""The figures of the Network workspace."""
