"""Everything about one search in progress. Methods read it, offer subsets to its pool, and report what they prove."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.options import Options
from subsetopt.core.outcome import Status
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.kernels.tree import DROP, KEEP, Implications
from subsetopt.search.clock import GRACE_SECONDS, Clock, OutOfTime
from subsetopt.search.explorer import Explorer, Subproblem, entailing
from subsetopt.search.family import Family, Fitter
from subsetopt.search.pool import Pool
from subsetopt.search.tuning import TUNING, Tuning


@dataclass
class Search:
    """
    Attributes:
        watchers: Called whenever a method pauses, several times a second.
        frontiers: The open subproblems of each tree, as its driver last published them. A new driver starts there.
        closers: Called when the search ends.
        status: Once the method has run, the status of whatever it left unproven.
        has_refused: Whether a step was left out for lack of time.
    """

    family: Family
    pool: Pool
    options: Options
    clock: Clock
    tuning: Tuning = field(default_factory=lambda: TUNING)
    nodes: int = 0
    watchers: list[Callable[["Search"], object]] = field(default_factory=list)
    frontiers: dict[str, list[Subproblem]] = field(default_factory=dict)
    closers: list[Callable[[], None]] = field(default_factory=list)
    status: Status = "heuristic"
    has_refused: bool = False

    def __post_init__(self) -> None:
        self._bounds = np.zeros(self.pool.sizes.stop)
        self._bounds[: self.pool.sizes.start] = np.inf
        self.raise_bounds(self.fitter.floor)

    def __getstate__(self) -> dict[str, Any]:
        """A copy on a worker has the problem and the pool, and nothing that belongs to this process."""
        options = replace(
            self.options, client=None, checkpoint=None, weights=None, groups=None, method="auto", n_jobs=1
        )
        return vars(Search(self.family, self.pool, options, Clock(None), self.tuning)) | {"_bounds": self._bounds}

    @property
    def bounds(self) -> Floats:
        """By size and in the data's units, a lower bound on the loss of each subset that the pool has not ruled out."""
        return self._bounds

    def raise_bounds(self, bounds: Floats | float, sizes: range | None = None) -> None:
        """Record a proof for these sizes, or for all. Nothing else changes the bounds, and nothing lowers them.

        The array is replaced whole, since Ctrl-C or a checkpoint can come at any moment.
        """
        raised = np.maximum(self._bounds, bounds)
        if sizes is not None:
            raised[: sizes.start], raised[sizes.stop :] = self._bounds[: sizes.start], self._bounds[sizes.stop :]
        raised.flags.writeable = False
        self._bounds = raised

    def whole_tree(self, sizes: range) -> Subproblem:
        """Return the subproblem of all subsets of these sizes, less the terms that are too large to be in a winner."""
        decisions = entailing(np.arange(0), [2 * term + KEEP for term in self.problem.rules.forced], self.implications)
        assert decisions is not None, "forced terms never contradict the rules"
        bounds = np.full(len(self.bounds), np.inf)
        bounds[sizes.start : sizes.stop] = self.bounds[sizes.start : sizes.stop] / self.fitter.unit
        if self.problem.n_terms < self.problem.n_columns:
            too_large = self.family.terms_larger_than(max(min(sizes.stop, self.live_sizes().stop) - 1, 0))
            fewer = entailing(decisions, [2 * term + DROP for term in too_large], self.implications)
            return Subproblem(decisions, np.full_like(bounds, np.inf)) if fewer is None else Subproblem(fewer, bounds)
        return Subproblem(decisions, bounds)

    def live_sizes(self) -> range:
        """Return the sizes at which a subset might still win."""
        live = np.flatnonzero(self.bounds / self.fitter.unit <= self.pool.goal().thresholds)
        return range(live[0], live[-1] + 1) if len(live) else range(0)

    def bounding_explorer(self) -> Explorer:
        return self.family.bounding_explorer(self)

    @property
    def fitter(self) -> Fitter:
        return self.pool.fitter

    @property
    def problem(self) -> Problem:
        return self.pool.fitter.problem

    @cached_property
    def implications(self) -> Implications:
        return Implications.of(self.problem.rules, self.problem.n_terms)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.random_state)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.threads, thread_name_prefix="subsetopt")

    def count_threads(self) -> int:
        """Return how many threads a tree runs on: the cluster's at this moment, or else this machine's."""
        client = self.options.client
        return self.options.threads if client is None else max(1, sum(client.nthreads().values()))

    def ranked_subsets(self) -> list[Subset]:
        """Return the subsets that the pool holds. Offered to a new pool, they make it the same."""
        return [entry.fit.subset for ranking in self.pool.rankings.values() for entry in ranking]

    def ensure_answer(self) -> None:
        """Fall back on the family's first guess, if nothing has reached the least size yet."""
        if not self.pool.rankings:
            self.pool.offer(self.family.first_guess(self.pool.sizes))

    def pause(self) -> bool:
        """Let the watchers look, and say whether there is time to go on."""
        for watcher in self.watchers:
            watcher(self)
        return self.clock.remaining > 0

    def guard(self, seconds: float) -> None:
        """Refuse a long step that would end past the time limit, unless there is no answer yet."""
        if seconds > max(self.clock.remaining, 0) + GRACE_SECONDS and self.pool.rankings:
            self.has_refused = True
            raise OutOfTime

    def close(self) -> None:
        while self.closers:
            self.closers.pop()()
        if "threads" in vars(self):
            self.threads.shutdown(cancel_futures=True)


def begin(family: Family, pool: Pool, options: Options, clock: Clock) -> Search:
    """Start a search from the smallest subset."""
    problem = pool.fitter.problem
    if not pool.offer(problem.rules.smallest) and problem.limits:  # it may fall short of the sum
        pool.offer(family.first_guess(pool.sizes))
    return Search(family, pool, options, clock)


class Method(Protocol):
    def run(self, search: Search) -> Status | None:
        """Offer subsets to `search.pool`, and raise `search.bounds` as far as can be proven.

        An answer that stays unproven is "time_limit" if the time ran out, and otherwise "heuristic". A method that
        knows better returns that status.
        """
