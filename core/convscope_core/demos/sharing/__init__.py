"""What sharing weights saves: parameter counts, and convolution as a sparse matrix."""
