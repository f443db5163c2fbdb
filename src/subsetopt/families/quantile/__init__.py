"""Absolute and quantile loss."""
