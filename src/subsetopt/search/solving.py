"""One search from start to finish."""

import math
import os
from dataclasses import replace

import numpy as np

from subsetopt.api.size_limits import sizes_and_criterion
from subsetopt.core.criteria import Criterion, least_loss
from subsetopt.core.errors import InputError, UnprovenWarning, warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Answer, Moment, Outcome, Status
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import Fitter
from subsetopt.search.checkpoint.session import checkpointed
from subsetopt.search.claims import claim
from subsetopt.search.clock import Clock, OutOfTime
from subsetopt.search.cluster.tabu import RemoteTabu
from subsetopt.search.cluster.workers import check_client
from subsetopt.search.exact.methods import Auto, Exact
from subsetopt.search.heuristics.tabu import Tabu
from subsetopt.search.methods import fitter_for, method_for
from subsetopt.search.pool import Pool
from subsetopt.search.progress import History, ProgressBar
from subsetopt.search.state import Method, Search


def solve(problem: Problem, options: Options, clock: Clock, each_size: bool = False) -> Outcome:
    """Find the best subset, or with `each_size` the subset of least loss at every size."""
    fitter = fitter_for(problem, _seconds_to_prepare(options, clock))
    sizes, criterion, cap = sizes_and_criterion(fitter, options, each_size)
    pool = Pool(fitter, least_loss(sizes[-1]) if each_size else criterion, sizes, options.n_best, each_size)
    search = begin(pool, options, clock)
    if fitter.rank(problem.rules.smallest) == sizes.start:
        search.bounds[sizes.start] = np.inf  # the one subset of that size is in the pool already
    fitter.guard = search.guard
    try:
        rankings, history = conduct(search, method_for(options))
    finally:
        del fitter.guard  # a cycle would keep the data until the next collection

    fits = [ranking[0].fit for ranking in rankings]
    scores = [math.inf if cap is not None and fit.size > cap else criterion.value(fit.loss, fit.size) for fit in fits]
    if not each_size:
        _warn_of_overfitting(fitter, options, at_cap=fits[0].size == cap)
    facts = fitter.column_facts()
    outcome = Outcome(rankings, pool.criterion.name, facts, search.nodes, clock.elapsed, history, tuple(scores))
    return _with_path_statuses(outcome, search, criterion, cap) if each_size else outcome


def _seconds_to_prepare(options: Options, clock: Clock) -> float:
    """Return the work that the reduction and the full fit may take. The sittings of a checkpoint must agree on them."""
    needs_full_fit = options.checkpoint is not None or (options.criterion == "cp" and options.variance is None)
    return math.inf if needs_full_fit else clock.preparation


def _with_path_statuses(outcome: Outcome, search: Search, criterion: Criterion, cap: int | None) -> Outcome:
    """Say whether a path is complete, and whether its open sizes could still win under the criterion."""
    bounds = {size: float(search.bounds[size]) for size in _unreached(search)}
    bounds |= {best.fit.size: best.bound for best, *_ in outcome.rankings if best.status != "optimal"}
    if not bounds:
        return outcome
    least = min(outcome.scores)
    may_win = any(criterion.value(bound, size) <= least for size, bound in bounds.items() if cap is None or size <= cap)
    return replace(outcome, status=search.status, choice_status=search.status if may_win else "optimal")


def _unreached(search: Search) -> list[int]:
    """Return the sizes of a path at which no subset was found, though there may be one."""
    return [size for size in search.pool.sizes if size not in search.pool.rankings and search.bounds[size] < np.inf]


def begin(pool: Pool, options: Options, clock: Clock) -> Search:
    """Start a search from the smallest subset, and from the bound that the fit on all columns gives."""
    pool.offer(pool.fitter.problem.rules.smallest)
    bounds = np.full(pool.sizes.stop, pool.fitter.floor)
    bounds[: pool.sizes.start] = np.inf
    return Search(pool, options, clock, bounds)


def conduct(search: Search, method: Method) -> tuple[tuple[tuple[Answer, ...], ...], tuple[Moment, ...]]:
    """Run a method until it ends or Ctrl-C comes. Return the rankings and the history."""
    history, bar, pool = History(), ProgressBar(), search.pool
    search.watchers += [history, bar] if bar.is_wanted(search.options.progress) else [history]
    status: Status
    try:
        status = _run(search, method)
    except OutOfTime:
        status = "time_limit"
    except KeyboardInterrupt:
        if not pool.rankings:
            raise
        status = "interrupted"
    finally:
        search.close()
        bar.close()
    search.status = status
    if not pool.rankings:
        raise InputError(_nothing_found(search, status))
    rankings = tuple(
        tuple(claim(entry, pool, search.bounds, status) for entry in ranking)
        for _, ranking in sorted(pool.rankings.items())
    )
    if status != "heuristic":
        _warn_if_unproven(search, [answer for ranking in rankings for answer in ranking], status)
    if pool.each_size:
        return rankings, ()
    return rankings, (*history.moments, Moment(search.clock.elapsed, rankings[0][0].objective, rankings[0][0].bound))


def _run(search: Search, method: Method) -> Status:
    """Run a method with the checkpoint and the client, or say that it cannot use them."""
    options = search.options
    if options.checkpoint is None and options.client is None:
        return method.run(search)
    name = options.method if isinstance(options.method, str) else type(options.method).__name__
    proves = name in ("auto", "exact") or isinstance(options.method, Auto | Exact)
    if options.client is not None:
        check_client(options.client)
        if isinstance(method, Tabu):
            method = RemoteTabu(method)
        elif not proves:
            warn(f"The method {name!r} runs on this machine alone, and leaves the cluster idle.")
            search.options = replace(options, client=None)
    if options.checkpoint is None:
        return method.run(search)
    if not proves:
        raise InputError(f'The method {name!r} has no proof to resume. Remove checkpoint=, or use method="exact".')
    if not isinstance(options.checkpoint, str | os.PathLike):
        raise InputError(f"checkpoint= takes the name of a file, not {options.checkpoint!r}.")
    with checkpointed(search, options.checkpoint):
        return method.run(search)


def _nothing_found(search: Search, status: Status) -> str:
    sizes = search.pool.sizes
    wanted = f"size {sizes.start}" if len(sizes) == 1 else f"a size from {sizes.start} to {sizes[-1]}"
    if search.bounds.min() == np.inf:
        return (
            f"No subset has {wanted} and meets the constraints. A categorical or a group enters whole, "
            "and counts all its columns. Change the size limits, or use max_size= alone."
        )
    remedy = "Raise time_limit=" if status == "time_limit" else 'Try method="exact"'
    return f"The search found no subset that has {wanted} and meets the constraints. {remedy}, or widen the limits."


def _warn_if_unproven(search: Search, answers: list[Answer], status: Status) -> None:
    gaps = [answer.gap for answer in answers if answer.status != "optimal"]
    if gaps or (search.pool.each_size and _unreached(search)):
        cause = "was interrupted" if status == "interrupted" else "reached its time limit"
        remedy = "" if status == "interrupted" else " Raise time_limit= to let it finish."
        gap = max(gaps, default=1.0)
        warn(
            f"The search {cause} with a gap of {100 * gap:.3g}%, so a better subset may exist.{remedy}", UnprovenWarning
        )


def _warn_of_overfitting(fitter: Fitter, options: Options, at_cap: bool) -> None:
    problem = fitter.problem
    if at_cap:
        warn("The best subset is as large as 'ric' allows by default, half the rows. Set max_size= to look further.")
    is_wide = problem.n_columns >= problem.n - problem.intercept
    if is_wide and options.size is None and options.criterion != "ric":
        warn(
            f"With {problem.n_columns:,} columns and {problem.n:g} rows, this criterion can choose many columns that "
            "fit only noise. Prefer the default criterion, or cross-validate."
        )
