"""Split a node's free columns into groups that each look too dear to drop.

A subset with t free columns misses at least one of any t + 1 disjoint groups. So t + 1 fits, each without one group,
bound that whole size. This module only plans, on a quadratic model of the loss, and no claim rests on it.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import step
from subsetopt.kernels.compiler.simd import blocks, padded_zeros, where
from subsetopt.kernels.linalg.dense import argmax, copy, fill
from subsetopt.kernels.ols.branching import mark_estimable
from subsetopt.kernels.ols.state import VARIANCES, OlsState

NO_GROUP = -1


class Grouping(NamedTuple):
    needs: Floats  # by group: what dropping it should cost, as b' H^-1 b
    groups: Floats  # by position
    spare: Floats
    rows: Floats  # the Cholesky rows of H for one group

    @classmethod
    def allocate(cls, m: int) -> Self:
        return cls(np.empty(m + 1), padded_zeros(m), padded_zeros(5, m), padded_zeros(m, m))


@step
def plan_groups(plan: Grouping, ols: OlsState, slot: int, coefficients: Floats, count: int) -> bool:
    """Fill `count` groups greedily, and say whether the columns sufficed. Dependent columns join none."""
    free, inverse, groups, rows = ols.heads[slot].free, ols.inverse[slot], plan.groups, plan.rows
    unused, costs, values, variances, dearest = (
        plan.spare[0],
        plan.spare[1],
        plan.spare[2],
        plan.spare[3],
        plan.spare[4],
    )
    mark_estimable(ols, slot, unused)
    fill(groups, NO_GROUP, free)
    fill(dearest, -1.0, free)
    for group in range(count):
        copy(coefficients, values, free)
        copy(ols.vectors[slot, VARIANCES], variances, free)
        needed, members = plan.needs[group], 0
        while True:
            for b in blocks(free):  # what each column would cost on top of the members
                costs[b] = where(unused[b] > 0, values[b] * values[b] / variances[b], -1.0)
            if members and needed <= 0:
                break
            j = argmax(costs, free)
            if not costs[j] >= 0:
                return False
            needed, unused[j], groups[j] = needed - costs[j], 0.0, group
            scale = 1 / math.sqrt(variances[j])
            along = values[j] * scale
            for b in blocks(free):
                entries = inverse[j][b]
                for earlier in range(members):
                    entries -= rows[earlier, j] * rows[earlier][b]
                rows[members][b] = entries = entries * scale
                values[b] -= along * entries
                variances[b] -= entries * entries
            members += 1
        for b in blocks(free):  # a column that is left over joins the group where it costs most
            groups[b] = where(costs[b] > dearest[b], group, groups[b])
            dearest[b] = where(costs[b] > dearest[b], costs[b], dearest[b])
    return True
