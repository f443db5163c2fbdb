"""What a ridge penalises, under any loss: the weighted sum of squares of each feature's centred contribution.

In an orthonormal basis of a feature's centred columns, that is the sum of its squared coefficients. The number of
vectors in the basis is the feature's own rank, and the size of a subset is the sum of those.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.problem import Problem
from subsetopt.kernels.linalg.geometry import Geometry


def feature_starts(problem: Problem) -> Ints:
    return problem.starts if problem.feature_starts is None else problem.feature_starts


def stands_alone(problem: Problem) -> Flags:
    """Say for each column whether it is a whole feature, and so its own basis."""
    widths = np.diff(feature_starts(problem))
    return np.repeat(widths == 1, widths)


def refuse_mixed_limits(problem: Problem) -> None:
    """A limit on one of a feature's several columns is none on any vector of its basis."""
    if not problem.ridge or (limits := problem.limits) is None:
        return
    is_limited = np.isfinite(limits.low) | np.isfinite(limits.high) | (limits.summed & (limits.total is not None))
    if (is_limited & ~stands_alone(problem)).any():
        raise InputError(
            "With ridge=, a term of several columns, such as a spline, takes no limits on its coefficients. "
            "Name the other terms in bounds= or positive=, and remove sum_to=."
        )


class FeatureBases(NamedTuple):
    """A problem's columns in such bases.

    Attributes:
        geometry: A feature's vectors take the places of its columns, with zeros where its rank falls short.
        mixings: By the first column of a feature that has several: each new column as a combination of the old, in
            the data's units.
    """

    geometry: Geometry
    mixings: dict[int, Floats]

    @classmethod
    def of(cls, problem: Problem, geometry: Geometry) -> Self:
        """The geometry's rows must be scaled by the roots of the weights."""
        starts = feature_starts(problem)
        several = np.flatnonzero(np.diff(starts) > 1)
        if not len(several):
            return cls(geometry, {})
        columns, centres, lengths = geometry.columns.copy(), geometry.centres.copy(), geometry.lengths.copy()
        mixings = {}
        for begin, end in zip(starts[several].tolist(), starts[several + 1].tolist(), strict=True):
            own = slice(begin, end)
            scales = columns[own].any(axis=1) / geometry.tolerances[own]
            left, values, right = np.linalg.svd(columns[own] * scales[:, None], full_matrices=False)
            rank = np.count_nonzero(values > 1)  # in tolerances
            mixings[begin] = mixing = np.zeros((end - begin, end - begin))
            mixing[:rank] = left[:, :rank].T * (scales / lengths[own]) / values[:rank, None]
            columns[own], centres[own], lengths[own] = 0.0, mixing @ centres[own], 1.0
            columns[begin : begin + rank] = right[:rank]
        return cls(replace(geometry, columns=columns, centres=centres, lengths=lengths), mixings)

    def unmixed(self, columns: Ints, coef: Floats) -> Floats:
        """Return the coefficients of whole features' own columns, given those of their bases."""
        coef = coef.copy()
        for at, column in enumerate(columns.tolist() if self.mixings else ()):
            if (mixing := self.mixings.get(column)) is not None:
                coef[at : at + len(mixing)] = mixing.T @ coef[at : at + len(mixing)]
        return coef
