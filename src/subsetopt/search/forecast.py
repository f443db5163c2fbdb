"""Estimates whether branch and bound can finish."""

import numpy as np

from subsetopt.search.explorer import Explorer, Subproblem
from subsetopt.search.state import Search
from subsetopt.search.trees import bounding, whole_tree

_MARGIN = 20  # the estimate is noisy, so give up only if it is this many times too long

Family = tuple[list[Subproblem], float]
"""A node's children, and the number of nodes that it stands for."""


def is_hopeless(search: Search, seconds: float) -> bool:
    """Walk down the tree a level at a time, keeping a random sample of the nodes that survive.

    Each sampled node stands for all those left out, which gives an unbiased count (Rubinstein's stochastic
    enumeration). Times come from the problem's shape and not from the clock, so the verdict is reproducible.
    """
    problem, explorer = search.problem, bounding(search)()
    m = problem.n_columns
    node_seconds = 2e-9 * m * (m if problem.loss.is_squared else m + 2 * len(problem.y))
    sample_size = max(1, min(8, int(0.08 / (m * node_seconds))))  # each node is rebuilt, at m times the cost
    level, nodes = [(whole_tree(search, search.pool.sizes), 1.0)], 0.0
    while level and nodes * node_seconds < _MARGIN * seconds and search.pause():
        survivors = [(children, weight) for node, weight in level if (children := _children(search, explorer, node))]
        nodes += sum(weight for _, weight in survivors)
        level = [(child, weight) for children, weight in _thin(search, survivors, sample_size) for child in children]
    return nodes * node_seconds >= _MARGIN * seconds


def _children(search: Search, explorer: Explorer, node: Subproblem) -> list[Subproblem]:
    explorer.load(node)
    before = explorer.nodes
    while not explorer.idle and explorer.nodes == before:
        if (subset := explorer.run(search.pool.goal(), budget=1)) is not None:
            search.pool.offer(subset)
    return explorer.remaining()


def _thin(search: Search, survivors: list[Family], size: int) -> list[Family]:
    """Sample about `size` nodes and reweight them. Those with many live sizes lead to most of the tree."""
    if len(survivors) <= size:
        return survivors
    weights = np.array([weight for _, weight in survivors])
    live = np.array([np.isfinite(children[-1].bounds).sum() for children, _ in survivors])
    promise = weights * 1.5 ** (live - live.max())
    expected = size * promise / promise.sum()
    drawn = np.diff(np.floor(expected.cumsum() + search.rng.random()), prepend=0)  # systematic sampling
    return [(survivors[at][0], weights[at] / min(expected[at], 1)) for at in np.flatnonzero(drawn)]
