"""From the user's arrays, frames and formulas to a numeric `Problem`."""

from subsetopt.data.design import Design, prepare

__all__ = ["Design", "prepare"]
