"""Plots of results. Each draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes."""

from subsetopt.plots.averaging import probabilities
from subsetopt.plots.chances import calibration, roc, survival
from subsetopt.plots.curves import criterion, cross_validation, history, trade_off
from subsetopt.plots.fit import predictions, residuals
from subsetopt.plots.terms import importance, inclusion, stability

__all__ = [
    "calibration",
    "criterion",
    "cross_validation",
    "history",
    "importance",
    "inclusion",
    "predictions",
    "probabilities",
    "residuals",
    "roc",
    "stability",
    "survival",
    "trade_off",
]
