"""Everything about one search in progress. Methods read it, offer subsets to its pool, and report what they prove."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.engines.fitter import Fitter
from subsetopt.engines.tree import Implications
from subsetopt.options import Options
from subsetopt.outcome import Status
from subsetopt.problem import Problem
from subsetopt.search.clock import Clock
from subsetopt.search.pool import Pool


@dataclass
class Search:
    """
    Attributes:
        bounds: By size and in the data's units, a lower bound on the loss of every subset that has not been ruled
            out against the pool. It must be true at every moment, since Ctrl-C can come at any.
        watchers: Called whenever a method pauses, several times a second.
    """

    pool: Pool
    options: Options
    clock: Clock
    bounds: Floats
    nodes: int = 0
    watchers: list[Callable[["Search"], None]] = field(default_factory=list)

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

    def pause(self) -> bool:
        """Let the watchers look, and say whether there is time to go on."""
        for watcher in self.watchers:
            watcher(self)
        return self.clock.remaining > 0

    def close(self) -> None:
        if "threads" in vars(self):
            self.threads.shutdown(cancel_futures=True)


class Method(Protocol):
    def run(self, search: Search) -> Status:
        """Offer subsets to `search.pool`, and raise `search.bounds` as far as can be proven.

        Return the status of any answer that the bounds leave unproven: "time_limit" or "heuristic".
        """
