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
from subsetopt.families.linear.fitter import Fitter
from subsetopt.families.squared import term_basis
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.tree import Implications
from subsetopt.search.clock import GRACE_SECONDS, Clock, OutOfTime
from subsetopt.search.exact.explorer import Subproblem
from subsetopt.search.pool import Pool


@dataclass
class Search:
    """
    Attributes:
        bounds: By size and in the data's units, a lower bound on the loss of every subset that has not been ruled
            out against the pool. It must be true at every moment, since Ctrl-C can come at any.
        watchers: Called whenever a method pauses, several times a second.
        frontiers: The open subproblems of each tree, as its driver last published them. A new driver starts there.
        closers: Called when the search ends.
        status: Once the method has run, the status of whatever it left unproven.
        has_refused: Whether a step was left out for lack of time.
    """

    pool: Pool
    options: Options
    clock: Clock
    bounds: Floats
    nodes: int = 0
    watchers: list[Callable[["Search"], object]] = field(default_factory=list)
    frontiers: dict[str, list[Subproblem]] = field(default_factory=dict)
    closers: list[Callable[[], None]] = field(default_factory=list)
    status: Status = "heuristic"
    has_refused: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy on a worker has the problem and the pool, and nothing that belongs to this process."""
        options = replace(self.options, client=None, checkpoint=None, weights=None, method="auto", n_jobs=1)
        return vars(Search(self.pool, options, Clock(None), self.bounds))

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
    def rebased(self) -> tuple[Geometry, float]:
        return term_basis.rebased(self.fitter)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.options.random_state)

    @cached_property
    def threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.options.threads, thread_name_prefix="subsetopt")

    def ranked_subsets(self) -> list[Subset]:
        """Return the subsets that the pool holds. Offered to a new pool, they make it the same."""
        return [entry.fit.subset for ranking in self.pool.rankings.values() for entry in ranking]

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


def ending(search: Search) -> Status:
    """Return the status of a heuristic that has a natural end, unless the time limit came first."""
    return "heuristic" if search.clock.remaining > 0 and not search.has_refused else "time_limit"


class Method(Protocol):
    def run(self, search: Search) -> Status:
        """Offer subsets to `search.pool`, and raise `search.bounds` as far as can be proven.

        Return the status of any answer that the bounds leave unproven: "time_limit" or "heuristic".
        """
