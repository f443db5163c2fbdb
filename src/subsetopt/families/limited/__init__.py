"""Least squares with limits on the coefficients."""
