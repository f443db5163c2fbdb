"""Plots of results. Each draws on the Matplotlib axes `ax`, or on a new figure, and returns the axes."""

from subsetopt.plots.curves import criterion, cross_validation, history, residuals, trade_off
from subsetopt.plots.terms import inclusion, stability

__all__ = ["criterion", "cross_validation", "history", "inclusion", "residuals", "stability", "trade_off"]
