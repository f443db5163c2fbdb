"""What happened in some rows, beside what a model says of them."""

from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.data.sample import beside, is_name
from subsetopt.data.table import Table, as_table
from subsetopt.results.selection import Selection


class Observed(NamedTuple):
    """The rows of `table` at `positions`, which are those with both a target and a prediction."""

    table: Table
    positions: Ints
    y: Floats
    predictor: Floats

    def name(self, row: int) -> str:
        return self.table.row_name(int(self.positions[row]))


def observe(selection: Selection, X: Any, y: Any) -> Observed:
    table = as_table(X)
    y = selection.target if y is None else y
    if y is None or (is_name(y) and table.lookup.find(y) is None):
        raise InputError("The rows do not hold the target. Give y, as values on the scale that the model predicts.")
    actual = (table.numbers([table.position(y)]) if is_name(y) else beside(table, y, "y").numbers([0]))[:, 0]
    predictor = selection.predict(X, unknown="average")
    kept = np.flatnonzero(np.isfinite(actual + predictor))
    if not len(kept):
        raise InputError("No row has both a target and a prediction, so there is nothing to plot.")
    return Observed(table, kept, actual[kept], predictor[kept])
