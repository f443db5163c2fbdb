"""Rows with missing values: which stay, and what the user is told."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from subsetopt.core.arrays import Flags
from subsetopt.core.errors import InputError
from subsetopt.core.wording import counted, listing
from subsetopt.data.limits import MIN_ROWS
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample, check_rows

NOTABLE_SHARE_DROPPED = 0.05


class Gaps:
    """Applies `missing` to the target, the side columns and the columns at `positions`."""

    def __init__(self, positions: Sequence[int], missing: str) -> None:
        self._positions, self._missing = positions, missing

    def apply(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        """Yield the rows that stay. At the end, once all are counted, refuse gaps or too few rows."""
        self._rows = self._complete = self._fillable = 0
        self._essential: Counter[Hashable] = Counter()
        self._other: Counter[Hashable] = Counter()
        self._filled: Counter[Hashable] = Counter()
        n = 0.0
        for sample in map(self._kept, samples):
            n += sample.n
            if len(sample.table):
                yield sample
        self._check()
        if n < MIN_ROWS:
            self.report(notes := Notes())
            check_rows(n, notes)

    def _kept(self, sample: Sample) -> Sample:
        essential, essential_gaps = sample.essential_gaps()
        has_gaps = np.isnan(sample.table.extremes[0]).tolist()
        positions = [j for j in self._positions if has_gaps[j]]
        gaps = np.isnan(sample.table.block(positions))
        fillable = essential_gaps.sum(axis=1) == 0
        complete = fillable & ~gaps.any(axis=1)
        self._rows += len(complete)
        self._complete += int(complete.sum())
        self._fillable += int(fillable.sum())
        if complete.all():
            return sample
        kept = fillable if self._missing == "fill" else complete
        names = [sample.table.names[j] for j in positions]
        _count(self._essential, essential, essential_gaps)
        _count(self._other, names, gaps)
        _count(self._filled, names, gaps[kept])
        return sample.keeping(kept)

    def _check(self) -> None:
        if self._missing == "raise" and self._complete < self._rows:
            raise InputError(
                f"There are missing values (NaN) in {_tally(self._essential, self._other)}. "
                f'Of {counted(self._rows, "row")}, missing="drop" would keep {self._complete:,} '
                f'and missing="fill" would keep {self._fillable:,}.'
                + (" Or leave out columns with exclude=." if self._other.total() else "")
            )

    def report(self, notes: Notes) -> None:
        fills = self._missing == "fill"
        if dropped := self._rows - (self._fillable if fills else self._complete):
            causes = _tally(self._essential) if fills else _tally(self._essential, self._other)
            tell = notes.caution if dropped > NOTABLE_SHARE_DROPPED * self._rows else notes.append
            tell(f"Dropped {dropped:,} of {counted(self._rows, 'row')} for missing values in {causes}.")
        if self._filled.total():
            notes.append(f"Filled the missing values in {_tally(self._filled)}.")


def _count(counts: Counter[Hashable], names: Sequence[Hashable], gaps: Flags) -> None:
    counts.update(dict(zip(names, gaps.sum(axis=0).tolist(), strict=True)))


def _tally(*groups: Counter[Hashable]) -> str:
    counts = {name: count for group in groups for name, count in group.most_common() if count}
    return listing(counts, lambda name: f"{'' if isinstance(name, str) else 'column '}{name!r} ({counts[name]:,})", 12)
