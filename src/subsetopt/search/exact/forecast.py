"""Estimates whether branch and bound can finish."""

from itertools import takewhile

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.search.explorer import Explorer, Subproblem
from subsetopt.search.state import Search

_MARGIN = 20  # the estimate is noisy, so give up only if it is this many times too long

Siblings = tuple[list[Subproblem], float]
"""A node's children, and the number of nodes that it stands for."""


def is_hopeless(search: Search, seconds: float) -> bool:
    """Say whether a proof would take far longer. A sample of a whole path's tree strays into its easy sizes, so a path
    is judged by narrow bands of the sizes that tend to be hardest."""
    sizes = search.pool.sizes
    bands = [sizes[len(sizes) * fifths // 5 :][:3] for fifths in (1, 2)] if search.pool.each_size else [sizes]
    return any(_takes_longer(search, band, _MARGIN * seconds) for band in bands)


def _takes_longer(search: Search, sizes: range, seconds: float) -> bool:
    """Walk down the tree a level at a time, keeping a random sample of the nodes that survive.

    Each sampled node stands for all those left out, which gives an unbiased count (Rubinstein's stochastic
    enumeration). Times come from the problem's shape and not from the clock, so the verdict is reproducible.
    """
    m, explorer, node_seconds = search.problem.n_columns, search.bounding_explorer(), search.family.node_seconds()
    sample_size = max(1, min(8, int(0.08 / (m * node_seconds))))  # each node is rebuilt, at m times the cost
    level, nodes = [(search.whole_tree(sizes), 1.0)], 0.0
    while level and nodes * node_seconds < seconds and search.pause():
        timely = takewhile(lambda _: search.clock.remaining > 0, level)
        survivors = [(children, weight) for node, weight in timely if (children := _children(search, explorer, node))]
        nodes += sum(weight for _, weight in survivors)
        level = [(child, weight) for children, weight in _thin(search, survivors, sample_size) for child in children]
    return nodes * node_seconds >= seconds


def _children(search: Search, explorer: Explorer, node: Subproblem) -> list[Subproblem]:
    explorer.load(node)
    before = explorer.nodes
    while not explorer.idle and explorer.nodes == before and search.clock.remaining > 0:
        if (subset := explorer.run(search.pool.goal(), budget=1)) is not None:
            search.pool.offer(subset)
    return explorer.remaining()


def _thin(search: Search, survivors: list[Siblings], size: int) -> list[Siblings]:
    """Sample about `size` nodes and reweight them. Those that are far from closed lead to most of the tree."""
    if len(survivors) <= size:
        return survivors
    weights = np.array([weight for _, weight in survivors])
    room = np.array([_room(search, children[-1].bounds) for children, _ in survivors])
    promise = weights * 1.5 ** np.maximum(room - room.max(), -100)
    expected = size * promise / promise.sum()
    drawn = np.diff(np.floor(expected.cumsum() + search.rng.random()), prepend=0)  # systematic sampling
    return [(survivors[at][0], weights[at] / min(expected[at], 1)) for at in np.flatnonzero(drawn)]


def _room(search: Search, bounds: Floats) -> float:
    """Count the sizes that a node leaves live. On a path, count those that its slack would leave under a criterion."""
    live, thresholds = np.flatnonzero(bounds < np.inf), search.pool.goal().thresholds
    if not search.pool.each_size or not len(live):
        return len(live)
    size = live[0]
    fall = thresholds[size] - thresholds[min(size + 1, len(thresholds) - 1)] if thresholds[size] < np.inf else 0.0
    return 2 * (thresholds[size] - bounds[size]) / fall if fall > 0 else 0.0
