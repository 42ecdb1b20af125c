"""Finding the bug in someone else's convolution: `diagnosis` for an array, `checking` for a function."""
