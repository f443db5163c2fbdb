"""What the family asks of a likelihood, and the room in which it answers.

A likelihood is a named tuple of read-only arrays that registers the three hooks below. It is written in terms of half
the loss, f. The residuals are minus the gradient of f in the linear predictors, and the curvature W is its Hessian.
"""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.kernels.compiler.jit import hook, inlined, step
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.cholesky import Cholesky
from subsetopt.kernels.linalg.dense import fill
from subsetopt.kernels.linalg.products import CHUNK, SPARE, add_gram


class Shape(NamedTuple):
    """The room that a likelihood needs."""

    predictors: int = 1  # for each row, and so the coefficients of each column
    outcomes: int = 1  # rows of dual values
    state: int = 1  # rows that `evaluate` leaves for the curvature
    scratch: int = 0  # rows
    length: int = 0  # of the last two kinds of row, if the data's rows are too few
    can_reuse_curvature: bool = True  # whether `dual_value` takes the curvature of another point


class Likelihood(Protocol):
    def shape(self, capacity: int) -> Shape:
        """Return the room that fits on up to this many columns need."""

    def intercepts(self) -> Floats:
        """Return intercepts that are about right when there are no columns."""


class Design(NamedTuple):
    """Standardised columns, one in each row, and then the ones."""

    columns: Floats
    n: int
    has_intercept: bool
    intercepts: Floats  # where a fit starts
    longest: float  # the greatest length of a column
    ridges: Floats  # by column, as `ridge.py` defines them
    has_ridge: bool = False
    coupling: float = 0.0


HEAD = np.dtype(
    [
        ("count", np.int64),  # of chosen columns, the ones included
        ("size", np.int64),  # the number of coefficients
        ("loss", np.float64),  # with any penalty
        ("unpenalised", np.float64),
        ("decrement", np.float64),  # what the step promises to take off the loss
        ("rate", np.float64),  # an old Hessian must shrink the decrement to this share
        ("can_reuse", np.bool_),  # whether the next step may try the factor that is there
        ("is_fresh", np.bool_),  # whether the step came from the curvature at this very point
        ("is_borrowed", np.bool_),  # whether the factor goes with another fit's curvature
        ("steps", np.int64),
        ("unseen", np.int64),  # steps in a row that gained no more than rounding
        ("work", np.int64),
    ],
    align=True,
)


class Newton(NamedTuple):
    """One fit in progress. The coefficient of the a-th chosen column in predictor c is at `a * width + c`."""

    head: Any
    design: Design
    width: int
    can_reuse_curvature: bool
    damping: float
    chosen: Ints
    sources: Ints  # where each coefficient stood in the fit that this one began from
    coefficients: Floats
    departure: Floats  # the coefficients where the step began
    gradient: Floats  # X' times the residuals
    step: Floats
    hessian: Floats  # X'WX
    factor: Cholesky
    predictors: Floats  # without any offset
    origin: Floats  # the predictors where the step began
    changes: Floats  # what the step adds to them
    residuals: Floats
    duals: Floats  # residuals that are orthogonal to the chosen columns
    fallback: Floats  # the last duals that were certified
    state: Floats
    curvature: Floats  # the state at which the Hessian was formed
    scratch: Floats
    block: Floats  # of the Hessian, for one pair of predictors
    scaled: Floats

    @property
    def capacity(self) -> int:
        return len(self.block) - 1 - SPARE

    @classmethod
    def allocate(cls, likelihood: Likelihood, design: Design, capacity: int, damping: float) -> Self:
        shape, n, count = likelihood.shape(capacity), design.n, capacity + 1 + SPARE
        size, length = count * shape.predictors, max(n, shape.length)
        coefficients, departure, gradient, step = padded_zeros(4, size)
        predictors, origin, changes, residuals = padded_zeros(4, shape.predictors, n)
        return cls(
            head=np.zeros(1, HEAD),
            design=design,
            width=shape.predictors,
            can_reuse_curvature=shape.can_reuse_curvature,
            damping=damping,
            chosen=np.zeros(count, np.int64),
            sources=np.zeros(size, np.int64),
            coefficients=coefficients,
            departure=departure,
            gradient=gradient,
            step=step,
            hessian=padded_zeros(size, size),
            factor=Cholesky.allocate(size),
            predictors=predictors,
            origin=origin,
            changes=changes,
            residuals=residuals,
            duals=padded_zeros(shape.outcomes, n),
            fallback=padded_zeros(shape.outcomes, n),
            state=padded_zeros(shape.state, length),
            curvature=padded_zeros(shape.state, length),
            scratch=padded_zeros(shape.scratch + 1, length),
            block=padded_zeros(count, count),
            scaled=padded_zeros(2, min(length, CHUNK)),
        )


@hook
def evaluate(likelihood: Any, newton: Newton) -> Any:
    """Return the loss at the predictors, and write the residuals and the state."""


@hook
def form_hessian(likelihood: Any, newton: Newton) -> Any:
    """Write X'WX, for the W of `newton.curvature`."""


@hook
def dual_value(likelihood: Any, newton: Newton, point: Newton, curvature: Floats, fallback: Floats) -> Any:
    """Write duals r near `point.residuals - W newton.changes`, and return (value, violation).

    Any predictors z then have a loss of at least value - 2 r'z - 2 violation max|z|. The duals may be blended with
    `fallback`. If none are found, the value is minus infinity.
    """


@step
def weigh_columns(newton: Newton, weights: Floats) -> None:
    """Write X' diag(weights) X to `newton.block`."""
    count, design = newton.head[0].count, newton.design
    for a in range(count + 1):
        fill(newton.block[a], 0.0, count + SPARE)
    add_gram(design.columns, newton.chosen, count, design.n, weights, newton.block, newton.scaled)
    newton.head[0].work += (design.n + 100) * (count + 3) * (count + 3) // 30


@inlined
def place_block(newton: Newton, c: int, d: int) -> None:
    """Copy `newton.block` into the Hessian, for predictors c and d."""
    hessian, block, width = newton.hessian, newton.block, newton.width
    for a in range(newton.head[0].count):
        for b in range(a + 1):
            hessian[a * width + c, b * width + d] = hessian[b * width + d, a * width + c] = block[a, b]
            if c != d:
                hessian[a * width + d, b * width + c] = hessian[b * width + c, a * width + d] = block[a, b]
