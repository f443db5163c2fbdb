"""Backward elimination, under any loss and any constraints."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from subsetopt.core.errors import warn
from subsetopt.core.outcome import Fit
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.state import Search


@dataclass(frozen=True)
class Backward:
    """Starts from every term, and deletes the least useful until none is left. It proves nothing."""

    def run(self, search: Search) -> None:
        neighbours, pool = Neighbours(search), search.pool
        deletions, fit = _Deletions(neighbours), _start(neighbours)
        pool.offer(fit.subset)
        while _may_improve(search, fit):
            ranked = deletions.best_first(fit)
            if (best := next(ranked, None)) is None:
                return
            skips_sizes = pool.each_size and best.size < fit.size - 1
            for each in itertools.chain([best], itertools.islice(ranked, None if skips_sizes else pool.n_best - 1)):
                if each.size in pool.sizes:
                    pool.offer(each.subset)
            fit = best


class _Deletions:
    """Ranks the deletions from a subset that only shrinks.

    Fewer terms never fit better, so the loss that a deletion gave earlier is a lower bound on what it gives now.
    Only deletions whose bound could still win are fitted.
    """

    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours, self._search, self._rules = neighbours, neighbours.search, neighbours.rules
        self._widths = np.diff(self._search.problem.starts)
        self._floors = np.zeros(len(self._widths))

    def best_first(self, fit: Fit) -> Iterator[Fit]:
        """Yield the fit after each deletion. A term takes along those that require it, and later terms lose ties."""
        search, terms = self._search, list(fit.subset)
        floors = np.maximum(search.family.floors_after_deleting(fit.subset), fit.loss)
        self._floors[terms] = np.maximum(self._floors[terms], floors)
        queue: list[tuple[float, int, Fit | None]] = []
        for term in self._deletable(fit):
            lost = int(self._widths[list(set(self._rules.needing([term])).intersection(terms))].sum())
            queue.append((self._cost(fit, self._floors[term], max(fit.size - lost, 0)), -term, None))
        heapq.heapify(queue)
        while queue:
            _, order, smaller = heapq.heappop(queue)
            if smaller is not None:
                yield smaller
            elif not self._neighbours.has_time():
                return
            else:
                smaller = search.fitter.fit(self._rules.removing(fit.subset, [-order]))
                self._floors[-order] = smaller.loss
                if smaller.size >= search.pool.sizes.start:
                    heapq.heappush(queue, (self._cost(fit, smaller.loss, smaller.size), order, smaller))

    def _deletable(self, fit: Fit) -> set[int]:
        """While the subset holds rivals, one of those must go."""
        chosen = set(fit.subset)
        clashes = [held for rivals in self._rules.at_most_one if len(held := chosen.intersection(rivals)) > 1]
        return (set().union(*clashes) or chosen).difference(self._rules.smallest)

    def _cost(self, fit: Fit, loss: float, size: int) -> float:
        """Return the criterion after a deletion or, where there is none, the rise in loss for each column lost."""
        pool = self._search.pool
        if pool.criterion.name != "loss" and fit.size in pool.sizes:
            return pool.criterion.value(loss, size)
        return (loss - fit.loss) / (fit.size - size) if size < fit.size else 0.0


def _start(neighbours: Neighbours) -> Fit:
    """Return the fit on every term. If that leaves no residual to compare, select forwards to half the rows."""
    search = neighbours.search
    problem, fitter = search.problem, search.fitter
    rows = min(problem.n, len(problem.y)) - problem.absorbed
    if search.family.largest_size <= rows - 2:
        return search.pool.refit(tuple(range(problem.n_terms)))
    fit, top = fitter.fit(problem.rules.smallest), max(math.floor(rows / 2), search.pool.sizes.start)
    while larger := [fitter.fit(subset) for subset in neighbours.larger(fit, top)]:
        fit = min(larger, key=lambda each, last=fit: (each.loss - last.loss) / (each.size - last.size))  # type: ignore[misc]
        search.pool.offer(fit.subset)  # in case the time runs out
    warn(
        "Backward elimination needs more rows than columns, so it began with those that forward selection took, "
        'up to half the rows. method="auto" usually finds better subsets in such data.'
    )
    return fit


def _may_improve(search: Search, fit: Fit) -> bool:
    """Say whether a part of this subset, whose loss is no lower, could enter a ranking."""
    return bool(fit.loss <= search.pool.goal().thresholds[: fit.size + 1].max() * search.fitter.unit)
