"""How often each level of a column occurs, in a table or over many batches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.data.factors import Level
from subsetopt.data.limits import MAX_COUNTED_LEVELS
from subsetopt.data.sample import Sample
from subsetopt.data.table import Table, as_table


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """The levels of the table's column at `position`.

    Attributes:
        amounts: The rows, repeats and weight that each cell stands for. None means one for each.
        is_complete: False if counting stopped because the levels were too many.
    """

    table: Table
    position: int
    amounts: tuple[Floats | None, ...]
    is_complete: bool = True

    @cached_property
    def levels(self) -> list[Level]:
        """The levels in order. A gap comes last, if there is any."""
        codes, texts = self.table.levels(self.position)
        return [*texts, None] if (codes < 0).any() else [*texts]

    @cached_property
    def totals(self) -> Floats:
        """The rows, repeats and weight of each level."""
        rows = np.bincount(self._codes)
        return np.array([rows if each is None else np.bincount(self._codes, each) for each in self.amounts], float)

    def first_cell(self, level: int) -> str:
        """Quote a level and the row in which it first occurs."""
        return f"{self.levels[level]!r} in {self.table.row_name(int((self._codes == level).argmax()))}"

    def joined(self, other: "LevelCounts") -> "LevelCounts":
        import pandas as pd

        if not self.is_complete:
            return self
        ours, theirs = self._condensed(), other._condensed()
        table = as_table(pd.concat([ours.table.frame, theirs.table.frame]))
        both = LevelCounts(table, 0, tuple(np.hstack([np.array(ours.amounts), np.array(theirs.amounts)])))
        return replace(both, is_complete=len(both.levels) <= MAX_COUNTED_LEVELS)

    @cached_property
    def _codes(self) -> Ints:
        codes, texts = self.table.levels(self.position)
        return codes if len(texts) == len(self.levels) else np.where(codes < 0, len(texts), codes)

    def _condensed(self) -> "LevelCounts":
        """Keep only the first cell of each level."""
        first = np.unique(self._codes, return_index=True)[1]
        order = np.argsort(first)
        table = as_table(self.table.frame.iloc[first[order], [self.position]])
        return LevelCounts(table, 0, tuple(self.totals[:, order]))


def count_levels(counts: dict[int, LevelCounts], sample: Sample, positions: Iterable[int]) -> None:
    """Add a batch to the counts of these columns."""
    for j in positions:
        batch = LevelCounts(sample.table, j, (None, sample.repeats, sample.weights))
        counts[j] = counts[j].joined(batch) if j in counts else batch
