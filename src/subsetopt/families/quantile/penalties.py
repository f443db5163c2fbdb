"""Make a fit pay for its free columns, in proportion to their coefficients.

Let the thresholds fall by about a price with each column, and let no winner have b_j above M. Then price * b_j / M is
at most the price, and nothing if the column is out. The same holds below zero. So a winner with t free columns has a
loss of at least the least penalised loss, less t prices. This is the relaxation of the paper's big-M model, which is
only as good as its M. Each M comes from a penalised fit with that coefficient held far out, so each tightens the rest.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.families.quantile import simplex
from subsetopt.families.quantile.certificate import Rows, certified_bound
from subsetopt.families.quantile.tableau import ABOVE, BELOW, LABELS, SIDES, VALUES, Tableau, duplicate
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.dense import dot
from subsetopt.kernels.ols.state import COLUMNS, VARIANCES, OlsState
from subsetopt.kernels.tree import Goal, Tree, current

PAST = 1 + 1e-10  # a cut-off this far past a threshold leaves room for the certificate's allowance

_HEAD = np.dtype(
    [
        ("price", np.float64),  # zero without penalties
        ("size", np.int64),  # of the columns that were kept when the penalties were last set
    ]
)
_MOST_WORK = 20_000_000  # at one node, which the clock cannot interrupt. Its children carry on.


class Penalties(NamedTuple):
    """By slot, as the tableaux are. The rows of each table are for negative and for positive coefficients."""

    heads: Any
    slopes: Floats  # price / M, by column
    guesses: Floats  # 1 / M, as it was estimated when it was last tightened
    wait: int  # for so many nodes, since small trees do not repay the fits. With zero, even the smallest node has them.

    @classmethod
    def allocate(cls, m: int, slots: int, wait: int) -> Self:
        return cls(np.zeros(slots, _HEAD), padded_zeros(slots, 2, m), padded_zeros(slots, 2, m), wait)


@step
def cutoff_for(penalties: Penalties, slot: int, tree: Tree, goal: Goal) -> float:
    """Return the penalised loss above which every live size is closed."""
    node, head, highest = current(tree), penalties.heads[slot], -np.inf
    for size in range(node.low, node.high + 1):
        highest = max(highest, goal.thresholds[size] + head.price * (size - head.size))
    return highest * PAST


@step
def refit(tableau: Tableau, slot: int, slopes: Floats) -> None:
    """Give each coefficient its penalty, and descend to the new optimum."""
    head, places, corners = tableau.heads[slot], tableau.places[slot], tableau.corners[slot]
    for at in range(head.places):
        if places[LABELS, at] < 0:
            _set_slopes(places, at, slopes)
            places[SIDES, at] = math.copysign(1.0, places[VALUES, at]) if places[BELOW, at] < places[ABOVE, at] else 0.0
    for at in range(head.corners):
        if corners[LABELS, at] < 0:
            _set_slopes(corners, at, slopes)
    tableau.work[0] += 2 * tableau.n
    simplex.primal(tableau, slot)


@inlined
def _set_slopes(table: Floats, at: int, slopes: Floats) -> None:
    column = -1 - int(table[LABELS, at])
    table[BELOW, at], table[ABOVE, at] = -slopes[0, column], slopes[1, column]


@inlined
def tighten(
    penalties: Penalties, tableau: Tableau, rows: Rows, ols: OlsState, node: Any, cutoff: float, coefficients: Floats
) -> bool:
    """Lower each M that looks worth a fit, keep the node's own tableau optimal, and say whether any was.

    A winner with column j pays a price for it, so its loss and its other penalties are at most cutoff - price. For
    duals u within those penalties, the same sum is at least u'y - (x_j'u) b_j. That limits b_j on one side.
    """
    slot, trial, stop, changed = node.slot, len(tableau.heads) - 1, tableau.work[0] + _MOST_WORK, False
    head, fit, vectors = ols.heads[slot], tableau.heads[slot], ols.vectors[slot]
    price, slopes, guesses = penalties.heads[slot].price, penalties.slopes[slot], penalties.guesses[slot]
    # The quadratic model measures the loss in prices, and a coefficient by the move that costs one.
    unit = price * flatness(tableau, rows.observations - node.size - head.free, fit.objective)
    room = (cutoff - fit.objective) / price
    reach, subtree = math.sqrt(max(room, 0.0) + 2), math.exp(0.9 * min(room, 7.5))
    for at in range(2 * head.free):
        j, side, sign = at >> 1, at & 1, 2.0 * (at & 1) - 1
        column, scale = int(vectors[COLUMNS, j]), math.sqrt(unit * vectors[VARIANCES, j])
        now = sign * coefficients[j] / scale
        guess = 1 / (max(now + reach, 0.3) * scale)
        gain = (now + math.sqrt(now * now + 0.3)) / 2 * scale * (guess - guesses[side, column])
        if not gain * subtree > 3:
            continue
        guesses[side, column] = guess
        duplicate(tableau, slot, trial)
        simplex.hold(tableau, trial, column, sign * max(now + 0.72 * reach, 0.0) * scale)  # a tangent does the rest
        simplex.dual(tableau, trial, cutoff)
        rows.present[column] = False
        least = certified_bound(tableau, trial, rows, head, slopes, node.ceiling)
        rows.present[column] = True
        rate = -sign * dot(rows.columns[column], rows.duals, tableau.n)
        if rate > 0:
            most = max((cutoff - price - least) / rate, 0.02 * scale)
            slopes[side, column], changed = max(slopes[side, column], price / most), True
            refit(tableau, slot, slopes)
        if fit.objective > cutoff or tableau.work[0] > stop:
            break
    return changed


@inlined
def flatness(tableau: Tableau, freedom: int, loss: float) -> float:
    """Near its optimum the loss is about L + b' H^-1 b / flatness. The constant suits normal errors."""
    return 2.8 * loss / (max(freedom, 1) * -tableau.below * tableau.above)
