"""Running sums of the weights that one thread has visited, and a priority sample of their subsets.

A subset's priority is its weight over a uniform number, which is the fractional part of the sum of its terms' keys.
So the subsets of highest priority are the same however the tree is shared among threads.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.families.squared.averaging.leaves import LANE_COLUMNS, Leaves, members_of_leaves
from subsetopt.kernels.compiler.elementary import log
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import (
    LINE,
    WIDTH,
    blocks,
    broadcast,
    count,
    minimum,
    padded_zeros,
    start,
    total,
    where,
)
from subsetopt.kernels.tree import KEEP

_HEAD = np.dtype(
    [
        ("scale", np.float64),  # the logarithm of the unit of the sums
        ("unvisited", np.float64),  # the closed nodes' bounds, in units of the threshold
        ("has_misjudged_rank", np.bool_),  # the sums are then worthless
    ],
    align=True,
)
_HEADROOM = 100.0  # by which a log bound may pass the scale


class Tally(NamedTuple):
    """The last row of `members` and of `log_weights` is the heaviest subset's."""

    head: Any
    by_term: Floats  # for the terms above the leaves
    by_leaf: Floats  # by block and lane
    leaf_terms: Ints
    lane_keys: Floats
    block_keys: Floats
    spare: Floats
    priorities: Floats  # their logarithms, in a heap with the least first
    rows: Ints  # of the entries of that heap
    members: Flags
    log_weights: Floats

    @classmethod
    def allocate(cls, leaf_terms: Ints, keys: Floats, capacity: int) -> Self:
        parts = np.split(keys[leaf_terms], [LANE_COLUMNS])
        lane_keys, block_keys = (members_of_leaves(len(part)) @ part % 1 for part in parts)
        return cls(
            head=np.array([(-np.inf, 0.0, False)], _HEAD),
            by_term=np.zeros(len(keys)),
            by_leaf=padded_zeros(len(block_keys), LINE),
            leaf_terms=leaf_terms,
            lane_keys=np.resize(lane_keys, LINE),
            block_keys=block_keys,
            spare=np.zeros((2, LINE)),
            priorities=np.full(capacity, -np.inf),
            rows=np.arange(capacity),
            members=np.zeros((capacity + 1, len(keys)), bool),
            log_weights=np.full(capacity + 1, -np.inf),
        )

    def term_sums(self) -> Floats:
        """Return the weight of the subsets that hold each term."""
        sums, holds = self.by_term.copy(), members_of_leaves(len(self.leaf_terms))
        sums[self.leaf_terms] = self.by_leaf.ravel()[: len(holds)] @ holds
        return sums

    def sample(self) -> tuple[Flags, Floats, Floats]:
        """Return the members, log weights and log priorities. The heaviest comes once more, with no priority."""
        priorities = np.full(len(self.log_weights), -np.inf)
        priorities[self.rows] = self.priorities
        return self.members, self.log_weights, priorities


@step
def add_leaves(tally: Tally, leaves: Leaves, n: int, bound: float, states: Ints, key: float) -> None:
    """Count the subsets of the first n live blocks, below a node with this log bound and this sum of keys."""
    if bound > tally.head[0].scale + _HEADROOM:
        _rescale(tally, bound)
    priors, dropped, of_loss, level = leaves.priors, leaves.dropped, leaves.of_loss, len(leaves.priors) - 1
    by_leaf, block_keys, unit = tally.by_leaf, tally.block_keys, math.exp(bound - tally.head[0].scale)
    least, sums = _least_of_interest(tally, bound), broadcast(0.0)
    for lanes in blocks(LINE):
        lane_keys = _fraction(tally.lane_keys[lanes] + key % 1.0)
        for block in leaves.live[:n]:
            weights = priors[level - dropped[block]][lanes] * of_loss[block][lanes]
            by_leaf[block][lanes] += unit * weights
            sums += weights
            uniforms = _fraction(lane_keys + block_keys[block])
            if count(weights > minimum(least[0] * uniforms, least[1])):
                tally.spare[0][lanes] = log_weights = where(weights > 1e-300, bound + log(weights), -np.inf)
                tally.spare[1][lanes] = log_weights - log(uniforms)
                _offer(tally, block, start(lanes), states)
                least = _least_of_interest(tally, bound)
    weight = unit * total(sums)
    for term in range(len(states)):
        tally.by_term[term] += weight * (states[term] == KEEP)


@inlined
def _least_of_interest(tally: Tally, bound: float) -> tuple[float, float]:
    """Return the priority and the weight that a subset must pass, as shares of a bound."""
    return math.exp(tally.priorities[0] - bound), math.exp(tally.log_weights[-1] - bound)


@inlined
def _fraction(values: Any) -> Any:
    return where(values > 1.0, values - 1.0, values)


@inlined
def _rescale(tally: Tally, scale: float) -> None:
    ratio, tally.head[0].scale = math.exp(tally.head[0].scale - scale), scale
    for term in range(len(tally.by_term)):
        tally.by_term[term] *= ratio
    for block in range(len(tally.by_leaf)):
        for lanes in blocks(LINE):
            tally.by_leaf[block][lanes] *= ratio


@step
def _offer(tally: Tally, block: int, first: int, states: Ints) -> None:
    """Consider a register of a block's subsets, given their log weights and log priorities in `spare`."""
    priorities, rows = tally.priorities, tally.rows
    for lane in range(first, first + WIDTH):
        log_weight, priority = tally.spare[0, lane], tally.spare[1, lane]
        if log_weight > tally.log_weights[-1]:
            _record(tally, -1, block * LINE + lane, log_weight, states)
        if priority > priorities[0]:
            row, at, child = rows[0], 0, 1
            _record(tally, row, block * LINE + lane, log_weight, states)
            while child < len(rows):
                child += priorities[min(child + 1, len(rows) - 1)] < priorities[child]
                if priorities[child] >= priority:
                    break
                priorities[at], rows[at], at, child = priorities[child], rows[child], child, 2 * child + 1
            priorities[at], rows[at] = priority, row


@inlined
def _record(tally: Tally, row: int, leaf: int, log_weight: float, states: Ints) -> None:
    members, tally.log_weights[row] = tally.members[row], log_weight
    for term in range(len(states)):
        members[term] = states[term] == KEEP
    for bit in range(len(tally.leaf_terms)):
        members[tally.leaf_terms[bit]] = leaf >> bit & 1 == 0
