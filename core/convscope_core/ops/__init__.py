"""The layers, one family to a file, with their geometry and the plans that turn them into calls of the kernels."""
