"""What the sum and the sampler share: the weights, fresh fits on several threads, and the clock."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import numpy as np

from subsetopt.analysis.averaging.options import AverageOptions
from subsetopt.api.size_limits import sizes_and_criterion
from subsetopt.core.arrays import Floats
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.core.weighting import Weighting, log_prior
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.registry import family_of
from subsetopt.families.squared.averaging.terms import Terms
from subsetopt.kernels.linalg.orthogonal import inverse_factor
from subsetopt.search.clock import Clock, OutOfTime
from subsetopt.search.progress import ProgressBar

Item = TypeVar("Item")
Result = TypeVar("Result")

_PYTHON_SECONDS = 4e-5  # of each fit, during which no other thread runs
_MOST_REMEMBERED = 1_000_000
_MOST_COPIED_CELLS = 1 << 27  # since each thread's fitter has its own copy of the data
_MOST_INVERTED = 600  # columns
_NO_LIMIT = 86_400.0


class Task:
    """One average in progress.

    Attributes:
        name: What gives the weights: "g", or a criterion.
        nodes: Those that the sums have visited.
    """

    def __init__(self, problem: Problem, options: AverageOptions, clock: Clock) -> None:
        self.problem, self.options, self.clock = problem, options, clock
        self.family = family_of(problem, clock.preparation)
        self.fitter = self.family.fitter
        self.terms = Terms.of(self.fitter)
        self.rng = np.random.default_rng(options.random_state)
        self.name = options.criterion or ("g" if problem.loss.name == "squared" else "bic")
        self.weighting = self._weighting()
        self.nodes = 0
        self.bar = ProgressBar()
        self._log_weights: dict[Subset, float] = {}
        self._local = threading.local()
        self._local.fitter = self.fitter

    @property
    def horizon(self) -> float:
        """The time limit, as the plans count it."""
        return min(self.clock.limit, _NO_LIMIT)

    @cached_property
    def fit_seconds(self) -> float:
        """Estimate the time of one fit."""
        return _PYTHON_SECONDS + self.fitter.seconds_to_fit(
            min(self.weighting.largest, 10 + self.problem.n_columns // 4)
        )

    @cached_property
    def fitting_threads(self) -> int:
        """How many threads gain from making fresh fits."""
        most = min(self.fit_seconds / (2 * _PYTHON_SECONDS), _MOST_COPIED_CELLS / max(self.problem.X.size, 1))
        return 1 if most < 2 else min(self.options.threads, int(most))

    @cached_property
    def inflations(self) -> Floats | None:
        """Under squared loss, each column's variance inflation factor within a basis, if they are quickly found."""
        geometry, is_few = self.fitter.geometry, self.problem.n_columns <= _MOST_INVERTED
        if not (is_few and self.problem.loss.name == "squared" and self.fitter.full.is_clear):
            return None
        return (inverse_factor(geometry.columns, geometry.tolerances) ** 2).sum(axis=0)

    @property
    def own_fitter(self) -> LinearFitter:
        """The fitter of the calling thread."""
        if not hasattr(self._local, "fitter"):
            self._local.fitter = family_of(self.problem, self.clock.preparation).fitter
        return self._local.fitter

    def has_time(self, reserve: float) -> bool:
        """Say whether more than this share of the time limit is left."""
        return self.clock.remaining > reserve * self.horizon

    def log_weight(self, subset: Subset) -> float:
        """Return the logarithm of a subset's weight, by a fresh fit. A padded or forbidden subset has none."""
        if (known := self._log_weights.get(subset)) is not None:
            return known
        fitter, rules, value = self.own_fitter, self.problem.rules, -math.inf
        if rules.allows(subset):
            fit = fitter.fit(subset)
            if fit.size <= self.weighting.largest and fitter.canonical(fit).subset == subset:
                value = self.weighting.log_weight(fit.loss, fit.size, len(subset) - len(rules.smallest))
        if len(self._log_weights) < _MOST_REMEMBERED:
            self._log_weights[subset] = value
        return value

    def map(self, job: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
        """Do a job for each item, on this thread and up to `threads` - 1 others."""
        results: dict[int, Result] = {}
        waiting = iter(enumerate(items))

        def work() -> None:
            for at, item in waiting:
                results[at] = job(item)

        others = [self._pool.submit(work) for _ in range(min(threads, len(items)) - 1)]
        try:
            work()
        finally:
            for _ in waiting:  # after Ctrl-C, the others must find nothing more to do
                pass
            for other in others:
                other.result()
        return [results[at] for at in range(len(items))]

    def fit_each(self, job: Callable[[Subset], float], subsets: Iterable[Subset], reserve: float) -> Floats:
        """Do a job that fits each subset, unless that runs into this last share of the time limit."""

        def in_time(subset: Subset) -> float:
            if not self.has_time(reserve):
                raise OutOfTime
            return job(subset)

        return np.array(self.map(in_time, list(subsets), self.fitting_threads), float)

    def show(self, text: str) -> None:
        if self.bar.is_wanted(self.options.progress):
            self.bar.show(text, self.clock)

    def close(self) -> None:
        self.bar.close()
        if "_pool" in vars(self):
            self._pool.shutdown()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(max(self.options.threads - 1, 1), thread_name_prefix="subsetopt")

    def _weighting(self) -> Weighting:
        problem, options = self.problem, self.options
        sizes, criterion, _ = sizes_and_criterion(self.fitter, options.of_search())
        by_count = log_prior(options.model_prior, problem.n_terms - len(problem.rules.smallest))
        if self.name != "g":
            return Weighting.of_criterion(criterion, self.fitter.zero, by_count)
        g, freedom = float(options.g or problem.n), problem.n - problem.intercept
        return Weighting.of_zellner(g, freedom, self.fitter.unit, sizes[-1], by_count)
