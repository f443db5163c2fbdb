"""Builds the engines that enumerate small subsets, and foresees how long they take."""

import math
from functools import cached_property

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.linear.refitting import SLOW_FIT
from subsetopt.families.squared.forward_scan import SquaredForward, gram_triangle
from subsetopt.kernels.forward import Forward, PlainForward
from subsetopt.kernels.leaves import leaf_workspace
from subsetopt.kernels.linalg.orthogonal import QrWorkspace
from subsetopt.kernels.tree import DROP, Tree
from subsetopt.search.exact.explorer import Explorer, Subproblem, entailing
from subsetopt.search.exact.trees import SAVED_BYTES
from subsetopt.search.state import Search

_MAX_TRIANGLE_COLUMNS = 6000  # 144 MB


class Enumeration:
    """A maker of explorers that enumerate the subsets up to size `largest`."""

    def __init__(self, search: Search, largest: int) -> None:
        self.search, self.largest = search, largest
        problem = search.problem
        self._scans_pairs = problem.loss.is_squared and largest >= 3 and problem.n_columns <= _MAX_TRIANGLE_COLUMNS

    def __call__(self) -> Explorer:
        search, problem, rules = self.search, self.search.problem, self.search.problem.rules
        depth = self.largest + len(rules.linked) + 3
        slots = max(4, min(depth, SAVED_BYTES // (16 * problem.n_columns + 1)))
        # Only constraints and terms of several columns can bring in more columns than the size counts.
        extra = len(rules.linked) + len(rules.forced) + problem.n_columns - problem.n_terms
        capacity = min(problem.n_columns, depth + extra)
        forward, qr = Forward.allocate(problem, slots, capacity), leaf_workspace(search.fitter, capacity)
        tree = Tree.allocate(search.implications, search.pool.sizes.stop, depth, slots)
        if isinstance(qr, QrWorkspace):
            return Explorer(SquaredForward.allocate(forward, qr, self._triangle), tree)
        return Explorer(PlainForward(forward, qr), tree)

    def seconds(self) -> float:
        """Estimate the time on one core from the number of subsets. It is the same on every machine."""
        problem, size = self.search.problem, self.largest
        counts, height = np.append(np.zeros(2), self._subset_counts()), self.search.fitter.geometry.columns.shape[1]
        if not problem.loss.is_squared:
            return 1e-9 * float(counts.sum()) * (500 + len(problem.y) * (size + 2) ** 2)
        fit = 300 + size**2 * (40 + height) / 10
        if self._scans_pairs:
            return 1e-9 * float(counts[:-2].sum() * fit + counts[-1] * 0.06 * (2 + size)) + self._triangle_seconds
        return 1e-9 * float(counts[:-1].sum() * fit + counts[-1] * (1 + height / 20))

    def _subset_counts(self) -> Floats:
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

    def without_wider_terms(self, subproblems: list[Subproblem]) -> list[Subproblem]:
        """Drop the terms that alone pass the largest size. The kernel would learn that from a long fit."""
        fitter, widths, size = self.search.fitter, np.diff(self.search.problem.starts), self.largest
        wide = [t for t in np.flatnonzero(widths > size).tolist() if fitter.seconds_to_fit(widths[t]) > SLOW_FIT]
        drops = [2 * term + DROP for term in wide if fitter.least_rank((term,), enough=size + 1) > size]
        if not drops:
            return subproblems
        narrowed = (
            (entailing(decisions, drops, self.search.implications), bounds) for decisions, bounds in subproblems
        )
        return [Subproblem(decisions, bounds) for decisions, bounds in narrowed if decisions is not None]

    @property
    def _triangle_seconds(self) -> float:
        return 3e-11 * self.search.problem.n_columns * self.search.fitter.geometry.columns.size

    @cached_property
    def _triangle(self) -> Floats:
        if not self._scans_pairs:
            return np.zeros(0)
        self.search.guard(self._triangle_seconds)
        return gram_triangle(self.search.fitter.geometry.columns)
