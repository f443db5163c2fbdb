"""Fits of one subset after another, for enumeration and for heuristics. Each starts from the coefficients before it."""

from typing import NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.glm.certificate import raise_bound, reach_of
from subsetopt.families.glm.fitter import GlmFitter
from subsetopt.families.glm.likelihood import Likelihood, Newton
from subsetopt.families.glm.newton import NO_BUDGET, choose, minimise, recall, remember, start_warm
from subsetopt.kernels.compiler.jit import inlined, step
from subsetopt.kernels.leaves import fit_leaf
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.linalg.rank import measure_basis
from subsetopt.kernels.tree import Tree, current

_PRECISION = 1e-10  # with the last promise, enough for tabu search to know a subset again by its loss


class WarmFits(NamedTuple):
    likelihood: Likelihood
    newton: Newton
    remembered: Floats  # the last coefficients of each column, and then the intercepts
    empty_loss: float
    zero: float

    @classmethod
    def allocate(cls, fitter: GlmFitter, capacity: int) -> Self:
        remembered = np.zeros((fitter.problem.n_columns + 1, fitter.width))
        zero = fitter.zero / fitter.unit
        return cls(fitter.rows.likelihood, fitter.rows.workspace(capacity), remembered, fitter.empty_loss, zero)


class Leaves(NamedTuple):
    fits: WarmFits
    qr: QrWorkspace

    @classmethod
    def allocate(cls, fitter: GlmFitter, capacity: int) -> Self:
        qr = QrWorkspace.allocate(fitter.geometry.columns, fitter.geometry.tolerances, capacity)
        return cls(WarmFits.allocate(fitter, capacity), qr)


@step
def _begin(fits: WarmFits, count: int) -> None:
    choose(fits.newton, count)
    recall(fits.newton, fits.remembered)
    start_warm(fits.likelihood, fits.newton, fits.empty_loss)


@inlined
def fit_warm(fits: WarmFits, count: int) -> float:
    """Return the least loss on the first `count` chosen columns. It proves nothing."""
    _begin(fits, count)
    minimise(fits.likelihood, fits.newton, _PRECISION, fits.zero, NO_BUDGET)
    loss = fits.newton.head[0].loss
    return loss if loss > fits.zero else 0.0


@inlined
def choose_basis(leaves: Leaves, columns: Ints) -> int:
    """Choose the independent columns that a refit would use, and return their number."""
    rank = regress(leaves.qr, columns, len(columns))[1]
    for a in range(rank):
        leaves.fits.newton.chosen[a] = columns[leaves.qr.order[a]]
    return rank


@fit_leaf.register(Leaves)
def _bound_leaf(leaves: Leaves, tree: Tree, columns: Ints) -> tuple[float, int]:
    """A size that is not live needs no bound, and any other needs only one that passes its threshold."""
    node, fits, rank, bound = current(tree), leaves.fits, choose_basis(leaves, columns), 0.0
    newton = fits.newton
    if node.low <= rank <= node.high:
        reach = reach_of(measure_basis(leaves.qr, rank, len(columns)))
        _begin(fits, rank)
        bound = raise_bound(fits.likelihood, newton, newton, reach, node.ceiling, np.inf)
        remember(newton, fits.remembered)
    tree.cursor[0].work += newton.head[0].work + 100 + (len(columns) + 1) ** 2 * (40 + leaves.qr.height) // 10
    newton.head[0].work = 0
    return bound, rank
