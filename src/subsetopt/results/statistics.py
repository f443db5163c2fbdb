"""The statistics of a fit, from its loss, its size and what was kept of the rows."""

import math
import re
from collections.abc import Hashable

import numpy as np

from subsetopt.core.deviance import CoxLoss, Deviance
from subsetopt.core.loss import AbsoluteLoss, SquaredLoss
from subsetopt.core.measures import Baseline
from subsetopt.core.outcome import Answer
from subsetopt.results.run import Run

_LOGGED = re.compile(r"(?:np\.)?log\((?:`([^`]+)`|([^()`]+))\)")


def statistics_of(run: Run, answer: Answer) -> dict[str, float]:
    """What a model of version 1 did not save is NaN."""
    fit, loss = answer.fit, np.float64(unpenalised_loss(run, answer))
    base = baseline_of(run)
    with np.errstate(divide="ignore", invalid="ignore"):
        unexplained = loss / base.empty_loss
        if isinstance(run.loss, SquaredLoss):
            adjusted = 1 - unexplained * (base.n - base.fixed) / (base.n - base.fixed - fit.size)
            found = {"r2": 1 - unexplained, "adjusted_r2": adjusted, "rmse": np.sqrt(loss / base.n)}
        elif isinstance(run.loss, CoxLoss):
            found = {"likelihood_ratio": base.empty_loss - loss}
        elif isinstance(run.loss, Deviance):
            found = {"pseudo_r2": 1 - unexplained, "deviance": loss, "null_deviance": base.empty_loss}
        else:
            mean = "mae" if isinstance(run.loss, AbsoluteLoss) else "mean_check_loss"
            found = {"pseudo_r2": 1 - unexplained, mean: loss / base.n}
        misfit = base.constant + (base.slope * np.log(fit.loss) if base.slope else fit.loss)
    parameters = run.loss.parameters(np.asarray(base.fixed + fit.size))
    found |= {"aic": misfit + 2 * parameters, "bic": misfit + math.log(base.observations) * parameters}
    if run.measures is not None:
        found |= run.measures.scores.get(fit.subset, {})
    elif run.criterion in found:
        found[run.criterion] = answer.objective
    return {name: float(value) for name, value in found.items()}


def unpenalised_loss(run: Run, answer: Answer) -> float:
    """A ridge's penalty is part of the loss, but is no error of prediction."""
    scores = {} if run.measures is None else run.measures.scores.get(answer.fit.subset, {})
    return scores.get("unpenalised_loss", answer.fit.loss)


def importance_of(run: Run, answer: Answer) -> dict[Hashable, float] | None:
    """Return each feature's importance, greatest first, if it was measured. Those that enter together share theirs."""
    shares, encoding = None if run.measures is None else run.measures.importance(answer.fit), run.encoding
    if shares is None:
        return None
    ranked = sorted(zip(answer.fit.subset, shares.tolist(), strict=True), key=lambda pair: -pair[1])
    return {encoding.names[feature]: share for term, share in ranked for feature in encoding.features_of((term,))}


def unlogged_target(run: Run) -> str | None:
    """Return the name of the amount whose natural logarithm is the target, if it is one."""
    found = None if isinstance(run.loss, Deviance) else _LOGGED.fullmatch(str(run.target))
    return found and (found[1] or found[2])


def mallows_cp(run: Run, answer: Answer) -> float:
    base = baseline_of(run)
    return answer.fit.loss / base.variance + 2 * (base.fixed + answer.fit.size) - base.n


def baseline_of(run: Run) -> Baseline:
    """Without one, each row is taken for one observation."""
    if run.measures is not None:
        return run.measures.baseline
    n, unknown = run.n_rows, math.nan
    return Baseline(n, unknown, n, unknown, run.has_intercept, unknown, unknown, unknown)
