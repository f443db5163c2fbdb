"""One search from start to finish."""

import os
from dataclasses import replace

import numpy as np

from subsetopt.core.errors import InputError, SolverError, UnprovenWarning, warn
from subsetopt.core.limits import limits_asked
from subsetopt.core.outcome import Answer, Moment, Status
from subsetopt.search.checkpoint.session import checkpointed
from subsetopt.search.claims import claim
from subsetopt.search.clock import OutOfTime
from subsetopt.search.cluster.tabu import RemoteTabu
from subsetopt.search.cluster.workers import check_client
from subsetopt.search.exact.methods import Auto, Exact
from subsetopt.search.heuristics.tabu import Tabu
from subsetopt.search.progress import History, ProgressBar
from subsetopt.search.state import Method, Search


def unreached_sizes(search: Search) -> list[int]:
    """Return the sizes of a path at which no subset was found, though there may be one."""
    return [size for size in search.pool.sizes if size not in search.pool.rankings and search.bounds[size] < np.inf]


def conduct(search: Search, method: Method) -> tuple[tuple[tuple[Answer, ...], ...], tuple[Moment, ...]]:
    """Run a method until it ends or Ctrl-C comes. Return the rankings and the history."""
    history, bar, pool = History(), ProgressBar(), search.pool
    search.watchers += [history, bar] if bar.is_wanted(search.options.progress) else [history]
    status: Status
    search.family.watch(search.guard)
    try:
        ending = _run(search, method)
        status = ending or ("heuristic" if search.clock.remaining > 0 and not search.has_refused else "time_limit")
    except OutOfTime:
        status = "time_limit"
    except SolverError as error:
        if not pool.rankings:
            raise InputError(f"{error} The search had found no subset by then.") from error
        warn(f"{error} The search stopped there, so a better subset may exist.", UnprovenWarning)
        status = "heuristic"
    except KeyboardInterrupt:
        if not pool.rankings:
            raise
        status = "interrupted"
    finally:
        search.family.watch(None)  # a cycle would keep the data until the next collection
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


def _run(search: Search, method: Method) -> Status | None:
    """Run a method with the checkpoint and the client, or say that it cannot use them."""
    options = search.options
    if options.checkpoint is None and options.client is None:
        return method.run(search)
    name = options.method_name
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
    if search.bounds.min() == np.inf and search.problem.limits:
        limits = " and ".join(f"{name}=" for name in limits_asked(vars(search.options)))
        return (
            f"No subset has {wanted}, meets the constraints, and keeps to {limits} with no coefficient at 0. "
            "Widen the limits or the sizes, or remove a constraint."
        )
    if search.bounds.min() == np.inf:
        return f"No subset has {wanted} and meets the constraints. {search.family.size_advice}"
    remedy = "Raise time_limit=" if status == "time_limit" else 'Try method="exact"'
    return f"The search found no subset that has {wanted} and meets the constraints. {remedy}, or widen the limits."


def _warn_if_unproven(search: Search, answers: list[Answer], status: Status) -> None:
    gaps = [answer.gap for answer in answers if answer.status != "optimal"]
    if gaps or (search.pool.each_size and unreached_sizes(search)):
        cause = "was interrupted" if status == "interrupted" else "reached its time limit"
        remedy = "" if status == "interrupted" else " Raise time_limit= to let it finish."
        gap = max(gaps, default=1.0)
        stage = f"with a gap of {100 * gap:.3g}%" if gap < 1 else "before it could rule the other subsets out"
        warn(f"The search {cause} {stage}, so a better subset may exist.{remedy}", UnprovenWarning)
