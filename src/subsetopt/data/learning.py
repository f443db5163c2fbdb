"""Learn an encoding from the training rows: levels, medians and the state of transforms."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.data.census import Census
from subsetopt.data.constraints import Layout
from subsetopt.data.encoding import Encoding, Factor
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Category, Level, Number
from subsetopt.data.limits import MAX_COUNTED_LEVELS, MAX_LEVELS
from subsetopt.data.medians import median
from subsetopt.data.menu import Menu, Part
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample
from subsetopt.errors import InputError
from subsetopt.options import Options
from subsetopt.wording import counted, listing


class Learner:
    """Learns each column once, however many terms use it."""

    def __init__(self, sample: Sample, declared: Collection[int], options: Options) -> None:
        self.sample = sample
        self._table = sample.table
        self._categorical = {*declared, *sample.table.kinds}
        self._options = options
        self._categories: dict[int, Category] = {}
        self._expressions: dict[str, Expression] = {}
        self._pooled: list[str] = []
        self._lonely: list[str] = []

    def encoding(self, menu: Menu, layout: Layout) -> Encoding:
        """Learn how to encode the candidates."""
        special, medians = set(self._categorical), None
        if self._options.missing == "fill":
            special.update(self._columns_with_gaps())
            medians = np.zeros(len(menu.names))
            if menu.terms is None:
                simple = [feature for feature in layout.order if menu.positions[feature] not in special]
                medians[simple] = self._medians(menu.read_by(simple))
        built = layout.order if menu.terms else sorted(set(menu.readers(special)).intersection(layout.order))
        products = {feature: tuple(map(self._factor, menu.parts(feature))) for feature in built}
        return Encoding(menu.columns, menu.names, layout.order, layout.cuts, products, self._options.missing, medians)

    def report(self, notes: Notes) -> None:
        """Say which levels were pooled, and which are still rare enough to mislead."""
        if self._pooled:
            notes.append(f"Pooled the rare levels of {listing(self._pooled, str)} as '(other)'.")
        if self._lonely:
            notes.caution(
                "A row that is alone in a rare level is fitted exactly, which flatters the fit: "
                f"{listing(self._lonely, str)}. min_level_rows= pools rare levels."
            )

    def _factor(self, part: Part) -> Factor:
        if part.code is not None:
            if part.code not in self._expressions:
                sources = tuple(map(self._number, part.positions))
                self._expressions[part.code] = Expression.learn(part.code, sources, self._table)
            return self._expressions[part.code]
        (position,) = part.positions
        if not (part.declared or position in self._categorical):
            return self._number(position)
        if position not in self._categories:
            self._categories[position] = self._category(position)
        category = self._categories[position]
        # Without its margin a term needs every level, or its span would depend on which level came first.
        return replace(category, baseline=part.has_margin and len(category.groups) > 1)

    def _number(self, position: int) -> Number:
        if self._options.missing != "fill":
            return Number(self._table.names[position])
        return Number(self._table.names[position], *self._fill(position))

    def _census(self, position: int) -> Census:
        return Census.of(self.sample, position)

    def _columns_with_gaps(self) -> list[int]:
        return np.flatnonzero(np.isnan(self._table.values).any(axis=0)).tolist()

    def _medians(self, positions: Sequence[int]) -> Floats:
        """Return the medians of columns that have no gaps."""
        return median(self._table.numbers(positions), self.sample.repeats)

    def _fill(self, position: int) -> tuple[float, bool]:
        """Return a column's median, and whether it has gaps."""
        values, repeats = self._table.numbers([position]), self.sample.repeats
        known = ~np.isnan(values[:, 0])
        middle = median(values[known], None if repeats is None else repeats[known]).item() if known.any() else 0.0
        return middle, not known.all()

    def _category(self, position: int) -> Category:
        name, census = self._table.names[position], self._census(position)
        if not census.is_complete:
            raise InputError(f"Column {name!r} has over {MAX_COUNTED_LEVELS:,} levels. Name it in exclude=.")
        codes, texts = census.table.levels(census.position)
        levels: Sequence[Level] = [*texts, None]
        codes = codes % len(levels)  # a gap, coded -1, is the last level
        counts = np.bincount(codes, census.repeats)
        rare = (counts < self._options.min_level_rows) & (self._options.min_level_rows > 1)
        groups = [[code] for code in np.flatnonzero(~rare).tolist()]
        groups += [np.flatnonzero(rare).tolist()] if rare.any() else []
        if len(groups) > MAX_LEVELS:
            raise InputError(
                f"Column {name!r} has {len(groups):,} levels, and the limit is {MAX_LEVELS:,}. "
                "Pool the rare ones with min_level_rows=, or name the column in exclude=."
            )
        if rare.sum() > 1:
            self._pooled.append(f"{name!r} ({counted(int(rare.sum()), 'level')})")
        rows = np.maximum(counts, np.bincount(codes, census.rows))
        if lonely := [levels[group[0]] for group in groups if rows[group].sum() <= 1]:
            shown = ["a gap" if level is None else repr(level) for level in lonely]
            self._lonely.append(f"{name!r} ({listing(shown, str, most=3)})")
        weight = np.bincount(codes, census.weights)
        shares = tuple(float(weight[group].sum() / weight.sum()) for group in groups)
        return Category(name, tuple(tuple(levels[code] for code in group) for group in groups), shares, baseline=False)
