"""Judge a fit on rows that it never saw."""

from dataclasses import replace

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss, CoxLoss
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.spread import Spread


def held_out_loss(training: Problem, fit: Fit, held_out: Problem, predictor: Floats) -> float:
    """Under Cox loss a few rows alone have hardly a risk set, so they count for what they add to the training rows."""
    loss = training.loss
    if not isinstance(loss, CoxLoss):
        return loss.at(held_out, predictor)
    fields = [name for name in ("y", "weights", "offset", "event") if getattr(training, name) is not None]
    both = replace(training, **{name: np.append(getattr(training, name), getattr(held_out, name)) for name in fields})  # type: ignore[arg-type]
    own = training.predictor(fit.subset, fit.coef)
    return loss.at(both, np.append(own, predictor)) - loss.at(training, own)


def held_out_errors(held_out: Problem, predictor: Floats) -> Spread | None:
    """Return what prediction intervals come from. Classes and survival times have none."""
    loss = held_out.loss
    if isinstance(loss, ClassLoss | CoxLoss):
        return None
    means = loss.mean(held_out.with_offset(predictor))
    return Spread.of((held_out.y - means) / loss.error_scale(means), held_out.weights if held_out.frequency else None)
