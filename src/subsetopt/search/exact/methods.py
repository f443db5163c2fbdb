"""The methods that prove: "exact", which always tries, and "auto", which first asks whether a proof can finish."""

from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from subsetopt.search.cluster.tabu import incumbent_search
from subsetopt.search.exact.caps import narrow_gap
from subsetopt.search.exact.driver import Driver
from subsetopt.search.exact.forecast import is_hopeless
from subsetopt.search.exact.refitting import branch_by_refitting
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.heuristics.stepwise import stepwise
from subsetopt.search.heuristics.tabu import IncumbentSearch, Tabu
from subsetopt.search.state import Search
from subsetopt.search.tuning import Tuning

_NO_LIMIT = 86_400.0  # seconds that stand in for no time limit
_SIDE_PROOFS = 6.0  # seconds that "auto" may spend on the gap or the small sizes of a search that it cannot finish
_EASY_PROOFS = 0.25  # seconds within which a size of a path is proven before anything slow starts
_MOST_SMALL_SIZES = 16  # wide terms leave hundreds of sizes with hardly a subset each
_LONGEST_ATTEMPT = 600.0  # seconds
_CAPS_MARGIN = 10  # that forecast is rough, so give up only if it is this many times too long
_SLOW_START = 200  # columns, above which the first run, nodes and forecast may use up a short time limit


@dataclass(frozen=True)
class Exact:
    """Branch and bound, or enumeration on wide data, until the proof is done or the time is up."""

    tuning: Tuning | None = None

    def run(self, search: Search) -> None:
        incumbents = _start(search, self.tuning)
        if _has_quick_nodes(search):
            _branch_and_bound(Driver(search, search.bounding_explorer), incumbents)
        elif search.family.has_slow_fits():
            _refit(search)
        else:
            _enumerate(search, incumbents, search.live_sizes())


@dataclass(frozen=True)
class Auto:
    """Proves what can be proven in time. Otherwise it searches until that stalls, and says "heuristic".

    Every choice rests on counted work and never on the clock, so a given `random_state` gives the same answer.
    """

    tuning: Tuning | None = None

    def run(self, search: Search) -> None:
        incumbents, seconds = _start(search, self.tuning), _horizon(search)
        driver = Driver(search, search.bounding_explorer) if _has_quick_nodes(search) else None
        if driver is None and search.family.has_slow_fits():
            _refit(search)
            return
        is_small = search.problem.n_columns <= search.family.always_tried
        if driver is not None and not is_small:
            if driver.run_alone(40 * search.tuning.solo_work):
                return
            if search.family.is_forward:
                _prove_if_caps_allow(driver, incumbents)
                return
        for _ in range(2):
            if driver is not None and (is_small or not is_hopeless(search, seconds)):
                _branch_and_bound(driver, incumbents)
                return
            sizes = search.live_sizes()
            if not sizes or search.family.enumeration(search, sizes[-1]).seconds() <= seconds:
                _enumerate(search, incumbents, sizes)
                return
            if incumbents.is_spent:
                break
            _prove_small_sizes(search, _EASY_PROOFS)
            Tabu().improve(incumbents)  # a better incumbent may bring the proof within reach
        if driver is not None:
            narrow_gap(search, work=_side_seconds(search) * 1e9 / 4)
        _prove_small_sizes(search, _side_seconds(search))


def prove(driver: Driver, incumbents: IncumbentSearch | None, reserve: float = 0.0) -> None:
    """Run a tree to its end, or until `reserve` seconds are left. A tenth of the time goes to better incumbents."""
    clock, seconds, moves = driver.search.clock, 0.05, 20
    while not driver.run(min(seconds, clock.remaining - reserve)) and clock.remaining > reserve:
        if incumbents is not None and not incumbents.is_spent:
            incumbents.launch(moves, int(min(seconds, 20) * 1e9 / 80))
        seconds, moves = 8 * seconds, 8 * moves


def _prove_if_caps_allow(driver: Driver, incumbents: IncumbentSearch) -> None:
    """Forecast by rising caps, for a tree that cannot be sampled. A checkpoint or a cluster always goes on to prove."""
    search, seconds = driver.search, _horizon(driver.search)
    if search.family.patience:
        Tabu().improve(incumbents)
    elif _is_local(search) and driver.run_alone(int(min(seconds, _LONGEST_ATTEMPT) * 1e9 / 4)):
        return  # without tabu runs, the tree is also the best way to good subsets
    forecast = narrow_gap(search, _side_seconds(search) * 1e9 / 6, enough=seconds / 30)
    if search.live_sizes() and (forecast <= _CAPS_MARGIN * seconds or not _is_local(search)):
        _branch_and_bound(driver, incumbents)


def _branch_and_bound(driver: Driver, incumbents: IncumbentSearch) -> None:
    """Try for a proof. If none comes, end by narrowing the gap, unless later runs or a cluster carry the tree on."""
    search = driver.search
    has_end = _is_local(search) and search.clock.limit < np.inf
    reserve = search.tuning.closing_share * search.clock.limit if has_end else 0.0
    prove(driver, incumbents, reserve)
    if reserve and not driver.finished:
        narrow_gap(search)


def _is_local(search: Search) -> bool:
    return search.options.checkpoint is None and search.options.client is None


def _side_seconds(search: Search) -> float:
    return min(_SIDE_PROOFS, _horizon(search) / 10)


def _has_quick_nodes(search: Search) -> bool:
    """Say whether the kernels can bound. They cannot stop within a node, so one must take little of the limit."""
    return search.family.can_bound(max(_horizon(search) / 8, 0.25))


def _refit(search: Search) -> None:
    """Search over wide terms, from stepwise selection, since tabu search leaves the widest alone."""
    stepwise(Neighbours(search), search.pool.sizes[-1])
    branch_by_refitting(search)


def _horizon(search: Search) -> float:
    """Return the seconds of work that a proof may take. A checkpoint outlasts the call, and a cluster multiplies it."""
    options = search.options
    seconds = _NO_LIMIT if options.checkpoint is not None else min(search.clock.limit, _NO_LIMIT)
    return seconds if options.client is None else seconds * search.count_threads()


def _start(search: Search, tuning: Tuning | None) -> IncumbentSearch:
    search.tuning = tuning or search.tuning
    if search.problem.n_columns > _SLOW_START:
        # The forecast is far too short for terms of several columns, and the larger sizes have no subset yet.
        has_wide_terms = search.problem.n_terms < search.problem.n_columns
        _prove_small_sizes(search, _EASY_PROOFS / (100 if has_wide_terms else 5))
    incumbents = incumbent_search(search)
    if search.tuning.first_guess:
        incumbents.run_once(moves=24 + 16 * (min(search.pool.n_best, 200) - 1), work=100_000_000)
    search.ensure_answer()
    search.family.presolve(search, _horizon(search))
    return incumbents


def _prove_small_sizes(search: Search, seconds: float) -> None:
    """On a path, enumerate the sizes that each take at most this long, and at most a fifth of the time limit."""
    if search.pool.each_size and not search.family.is_forward:
        seconds = min(seconds, _horizon(search) / 5)
        sizes = search.live_sizes()[:_MOST_SMALL_SIZES]
        for size in takewhile(lambda size: search.family.enumeration(search, size).seconds() <= seconds, sizes):
            if not search.pause():
                return
            _enumerate(search, None, range(size, size + 1))


def _enumerate(search: Search, incumbents: IncumbentSearch | None, sizes: range) -> None:
    """Enumerate one size after another, so that a search that is cut short has proven the small ones."""
    for size in sizes:
        if size in search.live_sizes() and search.pause():
            enumeration = search.family.enumeration(search, size)
            prove(Driver(search, enumeration, range(size, size + 1)), incumbents)
