"""Fresh fits inside a tree, for the engines that keep no fit up to date."""

from typing import Any

from subsetopt.core.arrays import Ints
from subsetopt.kernels.compiler.jit import hook
from subsetopt.kernels.linalg.orthogonal import QrWorkspace, regress
from subsetopt.kernels.tree import Tree

BELOW = 1 - 1e-10  # the allowance for rounding


@hook
def fit_leaf(workspace: Any, tree: Tree, columns: Ints) -> Any:
    """Return a lower bound on the loss of these columns, as close as can be, and their rank."""


@fit_leaf.register(QrWorkspace)
def _fit_squared(qr: QrWorkspace, tree: Tree, columns: Ints) -> tuple[float, int]:
    loss, rank = regress(qr, columns, 0)
    tree.cursor[0].work += 100 + (len(columns) + 1) ** 2 * (40 + qr.height) // 10
    return loss * BELOW, rank
