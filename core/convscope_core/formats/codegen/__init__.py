"""Writing layers as NumPy or PyTorch programs."""
