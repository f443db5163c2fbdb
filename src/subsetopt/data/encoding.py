"""A learned encoding, which turns any rows into the columns of a problem. It holds no training rows."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.rules import Subset
from subsetopt.core.wording import listing
from subsetopt.data.effects import Effects
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Category, Number, Unknown
from subsetopt.data.lags import Lags
from subsetopt.data.limits import check_cells
from subsetopt.data.table import Table

Factor = Number | Category | Expression


@dataclass(frozen=True, eq=False)
class Encoding:
    """How input columns become features, and features the terms of a problem.

    A feature is what users choose among: an input column, or a term of a formula. Features go by position in `names`.

    Attributes:
        columns: The input columns, without the target.
        names: The features, candidates or not.
        order: The candidates, in the order of the problem's columns.
        cuts: Term t of the problem holds `order[cuts[t] : cuts[t + 1]]`: one feature, or several that enter together.
        products: The features that are a product of factors. Any other candidate is a numeric column as it stands.
        medians: Under `missing="fill"`, each feature's training median, for those that are not products.
        units: The unit of each input that had one. None if they are unknown, in a model saved as version 1.
        ranges: The least and the greatest training value of each input column, or NaN.
        lags: How to compute those of `columns` that are lags. They come last.
        effects: The absorbed categoricals, which are in every model and have no columns in the problem.
    """

    columns: Sequence[Hashable]
    names: Sequence[Hashable]
    order: Sequence[int]
    cuts: Sequence[int]
    products: Mapping[int, tuple[Factor, ...]] = field(default_factory=dict)
    missing: str = "raise"
    medians: Floats | None = None
    units: Mapping[Hashable, str] | None = field(default_factory=dict)
    ranges: Floats | None = None
    lags: Lags | None = None
    effects: Effects | None = None

    @cached_property
    def widths(self) -> Ints:
        """The number of encoded columns of each feature. One that is no candidate keeps a single, empty place."""
        widths = np.ones(len(self.names), np.int64)
        for feature, factors in self.products.items():
            width = math.prod(len(factor.labels) for factor in factors)
            check_cells(1, width)
            widths[feature] = width
        return widths

    @cached_property
    def offsets(self) -> Ints:
        """Where each feature's columns start among all encoded columns, and where the last ends."""
        return np.concatenate([[0], self.widths.cumsum()])

    @property
    def starts(self) -> Ints:
        """Where each term's columns start in the problem, and where the last ends."""
        return np.concatenate([[0], self.widths[list(self.order)].cumsum()])[list(self.cuts)]

    def features_of(self, subset: Subset) -> list[int]:
        """Return the features of these terms, in the order of the problem's columns."""
        if len(self.cuts) > len(self.order):
            return [self.order[term] for term in subset]
        return [feature for term in subset for feature in self.order[self.cuts[term] : self.cuts[term + 1]]]

    def places(self, features: Sequence[int]) -> Ints:
        """Return the positions of these features' columns among all encoded columns."""
        widths = self.widths[features]
        return np.repeat(self.offsets[features] - (widths.cumsum() - widths), widths) + np.arange(widths.sum())

    def labels(self, features: Iterable[int]) -> list[Hashable]:
        """Return the names of these features' encoded columns."""
        labels: list[Hashable] = []
        for feature in features:
            combinations = itertools.product(*(factor.labels for factor in self.factors(feature)))
            labels += [parts[0] if len(parts) == 1 else ":".join(map(str, parts)) for parts in combinations]
        return labels

    def factors(self, feature: int) -> tuple[Factor, ...]:
        return self.products.get(feature) or (Number(self.names[feature]),)

    def inputs(self, features: Iterable[int]) -> list[Hashable]:
        """Return the input columns that these features read, in input order."""
        read = {column for feature in features for factor in self.factors(feature) for column in factor.inputs}
        return [column for column in self.columns if column in read]

    def ranges_of(self, names: Sequence[Hashable]) -> Floats:
        if self.ranges is None:
            return np.full((2, len(names)), np.nan)
        return self.ranges[:, [self.columns.index(name) for name in names]]

    def needs(self, features: Iterable[int]) -> list[Hashable]:
        """Return the columns that new rows must have: what the inputs are computed from, and the absorbed ones."""
        inputs = self.inputs(features) if self.lags is None else self.lags.inputs(self.inputs(features))
        return list(dict.fromkeys([*inputs, *self.absorbed]))

    @property
    def absorbed(self) -> list[Hashable]:
        return [] if self.effects is None else list(self.effects.levels)

    def numeric_inputs(self, features: Iterable[int]) -> list[Hashable]:
        """Return the input columns that these features read as numbers."""
        factors = [factor for feature in features for factor in self.factors(feature)]
        return list(dict.fromkeys(name for f in factors if not isinstance(f, Category) for name in f.inputs))

    def encode(self, table: Table, features: Sequence[int], unknown: Unknown = "raise") -> Floats:
        """Return the columns of these features, side by side. The table needs only their inputs."""
        simple = [feature for feature in features if feature not in self.products]
        numbers = table.numbers(table.lookup.locate([self.names[feature] for feature in simple]))
        if self.medians is not None and np.isnan(numbers).any():
            numbers = np.where(np.isnan(numbers), self.medians[simple], numbers)
        if len(simple) == len(features):
            return numbers
        widths = self.widths[list(features)]
        ends = widths.cumsum()
        check_cells(len(table), int(ends[-1]))
        matrix = np.empty((len(table), ends[-1]), order="F")
        matrix[:, ends[[feature not in self.products for feature in features]] - 1] = numbers
        for feature, end, width in zip(features, ends, widths, strict=True):
            if feature in self.products:
                matrix[:, end - width : end] = _product(self.products[feature], table, unknown)
        return matrix


def _product(factors: Sequence[Factor], table: Table, unknown: Unknown) -> Floats:
    block = factors[0].encode(table, unknown)
    for factor in factors[1:]:
        with np.errstate(over="ignore"):
            pairs = block[:, :, None] * factor.encode(table, unknown)[:, None, :]
        block = pairs.reshape(len(table), pairs.shape[1] * pairs.shape[2])
        if not np.isfinite(block).all():
            columns = listing(column for each in factors for column in each.inputs)
            raise InputError(f"The interaction of {columns} is too large for floating point. Rescale those columns.")
    return block
