"""What a node's linear relations leave of each free column, for the bounds of least squares.

The commonest relation says that two columns are twins: two terms have the same missing rows, or share a level such as
"no garage". A set of twins acts as one column that is in whenever one of them is, so it can be priced like any other.
"""

from typing import NamedTuple

from subsetopt.core.arrays import Floats
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, positions, where
from subsetopt.kernels.linalg.dense import copy, subtract, swap
from subsetopt.kernels.ols.branching import mark_estimable
from subsetopt.kernels.ols.relations import is_pair
from subsetopt.kernels.ols.state import RELAXED, VARIANCES, OlsState
from subsetopt.kernels.ols.updates import swap_columns


class Marks(NamedTuple):
    """Rows by position, with 1 for yes."""

    estimable: Floats  # no relation touches the column
    priced: Floats  # that, or it holds the coefficient of a set of twins
    distinct: Floats  # it is not one of the other twins, whose rows of H are zero
    widths: Floats  # how many priced columns leave together with it: its term's estimable ones, or itself alone


@inlined
def mark_columns(marks: Marks, ols: OlsState, slot: int) -> None:
    """Fill all but the widths."""
    head, vectors = ols.heads[slot], ols.vectors[slot]
    mark_estimable(ols, slot, marks.estimable)
    for b in blocks(head.free):
        marks.priced[b] = marks.distinct[b] = where(positions(b) < head.free, 1.0, 0.0)
    for i in range(head.nullity):
        relation, pivot = ols.relations[slot][i], ols.pivots[slot, i]
        if vectors[VARIANCES, pivot] == 0 and is_pair(relation, head.free):
            marks.priced[pivot] = marks.distinct[pivot] = 0.0
            if vectors[RELAXED, pivot]:
                subtract(vectors[RELAXED], vectors[RELAXED, pivot] / relation[pivot], relation, head.free)
                vectors[RELAXED, pivot] = 0.0
        else:
            for b in blocks(head.free):
                marks.priced[b] = where(relation[b] == 0, marks.priced[b], 0.0)


@step
def move_twins_last(marks: Marks, ols: OlsState, slot: int) -> int:
    """Put the distinct columns first, so that work on the matrices can leave the rest out. Return their number."""
    count = ols.heads[slot].free
    for j in range(count - 1, -1, -1):
        if not marks.distinct[j]:
            count -= 1
            if j < count:
                swap_columns(ols, slot, j, count)
                swap(marks.estimable, j, count)
                swap(marks.priced, j, count)
                swap(marks.distinct, j, count)
    return count


@step
def mark_widths(marks: Marks, ols: OlsState, slot: int) -> None:
    copy(marks.priced, marks.widths, ols.heads[slot].free)
    total_by_term(ols, slot, marks.estimable, marks.widths)


@step
def total_by_term(ols: OlsState, slot: int, members: Floats, values: Floats) -> None:
    """Replace the value of each marked column by the total over those of its term."""
    if ols.widest > 1:
        terms, totals, free = ols.terms[slot], ols.term_totals, ols.heads[slot].free
        for j in range(free):
            totals[terms[j]] = 0.0
        for j in range(free):
            totals[terms[j]] += values[j] if members[j] else 0.0
        for j in range(free):
            values[j] = totals[terms[j]] if members[j] else values[j]
