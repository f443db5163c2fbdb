"""Searches a few terms of a problem as a problem of their own."""

from dataclasses import replace

import numpy as np

from subsetopt.core.rules import Subset
from subsetopt.search.clock import Clock
from subsetopt.search.heuristics.stepwise import Walk
from subsetopt.search.pool import Pool
from subsetopt.search.state import Method, Search, begin


def search_within(terms: Subset, method: Method, seconds: float, walk: Walk, seed: Subset) -> None:
    """Run a method on these terms, from the part of `seed` that is among them, and offer its answers to the walk.

    The criterion stays that of the whole problem, so that it goes on counting all the columns.
    """
    if not terms:
        return
    parent, clock = walk.search, Clock(seconds)
    family = parent.family.restricted(terms, parent.clock.preparation)
    family.watch(parent.guard)
    if family.largest_size < walk.sizes.start:
        return
    pool = Pool(family.fitter, walk.criterion, walk.sizes, parent.pool.n_best, each_size=False)
    search = begin(family, pool, replace(parent.options, checkpoint=None, client=None), clock)
    search.raise_bounds(np.inf, range(family.largest_size + 1, pool.sizes.stop))
    pool.offer(tuple(place for place, term in enumerate(terms) if term in seed))
    handed: set[Subset] = set()

    def hand_over(search: Search) -> None:
        for entry in pool.rankings.get(0, ()):
            if entry.fit.subset not in handed:
                walk.offer(tuple(terms[place] for place in entry.fit.subset))
                handed.add(entry.fit.subset)
        parent.nodes = nodes_before + search.nodes
        walk.neighbours.has_time()  # lets the parent's watchers look

    nodes_before = parent.nodes
    search.watchers.append(hand_over)
    try:
        method.run(search)
    finally:  # also after Ctrl-C
        search.close()
        hand_over(search)
