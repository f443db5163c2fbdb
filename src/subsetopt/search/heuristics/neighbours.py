"""The subsets that are one addition or deletion away. A term moves together with what the constraints tie to it."""

import contextlib
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.search.clock import GRACE_SECONDS, OutOfTime
from subsetopt.search.pool import TOLERANCE
from subsetopt.search.state import Search

_FITS_PER_BATCH = 3  # a batch starts with a fit in a kernel, which on many columns costs this many blocked ones
_PAUSE_SECONDS = 0.1  # between the watchers' looks, which cost more than most moves


class Additions(NamedTuple):
    """For each term, the loss and size after adding it. One that adds nothing leaves those of the fit."""

    losses: Floats
    sizes: Ints


class Neighbours:
    """Scores and lists the neighbours of fits. When time runs out, it leaves out those that it has not reached."""

    def __init__(self, search: Search) -> None:
        self.search, self.rules = search, search.problem.rules
        self._is_single = np.diff(search.problem.starts) == 1
        self._is_single[list(self.rules.requires)] = False
        self._is_single &= search.family.addition_batch(0) > 0
        self._next_pause = 0.0
        self._scored: tuple[Subset, Additions] | None = None

    def has_time(self) -> bool:
        """Like `Search.pause`, but cheap enough to ask before every fit."""
        clock = self.search.clock
        if clock.elapsed < self._next_pause:
            return clock.remaining > 0
        self._next_pause = clock.elapsed + _PAUSE_SECONDS
        return self.search.pause()

    def additions(self, fit: Fit) -> Additions:
        """Score every addition, even those that a size limit or `at_most_one` forbids."""
        if self._scored is None or self._scored[0] != fit.subset:
            self._scored = fit.subset, self._score(fit)
        return self._scored[1]

    def larger(self, fit: Fit, largest: int) -> Iterator[Subset]:
        """Yield the `n_best` allowed additions of least loss at each size up to `largest`."""
        if fit.size >= largest:
            return
        losses, sizes = self.additions(fit)
        for size in np.unique(sizes[(fit.size < sizes) & (sizes <= largest)]):
            terms = np.flatnonzero(sizes == size)
            tying = max(losses[terms].min() * (1 + TOLERANCE), self.search.fitter.zero)
            ranked = terms[np.argsort(np.maximum(losses[terms], tying), kind="stable")]
            subsets = (self.rules.adding(fit.subset, [int(term)]) for term in ranked)
            yield from itertools.islice(filter(self.rules.allows, subsets), self.search.pool.n_best)

    def smaller(self, fit: Fit) -> Iterator[Subset]:
        """Yield every deletion, allowed or not."""
        return (self.rules.removing(fit.subset, [term]) for term in fit.subset)

    def _score(self, fit: Fit) -> Additions:
        fitter, problem = self.search.fitter, self.search.problem
        losses, sizes = np.full(problem.n_terms, fit.loss), np.full(problem.n_terms, fit.size)
        is_outside = np.ones(problem.n_terms, bool)
        is_outside[list(fit.subset)] = False

        chosen, is_batched = problem.columns_of(fit.subset), is_outside & self._is_single
        batch_seconds = _FITS_PER_BATCH * self.search.family.fit_seconds(len(chosen))
        if batch_seconds > GRACE_SECONDS and is_batched.sum() <= _FITS_PER_BATCH:
            is_batched[:] = False
        singles = np.flatnonzero(is_batched)
        batch = self.search.family.addition_batch(len(chosen)) or 1
        for begin in range(0, len(singles), batch):
            if not self.has_time():
                break
            self.search.guard(batch_seconds)
            terms = singles[begin : begin + batch]
            scored = self.search.family.losses_after_adding(chosen, problem.starts[terms])
            adds_rank = ~np.isnan(scored)
            losses[terms[adds_rank]], sizes[terms[adds_rank]] = scored[adds_rank], fit.size + 1

        for term in np.flatnonzero(is_outside & ~is_batched).tolist():
            if not self.has_time():
                break
            with contextlib.suppress(OutOfTime):  # a narrower term may still have time
                refit = fitter.fit(self.rules.adding(fit.subset, [term]))
                losses[term], sizes[term] = refit.loss, refit.size
        return Additions(losses, sizes)
