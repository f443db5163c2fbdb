"""The linear relations among a node's free columns, in reduced echelon form.

`head.nullity` counts the rows in use, and `head.free` their length. A column is dependent while a relation touches it.
"""

from typing import Any

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import blocks, count, magnitude, where
from subsetopt.kernels.linalg.dense import copy, rescale

# An entry that shrinks to the first share of itself is zero, and one above the second is not. In between, only the
# columns can tell, so the node must be rebuilt.
_CANCELLED, _SURVIVES = 1e-13, 1e-7


@step
def support_beside(relation: Floats, j: int, n: int) -> tuple[int, int]:
    """Return how many entries but the j-th are not zero, and the position of the largest."""
    entries, at, largest = 0, j, 0.0
    for i in range(n):
        if i != j and relation[i] != 0:
            entries += 1
            if abs(relation[i]) > largest:
                at, largest = i, abs(relation[i])
    return entries, at


@inlined
def is_pair(relation: Floats, n: int) -> bool:
    entries = 0
    for b in blocks(n):
        entries += count(magnitude(relation[b]) > 0)
    return entries == 2


@inlined
def discard(relations: Floats, pivots: Ints, head: Any, i: int) -> None:
    head.nullity -= 1
    copy(relations[head.nullity], relations[i], head.free)
    pivots[i] = pivots[head.nullity]


@step
def _pivot(relations: Floats, head: Any, i: int, j: int) -> None:
    """Scale relation i to one at position j, and clear that position in the others."""
    rescale(relations[i], 1 / relations[i, j], head.free)
    for other in range(head.nullity):
        amount = relations[other, j]
        if other != i and amount != 0:
            for b in blocks(head.free):
                before = relations[other][b]
                after = before - amount * relations[i][b]
                stays = magnitude(after) > _CANCELLED * magnitude(before)
                relations[other][b] = where(stays, after, 0.0)
                if count(stays & (magnitude(after) < _SURVIVES * magnitude(before))):
                    head.is_clear = False


@step
def discard_if_spanned(relations: Floats, pivots: Ints, head: Any, j: int) -> bool:
    """Prepare to keep column j. If the kept columns span it already, discard the relation that says so."""
    for i in range(head.nullity):
        if pivots[i] == j:
            others, pivots[i] = support_beside(relations[i], j, head.free)
            if not others:
                discard(relations, pivots, head, i)
                return True
            _pivot(relations, head, i, pivots[i])
    return False


@step
def extract(relations: Floats, pivots: Ints, head: Any, j: int, out: Floats) -> bool:
    """Prepare to drop column j. If it is dependent, move to `out` the one relation left that touches it."""
    strongest = 0
    for i in range(head.nullity):
        if abs(relations[i, j]) > abs(relations[strongest, j]):
            strongest = i
    if relations[strongest, j] == 0:
        return False
    _pivot(relations, head, strongest, j)
    copy(relations[strongest], out, head.free)
    discard(relations, pivots, head, strongest)
    return True
