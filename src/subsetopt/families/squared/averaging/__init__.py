"""Kernels that average over subsets under least squares."""
