"""Builds the engines that enumerate small subsets, and foresees how long they take."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.forward import Forward, PlainForward
from subsetopt.kernels.tree import Tree, slots_for
from subsetopt.search.explorer import Explorer
from subsetopt.search.state import Search

if TYPE_CHECKING:
    from subsetopt.families.linear.family import LinearFamily

SLOW_FIT = 0.002  # seconds, from which Python adds little to a fit


@dataclass
class Enumeration:
    """A maker of explorers that enumerate the subsets up to size `largest`."""

    family: "LinearFamily"
    search: Search
    largest: int

    def __call__(self) -> Explorer:
        search, problem, rules = self.search, self.search.problem, self.search.problem.rules
        depth = self.largest + len(rules.linked) + 3
        slots = slots_for(depth, 16 * problem.n_columns)
        # Only constraints and terms of several columns can bring in more columns than the size counts.
        extra = len(rules.linked) + len(rules.forced) + problem.n_columns - problem.n_terms
        capacity = min(problem.n_columns, depth + extra)
        engine = self.engine(Forward.allocate(problem, slots, capacity), self.family.leaf_workspace(capacity))
        return Explorer(engine, Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots))

    def engine(self, forward: Forward, workspace: Any) -> Any:
        return PlainForward(forward, workspace)

    def seconds(self) -> float:
        return float(self.subset_counts().sum()) * self.family.leaf_seconds(self.largest)

    def subset_counts(self) -> Floats:
        """Count the subsets of each size as if all columns were independent and there were no constraints."""
        problem = self.search.problem
        widths, forced = np.diff(problem.starts), list(problem.rules.smallest)
        room = max(self.largest - int(widths[forced].sum()), 0)
        counts = np.eye(1, room + 1)[0]
        for width, terms in zip(*np.unique(np.delete(widths, forced), return_counts=True), strict=True):
            ways = np.zeros(room + 1)
            ways[::width] = [min(math.comb(terms, k), 10**30) for k in range(room // width + 1)]
            counts = np.minimum(np.convolve(counts, ways)[: room + 1], 1e30)
        return counts
