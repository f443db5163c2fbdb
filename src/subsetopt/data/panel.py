"""Rows that are not independent: their groups, their order in time, and the categoricals to absorb."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import Flags, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.wording import counted, listing
from subsetopt.data.lags import Lags, lags_in
from subsetopt.data.names import several
from subsetopt.data.notes import Notes
from subsetopt.data.row_labels import RowLabels, are_sorted_dates, read_groups, read_periods
from subsetopt.data.sample import Sample, is_name
from subsetopt.data.table import Table

_LEAST_DATES = 12  # a column with fewer marks the waves of a survey, and no series


@dataclass(frozen=True)
class Panel:
    """What `groups`, `time` and `absorb` say of each row.

    Attributes:
        has_history: With lags, which of the table's rows have the earlier rows that those need.
    """

    groups: RowLabels | None = None
    periods: RowLabels | None = None
    absorbed: tuple[RowLabels, ...] = ()
    lags: Lags | None = None
    has_history: Flags | None = None

    @classmethod
    def read(cls, table: Table, options: Options) -> tuple["Panel", Table]:
        """Return the panel, and the table with a column for each of the formula's lags."""
        is_timed, time = _time(table, options.time)
        periods = read_periods(table, time) if is_timed else None
        if periods is not None and options.time is None:
            periods = periods._replace(position=None)  # the call did not name it, so categorical= still may
        absorbed = {str(name): name for name in several(options.absorb)}.values()
        if not all(map(is_name, absorbed)) or len(several(options.absorb)) > len(table.names):
            raise InputError('absorb= takes the names of columns, such as ["firm", "year"].')
        panel = cls(
            None if options.groups is None else read_groups(table, options.groups, "groups"),
            periods,
            tuple(read_groups(table, name, "absorb") for name in absorbed),
        )
        for each in panel.absorbed:
            if each.position is None:
                raise InputError(f"absorb= names {each.name!r}, which is in the index. Call reset_index() first.")
        sources = lags_in(options.formula)
        if not sources:
            return panel, table
        keys = [time if is_timed else None, options.groups]
        is_computed = any(table.lookup.find(name) is None for name in sources)
        if is_computed and not (is_timed and all(key is None or is_name(key) for key in keys)):
            raise InputError(
                "lag() needs the order of the rows. Name a column in time=, and in a panel another in groups=."
            )
        lags = Lags(sources, *(key if is_name(key) else None for key in keys))
        table, has_history = lags.add(table, sources)
        return replace(panel, lags=lags, has_history=has_history), table

    def columns(self, table: Table) -> dict[str, int]:
        """Return the positions of the columns that are no candidates, by what they hold."""
        found = {role: each.position for role, each in self._by_role().items() if each.position is not None}
        return found | {str(name): table.position(name) for name in (self.lags.sources if self.lags else ())}

    def attach(self, sample: Sample) -> Sample:
        """Let the sample see the gaps in the labels, and leave out the rows that are too early for the lags."""
        side = {
            role: Table([each.name], np.where(each.codes < 0, np.nan, 0.0)[:, None], sample.table.row_labels)
            for role, each in self._by_role().items()
            if each.codes.min(initial=0) < 0
        }
        sample = replace(sample, side={**sample.side, **side}) if side else sample
        if self.has_history is not None and not self.has_history.any():
            raise InputError("No row has all the earlier rows that lag() needs. Use shorter lags.")
        return sample if self.has_history is None else sample.keeping(self.has_history)

    def notes(self) -> Notes:
        notes = Notes()
        if self.has_history is not None and (early := int((~self.has_history).sum())):
            notes.append(f"Left out {counted(early, 'row')} without the earlier rows that lag() needs.")
        respelled: dict[Hashable, tuple[str, ...]] = {each.name: each.respelled for each in self._by_role().values()}
        for name, levels in respelled.items():
            if levels:
                notes.caution(f"Levels of {name!r} that differ only in case or spacing are one: {listing(levels)}.")
        return notes

    def taking(self, rows: Ints | None) -> "Panel":
        """Return the panel of some rows that have no gaps, or of all."""
        groups, periods = (None if each is None else each.taking(rows) for each in (self.groups, self.periods))
        return Panel(groups, periods, tuple(each.taking(rows) for each in self.absorbed), self.lags)

    def _by_role(self) -> dict[str, RowLabels]:
        roles = {"groups": self.groups, "times": self.periods}
        roles |= {f"absorbed levels of {each.name!r}": each for each in self.absorbed}
        return {role: each for role, each in roles.items() if each is not None}


INDEPENDENT = Panel()


def _time(table: Table, given: Any) -> tuple[bool, Any]:
    """Say whether the rows have times, and where: None is the index. Sorted dates count without being named."""
    if given is not None:
        return given is not False, given
    if are_sorted_dates(table.row_labels):
        return True, None
    for j in (j for j, kind in table.kinds.items() if kind != "category" and is_name(table.names[j])):
        if are_sorted_dates(column := table.frame.iloc[:, j]) and column.nunique() >= _LEAST_DATES:
            return True, table.names[j]
    return False, None
