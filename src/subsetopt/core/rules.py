"""Constraints among the terms of a problem, by position."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

Subset = tuple[int, ...]
"""Terms by position, in increasing order."""


@dataclass(frozen=True)
class Rules:
    """Which subsets are allowed. The terms of `forced`, with all that they require, must form an allowed subset."""

    forced: Subset = ()
    requires: Mapping[int, Subset] = field(default_factory=dict)
    at_most_one: tuple[Subset, ...] = ()

    @cached_property
    def required_by(self) -> Mapping[int, Subset]:
        """For each term, the terms that require it."""
        reverse = defaultdict(list)
        for term, needs in self.requires.items():
            for need in needs:
                reverse[need].append(term)
        return {need: tuple(sorted(terms)) for need, terms in reverse.items()}

    @cached_property
    def linked(self) -> frozenset[int]:
        """The terms that some constraint ties to another term."""
        return frozenset().union(self.requires, self.required_by, *self.at_most_one)

    @cached_property
    def smallest(self) -> Subset:
        """The subset that every allowed subset contains."""
        return self.adding((), self.forced)

    def adding(self, subset: Iterable[int], terms: Iterable[int]) -> Subset:
        """Return the subset with `terms` and everything that they require. It may break `at_most_one`."""
        return tuple(sorted(_reachable(terms, self.requires).union(subset)))

    def removing(self, subset: Iterable[int], terms: Iterable[int]) -> Subset:
        """Return the subset without `terms` and everything that requires them. It may lack a forced term."""
        return tuple(sorted(set(subset).difference(self.needing(terms))))

    def needing(self, terms: Iterable[int]) -> Subset:
        """Return `terms` and everything that requires them."""
        return tuple(sorted(_reachable(terms, self.required_by)))

    def restricted(self, terms: Subset) -> "Rules":
        """Return the rules among these terms, by their positions among themselves."""
        places = {term: place for place, term in enumerate(terms)}

        def inside(subset: Subset) -> Subset:
            return tuple(places[term] for term in subset if term in places)

        requires = {places[term]: inside(needs) for term, needs in self.requires.items() if term in places}
        return Rules(inside(self.forced), requires, tuple(r for r in map(inside, self.at_most_one) if len(r) > 1))

    def allows(self, subset: Iterable[int]) -> bool:
        """Say whether a subset meets every constraint."""
        if not (self.forced or self.linked):
            return True
        chosen = set(subset)
        return (
            chosen.issuperset(self.forced)
            and all(chosen.issuperset(self.requires[term]) for term in chosen.intersection(self.requires))
            and all(len(chosen.intersection(rivals)) <= 1 for rivals in self.at_most_one)
        )


def _reachable(terms: Iterable[int], edges: Mapping[int, Subset]) -> set[int]:
    reached = set(terms)
    pending = list(reached)
    while pending:
        fresh = set(edges.get(pending.pop(), ())) - reached
        reached |= fresh
        pending.extend(fresh)
    return reached
