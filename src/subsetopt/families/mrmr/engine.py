"""The exact engine for the mRMR score.

It minimises a subset's shortfall: the sum of its terms' costs and of its pairs' overlaps, none of them negative.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, maximum, minimum, padded_zeros
from subsetopt.kernels.linalg.dense import dot, fill
from subsetopt.kernels.tree import (
    CLOSED,
    DROP,
    FREE,
    KEEP,
    NOWHERE,
    OFFER,
    REVISED,
    Goal,
    Tree,
    current,
    decide,
    examine,
    narrow,
)

_HEAD = np.dtype(
    [
        ("applied", np.int64),  # decisions
        ("kept", np.int64),
        ("free", np.int64),
        ("shortfall", np.float64),  # of the kept terms
        ("shared_among", np.int64),  # how many terms were free when the shares were computed, or 0 if there are none
    ]
)
_PRICES, _SHARES = 0, 1  # the rows of `Scorer.vectors`. A term's price is its cost plus its overlaps with the kept.
_MAX_SHARED = 512  # free terms
_STALE = 0.8  # shares stay valid as terms are dropped, so they are renewed only once this part of them is left


class Overlaps(NamedTuple):
    """What each term and pair of terms adds to the shortfall. All threads read the same one.

    An overlap comes from `table` if both terms are in it, and otherwise is `scale` times the magnitude of the product
    of their `directions`. That may be too low, which only weakens the bounds.
    """

    costs: Floats
    order: Ints  # the terms by rising cost
    places: Ints  # of each term in `order`
    table: Floats  # by place
    directions: Floats
    scale: float
    size: int
    allowance: float  # what rounding may add to a small shortfall


class Scorer(NamedTuple):
    overlaps: Overlaps
    heads: Any
    terms: Ints  # the free ones, by slot
    vectors: Floats
    chosen: Ints  # the kept terms, in the order taken
    least: Floats
    pairs: Floats
    lightest: Floats

    @classmethod
    def allocate(cls, overlaps: Overlaps, slots: int) -> Self:
        m, size = len(overlaps.costs), overlaps.size
        saved = np.zeros(slots, _HEAD), np.empty((slots, m), np.int64), padded_zeros(slots, 2, m)
        width = min(m, _MAX_SHARED)
        spare = np.empty(size), padded_zeros(width, width), padded_zeros(min(size, width), width)
        return cls(overlaps, *saved, np.empty(size, np.int64), *spare)


@examine.register(Scorer)
def _examine(engine: Scorer, tree: Tree, goal: Goal, source: int, slot: int) -> int:
    node = current(tree)
    node.low = max(node.low, engine.overlaps.size)
    if not narrow(tree, goal, 0.0):
        return CLOSED
    bound = bound_shortfall(engine, tree, source, node.ceiling)
    if bound == np.inf or not narrow(tree, goal, bound):
        return CLOSED
    node.size = engine.heads[slot].kept
    return OFFER if node.size == engine.overlaps.size else branch_on_score(engine, tree)


@step
def bound_shortfall(engine: Scorer, tree: Tree, source: int, limit: float) -> float:
    """Bound the node's shortfall, and drop the terms that would take it above `limit`. Infinity closes the node."""
    node, allowance = current(tree), engine.overlaps.allowance
    head, vectors = engine.heads[node.slot], engine.vectors[node.slot]
    if not _advance(engine, tree, source):
        return np.inf
    wanted, bound = engine.overlaps.size - head.kept, head.shortfall
    limit = (limit + allowance) * (1 + 1e-12)
    if wanted:
        bound = _bound_and_drop(engine, tree, vectors[_SHARES if head.shared_among else _PRICES], wanted, limit)
    is_stale = head.free <= _STALE * head.shared_among or not head.shared_among
    if wanted > 1 and bound <= limit and head.free <= _MAX_SHARED and is_stale:
        _compute_shares(engine, tree, wanted)
        bound = max(bound, _bound_and_drop(engine, tree, vectors[_SHARES], wanted, limit))
    return np.inf if node.contradicted or bound > limit else max(bound * (1 - 1e-12) - allowance, 0.0)


@step
def branch_on_score(engine: Scorer, tree: Tree) -> int:
    """Return the decision to keep the most promising free term, or the earliest if only a tie is at stake."""
    node = current(tree)
    head, terms = engine.heads[node.slot], engine.terms[node.slot]
    values, best = engine.vectors[node.slot, _SHARES if head.shared_among else _PRICES], 0
    for j in range(head.free):
        if terms[j] < terms[best] if node.tied else values[j] < values[best]:
            best = j
    return 2 * terms[best] + KEEP if tree.states[terms[best]] == FREE else REVISED


@inlined
def overlap(overlaps: Overlaps, counter: Any, term: int, other: int) -> float:
    """Look an overlap up, or compute it and add that to `counter.work`."""
    row, column = overlaps.places[term], overlaps.places[other]
    if max(row, column) < len(overlaps.table):
        return overlaps.table[row, column]
    directions = overlaps.directions
    counter.work += 5 + directions.shape[1] // 4
    return overlaps.scale * abs(dot(directions[term], directions[other], directions.shape[1]))


@inlined
def _advance(engine: Scorer, tree: Tree, source: int) -> bool:
    """Apply the node's new decisions to what is saved at `source`. Fail if it keeps too many terms."""
    overlaps, node = engine.overlaps, current(tree)
    head, terms, vectors = engine.heads[node.slot], engine.terms[node.slot], engine.vectors[node.slot]
    if source == NOWHERE:
        source = node.slot
        head.applied, head.kept, head.free, head.shortfall, head.shared_among = 0, 0, len(terms), 0.0, 0
        for j in range(head.free):
            terms[j], vectors[_PRICES, j] = overlaps.order[j], overlaps.costs[overlaps.order[j]]
    engine.heads[node.slot] = engine.heads[source]
    before = head.kept
    for at in range(head.applied, node.decided):
        if tree.trail[at] & 1 == KEEP:
            if head.kept == overlaps.size:
                return False
            term = engine.chosen[head.kept] = tree.trail[at] >> 1
            head.shortfall += overlaps.costs[term]
            for earlier in range(head.kept):
                head.shortfall += overlap(overlaps, tree.cursor[0], term, engine.chosen[earlier])
            head.kept, head.shared_among = head.kept + 1, 0
    tree.cursor[0].work += 50 + 10 * head.free
    inherited, old, free = engine.terms[source], engine.vectors[source], 0
    for j in range(head.free if head.kept < overlaps.size else 0):
        if tree.states[inherited[j]] == FREE:
            price = old[_PRICES, j]
            for new in range(before, head.kept):
                price += overlap(overlaps, tree.cursor[0], engine.chosen[new], inherited[j])
            terms[free], vectors[_PRICES, free], vectors[_SHARES, free] = inherited[j], price, old[_SHARES, j]
            free += 1
    head.applied, head.free = node.decided, free
    return True


@step
def _bound_and_drop(engine: Scorer, tree: Tree, values: Floats, wanted: int, limit: float) -> float:
    """Bound the shortfall, given that any `wanted` free terms add at least the sum of their values.

    A term outside the cheapest takes the place of the last of those, so drop j if bound - last + values[j] > limit.
    """
    slot, least = current(tree).slot, engine.least
    head, terms, vectors = engine.heads[slot], engine.terms[slot], engine.vectors[slot]
    for at in range(wanted):
        least[at] = np.inf
    for j in range(head.free):
        value, at = values[j], wanted - 1
        if value < least[at]:
            while at and least[at - 1] > value:
                least[at] = least[at - 1]
                at -= 1
            least[at] = value
    bound = head.shortfall
    for at in range(wanted):
        bound += least[at]
    if bound > limit or bound == np.inf:
        return np.inf
    cutoff, free = least[wanted - 1] + (limit - bound), 0
    for j in range(head.free):
        if values[j] > cutoff:
            decide(tree, 2 * terms[j] + DROP)
        else:
            terms[free], vectors[_PRICES, free] = terms[j], vectors[_PRICES, j]
            vectors[_SHARES, free] = vectors[_SHARES, j]
            free += 1
    head.free = free
    return bound


@step
def _compute_shares(engine: Scorer, tree: Tree, wanted: int) -> None:
    """Find the least share that each free term can have in what `wanted` of them add to the shortfall.

    Spread each of the r prices over the term's r - 1 pairs, and let each end of a pair bear half of it. Then the shares

        price_j / 2 + sum over partners k of (overlap_jk + price_k / (r - 1)) / 2

    add up to the whole, and each is at least what the best partners would give. If overlaps alone were shared, those
    would be irrelevant terms that happen not to overlap, and the bound would be far weaker.
    """
    slot, pairs, lightest, partners = current(tree).slot, engine.pairs, engine.lightest, wanted - 1
    head, terms = engine.heads[slot], engine.terms[slot]
    prices, shares, free = engine.vectors[slot, _PRICES], engine.vectors[slot, _SHARES], head.free
    for j in range(free):
        for k in range(j):
            pairs[j, k] = pairs[k, j] = overlap(engine.overlaps, tree.cursor[0], terms[j], terms[k])
        pairs[j, j] = np.inf
    for at in range(partners):
        fill(lightest[at], np.inf, free)
    for k in range(free):
        handed = prices[k] / partners
        for b in blocks(free):
            weight = pairs[k][b] + handed
            for at in range(partners):  # an insertion sort in each lane
                held = lightest[at][b]
                lightest[at][b], weight = minimum(held, weight), maximum(held, weight)
    for b in blocks(free):
        share = prices[b]
        for at in range(partners):
            share += lightest[at][b]
        shares[b] = share * 0.5
    head.shared_among = free
    tree.cursor[0].work += free * (free + 8) * (10 + partners) // 10
