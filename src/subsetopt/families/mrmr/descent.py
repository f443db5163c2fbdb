"""The classic greedy choice, and descent by swaps. Both weigh every term, and use redundancies in full."""

import itertools
from collections.abc import Iterator

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.rules import Rules, Subset
from subsetopt.families.mrmr.task import ScoreTask


def greedy(task: ScoreTask) -> Subset | None:
    """Keep adding the term with the most relevance less weighted mean redundancy with those chosen so far.

    A term brings in all that it requires. Return None if the constraints lead this to a dead end.
    """
    rules, terms = task.rules, np.arange(len(task.relevance))
    subset: Subset = ()
    grown, shared = rules.smallest, np.zeros(len(terms))
    while len(grown) < task.size:
        if len(grown) > len(subset):
            shared += task.redundancy_block(np.setdiff1d(grown, subset).astype(np.int64), terms).sum(axis=0)
        subset, merits = grown, task.relevance - task.weight * shared / max(len(grown), 1)
        merits[list(subset)] = -np.inf
        larger = (rules.adding(subset, [term]) for term in _best_first(merits))
        grown = next((each for each in larger if len(each) <= task.size and rules.allows(each)), ())
        if not grown:
            return None
    return grown


def swap_gains(task: ScoreTask, subset: Subset) -> Floats:
    """Return the rise in the score for each member that leaves and each term that enters."""
    members = np.array(subset)
    overlaps = task.pair_weight * task.redundancy_block(members, np.arange(len(task.relevance)))
    merits = task.relevance / task.size - overlaps.sum(axis=0)
    return overlaps + merits - merits[members, None]


def best_swaps(rules: Rules, subset: Subset, merits: Floats, count: int) -> Iterator[Subset]:
    """Yield the outcomes of the allowed swaps of greatest merit. Minus infinity bars a swap."""
    merits[:, list(subset)] = merits[np.isin(subset, rules.smallest)] = -np.inf
    swaps = (divmod(at, merits.shape[1]) for at in _best_first(merits.ravel()))
    outcomes = (tuple(sorted([*subset[:place], term, *subset[place + 1 :]])) for place, term in swaps)
    return itertools.islice(filter(rules.allows, outcomes), count)


def _best_first(merits: Floats) -> Iterator[int]:
    """Yield the positions of finite merits, greatest first. Mostly the first is enough, so it needs no sorting."""
    if merits.max() > -np.inf:
        yield int(merits.argmax())
        live = np.flatnonzero(merits > -np.inf)
        yield from map(int, live[np.argsort(-merits[live], kind="stable")][1:])
