"""Walks a tree step by step, and checks that no subset that could win is lost and that no bound is false."""

import numpy as np

from subsetopt.kernels.tree import NO_TERM, Goal


def goal_near_the_best(losses, ranks, sizes, margin):
    """Thresholds a little above the least loss of each size, so that several subsets must be found."""
    levels = np.array([losses[ranks == size].min(initial=np.inf) for size in range(sizes)]) * (1 + margin)
    levels[levels == np.inf] = -np.inf
    return Goal(levels, levels.copy(), np.full((sizes, 1), NO_TERM))


def audit(search, explorer, masks, losses, ranks, margin, budget, make_goal=goal_near_the_best):
    """Walk the whole tree under a fixed goal. `masks` has a bit for each term. Return the subsets offered."""
    losses, sizes = losses / search.fitter.unit, search.pool.sizes
    goal = make_goal(losses, ranks, sizes.stop, margin)
    winning = (ranks < sizes.stop) & (losses < goal.ties[np.minimum(ranks, sizes[-1])] * (1 - 1e-8))
    unfound = {
        mask: (loss, rank) for mask, loss, rank in zip(masks[winning], losses[winning], ranks[winning], strict=True)
    }
    offered = set()
    explorer.load(search.whole_tree(sizes))
    while not explorer.idle:
        if (subset := explorer.run(goal, budget)) is not None:
            offered.add(subset)
            unfound.pop(sum(1 << term for term in subset), None)
        open_nodes = [
            (
                sum(1 << (d >> 1) for d in decisions.tolist()),
                sum(1 << (d >> 1) for d in decisions.tolist() if not d & 1),
                bounds,
            )
            for decisions, bounds in explorer.remaining()
        ]
        for mask, (loss, rank) in unfound.items():
            (bounds,) = (bounds for decided, kept, bounds in open_nodes if mask & decided == kept)
            assert bounds[rank] <= loss * (1 + 1e-9)
    assert not unfound
    return offered
