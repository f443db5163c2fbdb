"""Learn an encoding from the training rows: levels, medians and the state of transforms."""

from collections.abc import Collection, Hashable, Iterable
from dataclasses import replace

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.wording import counted, listing
from subsetopt.data.candidates import Candidates, Part
from subsetopt.data.constraints import Layout
from subsetopt.data.encoding import Encoding, Factor
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Category, Level, Number
from subsetopt.data.level_counts import LevelCounts, count_levels
from subsetopt.data.limits import MAX_COUNTED_LEVELS, MAX_LEVELS
from subsetopt.data.medians import Medians
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample
from subsetopt.data.text import spelling, usual_spellings


class Learner:
    """Learns each column once, however many terms use it.

    Attributes:
        sample: The first batch. Transforms learn from it alone, so those that learn need all rows in memory.
    """

    def __init__(
        self,
        samples: Iterable[Sample],
        candidates: Candidates,
        layout: Layout,
        categorical: Collection[int],
        options: Options,
    ) -> None:
        self._candidates, self._layout, self._categorical, self._options = candidates, layout, categorical, options
        self._counts: dict[int, LevelCounts] = {}
        self._categories: dict[int, Category] = {}
        self._expressions: dict[str, Expression] = {}
        self._respelled: list[str] = []
        self._pooled: list[str] = []
        self._lonely: list[str] = []
        self.sample = next(iter(samples))
        self._names = self.sample.table.names
        levels, numbers = candidates.levels_and_numbers(layout.order, categorical)
        filled = numbers if options.missing == "fill" else []
        medians = Medians(filled)
        for sample in samples if levels or filled else ():
            count_levels(self._counts, sample, levels)
            medians.add(sample)
        self._medians, self._gaps = np.zeros((2, len(self._names)))
        if filled:
            self._medians[filled], self._gaps[filled] = medians.finish(samples), medians.gaps

    def encoding(self) -> Encoding:
        candidates, (order, cuts, _), missing = self._candidates, self._layout, self._options.missing
        built, medians = order, np.zeros(len(candidates.names))
        if candidates.terms is None:  # a column of numbers with no gaps needs no factor
            built = candidates.readers({*self._counts, *np.flatnonzero(self._gaps).tolist()})
            medians = self._medians[candidates.positions] if missing == "fill" else medians
        products = {feature: tuple(map(self._factor, candidates.parts(feature))) for feature in built}
        fills = medians if missing == "fill" else None
        return Encoding(candidates.columns, candidates.names, order, cuts, products, missing, fills)

    def report(self, notes: Notes) -> None:
        """Say which levels were merged or pooled, and which are still rare enough to mislead."""
        if self._respelled:
            notes.caution(f"Levels that differ only in case or spacing count as one: {listing(self._respelled, str)}.")
        if self._pooled:
            notes.append(f"Pooled the rare levels of {listing(self._pooled, str)}.")
        if self._lonely:
            notes.caution(
                "A row that is alone in a rare level is fitted exactly, which flatters the fit: "
                f"{listing(self._lonely, str)}. min_level_rows= pools rare levels."
            )
        if alone := [self._names[j] for j in np.flatnonzero(self._gaps == 1).tolist()]:
            notes.caution(
                "A row that has a column's only missing value is fitted exactly, and alone sets the effect of being "
                f"missing: {listing(alone)}. Fill that cell or drop the row."
            )

    def _factor(self, part: Part) -> Factor:
        if part.code is not None:
            if part.code not in self._expressions:
                sources = tuple(map(self._number, part.positions))
                self._expressions[part.code] = Expression.learn(part.code, sources, self.sample.table)
            return self._expressions[part.code]
        (position,) = part.positions
        if not part.holds_levels(self._categorical):
            return self._number(position)
        if position not in self._categories:
            self._categories[position] = self._category(position)
        category = self._categories[position]
        # Without its margin a term needs every level, or its span would depend on which level came first.
        return replace(category, baseline=part.has_margin and len(category.groups) > 1)

    def _number(self, position: int) -> Number:
        if self._options.missing != "fill":
            return Number(self._names[position])
        return Number(self._names[position], float(self._medians[position]), bool(self._gaps[position]))

    def _category(self, position: int) -> Category:
        name, found = self._names[position], self._counts[position]
        if not found.is_complete:
            raise InputError(f"Column {name!r} has over {MAX_COUNTED_LEVELS:,} levels. Name it in exclude=.")
        levels, (rows, counts, weight) = self._merge_spellings(name, found)
        groups, has_pool = self._pool(name, levels, counts)
        if len(groups) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(groups):,} levels, and the limit is {MAX_LEVELS:,}. "
                "Pool the rare ones with min_level_rows=, or name the column in exclude=."
            )
        rows = np.maximum(counts, rows)
        if lonely := [levels[group[0]] for group in groups if rows[group].sum() <= 1]:
            self._lonely.append(f"{name!r} ({listing(lonely, _shown, most=3)})")
        shares = tuple(float(weight[group].sum() / weight.sum()) for group in groups)
        named = tuple(tuple(levels[k] for k in group) for group in groups)
        return Category(name, named, shares, False, has_pool, tuple(float(rows[group].sum()) for group in groups))

    def _merge_spellings(self, name: Hashable, found: LevelCounts) -> tuple[list[Level], Floats]:
        """Return the levels and their totals, with each level under its most common spelling."""
        keys = [level and spelling(level) for level in found.levels]
        if len(set(keys)) == len(keys):
            return found.levels, found.totals
        usual = usual_spellings(keys, found.totals[1])
        kept, places = np.unique(usual, return_inverse=True)
        for k, place in enumerate(usual):
            if place != k:
                self._respelled.append(f"{found.levels[k]!r} as {found.levels[place]!r} in {name!r}")
        return [found.levels[k] for k in kept], np.array([np.bincount(places, total) for total in found.totals])

    def _pool(self, name: Hashable, levels: list[Level], counts: Floats) -> tuple[list[list[int]], bool]:
        """Return the groups of levels, and whether the last is a pool. One that is too small joins the commonest."""
        least = self._options.min_level_rows
        is_rare = (counts < least) & (least > 1)
        groups, rare = [[k] for k in np.flatnonzero(~is_rare).tolist()], np.flatnonzero(is_rare).tolist()
        if not rare:
            return groups, False
        if groups and counts[rare].sum() < least:
            commonest = max(groups, key=lambda group: counts[group[0]])
            commonest += rare
            self._pooled.append(f"{name!r} ({counted(len(rare), 'level')}) with {_shown(levels[commonest[0]])}")
            return groups, False
        self._pooled.append(f"{name!r} ({counted(len(rare), 'level')}) as '(other)'")
        return [*groups, rare], True


def _shown(level: Level) -> str:
    return "a missing value" if level is None else repr(level)
