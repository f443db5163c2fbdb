"""From the user's arrays, frames and formulas to a numeric `Problem`."""

from subsetopt.data.design import prepare
from subsetopt.data.preparation import Design

__all__ = ["Design", "prepare"]
