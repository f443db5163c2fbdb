"""Whether a checkpoint's state fits a search. Kernels check no index, so nothing reaches them that could be a bad one.

That the bounds are true cannot be checked without repeating the search. The file's checksum stands for that.
"""

import re
from collections.abc import Iterator

import numpy as np

from subsetopt.core.arrays import Ints
from subsetopt.kernels.tree import KEEP
from subsetopt.search.checkpoint.file import Snapshot
from subsetopt.search.explorer import entailing
from subsetopt.search.state import Search

_TREE = re.compile(r"(bounding|enumeration) ([0-9]{1,9}) to ([0-9]{1,9})")  # as a driver names it: its kind and sizes
_SPARE_TERMS = 2  # an enumeration has room for this many kept terms that add no rank


def flaws(saved: Snapshot, search: Search) -> Iterator[str]:
    """Describe what no run of this search could have saved. Each check relies on those before it, so stop at one."""
    if saved.bounds.shape != search.bounds.shape:
        yield "the bounds do not match the sizes"
    for subset in saved.subsets:
        if list(subset) != sorted(set(subset)) or max(subset, default=-1) >= search.problem.n_terms:
            yield "a subset has a term that is repeated, out of order or unknown"
    for name, frontier in saved.frontiers.items():
        if not (tree := _TREE.fullmatch(name)):
            yield "a tree has an unknown name"
            continue
        least, largest = int(tree[2]), int(tree[3])
        for decisions, bounds in frontier:
            if bounds.shape != search.bounds.shape or np.any(np.delete(bounds, slice(least, largest + 1)) < np.inf):
                yield "a subproblem's bounds do not match the sizes of its tree"
            yield from _flaws_in_decisions(decisions, search)
            if tree[1] == "enumeration" and _keeps_too_many(decisions, largest, search):
                yield "a subproblem keeps more terms than its size allows"


def _flaws_in_decisions(decisions: Ints, search: Search) -> Iterator[str]:
    terms = decisions >> 1
    if len(np.unique(terms)) < len(terms) or terms.max(initial=-1) >= search.problem.n_terms:
        yield "a subproblem decides a term twice, or one that is unknown"
    forced = [2 * term + KEEP for term in search.problem.rules.forced]
    entailed = entailing(decisions, [*decisions.tolist(), *forced], search.implications)
    if entailed is None or len(entailed) > len(decisions):
        yield "a subproblem breaks the constraints"


def _keeps_too_many(decisions: Ints, largest: int, search: Search) -> bool:
    rules, kept = search.problem.rules, sorted((decisions[decisions & 1 == KEEP] >> 1).tolist())
    excess = len(set(kept).difference(rules.linked, rules.forced)) - _SPARE_TERMS
    return excess > 0 and (excess > largest or excess > search.fitter.fit(tuple(kept)).size)
