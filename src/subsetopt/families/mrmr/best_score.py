"""The search for the subset of greatest score."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.outcome import Status
from subsetopt.core.rules import Subset
from subsetopt.families.mrmr.moves import Swaps, climb, wander
from subsetopt.families.mrmr.options import uses_solver
from subsetopt.families.mrmr.shortfall import MAX_TABLED, Scoring, overlaps_of
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.search.exact.caps import prove_caps
from subsetopt.search.exact.driver import Driver
from subsetopt.search.exact.methods import prove
from subsetopt.search.methods import method_for
from subsetopt.search.state import Search

_FIRST_WORK = 100_000_000  # about a tenth of a second, which finishes most problems
_RUNG_WORK = 1_000_000_000
_CAPS = 16
_WORK_PER_SECOND = 250_000_000  # of the time limit, in an attempt
_NO_LIMIT = 600  # seconds that stand in for no time limit
_MARGIN = 10  # the forecast is rough, so give up only if it is this many times too long
_MOVES = 2000  # of the tabu search, up to size 10


def solver_of(options: Options) -> Any:
    """Return the `Mip` that the options ask for, if any."""
    return method_for(options) if uses_solver(options) else None


def may_give_up(options: Options) -> bool:
    """Say whether to stop where a proof looks hopeless. A checkpoint or a cluster shows that a long run is wanted."""
    return options.method == "auto" and options.checkpoint is None and options.client is None


def attempt(driver: Driver) -> Status:
    """Give a tree about a quarter of the time limit, in counted work so that the outcome is reproducible."""
    search = driver.search
    for _ in range(math.ceil(min(search.clock.limit, _NO_LIMIT))):
        if driver.run_alone(_WORK_PER_SECOND) or not search.pause():
            return "time_limit"
    return "heuristic"


@dataclass(frozen=True)
class BestScore:
    """Runs the method that the options name, from the greedy subset if there is one."""

    task: ScoreTask
    greedy: Subset | None

    def run(self, search: Search) -> Status:
        if self.greedy is not None:
            search.pool.offer(self.greedy)
        status = self._search(search)
        if not search.pool.rankings and search.bounds.min() == np.inf:
            raise InputError(
                f"No subset of size={self.task.size} meets the constraints. Change the size, or remove a constraint."
            )
        return status

    def _search(self, search: Search) -> Status:
        task, pool, method = self.task, search.pool, search.options.method
        if method == "stepwise":
            return "heuristic"
        if solver := solver_of(search.options):
            subset, limit, status = solver.best_score(task, search.clock)
            if subset is not None:
                pool.offer(subset)
            proven = np.inf if status == "optimal" else task.shortfall(limit)
            search.raise_bounds(proven)
            return status
        self._climb(search)
        if method == "tabu":
            self._wander(search)
            return "heuristic"
        scoring = Scoring(search, overlaps_of(task, pool.goal().thresholds[task.size], search.clock))
        driver = Driver(search, scoring)
        if not driver.run_alone(_FIRST_WORK):
            self._wander(search)
            forecast = _raise_bound(search, scoring) / min(search.clock.limit, _NO_LIMIT)
            if may_give_up(search.options) and search.pause():
                is_huge = search.problem.n_terms > MAX_TABLED
                if forecast > (1 if is_huge else _MARGIN):
                    return "heuristic"
                if is_huge:
                    return attempt(driver)
            prove(driver, None)
        return "time_limit"

    def _climb(self, search: Search) -> None:
        if search.pool.best is not None:
            for subset in climb(Swaps(self.task, search.pool.best.fit.subset, np.arange(search.problem.n_terms))):
                search.pool.offer(subset)
                if not search.pause():
                    return

    def _wander(self, search: Search) -> None:
        """Search among the most relevant terms, and then let any other improve on the result."""
        if search.pool.best is not None:
            terms = np.argsort(-self.task.relevance, kind="stable")[:MAX_TABLED]
            moves = min(_MOVES, 10 * _MOVES // self.task.size + 100, 20 * len(terms))
            for subset in wander(Swaps(self.task, search.pool.best.fit.subset, terms), moves, search.rng):
                search.pool.offer(subset)
                if not search.pause():
                    return
            self._climb(search)


def _raise_bound(search: Search, scoring: Scoring) -> float:
    """Prove ever higher bounds while that is cheap, and return a forecast of the seconds that a whole proof takes.

    The work grows by a steady factor as the cap rises. It is counted and not timed, so this is reproducible.
    """
    size = scoring.overlaps.size
    start, end = search.bounds[size], search.pool.goal().thresholds[size]
    if not start < end < math.inf:
        return 0.0
    done, growth = 1e6, 2.0
    for rung in range(1, _CAPS):
        caps, explorer = np.full(size + 1, start + (end - start) * rung / _CAPS), scoring()
        finished = prove_caps(search, lambda: explorer, caps, lambda driver: driver.run_alone(_RUNG_WORK))  # noqa: B023
        work = max(explorer.work, 1e6)
        if not finished:
            growth = max(growth, work / done)
            return 1e-9 * done * growth ** (_CAPS - rung + 1)
        done, growth = work, work / done
    return 1e-9 * done * growth
