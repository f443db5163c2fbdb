"""For data with almost no noise: the smallest subset that is within a tolerance of the fit on all columns."""

import math
from dataclasses import dataclass, replace

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError, warn
from subsetopt.core.outcome import Answer, Outcome
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.search.pool import TOLERANCE

_MAX_FITTED_COLUMNS = 6000  # whose fit takes about a gigabyte


@dataclass(frozen=True)
class SmallestWithin:
    """The size, plus a fraction that grows with the loss. A loss above `allowed` counts as the size `beyond`.

    So subsets that fall short are ranked too, which leads the heuristics to one that does not. The fraction follows
    the logarithm of the loss, so that losses far below `allowed` still differ.
    """

    allowed: float
    beyond: int
    name = "size"

    def value(self, loss: float, size: int) -> float:
        if loss > self.allowed:
            return self.beyond + 1 - 1 / (2 + math.log(loss / self.allowed))
        return size + (1 / (2 + math.log(self.allowed / loss)) if loss > 0 else 0.0)

    def thresholds(self, value: float) -> Floats:
        size, fraction = divmod(value, 1)
        if size >= self.beyond:
            return np.full(self.beyond, self.allowed * math.exp(1 / (1 - fraction) - 2))
        thresholds = np.where(np.arange(self.beyond) < size, self.allowed, -1.0)
        thresholds[int(size)] = self.allowed * math.exp(2 - 1 / fraction) if fraction else 0.0
        return thresholds

    def plain(self, value: float) -> float:
        """Return the size that a value stands for, which is infinite for a subset that falls short."""
        return math.floor(value) if value < self.beyond else math.inf


def smallest_within(fitter: LinearFitter, tolerance: float, largest: int) -> SmallestWithin:
    """A loss that ties with the allowed one is allowed, or a tolerance of zero might rule out the full fit."""
    allowed = (_full_loss(fitter) + tolerance * fitter.null_loss) * (1 + 2 * TOLERANCE)
    return SmallestWithin(max(allowed, fitter.zero), largest + 1)


def _full_loss(fitter: LinearFitter) -> float:
    """On wide data some of the columns usually fit perfectly, and then so do all."""
    problem, m = fitter.problem, fitter.problem.n_terms
    some = np.linspace(0, m - 1, min(m, 2 * len(problem.y))).astype(np.int64)
    if len(some) < m and len(some) <= _MAX_FITTED_COLUMNS and fitter.fit(tuple(some.tolist())).loss == 0:
        return 0.0
    if problem.n_columns > _MAX_FITTED_COLUMNS:
        raise InputError(
            f"tolerance= needs the fit on all columns, which is limited to {_MAX_FITTED_COLUMNS:,} unless it is "
            "perfect. Use size= or a criterion."
        )
    return fitter.fit(tuple(range(m))).loss


def in_sizes(outcome: Outcome, criterion: SmallestWithin, tolerance: float, each_size: bool) -> Outcome:
    """Report plain sizes in place of the criterion's values, and no runner-up that falls short."""
    if min(outcome.scores) >= criterion.beyond:
        closest = outcome.rankings[int(np.argmin(outcome.scores))][0]
        problem = (
            f"tolerance={tolerance:g} allows a loss of {criterion.allowed:.7g}, and the least among the subsets that "
            f"the constraints and sizes allow is {closest.fit.loss:.7g}"
        )
        if (outcome.status if each_size else closest.status) == "optimal":
            raise InputError(f"{problem}. Raise the tolerance or max_size=, or remove a constraint.")
        warn(f"{problem} so far. That subset stands in.")
        if each_size:
            return outcome
    if each_size:
        return replace(outcome, scores=tuple(map(criterion.plain, outcome.scores)))

    def restated(answer: Answer) -> Answer:
        return answer._replace(objective=criterion.plain(answer.objective), bound=criterion.plain(answer.bound))

    best, *others = map(restated, outcome.rankings[0])
    history = (
        moment._replace(objective=criterion.plain(moment.objective), bound=criterion.plain(moment.bound))
        for moment in outcome.history
    )
    ranking = best, *(other for other in others if other.objective < math.inf)
    return replace(outcome, rankings=(ranking,), history=tuple(history), scores=(best.objective,))
