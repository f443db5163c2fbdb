"""The losses of classes, counts and survival times. Each is minus twice a log-likelihood, up to a constant."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.derivatives import Derivatives, of_classes, of_survival
from subsetopt.core.loss import Loss

if TYPE_CHECKING:
    from subsetopt.core.outcome import Fit
    from subsetopt.core.problem import Problem


class Deviance(Loss):
    """Twice the log-likelihood by which a fit falls short of a perfect one."""

    total_name = "deviance"
    mean_name = "mean deviance"

    def constant(self, problem: "Problem") -> float:
        """Return what must be added to the loss to make minus twice the log-likelihood."""
        return 0.0

    def variance(self, mean: Floats) -> Floats:
        """Return the variance that the model gives a row of unit weight with this mean."""
        raise NotImplementedError

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        mean, weights = self.mean(problem.with_offset(predictor)), problem.row_weights
        return Derivatives.of_rows(problem.X, weights * (problem.y - mean), weights * self.variance(mean))


@dataclass(frozen=True)
class ClassLoss(Deviance):
    """The target holds positions in `classes`, and each predictor is the log odds of a class against the first."""

    classes: tuple[Hashable, ...] = (0, 1)

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", tuple(self.classes))

    def strata(self, problem: "Problem") -> Floats | None:
        """Shares of trials are no classes."""
        return None if (problem.y % 1).any() else problem.y


class LogisticLoss(ClassLoss):
    """The target may also be the share of some trials, which the weights count, that ended in the last class."""

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -predictor))

    def variance(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        return 2 * (y * np.logaddexp(0, -predictor) + (1 - y) * np.logaddexp(0, predictor) - _entropy(y))

    def constant(self, problem: "Problem") -> float:
        """Frequency weights stand for one row per trial, and so bring no binomial coefficient."""
        y, trials = problem.y, problem.weights
        if trials is None or not (y % 1).any():
            return 0.0
        ways = _log_factorial(trials) - _log_factorial(trials * y) - _log_factorial(trials * (1 - y))
        return 2 * float(trials @ _entropy(y) - (0.0 if problem.frequency else ways.sum()))


class MultinomialLoss(ClassLoss):
    """A predictor has a last axis, with an entry for each class but the first."""

    @property
    def width(self) -> int:
        return len(self.classes) - 1

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(self._log_probabilities(predictor, len(predictor)))

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        return -2 * self._log_probabilities(predictor, len(y))[np.arange(len(y)), y.astype(np.int64)]

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        return of_classes(problem.X, problem.y, self.mean(predictor), problem.row_weights)

    def among(self, y: Floats) -> "MultinomialLoss":
        return replace(self, classes=tuple(self.classes[int(k)] for k in np.unique(y)))

    def recoded(self, y: Floats, other: Any) -> Floats:
        places = [other.classes.index(each) if each in other.classes else np.nan for each in self.classes]
        return np.array(places, np.float64)[y.astype(np.int64)]

    def coefficient_names(self, columns: list[Hashable]) -> list[Hashable]:
        return [f"{column} ({each} against {self.classes[0]})" for column in columns for each in self.classes[1:]]

    def _log_probabilities(self, predictor: Floats | float, n: int) -> Floats:
        scores = np.zeros((n, len(self.classes)))
        scores[:, 1:] = predictor
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)


class PoissonLoss(Deviance):
    def mean(self, predictor: Floats) -> Floats:
        return np.exp(np.minimum(predictor, 700.0))  # finite, however far a row lies from the others

    def variance(self, mean: Floats) -> Floats:
        return mean

    def error_scale(self, mean: Floats) -> Floats:
        return np.sqrt(mean + 0.375)  # Anscombe's constant keeps a tiny mean from making a count of one a huge error

    def by_row(self, y: Floats, predictor: Floats | float) -> Floats:
        return 2 * (x_log_x(y) - y * predictor - y + self.mean(np.asarray(predictor)))

    def constant(self, problem: "Problem") -> float:
        y = problem.y
        by_row = y - x_log_x(y) + _log_factorial(y)
        return 2 * float(by_row.sum() if problem.weights is None else problem.weights @ by_row)


class CoxLoss(Deviance):
    """Minus twice the log partial likelihood, with Efron's rule for ties. It is not a sum over the rows."""

    total_name = "partial deviance"
    mean_name = "mean partial deviance"
    has_intercept = False

    def observations(self, problem: "Problem") -> float:
        """A censored row says little, so the criteria count the events."""
        events = problem.events
        return float(events @ problem.weights if problem.frequency and problem.weights is not None else events.sum())

    def constant(self, problem: "Problem") -> float:
        """Weights under one can make the likelihood exceed one. The loss is then counted from its least value."""
        if problem.weights is None or problem.weights.min() >= 1:
            return 0.0
        _, ties, masses, _ = _risk_sets(problem, np.zeros(len(problem.y)))
        left = ties.cumsum().repeat(ties) - np.arange(len(masses))
        return 2 * min(float(masses @ np.log(masses * left)), 0.0)

    def at(self, problem: "Problem", predictor: Floats | float) -> float:
        predictor = problem.with_offset(predictor)
        _, _, masses, log_risks = _risk_sets(problem, predictor)
        deaths = problem.events * problem.row_weights
        return 2 * float(masses @ log_risks - deaths @ predictor) - self.constant(problem)

    def held_out(self, rows: "Problem", predictor: Floats, training: "Problem", fit: "Fit") -> float:
        """A few rows make poor risk sets, so they score what they add to the loss of the training rows."""
        known = training.predictor(fit.subset, fit.coef) + fit.intercept
        parts = training, rows
        both = replace(
            rows,
            y=np.concatenate([part.y for part in parts]),
            weights=np.concatenate([part.row_weights for part in parts]),
            event=np.concatenate([part.events for part in parts]),
            offset=np.concatenate([part.with_offset(0.0) for part in parts]),
        )
        return self.at(both, np.append(known, predictor)) - self.at(training, known)

    def derivatives(self, problem: "Problem", predictor: Floats) -> Derivatives:
        predictor = problem.with_offset(predictor)
        predictor = predictor - predictor.max()
        risk_sets, weights = _risk_sets(problem, predictor), problem.row_weights
        return of_survival(problem.X, problem.y, weights * problem.events, weights * np.exp(predictor), *risk_sets)

    def strata(self, problem: "Problem") -> Floats | None:
        return problem.event

    def baseline(self, problem: "Problem", predictor: Floats | float) -> tuple[Floats, Floats]:
        """Return the times of the events, and the logarithm of the cumulative hazard there at a predictor of zero."""
        times, ties, masses, log_risks = _risk_sets(problem, problem.with_offset(predictor))
        return times, np.logaddexp.accumulate(np.log(masses) - log_risks)[ties.cumsum() - 1]


def _risk_sets(problem: "Problem", predictor: Floats) -> tuple[Floats, Ints, Floats, Floats]:
    """Return the times of the events and the ties at each, and then each risk set's weight and log total risk.

    A time with d tied events has d risk sets, and the k-th counts those who die then at 1 - k / d of their risk.
    """
    events, weights = problem.events, problem.row_weights
    log_risks, order = predictor + np.log(weights), np.argsort(problem.y, kind="stable")
    dying = order[events[order] > 0]
    times, firsts, ties = np.unique(problem.y[dying], return_index=True, return_counts=True)
    at_risk = np.logaddexp.accumulate(log_risks[order][::-1])[::-1][problem.y[order].searchsorted(times)]
    dying_share = np.exp(np.logaddexp.reduceat(log_risks[dying], firsts) - at_risk)
    masses = np.add.reduceat(weights[dying], firsts)
    if problem.frequency:
        ties = np.maximum(np.rint(masses), 1).astype(np.int64)
    gone = (np.arange(ties.sum()) - (ties.cumsum() - ties).repeat(ties)) / ties.repeat(ties)
    return times, ties, (masses / ties).repeat(ties), at_risk.repeat(ties) + np.log1p(-gone * dying_share.repeat(ties))


def x_log_x(x: Floats) -> Floats:
    return x * np.log(np.where(x > 0, x, 1.0))


def _entropy(shares: Floats) -> Floats:
    return -x_log_x(shares) - x_log_x(1 - shares)


def _log_factorial(x: Floats) -> Any:
    from scipy.special import gammaln  # slow to import

    return gammaln(x + 1)
