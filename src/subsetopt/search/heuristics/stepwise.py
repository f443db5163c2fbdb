"""Stepwise selection, as in section 3 of Park & Klabjan's online supplement."""

from collections.abc import Iterable
from dataclasses import dataclass

from subsetopt.core.criteria import Criterion, least_loss
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.pool import Entry, Pool
from subsetopt.search.state import Search


class Walk:
    """Stands on the best subset that it has seen among some sizes. All that it sees goes to the search's pool too."""

    def __init__(self, neighbours: Neighbours, criterion: Criterion, sizes: range, start: Iterable[Entry] = ()) -> None:
        self.neighbours, self.search = neighbours, neighbours.search
        self.criterion, self.sizes = criterion, sizes
        self._own = Pool(self.search.fitter, criterion, sizes, n_best=1, each_size=False)
        for entry in start:
            self._own.offer(entry.fit.subset)

    @property
    def best(self) -> Entry | None:
        return self._own.best

    @property
    def fit(self) -> Fit:
        """Where the walk stands. Until it finds one of its sizes, that is on the smallest subset."""
        return self.best.fit if self.best else self.search.fitter.fit(self.search.problem.rules.smallest)

    def offer(self, subset: Subset) -> None:
        if self._own.offer(subset) or self.search.pool.n_best > 1:
            self.search.pool.offer(subset)

    def step(self, deleting: bool = True) -> bool:
        """Take the best single addition or deletion, and say whether there was one that improves."""
        before = self.best
        if before is None or not self.neighbours.has_time():
            return False
        subsets = [*self.neighbours.larger(before.fit, self.sizes[-1])]
        if deleting and before.fit.size > self.sizes.start:
            subsets += self.neighbours.smaller(before.fit)
        for subset in subsets:
            self.offer(subset)
            if not self.neighbours.has_time():
                break
        return self.best is not before


def select_forwards(neighbours: Neighbours, top: int) -> None:
    """Select forwards by loss alone, up to size `top`. A size that a wide term jumps over is reached from below."""
    search = neighbours.search
    largest = search.pool.sizes[-1]
    by_size = Pool(search.fitter, least_loss(largest), range(largest + 1), n_best=1, each_size=True)
    if not by_size.offer(search.problem.rules.smallest):  # it falls short of a sum of coefficients
        by_size.offer(search.family.first_guess(by_size.sizes))
    for size in range(top):
        for subset in neighbours.larger(by_size.rankings[size][0].fit, largest) if size in by_size.rankings else ():
            by_size.offer(subset)
            search.pool.offer(subset)
            if not neighbours.has_time():
                return


def stepwise(neighbours: Neighbours, largest: int) -> None:
    """Add terms while that improves the criterion, then add or delete while that does, up to size `largest`."""
    pool = neighbours.search.pool
    select_forwards(neighbours, pool.sizes[-1] if pool.each_size else pool.sizes.start)
    if not pool.each_size:
        walk = Walk(neighbours, pool.criterion, range(pool.sizes.start, largest + 1), pool.rankings.get(0, ()))
        while walk.step(deleting=False):
            pass
        while walk.step():
            pass


@dataclass(frozen=True)
class Stepwise:
    """Forward selection, then single additions and deletions until none improves. It proves nothing."""

    def run(self, search: Search) -> None:
        stepwise(Neighbours(search), search.pool.sizes[-1])
