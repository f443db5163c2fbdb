"""Searches a few terms of a problem as a problem of their own."""

from dataclasses import replace

import numpy as np

from subsetopt.core.problem import Problem
from subsetopt.core.rules import Rules, Subset
from subsetopt.search.clock import Clock
from subsetopt.search.heuristics.stepwise import Walk
from subsetopt.search.methods import fitter_for
from subsetopt.search.pool import Pool
from subsetopt.search.solving import begin
from subsetopt.search.state import Method, Search


def restricted(problem: Problem, terms: Subset) -> Problem:
    """Return the problem on these terms, which must hold the forced ones and all that they require."""
    rules, places = problem.rules, {term: place for place, term in enumerate(terms)}

    def inside(subset: Subset) -> Subset:
        return tuple(places[term] for term in subset if term in places)

    requires = {places[term]: inside(needs) for term, needs in rules.requires.items() if term in places}
    at_most_one = tuple(rivals for rivals in map(inside, rules.at_most_one) if len(rivals) > 1)
    return replace(
        problem,
        X=problem.X[:, problem.columns_of(terms)],
        starts=np.append(0, np.diff(problem.starts)[list(terms)].cumsum()),
        rules=Rules(inside(rules.forced), requires, at_most_one),
    )


def search_within(terms: Subset, method: Method, seconds: float, walk: Walk, seed: Subset) -> None:
    """Run a method on these terms, from the part of `seed` that is among them, and offer its answers to the walk.

    The criterion stays that of the whole problem, so that it goes on counting all the columns.
    """
    if not terms:
        return
    parent, clock = walk.search, Clock(seconds)
    fitter = fitter_for(restricted(parent.problem, terms), parent.clock.preparation)
    fitter.guard = parent.guard
    if fitter.full.rank < walk.sizes.start:
        return
    pool = Pool(fitter, walk.criterion, walk.sizes, parent.pool.n_best, each_size=False)
    search = begin(pool, replace(parent.options, checkpoint=None, client=None), clock)
    search.bounds[fitter.full.rank + 1 :] = np.inf  # no subset of these terms is so large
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
