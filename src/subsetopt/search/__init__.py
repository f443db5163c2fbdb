"""Runs a method on a problem, and reports what it found and proved."""

from subsetopt.search.solving import solve

__all__ = ["solve"]
