"""The least and greatest training value of each input, beyond which a prediction is a guess."""

from collections.abc import Hashable, Sequence

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import warn
from subsetopt.core.wording import counted, listing
from subsetopt.data.table import Table

FAR = 0.5  # of a range's width


class Ranges:
    """Gathers the ranges of the numeric columns at `positions`, among so many."""

    def __init__(self, positions: Sequence[int], width: int) -> None:
        self._positions, self.found = positions, np.full((2, width), np.nan)

    def add(self, table: Table) -> None:
        for limits, pick, own in zip(self.found, (np.fmin, np.fmax), table.ranges(self._positions), strict=True):
            limits[self._positions] = pick(limits[self._positions], own)


def warn_of_extrapolation(table: Table, names: Sequence[Hashable], ranges: Floats) -> None:
    """`ranges` has a column for each name, with NaN where the range is unknown."""
    values, (least, greatest) = table.block([table.position(name) for name in names]), ranges
    margins = np.where(greatest > least, FAR * greatest - FAR * least, np.nan)
    is_far, found = (values < least - margins) | (values > greatest + margins), []
    for j in np.flatnonzero(is_far.any(axis=0)).tolist():
        row = int(is_far[:, j].argmax())
        found.append(
            f"{names[j]!r} is {values[row, j]:,.6g} in {table.row_name(row)}, "
            f"and was {least[j]:,.6g} to {greatest[j]:,.6g} in training"
        )
    if found:
        warn(
            f"Far outside the training range, where the model may not hold: "
            f"{counted(int(is_far.any(axis=1).sum()), 'row')}. {listing(found, str, 3)}."
        )
