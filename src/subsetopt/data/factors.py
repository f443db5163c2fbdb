"""Learned ways to turn one input column into numeric columns."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.data.table import TRUTH_VALUES, Table, number_in
from subsetopt.errors import InputError, nearest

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
        groups: The levels that share a column. Only pooled levels come in groups of more than one.
        shares: Each group's share of the training weight.
        baseline: Whether the first group goes without a column, because the rest of the model stands for it.
    """

    column: Hashable
    groups: tuple[tuple[Level, ...], ...]
    shares: tuple[float, ...]
    baseline: bool

    @property
    def inputs(self) -> tuple[Hashable, ...]:
        return (self.column,)

    @property
    def labels(self) -> list[Hashable]:
        return [f"{self.column}[{_group_name(group)}]" for group in self.groups[self.baseline :]]

    def encode(self, table: Table, unknown: Unknown = "raise") -> Floats:
        codes, levels = table.levels(table.position(self.column))
        groups = np.array([self._group_of(level) for level in [*levels, None]])[codes]
        unseen = groups < 0
        if unknown == "raise" and unseen.any():
            row = int(unseen.argmax())
            raise self._refusal(levels[codes[row]] if codes[row] >= 0 else None, table.row_name(row))
        dummies = np.zeros((len(groups), len(self.groups) - self.baseline), order="F")  # the layout of the whole matrix
        rows = np.flatnonzero(groups >= self.baseline)
        dummies[rows, groups[rows] - self.baseline] = 1.0
        dummies[unseen] = self.shares[self.baseline :]
        return dummies

    @cached_property
    def _by_text(self) -> dict[Level, int]:
        return {level: place for place, group in enumerate(self.groups) for level in group}

    @cached_property
    def _by_value(self) -> dict[Decimal | None, int]:
        """The levels that spell a number which no other level spells; "01" and "1" stay apart."""
        values = {level: _value_of(level) for level in self._by_text}
        counts = Counter(values.values())
        return {v: self._by_text[level] for level, v in values.items() if v is not None and counts[v] == 1}

    def _group_of(self, level: Level) -> int:
        return self._by_text[level] if level in self._by_text else self._by_value.get(_value_of(level), -1)

    def _refusal(self, level: Level, row: str) -> InputError:
        found = "a gap" if level is None else f"the level {level!r}"
        hint = "" if level is None else nearest(level, filter(None, self._by_text))
        return InputError(
            f"Column {self.column!r} has {found} in {row}, which it never had in training.{hint} "
            'unknown="average" gives such rows the average effect.'
        )


def _value_of(level: Level) -> Decimal | None:
    """Return the exact number that a level spells, if any: long codes would collide as floats."""
    if level is None:
        return None
    if level.casefold() in TRUTH_VALUES:
        return Decimal(TRUTH_VALUES[level.casefold()])
    return Decimal(level) if np.isfinite(number_in(level)) else None


def _group_name(group: tuple[Level, ...]) -> str:
    return "(other)" if len(group) > 1 else "(missing)" if group[0] is None else group[0]
