"""Fresh fits inside a tree, for the engines that keep no fit up to date."""

from typing import Any

from subsetopt.core.arrays import Ints
from subsetopt.families.linear.fitter import Fitter
from subsetopt.families.quantile.fitter import QuantileBench, QuantileFitter, fit_quantile
from subsetopt.kernels.compiler.jit import hook
from subsetopt.kernels.linalg.orthogonal import Bench, regress
from subsetopt.kernels.tree import Tree

_BELOW = 1 - 1e-10  # the allowance for rounding


def leaf_bench(fitter: Fitter, capacity: int) -> Bench | QuantileBench:
    """Return room to fit up to this many columns under the fitter's loss."""
    if isinstance(fitter, QuantileFitter):
        return QuantileBench.allocate(fitter.problem, fitter.rows, capacity, coordinates=False)
    return Bench.allocate(fitter.geometry.columns, fitter.geometry.floors, capacity, coordinates=False)


@hook
def fit_leaf(bench: Any, tree: Tree, columns: Ints) -> Any:
    """Return a lower bound on the loss of these columns, as close as can be, and their rank."""


@fit_leaf.register(Bench)
def _fit_squared(bench: Bench, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank = regress(bench, columns, 0)
    tree.cursor[0].work += 100 + (len(columns) + 1) ** 2 * (40 + bench.height) // 10
    return loss * _BELOW, rank


@fit_leaf.register(QuantileBench)
def _fit_quantile(bench: QuantileBench, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank, _ = fit_quantile(bench, columns, 0)
    tree.cursor[0].work += 500 + bench.tableau.work[0]
    bench.tableau.work[0] = 0
    return loss * _BELOW if loss > 0 else 0.0, rank  # a failure is NaN, and bounds nothing
