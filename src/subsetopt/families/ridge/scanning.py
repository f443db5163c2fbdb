"""Enumeration under a ridge, for small sizes and a ridge too small to bound them.

The columns shrink by the root of 1 + ridge and still count as unit vectors. That is their inner products with the
ridge's rows, so the scans of least squares apply, and only a fresh fit must know of the ridge.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.problem import Problem
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.linear.penalty import FeatureBases
from subsetopt.families.ridge.columns import dense_geometry
from subsetopt.families.squared.family import SquaredFamily
from subsetopt.kernels.leaves import fit_leaf
from subsetopt.kernels.linalg.dense import EPSILON, dot
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE
from subsetopt.kernels.tree import Tree


class RidgeLeaf(NamedTuple):
    columns: Floats
    tolerances: Floats
    height: int
    is_counted: Any  # by column
    factor: Floats


class ScanningFamily(SquaredFamily):
    """It serves only for its `enumeration`."""

    def make_fitter(self, problem: Problem, seconds: float) -> LinearFitter:
        geometry = FeatureBases.of(problem, dense_geometry(problem, seconds)).geometry
        geometry.columns[:-1] /= math.sqrt(1 + problem.ridge)
        return LinearFitter(problem, replace(geometry, tolerances=np.full(problem.n_columns + 1, RANK_TOLERANCE)))

    def leaf_workspace(self, capacity: int) -> Any:
        geometry, most = self.fitter.geometry, min(capacity, 2 * self.height) + 1
        is_counted = geometry.columns.any(axis=1)
        return RidgeLeaf(geometry.columns, geometry.tolerances, self.height, is_counted, np.empty((most, most)))


@fit_leaf.register(RidgeLeaf)
def _fit_by_elimination(leaf: RidgeLeaf, tree: Tree, columns: Ints) -> tuple[float, int]:
    """The allowance comes off the diagonal, which puts the matrix below the true one, and so the loss too."""
    factor, count, size = leaf.factor, len(columns), 0
    for column in columns:
        size += leaf.is_counted[column]
    if count >= len(factor):
        return 0.0, size
    tree.cursor[0].work += 100 + (count + 1) ** 2 * (40 + leaf.height) // 20
    pivot = diagonal = 1 - 4 * (count + 2) * (leaf.height + count) * EPSILON
    for i in range(count + 1):
        vector, pivot = leaf.columns[columns[i] if i < count else -1], diagonal
        for j in range(i):
            entry = dot(vector, leaf.columns[columns[j]], leaf.height)
            for earlier in range(j):
                entry -= factor[i, earlier] * factor[j, earlier]
            factor[i, j] = entry / factor[j, j]
            pivot -= factor[i, j] ** 2
        if not pivot > 0:
            return 0.0, size
        factor[i, i] = math.sqrt(pivot)
    return pivot, size
