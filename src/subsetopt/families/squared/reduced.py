"""A least-squares problem whose rows were too many to keep."""

from dataclasses import dataclass
from functools import cached_property

from subsetopt.core.arrays import Floats
from subsetopt.core.problem import Problem
from subsetopt.core.rules import Subset
from subsetopt.kernels.linalg.geometry import Geometry


@dataclass(frozen=True)
class Totals:
    """What `Problem` would compute from the rows. The digest is empty unless a checkpoint needs it."""

    n: float
    log_precision: float
    is_weighted: bool
    digest: str


@dataclass(frozen=True, eq=False, kw_only=True)
class ReducedProblem(Problem):
    """`geometry` and `totals` stand for the rows. `X` and `y` have the right length, and no cells."""

    geometry: Geometry
    totals: Totals

    @property
    def is_weighted(self) -> bool:
        return self.totals.is_weighted

    @cached_property
    def digest(self) -> str:
        return self.totals.digest

    @cached_property
    def n(self) -> float:
        return self.totals.n

    @cached_property
    def log_precision(self) -> float:
        return self.totals.log_precision

    @cached_property
    def loss_about_mean(self) -> float:
        return float(self.geometry.lengths[-1]) ** 2

    def loss_at(self, subset: Subset, coef: Floats, intercept: Floats | float) -> float:
        """The factor holds centred columns, so this takes the intercept to be the best one, as a fit's is."""
        geometry, columns = self.geometry, self.columns_of(subset)
        fitted = (coef * geometry.lengths[columns]) @ geometry.columns[columns]
        return float(((geometry.lengths[-1] * geometry.columns[-1] - fitted) ** 2).sum())
