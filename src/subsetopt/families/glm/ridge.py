"""A ridge on a likelihood. Coefficients b of column j cost `ridges[j] * (b'b - coupling * sum(b)^2)`.

With K classes the coupling is 1 / K, which gives the squares about the mean of all the classes, the reference included.
Otherwise it is zero.
"""

import math

from subsetopt.core.arrays import Floats
from subsetopt.families.glm.likelihood import Design, Newton
from subsetopt.kernels.compiler.jit import inlined, step

ABOVE = 1 + 1e-11
"""A factor for the rounding in what a column can gain, and in a sum of such gains."""


@inlined
def _pull(newton: Newton, coefficients: Floats, i: int) -> float:
    """Return entry i of P times the coefficients, for the penalty's matrix P."""
    a, width, total = i // newton.width, newton.width, 0.0
    for j in range(a * width, (a + 1) * width):
        total += coefficients[j]
    return newton.design.ridges[newton.chosen[a]] * (coefficients[i] - newton.design.coupling * total)


@step
def penalty_between(newton: Newton, left: Floats, right: Floats) -> float:
    """Return left' P right."""
    total = 0.0
    for i in range(newton.head[0].size * newton.design.has_ridge):
        total += left[i] * _pull(newton, right, i)
    return total


@inlined
def penalise_gradient(newton: Newton) -> None:
    for i in range(newton.head[0].size * newton.design.has_ridge):
        newton.gradient[i] -= _pull(newton, newton.coefficients, i)


@inlined
def penalise_hessian(newton: Newton) -> None:
    design, width = newton.design, newton.width
    for a in range(newton.head[0].count * design.has_ridge):
        for i in range(a * width, (a + 1) * width):
            for j in range(a * width, (a + 1) * width):
                newton.hessian[i, j] += design.ridges[newton.chosen[a]] * ((i == j) - design.coupling)


@inlined
def slope_of(design: Design, products: Floats, error: float) -> float:
    """Return one product that gains as much against an uncoupled ridge as these, each within `error`, can together.

    The inverse of the coupled matrix is I + 11'.
    """
    squares = total = 0.0
    for product in products:
        squares, total = squares + product * product, total + product
    return math.sqrt(squares + total * total) + len(products) * error if design.coupling else total
