"""How often each level of a column occurs, in a table or over many batches."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.data.limits import MAX_COUNTED_LEVELS
from subsetopt.data.sample import Sample
from subsetopt.data.table import Table, as_table


class Census(NamedTuple):
    """A column whose cells each stand for some rows, repeats and weight. None means one of each."""

    table: Table
    position: int
    rows: Floats | None
    repeats: Floats | None
    weights: Floats | None
    is_complete: bool = True

    @classmethod
    def of(cls, sample: Sample, position: int) -> Self:
        return cls(sample.table, position, None, sample.repeats, sample.weights)

    def joined(self, other: "Census") -> "Census":
        """Return a census of both, with the first cell of each level. It stops once the levels are too many."""
        import pandas as pd

        if not self.is_complete:
            return self
        ours, theirs = self._condensed(), other._condensed()
        table = as_table(pd.concat([ours.table.frame, theirs.table.frame]))
        rows, repeats, weights = np.hstack([np.array(ours[2:5]), np.array(theirs[2:5])])
        both = Census(table, 0, rows, repeats, weights)._condensed()
        return both._replace(is_complete=len(both.table) <= MAX_COUNTED_LEVELS)

    def _condensed(self) -> "Census":
        _, first, codes = np.unique(self.table.levels(self.position)[0], return_index=True, return_inverse=True)
        order = np.argsort(first)
        table = as_table(self.table.frame.iloc[first[order], [self.position]])
        rows, repeats, weights = (np.bincount(codes, amounts)[order].astype(float) for amounts in self[2:5])
        return Census(table, 0, rows, repeats, weights)
