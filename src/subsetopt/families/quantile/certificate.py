"""Turn a tableau's duals into a bound that holds however far the tableau has drifted."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.families.quantile.simplex import read_duals
from subsetopt.families.quantile.tableau import Tableau
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import LINE, padded_zeros
from subsetopt.kernels.linalg.dense import EPSILON, dot


class Rows(NamedTuple):
    """The standardised data row by row, and room to work beside it."""

    columns: Floats  # the target last
    ones: Floats
    present: Flags  # by column, and two spare entries
    duals: Floats
    observations: int  # the number of rows before any were merged

    @classmethod
    def allocate(cls, columns: Floats, ones: Floats, observations: int) -> Self:
        return cls(columns, ones, np.zeros(len(columns) + 1, bool), padded_zeros(len(ones) + LINE), observations)


@step
def certified_bound(tableau: Tableau, slot: int, rows: Rows, head: Any, slopes: Floats, ceiling: float) -> float:
    """Return a lower bound on the penalised loss of any fit on the `present` columns, which the `OlsState` with this
    head covers. It holds for fits whose loss is at most the bound, or at most `ceiling`.

    For duals u between the slopes, a fit b has loss L >= u'y - (X'u)'b. The penalties make up for as much of X'u as
    lies between their `slopes`. The fitted values are no longer than 1 + L / (the gentler slope of the loss), and |b|_1
    is at most 1 + `head.conditioning` times that. The allowance for rounding in X'u and u'y is 4 eps sqrt(n), and
    relations that are taken as exact move the fitted values by `head.excess`.
    """
    duals, columns, n = rows.duals, rows.columns, tableau.n
    read_duals(tableau, slot, duals)
    imbalance = abs(dot(rows.ones, duals, n))
    for column in range(len(columns) - 1):
        if rows.present[column]:
            product = dot(columns[column], duals, n)
            imbalance = max(imbalance, product - slopes[1, column], -product - slopes[0, column])
    tableau.work[0] += n + n * len(columns) // 30
    length = math.sqrt(rows.observations)  # of u, at most
    error = (imbalance + 4 * EPSILON * length) * (1 + head.conditioning) + head.excess * length
    value = dot(columns[-1], duals, n)
    bound = value - error * (1 + max(value, ceiling) / min(-tableau.below, tableau.above))
    return bound if bound > -np.inf else -np.inf  # a ruined tableau gives NaN
