"""Chooses the threshold of a sum, from a random sample of each level of its tree. No proof rests on it."""

import math
from typing import NamedTuple

import numpy as np

from subsetopt.analysis.averaging.estimate import PROVEN_ERROR
from subsetopt.analysis.averaging.layout import Layout
from subsetopt.analysis.averaging.summing import Summer

_AIM = 0.55 * PROVEN_ERROR  # since the forecast is noisy, and a sum that misses must start again
_STEP = 0.25  # between the log thresholds that are compared
_MANY_CORES = 100  # in place of the real number, which must not change the threshold
_FORECAST_SECONDS = 0.25
_FORECAST_SHARE = 0.08  # of the time limit; where even the forecast takes more, a sum has little hope


class Forecast(NamedTuple):
    threshold: float
    seconds: float


def forecast(layout: Layout, summer: Summer, log_total: float, seconds: float) -> Forecast | None:
    """Return the highest threshold that leaves little enough of this total unvisited, if its sum takes under `seconds`
    of one core."""
    task, last = layout.task, len(layout.order) - summer.leaf_terms
    # Below the last of these, even as many closed nodes as there is time for would weigh little enough.
    span = math.log(2 + _MANY_CORES * task.horizon / summer.leaf_seconds)
    thresholds = log_total + math.log(_AIM) - np.arange(0, span, _STEP)
    unvisited, costs = np.zeros((2, len(thresholds)))
    remainders, nodes = layout.remainders(task.weighting.by_size), layout.root()
    bounds, multiples = np.array([np.inf]), np.ones(1)
    probe = max(last, 1) * max(task.fit_seconds, task.fitter.seconds_to_fit(task.problem.n_columns))
    width, chosen = int(np.clip(_FORECAST_SECONDS / probe, 24, 200)), 0
    if width * probe > max(_FORECAST_SHARE * task.horizon, _FORECAST_SECONDS):
        return None
    for level in range(layout.forced, last):
        nodes, parents = layout.children(nodes, level, refit=True)
        is_reached, multiples = bounds[parents, None] > thresholds, multiples[parents]
        bounds = layout.bounds(nodes, remainders[level + 1])
        is_open = bounds[:, None] > thresholds
        unvisited += multiples * np.exp(np.minimum(bounds - log_total, 0)) @ (is_reached & ~is_open)
        costs += summer.node_seconds[level] * multiples @ is_reached
        if level == last - 1:
            costs += summer.leaf_seconds * multiples @ is_open
        chosen = int(np.flatnonzero(unvisited > _AIM).max(initial=-1)) + 1
        if chosen == len(thresholds) or costs[chosen] > seconds:
            return None

        # A node far above the thresholds has more descendants, so it is more likely to be followed.
        promise = multiples * np.clip(bounds - thresholds[-1], 0, 30) ** 2
        chances = np.minimum(width * promise / (promise.sum() or 1.0), 1.0) if len(promise) > width else promise > 0
        order = np.argsort(bounds)
        followed = order[np.diff(np.floor(np.append(0, chances[order]).cumsum() + task.rng.random())) > 0]
        nodes, bounds, multiples = nodes.at(followed), bounds[followed], multiples[followed] / chances[followed]
    return Forecast(float(thresholds[chosen]), float(costs[chosen]))
