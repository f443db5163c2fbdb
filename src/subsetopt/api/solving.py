"""One search for a regression: from a problem and the options to an outcome."""

import math
from dataclasses import replace

import numpy as np

from subsetopt.api.measuring import measure
from subsetopt.api.parsimony import far_smaller
from subsetopt.api.size_limits import sizes_and_criterion
from subsetopt.api.tolerance import SmallestWithin, in_sizes
from subsetopt.api.window import places_needed, with_window
from subsetopt.core.criteria import Criterion, least_loss
from subsetopt.core.errors import warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Outcome
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.registry import family_of
from subsetopt.search.clock import Clock
from subsetopt.search.methods import method_for
from subsetopt.search.pool import Pool
from subsetopt.search.running import conduct, unreached_sizes
from subsetopt.search.state import Search, begin


def solve(problem: Problem, options: Options, clock: Clock, each_size: bool = False, measured: bool = True) -> Outcome:
    """Find the best subset, or with `each_size` that of least loss at every size. A fold's need not be `measured`."""
    family = family_of(problem, _seconds_to_prepare(options, clock))
    fitter = family.fitter
    sizes, criterion, cap = sizes_and_criterion(fitter, options, each_size)
    ranked_by, places = least_loss(sizes[-1]) if each_size else criterion, places_needed(options, each_size)
    pool = Pool(fitter, ranked_by, sizes, places, each_size, options.within)
    search = begin(family, pool, options, clock)
    if fitter.size(problem.rules.smallest) == sizes.start:
        search.raise_bounds(np.inf, sizes[:1])  # the one subset of that size is in the pool already
    rankings, history = conduct(search, method_for(options))

    fits = [ranking[0].fit for ranking in rankings]
    scores = [math.inf if cap is not None and fit.size > cap else criterion.value(fit.loss, fit.size) for fit in fits]
    if not each_size:
        _warn_of_overfitting(fitter, options, at_cap=fits[0].size == cap)
    facts = fitter.column_facts()
    best, every = fits[scores.index(min(scores))], [answer.fit for ranking in rankings for answer in ranking]
    measures = measure(fitter, best, every, clock, options.variance) if measured else None
    effort = search.nodes, clock.elapsed, history
    outcome = Outcome(rankings, pool.criterion.name, facts, *effort, tuple(scores), measures=measures)
    if options.within is not None:
        outcome = with_window(outcome, search)
    if each_size:
        outcome = _with_path_statuses(outcome, search, criterion, cap)
    if isinstance(criterion, SmallestWithin):
        return in_sizes(outcome, criterion, options.tolerance or 0.0, each_size)
    simpler = far_smaller(fitter, best) if measured and not each_size and options.size is None else None
    return replace(outcome, simpler=simpler) if simpler else outcome


def _seconds_to_prepare(options: Options, clock: Clock) -> float:
    """Return the work that the reduction and the full fit may take. The sittings of a checkpoint must agree on them."""
    needs_full_fit = options.checkpoint is not None or (options.criterion == "cp" and options.variance is None)
    return math.inf if needs_full_fit else clock.preparation


def _with_path_statuses(outcome: Outcome, search: Search, criterion: Criterion, cap: int | None) -> Outcome:
    """Say whether a path is complete, and whether its open sizes could still win under the criterion."""
    bounds = {size: float(search.bounds[size]) for size in unreached_sizes(search)}
    bounds |= {best.fit.size: best.bound for best, *_ in outcome.rankings if best.status != "optimal"}
    if not bounds:
        return outcome
    least = min(outcome.scores)
    may_win = any(criterion.value(bound, size) <= least for size, bound in bounds.items() if cap is None or size <= cap)
    return replace(outcome, status=search.status, choice_status=search.status if may_win else "optimal")


def _warn_of_overfitting(fitter: LinearFitter, options: Options, at_cap: bool) -> None:
    problem = fitter.problem
    if at_cap:
        half = "half the rows" if problem.event is None else "half the events"
        warn(f"The best subset is as large as 'ric' allows by default, {half}. Set max_size= to look further.")
    is_wide = problem.n_columns >= problem.free_rows - problem.intercept
    if is_wide and options.size is None and options.criterion != "ric" and not callable(options.criterion):
        warn(
            f"With {problem.n_columns:,} columns and {problem.n:g} rows, this criterion can choose many columns that "
            "fit only noise. Prefer the default criterion, or cross-validate."
        )
    elif problem.absorbed > problem.n / 5 and options.size is None and options.criterion in ("aic", "bic", "ebic"):
        warn(
            f"The absorbed levels use up {problem.absorbed / problem.n:.0%} of the rows, so this criterion overrates "
            "what each column gains. The default criterion allows for that."
        )
