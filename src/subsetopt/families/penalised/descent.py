"""Good subsets by forward selection and swaps. The gradient names the few moves that are worth a fit."""

import itertools
from collections.abc import Iterator

import numpy as np

from subsetopt.core.rules import Subset
from subsetopt.families.penalised.fitter import PenalisedFitter
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.state import Search

_TRIED = 4  # additions to each subset, and deletions from it
_LONG_PATH = 16  # sizes, above which one of each is tried, since the sizes also improve each other
_TALL = 100  # rows for each column, from which fits are dear and the tree soon mends a poor start
_IDLE_STEPS = 3  # that forward selection takes past its last gain


class Descent:
    def __init__(self, search: Search, fitter: PenalisedFitter) -> None:
        self._pool, self._fitter, self._rules = search.pool, fitter, search.problem.rules
        self._has_time = Neighbours(search).has_time
        self._added = 1 if len(search.problem.y) >= _TALL * search.problem.n_columns else _TRIED
        self._tried = 1 if search.pool.each_size and len(search.pool.sizes) > _LONG_PATH else self._added

    def run(self) -> None:
        self._select_forwards()
        seen: set[Subset] = set()
        while fresh := sorted({ranking[0].fit.subset for ranking in self._pool.rankings.values()} - seen):
            seen.update(fresh)
            for subset in itertools.chain.from_iterable(map(self._near, fresh)):
                if not self._has_time():
                    return
                if self._fitter.size(subset) in self._pool.sizes:
                    self._pool.offer(subset)

    def _select_forwards(self) -> None:
        pool, fitter, subset, idle = self._pool, self._fitter, self._rules.smallest, 0
        while idle < _IDLE_STEPS and self._has_time():
            if not (fits := [fitter.fit(larger) for larger in self._larger(subset, pool.sizes[-1])]):
                return
            best = min(fits, key=lambda fit: fit.loss)
            subset = best.subset
            idle = 0 if pool.offer(subset) or best.size < pool.sizes.start else idle + 1

    def _near(self, subset: Subset) -> Iterator[Subset]:
        """Yield additions, deletions and swaps."""
        yield from self._smaller(subset)
        for larger in self._larger(subset, self._fitter.largest_size)[: self._tried]:
            yield larger
            yield from self._smaller(larger)

    def _larger(self, subset: Subset, largest: int) -> list[Subset]:
        promise = self._fitter.promise(subset)
        promise[list(subset)] = 0.0
        terms = np.argsort(-promise, kind="stable")[: min(np.count_nonzero(promise), 25 * _TRIED)].tolist()
        subsets = (self._rules.adding(subset, [term]) for term in terms)
        allowed = (each for each in subsets if self._rules.allows(each) and self._fitter.size(each) <= largest)
        return list(itertools.islice(allowed, self._added))

    def _smaller(self, subset: Subset) -> Iterator[Subset]:
        """The terms that add least to the predictors go first."""
        fitter, columns = self._fitter, self._fitter.problem.columns_of(subset)
        if subset:
            squares = (fitter.fit(subset).coef.reshape(len(columns), -1) * fitter.geometry.lengths[columns, None]) ** 2
            parts = np.bincount(fitter.problem.term_of_column[columns], squares.sum(axis=1))
            for term in sorted(set(subset).difference(self._rules.smallest), key=parts.__getitem__)[: self._tried]:
                yield self._rules.removing(subset, [term])
