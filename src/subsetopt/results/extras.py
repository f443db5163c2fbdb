"""What predictions need of the training rows, beyond the coefficients."""

from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import CoxLoss
from subsetopt.core.loss import SquaredLoss
from subsetopt.core.outcome import Fit
from subsetopt.core.spread import Spread
from subsetopt.data import Design
from subsetopt.data.expression import Expression

_RESIDUALS = 100  # each prediction in the original units is a mean over these
_STEPS = 1000  # of a survival curve


class Extras(NamedTuple):
    """
    Attributes:
        errors: The held-out errors of the searches that were repeated in folds, in units of `Loss.error_scale`.
        residuals: Those of a transformed target under squared loss.
        hazard: Under Cox loss, a row of times and a row of log cumulative hazards at a predictor of zero.
    """

    errors: Spread | None = None
    residuals: Spread | None = None
    hazard: Floats | None = None


def extras_of(design: Design, fit: Fit) -> Extras:
    problem = design.problem
    if isinstance(problem.loss, CoxLoss):
        hazard = np.array(problem.loss.baseline(problem, problem.predictor(fit.subset, fit.coef)))
        steps = np.linspace(0, hazard.shape[1] - 1, min(hazard.shape[1], _STEPS)).round().astype(np.int64)
        return Extras(hazard=hazard[:, steps])
    if isinstance(problem.loss, SquaredLoss) and isinstance(design.sources.get("y"), Expression) and problem.y.size:
        residuals = problem.y - problem.predictor(fit.subset, fit.coef) - fit.intercept
        return Extras(residuals=Spread.of(residuals, problem.weights if problem.frequency else None, _RESIDUALS))
    return Extras()
