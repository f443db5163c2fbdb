"""Tabu search among many columns. Each run moves within a shortlist, so its memory does not grow with the rest."""

from types import SimpleNamespace

import numpy as np

from subsetopt.core.arrays import Ints
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.ridge.columns import UnitColumns
from subsetopt.families.ridge.screening import strongest
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.sweep import Sweep
from subsetopt.kernels.moves import Neighbourhood
from subsetopt.kernels.tabu import SweepScorer, TabuRun
from subsetopt.kernels.tree import NO_TERM, Implications
from subsetopt.search.state import Search

LONGEST = 2048  # columns, as many as a sweep can hold the inner products of
_FIRST, _LATER = 128, 512  # columns
_CHEAP_GRAM = 200_000_000  # multiplications
_MOST_RESIDUALS = 6


class ShortlistScorer:
    """Its shortlist holds the best subsets so far, and the terms that fit the target or their residuals best."""

    def __init__(self, search: Search, columns: UnitColumns, reach: int) -> None:
        self._search, self._columns, self._reach = search, columns, reach
        n_terms = search.problem.n_terms
        self.moves = SimpleNamespace(member=np.zeros(n_terms, bool), frozen_until=np.zeros(n_terms, np.int64))
        self._guides: list[Subset] | None = None

    def execute(self, run: TabuRun) -> None:
        members = tuple(np.flatnonzero(self.moves.member).tolist())
        guides = [members, *self._guiding_subsets(members)]
        if guides != self._guides:
            self._guides, self._terms = guides, self._shortlist(guides)
            self._scorer = self._scorer_for(self._terms)
        moves, terms = self._scorer.moves, self._terms
        moves.member[:], moves.frozen_until[:] = self.moves.member[terms], self.moves.frozen_until[terms]
        self.moves.head = moves.head
        self._scorer.execute(run)
        for size, place in zip(*np.nonzero(run.subsets[:, :, 0] >= 0), strict=True):
            record = run.subsets[size, place]
            count = int(np.argmax(record == NO_TERM))
            record[:count] = terms[record[:count]]

    def _guiding_subsets(self, members: Subset) -> list[Subset]:
        """On a path, take a few from the smallest to the largest."""
        rankings = [ranking for _, ranking in sorted(self._search.pool.rankings.items())]
        places = np.unique(np.geomspace(1, max(len(rankings), 1), _MOST_RESIDUALS).round().astype(int))
        subsets = [rankings[place - 1][0].fit.subset for place in places.tolist() if rankings]
        return [subset for subset in subsets if subset != members]

    def _shortlist(self, guides: list[Subset]) -> Ints:
        problem, columns, pool = self._search.problem, self._columns, self._search.pool
        needed = max(pool.sizes[-1] if pool.each_size else pool.sizes.start, *map(len, guides))
        room = min(max(_LATER if any(guides) or pool.each_size else _FIRST, 3 * needed), LONGEST)
        if problem.n_columns <= LONGEST and (
            problem.n_columns <= room or columns.cells * problem.n_columns < _CHEAP_GRAM
        ):
            return np.arange(problem.n_terms)
        residuals = [columns.fit(problem.columns_of(subset), problem.ridge)[1] for subset in guides if subset]
        products = [columns.covariances, *(columns.products(np.array(residuals)) if residuals else ())]
        widths = np.diff(problem.starts)
        orders = [
            strongest(np.add.reduceat(columns.allowed_part(row) ** 2, problem.starts[:-1]) / widths, room)
            for row in products
        ]
        chosen: set[int] = set()
        for term in [*(term for subset in guides for term in subset), *np.column_stack(orders).ravel().tolist()]:
            fresh = [each for each in problem.rules.adding((), [term]) if each not in chosen]
            if (width := int(widths[fresh].sum())) <= room:
                chosen.update(fresh)
                room -= width
            if not room:
                break
        return np.array(sorted(chosen), np.int64)

    def _scorer_for(self, terms: Ints) -> SweepScorer:
        """Build a sweep that already has every inner product, those of the ridge's rows included, and so no columns."""
        whole, columns, subset = self._search.problem, self._columns, tuple(terms.tolist())
        chosen, starts = whole.columns_of(subset), np.append(0, np.diff(whole.starts)[terms].cumsum())
        m, is_counted = len(chosen), columns.scales[chosen] > 0
        sweep = Sweep.allocate(padded_zeros(m + 1, 1), min(self._reach, m))
        sweep.totals[:, :m] = is_counted, columns.covariances[chosen] / np.sqrt(1 + whole.ridge)
        sweep.gram_rows[:m, :m], sweep.cached[:m] = columns.gram(chosen, chosen) / (1 + whole.ridge), np.arange(m)
        sweep.gram_rows[np.arange(m), np.arange(m)] = is_counted
        few = Problem(np.empty((0, m)), np.empty(0), starts, rules=whole.rules.restricted(subset))
        return SweepScorer(Neighbourhood.allocate(few, sweep, Implications.of(few.rules, few.n_terms)))
