"""What a call offers for selection, before anything is learned from the rows."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from subsetopt.core.rules import Subset
from subsetopt.data.table import Table


class Part(NamedTuple):
    """A factor of a formula's term: the table's columns at `positions`, as they are or transformed by `code`.

    Attributes:
        declared: Whether the formula calls the column categorical.
        has_margin: Whether every model with the term also holds the term without this part.
    """

    positions: tuple[int, ...]
    code: str | None = None
    declared: bool = False
    has_margin: bool = False

    def holds_levels(self, categorical: Collection[int]) -> bool:
        return self.code is None and (self.declared or self.positions[0] in categorical)


@dataclass(frozen=True)
class Candidates:
    """The features of a call, before constraints and screening rule any out.

    Attributes:
        columns: The input columns, without the target.
        positions: Where each of them is in the table.
        names: The features. Without a formula they are the columns.
        terms: With a formula, the parts of each feature.
        margins: The lower-order features that each interaction requires.
        target: The target, if the table holds it.
        side: The event and the offset, if the formula names them.
    """

    columns: Sequence[Hashable]
    positions: Sequence[int]
    names: Sequence[Hashable]
    intercept: bool
    target: Part | None = None
    terms: Sequence[tuple[Part, ...]] | None = None
    margins: Mapping[int, Subset] = field(default_factory=dict)
    side: Mapping[str, Part] = field(default_factory=dict)

    @classmethod
    def of_columns(cls, table: Table, target: int | None, intercept: bool) -> "Candidates":
        """Offer every column but the target."""
        if target is None:
            return cls(table.names, range(len(table.names)), table.names, intercept)
        columns = [*table.names[:target], *table.names[target + 1 :]]
        return cls(columns, [*range(target), *range(target + 1, len(table.names))], columns, intercept, Part((target,)))

    def parts(self, feature: int) -> tuple[Part, ...]:
        return self.terms[feature] if self.terms else (Part((self.positions[feature],), has_margin=self.intercept),)

    def read_by(self, features: Iterable[int], as_they_are: bool = False) -> list[int]:
        """Return the table's columns that these features read; or only those whose own type decides their coding."""
        if self.terms is None:
            everything = features == range(len(self.positions))
            return list(self.positions) if everything else [self.positions[feature] for feature in features]
        parts = [part for feature in features for part in self.terms[feature]]
        if as_they_are:
            parts = [part for part in parts if part.code is None and not part.declared]
        return sorted({j for part in parts for j in part.positions})

    def levels_and_numbers(self, features: Iterable[int], categorical: Collection[int]) -> tuple[list[int], list[int]]:
        """Return the columns that these features read as levels, and as numbers. A formula can read one both ways."""
        if self.terms is None:
            read = self.read_by(features)
            return [j for j in read if j in categorical], [j for j in read if j not in categorical]
        parts = [part for feature in features for part in self.terms[feature]]
        levels = {part.positions[0] for part in parts if part.holds_levels(categorical)}
        numbers = {j for part in parts if not part.holds_levels(categorical) for j in part.positions}
        return sorted(levels), sorted(numbers)

    def readers(self, positions: Collection[int], as_they_are: bool = False) -> list[int]:
        """Return the features that read any of these columns of the table."""
        if not positions:
            return []
        if self.terms is None:
            return [feature for feature, j in enumerate(self.positions) if j in positions]
        return [f for f in range(len(self.terms)) if any(j in positions for j in self.read_by([f], as_they_are))]
