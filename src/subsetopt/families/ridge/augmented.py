"""A ridge as one more row for each column, on which the engines of least squares work unchanged."""

import math
from dataclasses import replace

import numpy as np

from subsetopt.core.outcome import ColumnFacts, Fit
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.families.limited.family import LimitedFamily
from subsetopt.families.limited.fitter import LimitedFitter
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.families.linear.penalty import FeatureBases
from subsetopt.families.ridge.columns import dense_geometry
from subsetopt.families.squared.family import SquaredFamily
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE, Geometry


class AugmentedFitter(LinearFitter):
    """With its own row, each vector of a feature's basis adds to the rank. So rank is size here too."""

    def __init__(self, problem: Problem, seconds: float = math.inf) -> None:
        if "bases" not in problem.shared:
            plain = dense_geometry(problem, seconds)
            problem.shared["bases"] = plain, FeatureBases.of(problem, plain)
        self._plain, self._bases = problem.shared["bases"]
        super().__init__(problem, _augmented(self._bases.geometry, problem.ridge), seconds)

    @property
    def dimensions(self) -> int:
        return super().dimensions + self.problem.n_columns

    def column_facts(self) -> ColumnFacts:
        """Copies and relations go unsaid, since a ridge makes use of them."""
        columns, target = self._plain.columns[:-1], self._plain.columns[-1]
        return ColumnFacts(tuple(np.flatnonzero(~columns.any(axis=1)).tolist()), {}, (), (columns @ target) ** 2)

    def fit(self, subset: Subset) -> Fit:
        fit = super().fit(subset)
        return fit._replace(coef=self._bases.unmixed(self.problem.columns_of(subset), fit.coef))


class LimitedAugmentedFitter(AugmentedFitter, LimitedFitter):
    """The rows of the ridge go to the fitter that keeps to limits."""


class LimitedAugmentedFamily(LimitedFamily):
    def make_fitter(self, problem: Problem, seconds: float) -> LimitedFitter:
        return LimitedAugmentedFitter(problem, seconds)


class AugmentedFamily(SquaredFamily):
    def make_fitter(self, problem: Problem, seconds: float) -> LinearFitter:
        return AugmentedFitter(problem, seconds)


def augmented_family(problem: Problem, seconds: float) -> LinearFamily:
    return (LimitedAugmentedFamily if problem.limits else AugmentedFamily)(problem, seconds)


def _augmented(geometry: Geometry, ridge: float) -> Geometry:
    m, height = len(geometry.columns) - 1, geometry.columns.shape[1]
    columns, own, stretch = padded_zeros(m + 1, height + m), np.arange(m), math.sqrt(1 + ridge)
    columns[:, :height] = geometry.columns
    columns[own, height + own] = math.sqrt(ridge) * geometry.columns[:m].any(axis=1)
    columns[:m] /= stretch
    tolerances = np.append(np.full(m, RANK_TOLERANCE), geometry.tolerances[m])
    lengths = np.append(geometry.lengths[:m] * stretch, geometry.lengths[m])
    return replace(geometry, columns=columns, tolerances=tolerances, lengths=lengths)
