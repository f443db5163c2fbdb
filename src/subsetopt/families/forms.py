"""The kinds of mixed-integer model in which a family can state its loss. They are data, which `mip` hands to Pyomo."""

from typing import NamedTuple

from subsetopt.core.arrays import Flags, Floats
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.linalg.geometry import Geometry


class PairwiseForm(NamedTuple):
    """A function of the choice of `size` terms alone: `base`, plus parts that are never negative.

    A term that `is_favoured` pays its cost if it is left out, any other if it is chosen, and each chosen pair pays its
    entry in the upper triangle of `overlaps`. So nothing cancels.
    """

    size: int
    base: float
    is_favoured: Flags
    costs: Floats
    overlaps: Floats


class ResidualForm(NamedTuple):
    """A sum over the residuals of a linear fit on the rows of `geometry`.

    Attributes:
        slopes: Those of a piecewise linear loss, below and above zero. Without them, the residuals are squared.
        constraint: A function of the choice, and by the pool's sizes, the most that it may be.
    """

    fitter: LinearFitter
    geometry: Geometry
    slopes: tuple[float, float] | None = None
    constraint: tuple[PairwiseForm, dict[int, float]] | None = None
