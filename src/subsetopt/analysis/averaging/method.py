"""Chooses between summing and sampling."""

import contextlib
import math

import numpy as np

from subsetopt.analysis.averaging.chains import Chains
from subsetopt.analysis.averaging.estimate import PROVEN_ERROR, Estimate
from subsetopt.analysis.averaging.forecast import Forecast, forecast
from subsetopt.analysis.averaging.layout import Layout
from subsetopt.analysis.averaging.samplers import Refitting, Sweeping
from subsetopt.analysis.averaging.summing import FreshFits, Rotations, Summer
from subsetopt.analysis.averaging.task import Task
from subsetopt.search.clock import OutOfTime

_QUICK_SECONDS = 0.25  # a whole tree that takes less is not worth a forecast
_WARM_UP_SECONDS = 0.03
_SUM_SHARE = 0.7  # of the time limit, that a sum may be forecast to take
_SMALL_SAMPLE, _LARGE_SAMPLE = 4000, 16_000


def estimate(task: Task) -> tuple[Estimate, bool]:
    """Return the inclusion probabilities, and whether Ctrl-C cut their sampling short."""
    may_sum = task.options.method != "sample" or len(task.problem.rules.smallest) == task.problem.n_terms
    with contextlib.suppress(OutOfTime):
        if may_sum and (exact := _whole_sum(task)):
            return exact, False
    chains = _warm_chains(task)
    try:
        with contextlib.suppress(OutOfTime):
            if may_sum and (exact := _bounded_sum(task, chains)):
                return exact, False
        chains.run()
    except KeyboardInterrupt:
        return chains.estimate(), True
    return chains.estimate(), False


def _summers(layout: Layout) -> list[Summer]:
    if layout.is_too_large:
        return []
    return [Rotations(layout), FreshFits(layout)] if Rotations.suits(layout) else [FreshFits(layout)]


def _whole_sum(task: Task) -> Estimate | None:
    """Visit every subset, if they are few."""
    layout = Layout(task, np.zeros(task.problem.n_terms))
    for summer in _summers(layout):
        seconds = summer.node_seconds[layout.forced :]
        nodes = 2.0 ** np.arange(len(seconds) + 1)
        if len(seconds) and nodes[1:] @ seconds + nodes[-1] * summer.leaf_seconds > _QUICK_SECONDS:
            break
        if found := summer.run(-math.inf, _SMALL_SAMPLE):
            return found.estimate
    return None


def _warm_chains(task: Task) -> Chains:
    if Sweeping.suits(task):
        chains = Chains(task, Sweeping(task))
        chains.warm_up(_WARM_UP_SECONDS)
        if Sweeping.resolves(task, chains.best[1]):
            return chains
    chains = Chains(task, Refitting(task))
    chains.warm_up(min(10 * _WARM_UP_SECONDS, task.horizon / 20))
    return chains


def _bounded_sum(task: Task, chains: Chains) -> Estimate | None:
    """Close the nodes of little weight, by what the chains say of the total. If that closes too much, start again."""
    layout = Layout(task, chains.estimate().inclusion)
    for summer in _summers(layout):
        log_total, seconds = chains.log_total(), _SUM_SHARE * task.horizon * summer.threads
        plan = forecast(layout, summer, log_total, seconds)
        if plan is None and task.options.method == "exact":
            plan = Forecast(log_total + math.log(PROVEN_ERROR * summer.leaf_seconds / seconds), seconds)
        if plan is None:
            return None
        # The heaviest subset is then surely visited, and so proven.
        threshold = min(plan.threshold, task.log_weight(chains.best[1]) - 1)
        while found := summer.run(threshold, _LARGE_SAMPLE):
            if found.is_proven:
                return found.estimate
            threshold -= 1 + 2 * math.log(found.estimate.error / PROVEN_ERROR)
    return None
