"""Minimum redundancy, maximum relevance (mRMR), solved exactly, and its mix with a loss."""

from subsetopt.relevance.api import mrmr
from subsetopt.relevance.options import MrmrOptions
from subsetopt.relevance.tradeoff import TradeOff

__all__ = ["MrmrOptions", "TradeOff", "mrmr"]
