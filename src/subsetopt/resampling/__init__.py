"""Repeat a search on parts of the rows, to learn how well it predicts and how steady its choice is."""

from subsetopt.resampling.functions import cross_validate, stability, validate
from subsetopt.resampling.results import CrossValidation, Stability, Validation

__all__ = ["CrossValidation", "Stability", "Validation", "cross_validate", "stability", "validate"]
