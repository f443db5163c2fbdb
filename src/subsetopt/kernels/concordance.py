"""Harrell's concordance: how often the row that fails first is the one with the higher predicted risk."""

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import kernel, step


def concordance(times: Floats, events: Floats, risks: Floats, weights: Floats) -> float:
    """A pair counts by the product of its weights, and half if its risks tie. A censored row outlives its time."""
    stages = 2 * np.unique(times, return_inverse=True)[1] + (events == 0)
    ranks, order = np.unique(risks, return_inverse=True)[1], np.argsort(-stages)
    agreeing, pairs = _count_pairs(stages[order], ranks[order], weights[order], np.zeros(len(ranks) + 1))
    return agreeing / pairs if pairs else np.nan


@kernel
def _count_pairs(stages: Ints, ranks: Ints, weights: Floats, sums: Floats) -> tuple[float, float]:
    """Go back in time. `sums` is a Fenwick tree of the weight, by rank of risk, of the rows that outlive this one."""
    agreeing, pairs, outliving = 0.0, 0.0, 0
    for row in range(len(stages)):
        while stages[outliving] > stages[row]:
            node = ranks[outliving] + 1
            while node < len(sums):
                sums[node] += weights[outliving]
                node += node & -node
            outliving += 1
        if stages[row] % 2 == 0:
            agreeing += weights[row] * (_below(sums, ranks[row]) + _below(sums, ranks[row] + 1)) / 2
            pairs += weights[row] * _below(sums, len(stages))
    return agreeing, pairs


@step
def _below(sums: Floats, rank: int) -> float:
    total, node = 0.0, rank
    while node > 0:
        total += sums[node]
        node -= node & -node
    return total
