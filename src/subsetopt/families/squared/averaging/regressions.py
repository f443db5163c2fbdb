"""Least squares on many subsets in one call, with the uncertainty of each fit."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import kernel
from subsetopt.kernels.compiler.reference import by_reference
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.linalg.rank import measure_basis


class Regressions(NamedTuple):
    """Subset s has the entries from `starts[s]` up to `starts[s + 1]`. Columns and target have unit length."""

    starts: Ints
    columns: Ints
    losses: Floats
    sizes: Ints
    coefficients: Floats
    deviations: Floats  # the coefficients' standard errors under noise of unit variance
    errors: Floats  # one joint draw of their errors under that noise

    @classmethod
    def of(cls, geometry: Geometry, starts: Ints, columns: Ints, rng: np.random.Generator) -> Self:
        starts, columns, count = starts.astype(np.int64), columns.astype(np.int64), len(starts) - 1
        found = cls(starts, columns, np.empty(count), np.empty(count, np.int64), *np.zeros((3, len(columns))))
        qr = QrWorkspace.allocate(geometry.columns, geometry.tolerances, int(np.diff(starts).max()))
        _regress_each(qr, found, rng.standard_normal(len(columns)))
        return found


@kernel
def _regress_each(workspace: QrWorkspace, found: Regressions, normals: Floats) -> None:
    qr, rank, loss = by_reference(workspace), 0, 0.0
    for subset in range(len(found.losses)):
        first, end = found.starts[subset], found.starts[subset + 1]
        is_repeat = subset > 0 and first - found.starts[subset - 1] == end - first
        for j in range(end - first):
            is_repeat = is_repeat and found.columns[first + j] == qr.sources[j]
        if not is_repeat:
            loss, rank = regress(qr, found.columns[first:end], end - first)
            measure_basis(qr, rank, end - first)
        found.losses[subset], found.sizes[subset] = loss, rank
        for j in range(end - first):
            found.coefficients[first + j] = 0.0 - qr.work[end - first, qr.height + j]
            found.deviations[first + j] = qr.work[-1, qr.height + j]
            for at in range(rank):
                found.errors[first + j] += normals[first + at] * qr.work[qr.order[at], qr.height + j]
