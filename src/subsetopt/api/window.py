"""`within=`: every subset whose criterion is near the best."""

import math
from dataclasses import replace

from subsetopt.core.errors import InputError
from subsetopt.core.options import MAX_N_BEST, Options
from subsetopt.core.outcome import Outcome, Window
from subsetopt.core.registry import INFORMATION
from subsetopt.search.state import Search


def places_needed(options: Options, each_size: bool) -> int:
    """Return how many subsets the pool must rank. One more than a window may hold shows that it overflows."""
    if options.within is None:
        return options.n_best
    if each_size:
        raise InputError("within= does not apply to a path, which ranks each size alone. Use n_best=, or select.")
    return (options.n_best if options.n_best > 1 else MAX_N_BEST) + 1


def with_window(outcome: Outcome, search: Search) -> Outcome:
    """Say whether the ranking is the whole window, and under an information criterion give each answer its weight."""
    pool, (ranking,) = search.pool, outcome.rankings
    assert pool.within is not None
    overflows, ranking = len(ranking) == pool.n_best, ranking[: pool.n_best - 1]
    is_proven = not (search.bounds < pool.window_margins()[1]).any() and ranking[0].status == "optimal"
    if outcome.criterion in INFORMATION:
        least = ranking[0].objective  # minus infinity after a perfect fit
        weights = [1.0 if each.objective == least else math.exp((least - each.objective) / 2) for each in ranking]
        total = sum(weights)
        ranking = tuple(each._replace(weight=weight / total) for each, weight in zip(ranking, weights, strict=True))
    status = "truncated" if overflows else "complete" if is_proven else "unproven"
    return replace(outcome, rankings=(ranking,), window=Window(float(pool.within), status))
