"""Learned ways to turn one input column into numeric columns."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError, nearest
from subsetopt.data.table import Table
from subsetopt.data.text import TRUTH_VALUES, number_in, spelling

Unknown = Literal["raise", "average"]
Level = str | None
"""A value of a categorical column, as text. None is a gap."""


@dataclass(frozen=True)
class Number:
    """A numeric column. Its gaps become `fill`, and `indicator` adds a column that marks them."""

    column: Hashable
    fill: float | None = None
    indicator: bool = False

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        return (self.column,)

    @property
    def labels(self) -> list[Hashable]:
        return [self.column, f"{self.column}[missing]"] if self.indicator else [self.column]

    def encode(self, table: Table, unknown: Unknown = "raise") -> Floats:
        values = table.numbers([table.position(self.column)])
        if self.fill is None:
            return values
        gaps = np.isnan(values)
        filled = np.where(gaps, self.fill, values)
        return np.hstack([filled, gaps]) if self.indicator else filled


@dataclass(frozen=True)
class Category:
    """A categorical column, as one 0/1 column for each group of levels.

    Attributes:
        groups: The levels that share a column. Rare levels follow the level that they joined, which names it.
        shares: Each group's share of the training weight.
        baseline: Whether the first group goes without a column, because the rest of the model stands for it.
        has_pool: Whether the last group holds only rare levels.
        rows: How many training rows each group had. A model that was saved as version 1 has none.
    """

    column: Hashable
    groups: tuple[tuple[Level, ...], ...]
    shares: tuple[float, ...]
    baseline: bool
    has_pool: bool = False
    rows: tuple[float, ...] = ()

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        return (self.column,)

    @property
    def level_names(self) -> list[str]:
        names = ["(missing)" if first is None else first for first, *_ in self.groups]
        return [*names[:-1], "(other)"] if self.has_pool else names

    @property
    def labels(self) -> list[Hashable]:
        return [f"{self.column}[{name}]" for name in self.level_names[self.baseline :]]

    def codes(self, table: Table, unknown: Unknown = "raise") -> Ints:
        """Return each row's place in `groups`, or -1 for a level that training never saw."""
        codes, levels = table.levels(table.position(self.column))
        groups = np.array([self._group_of(level) for level in [*levels, None]])[codes]
        unseen = groups < 0
        if unknown == "raise" and unseen.any():
            row = int(unseen.argmax())
            raise self._refusal(levels[codes[row]] if codes[row] >= 0 else None, table.row_name(row))
        return groups

    def encode(self, table: Table, unknown: Unknown = "raise") -> Floats:
        groups = self.codes(table, unknown)
        places = np.arange(self.baseline, len(self.groups))
        dummies = (places[:, None] == groups).astype(np.float64).T  # the layout of the whole matrix
        if unknown == "average":
            dummies[groups < 0] = self.shares[self.baseline :]
        return dummies

    @cached_property
    def _by_text(self) -> dict[Level, int]:
        return {level: place for place, group in enumerate(self.groups) for level in group}

    @cached_property
    def _by_likeness(self) -> dict[Callable[[str], Hashable], dict[Hashable, int]]:
        """The levels by spelling and by value, where no other level has the same; "01" and "1" stay apart."""
        found: dict[Callable[[str], Hashable], dict[Hashable, int]] = {}
        for key_of in (spelling, _value_of):
            keys = [(key_of(level), place) for level, place in self._by_text.items() if level is not None]
            counts = Counter(key for key, _ in keys)
            found[key_of] = {key: place for key, place in keys if key is not None and counts[key] == 1}
        return found

    def _group_of(self, level: Level) -> int:
        if level is None or level in self._by_text:
            return self._by_text.get(level, -1)
        return next((found[key] for key_of, found in self._by_likeness.items() if (key := key_of(level)) in found), -1)

    def _refusal(self, level: Level, row: str) -> InputError:
        found = "a missing value" if level is None else f"the level {level!r}"
        hint = "" if level is None else nearest(level, filter(None, self._by_text))
        return InputError(
            f"Column {self.column!r} has {found} in {row}, which it never had in training.{hint} "
            'unknown="average" gives such rows the average effect.'
        )


def _value_of(level: str) -> Decimal | None:
    """Return the exact number that a level spells, if any: long codes would collide as floats."""
    if level.casefold() in TRUTH_VALUES:
        return Decimal(TRUTH_VALUES[level.casefold()])
    return Decimal(level) if np.isfinite(number_in(level)) else None
