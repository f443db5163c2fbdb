"""Least squares with a ridge."""
