"""The methods that prove: "exact", which always tries, and "auto", which first asks whether a proof can finish."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from subsetopt.core.outcome import Status
from subsetopt.core.rules import Subset
from subsetopt.families.linear.enumeration import Enumeration
from subsetopt.families.linear.refitting import branch_by_refitting, has_slow_leaves
from subsetopt.search.cluster.tabu import incumbent_search
from subsetopt.search.exact.caps import narrow_gap
from subsetopt.search.exact.driver import Driver
from subsetopt.search.exact.forecast import is_hopeless
from subsetopt.search.exact.trees import bounding, can_bound
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.heuristics.stepwise import stepwise
from subsetopt.search.heuristics.tabu import IncumbentSearch, Tabu
from subsetopt.search.state import Search, ending

_SOLO_WORK = 2_000_000  # a few milliseconds, which finish most small problems before threads would pay
_CLOSING_SHARE = 0.1  # of the time limit
_NO_LIMIT = 86_400.0  # seconds that stand in for no time limit
_SIDE_PROOFS = 6.0  # seconds that "auto" may spend on the gap or the small sizes of a search that it cannot finish
_EASY_PROOFS = 0.25  # seconds within which a size of a path is proven before anything slow starts
_MOST_SMALL_SIZES = 16  # wide terms leave hundreds of sizes with hardly a subset each
_SLOW_START = 200  # columns, above which the first run, nodes and forecast may use up a short time limit
_REBUILD_SECONDS = 1e-9  # times the cube of the columns
_NEVER_HOPELESS = {True: 64, False: 45}  # columns, by whether the loss is squared


@dataclass(frozen=True)
class Exact:
    """Branch and bound, or enumeration on wide data, until the proof is done or the time is up."""

    def run(self, search: Search) -> Status:
        incumbents = _start(search)
        if _has_quick_nodes(search):
            _branch_and_bound(Driver(search, bounding(search)), incumbents)
        elif has_slow_leaves(search):
            _refit(search)
        else:
            _enumerate(search, incumbents, _live_sizes(search))
        return "time_limit"


@dataclass(frozen=True)
class Auto:
    """Proves what can be proven in time. Otherwise it searches until that stalls, and says "heuristic".

    Every choice rests on counted work and never on the clock, so a given `random_state` gives the same answer.
    """

    def run(self, search: Search) -> Status:
        incumbents, seconds = _start(search), _horizon(search)
        driver = Driver(search, bounding(search)) if _has_quick_nodes(search) else None
        if driver is None and has_slow_leaves(search):
            _refit(search)
            return "time_limit"
        is_small = search.problem.n_columns <= _NEVER_HOPELESS[search.problem.loss.is_squared]
        if driver is not None and not is_small and driver.run_alone(40 * _SOLO_WORK):
            return "time_limit"
        for _ in range(2):
            if driver is not None and (is_small or not is_hopeless(search, seconds)):
                _branch_and_bound(driver, incumbents)
                return "time_limit"
            sizes = _live_sizes(search)
            if not sizes or Enumeration(search, sizes[-1]).seconds() <= seconds:
                _enumerate(search, incumbents, sizes)
                return "time_limit"
            if incumbents.is_spent:
                break
            _prove_small_sizes(search, _EASY_PROOFS)
            Tabu().improve(incumbents)  # a better incumbent may bring the proof within reach
        side_seconds = min(_SIDE_PROOFS, seconds / 10)
        if driver is not None:
            narrow_gap(search, bounding(search), work=int(side_seconds * 1e9 / 4))
        _prove_small_sizes(search, side_seconds)
        return ending(search)


def prove(driver: Driver, incumbents: IncumbentSearch | None, reserve: float = 0.0) -> None:
    """Run a tree to its end, or until `reserve` seconds are left. A tenth of the time goes to better incumbents."""
    clock, seconds, moves = driver.search.clock, 0.05, 20
    if driver.run_alone(_SOLO_WORK):
        return
    while not driver.run(min(seconds, clock.remaining - reserve)) and clock.remaining > reserve:
        if incumbents is not None and not incumbents.is_spent:
            incumbents.launch(moves, int(min(seconds, 20) * 1e9 / 80))
        seconds, moves = 8 * seconds, 8 * moves


def _branch_and_bound(driver: Driver, incumbents: IncumbentSearch) -> None:
    """Try for a proof. If none comes, end by narrowing the gap, unless later runs or a cluster carry the tree on."""
    search = driver.search
    is_local = search.options.checkpoint is None and search.options.client is None
    reserve = _CLOSING_SHARE * search.clock.limit if is_local and search.clock.limit < np.inf else 0.0
    prove(driver, incumbents, reserve)
    if reserve and not driver.finished:
        narrow_gap(search, bounding(search))


def _has_quick_nodes(search: Search) -> bool:
    """Say whether the kernels can bound. They cannot stop within a node, so one must take little of the limit."""
    return can_bound(search) and _REBUILD_SECONDS * search.problem.n_columns**3 <= max(_horizon(search) / 8, 0.25)


def _refit(search: Search) -> None:
    """Search over wide terms, from stepwise selection, since tabu search leaves the widest alone."""
    stepwise(Neighbours(search), search.pool.sizes[-1])
    branch_by_refitting(search)


def _horizon(search: Search) -> float:
    """Return the seconds of work that a proof may take. A checkpoint outlasts the call, and a cluster multiplies it."""
    options = search.options
    seconds = _NO_LIMIT if options.checkpoint is not None else min(search.clock.limit, _NO_LIMIT)
    return seconds if options.client is None else seconds * max(1, sum(options.client.nthreads().values()))


def _start(search: Search) -> IncumbentSearch:
    if search.problem.n_columns > _SLOW_START:
        _prove_small_sizes(search, _EASY_PROOFS / 5)
    incumbents = incumbent_search(search)
    incumbents.run_once(moves=24 + 16 * (search.pool.n_best - 1), work=100_000_000)
    if not search.pool.rankings and search.clock.remaining <= 0:
        search.pool.offer(_most_correlated(search))
    return incumbents


def _most_correlated(search: Search) -> Subset:
    """Fill the least size with the terms that fit best alone, for a search that had no time to reach it."""
    problem, rules, columns = search.problem, search.problem.rules, search.fitter.geometry.columns
    shares, widths = np.einsum("ij,j->i", columns[:-1], columns[-1]) ** 2, np.diff(problem.starts)
    subset, sizes = rules.smallest, search.pool.sizes
    for term in np.argsort(-np.add.reduceat(shares, problem.starts[:-1]) / widths, kind="stable").tolist():
        if widths[list(subset)].sum() >= sizes.start:
            break
        larger = rules.adding(subset, [term])
        if widths[list(larger)].sum() <= sizes[-1] and rules.allows(larger):
            subset = larger
    return subset


def _live_sizes(search: Search) -> range:
    """Return the sizes at which a subset might still win."""
    live = np.flatnonzero(search.bounds / search.fitter.unit <= search.pool.goal().thresholds)
    return range(live[0], live[-1] + 1) if len(live) else range(0)


def _prove_small_sizes(search: Search, seconds: float) -> None:
    """On a path, enumerate the sizes that each take at most this long, and at most a fifth of the time limit."""
    if search.pool.each_size:
        seconds = min(seconds, _horizon(search) / 5)
        sizes = _live_sizes(search)[:_MOST_SMALL_SIZES]
        for size in takewhile(lambda size: Enumeration(search, size).seconds() <= seconds, sizes):
            if not search.pause():
                return
            _enumerate(search, None, range(size, size + 1))


def _enumerate(search: Search, incumbents: IncumbentSearch | None, sizes: range) -> None:
    """Enumerate one size after another, so that a search that is cut short has proven the small ones."""
    for size in sizes:
        if size in _live_sizes(search) and search.pause():
            enumeration = Enumeration(search, size)
            driver = Driver(search, enumeration, range(size, size + 1))
            driver.waiting = enumeration.without_wider_terms(driver.waiting)
            prove(driver, incumbents)
