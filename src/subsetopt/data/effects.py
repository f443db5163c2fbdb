"""The effects of absorbed levels, which predictions add back."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.data.factors import Category, Unknown
from subsetopt.data.table import Table


@dataclass(frozen=True, eq=False)
class Effects:
    """A fit's effects are those on the target, less those on its columns times their coefficients.

    Attributes:
        levels: Those of each absorbed column.
        on_columns: A row for each level, and a column for each of the problem's and then for the target.
        term_of_column: As in the problem.
        saved: In a loaded model, which has no `on_columns`, the effects of each saved subset.
    """

    levels: Mapping[Hashable, list[str]]
    on_columns: Floats = field(default_factory=lambda: np.empty((0, 1)))
    term_of_column: Ints = field(default_factory=lambda: np.arange(0))
    saved: Mapping[Subset, Floats] = field(default_factory=dict)

    def of(self, fit: Fit) -> list[Floats]:
        """Return, for each absorbed column, the effect of each level. They average zero over the training rows."""
        effects = self.saved.get(fit.subset)
        if effects is None:
            columns = np.flatnonzero(np.isin(self.term_of_column, fit.subset))
            effects = self.on_columns[:, -1] - self.on_columns[:, columns] @ fit.coef
        return np.split(effects, np.cumsum([len(levels) for levels in self.levels.values()])[:-1])

    def by_level(self, fit: Fit) -> dict[Hashable, dict[str, float]]:
        pairs = zip(self.levels.items(), self.of(fit), strict=True)
        return {name: dict(zip(levels, effects.tolist(), strict=True)) for (name, levels), effects in pairs}

    def codes(self, table: Table, unknown: Unknown) -> list[Ints]:
        """Return, for each absorbed column, each row's level, or -1 for one that training never saw."""
        return [category.codes(table, unknown) for category in self._categories]

    def by_row(self, fit: Fit, codes: Iterable[Ints]) -> Floats:
        """Return the sum of each row's effects. An unseen level has the average, which is zero."""
        return np.sum([np.append(effects, 0.0)[each] for effects, each in zip(self.of(fit), codes, strict=True)], 0)

    def to_record(self, fits: Iterable[Fit]) -> dict[str, Any]:
        by_subset = [{"subset": fit.subset, "effects": np.concatenate(self.of(fit))} for fit in fits]
        return {"levels": list(self.levels.items()), "fits": by_subset}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], subsets: Iterable[Subset]) -> "Effects":
        levels = {name: list(map(str, some)) for name, some in record["levels"]}
        saved = {tuple(each["subset"]): np.array(each["effects"], np.float64) for each in record["fits"]}
        shape = (sum(map(len, levels.values())),)
        if not (levels and all(saved[each].shape == shape and np.isfinite(saved[each]).all() for each in subsets)):
            raise ValueError("an absorbed effect is wrong")
        return cls(levels, saved=saved)

    @cached_property
    def _categories(self) -> list[Category]:
        return [Category(name, tuple((each,) for each in levels), (), False) for name, levels in self.levels.items()]
