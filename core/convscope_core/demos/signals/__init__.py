"""Convolution in one dimension: of two functions, and as a filter."""
