"""Fresh fits inside a tree, for the engines that keep no fit up to date."""

from typing import Any

from subsetopt.core.arrays import Ints
from subsetopt.families.linear.fitter import Fitter
from subsetopt.families.quantile.fitter import QuantileFitter, QuantileWorkspace, fit_quantile
from subsetopt.kernels.compiler.jit import hook
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.tree import Tree

_BELOW = 1 - 1e-10  # the allowance for rounding


def leaf_workspace(fitter: Fitter, capacity: int) -> QrWorkspace | QuantileWorkspace:
    """Return room to fit up to this many columns under the fitter's loss."""
    if isinstance(fitter, QuantileFitter):
        return QuantileWorkspace.allocate(fitter.problem, fitter.rows, capacity, coordinates=False)
    return QrWorkspace.allocate(fitter.geometry.columns, fitter.geometry.tolerances, capacity, coordinates=False)


@hook
def fit_leaf(qr: Any, tree: Tree, columns: Ints) -> Any:
    """Return a lower bound on the loss of these columns, as close as can be, and their rank."""


@fit_leaf.register(QrWorkspace)
def _fit_squared(qr: QrWorkspace, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank = regress(qr, columns, 0)
    tree.cursor[0].work += 100 + (len(columns) + 1) ** 2 * (40 + qr.height) // 10
    return loss * _BELOW, rank


@fit_leaf.register(QuantileWorkspace)
def _fit_quantile(qr: QuantileWorkspace, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank, _ = fit_quantile(qr, columns, 0)
    tree.cursor[0].work += 500 + qr.tableau.work[0]
    qr.tableau.work[0] = 0
    return loss * _BELOW if loss > 0 else 0.0, rank  # a failure is NaN, and bounds nothing
