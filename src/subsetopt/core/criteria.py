"""Criteria: how to trade a subset's loss against its size.

The search asks two things of one: its value at a loss and size, and the loss at which each size reaches a value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import Deviance
from subsetopt.core.errors import InputError
from subsetopt.core.problem import Problem


class Criterion(Protocol):
    @property
    def name(self) -> str: ...

    def value(self, loss: float, size: int) -> float:
        """Return the value to minimise. It increases with the loss."""

    def thresholds(self, value: float) -> Floats:
        """Return, for each size, the loss at which the criterion equals `value`. It is negative if there is none."""


@dataclass(frozen=True)
class Linear:
    """slopes[size] * loss + offsets[size]"""

    name: str
    slopes: Floats
    offsets: Floats

    def value(self, loss: float, size: int) -> float:
        return float(self.slopes[size] * loss + self.offsets[size])

    def thresholds(self, value: float) -> Floats:
        return (value - self.offsets) / self.slopes


@dataclass(frozen=True)
class Logarithmic:
    """slope * ln(loss) + offsets[size]"""

    name: str
    slope: float
    offsets: Floats

    def value(self, loss: float, size: int) -> float:
        offset = float(self.offsets[size])
        return offset if offset == math.inf else self.slope * math.log(loss) + offset if loss > 0 else -math.inf

    def thresholds(self, value: float) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.exp((value - self.offsets) / self.slope)


@dataclass(frozen=True)
class Custom:
    """A user's function of (loss, size, rows), inverted by bisection between two losses that no fit passes."""

    function: Callable[[float, int, float], float]
    n: float
    sizes: int
    least: float
    greatest: float
    _last: list[tuple[float, Floats]] = field(default_factory=list, compare=False)

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "custom").replace("<lambda>", "custom")

    def value(self, loss: float, size: int) -> float:
        value = float(self.function(max(loss, self.least), size, self.n))  # so that it may take a logarithm
        if math.isnan(value):
            raise InputError(f"The criterion returned NaN at loss {loss:g} and size {size}. It must return a number.")
        return value

    def thresholds(self, value: float) -> Floats:
        """A search asks about one value several times, and then about lower ones, which no more sizes can reach."""
        last, known = self._last[0] if self._last else (-math.inf, np.zeros(self.sizes))
        if value != last or not self._last:
            sizes = np.flatnonzero((known >= 0) | (value > last)).tolist()
            known = np.full(self.sizes, -1.0)
            known[sizes] = [self._invert(value, size) for size in sizes]
            self._last[:] = [(value, known)]
        return known.copy()

    def _invert(self, value: float, size: int) -> float:
        low, high = self.least, self.greatest
        at_low, at_high = self.value(low, size), self.value(high, size)
        if at_low > at_high:
            raise InputError(f"The criterion must increase with the loss, but at size {size} it falls.")
        if at_low > value:
            return -1.0
        if at_high <= value:
            return high
        # Most criteria are linear in the loss or in its logarithm, and then a guess saves the bisection.
        share = (value - at_low) / (at_high - at_low)
        for guess in (low + share * (high - low), low * (high / low) ** share):
            for probe in (guess * (1 - 4e-14), guess * (1 + 4e-14)):
                if low < probe < high:
                    low, high = (probe, high) if self.value(probe, size) <= value else (low, probe)
        while high > low * (1 + 1e-13):
            middle = math.sqrt(low) * math.sqrt(high)
            low, high = (middle, high) if self.value(middle, size) <= value else (low, middle)
        return high


def least_loss(largest: int) -> Criterion:
    """Return the criterion of a fixed size or a path, which is the loss itself."""
    return Linear("loss", np.ones(largest + 1), np.zeros(largest + 1))


def named(name: str, problem: Problem, largest: int, variance: float = math.nan) -> Criterion:
    """Return a built-in criterion for the sizes up to `largest`. `variance` is that of Mallows's Cp."""
    n, p = problem.free_rows, np.arange(largest + 1.0)
    q = p + problem.intercept
    if name in ("mse", "mae"):
        return Linear(name, 1 / (n - q), 0 * p)
    if name in ("mse_a", "mae_a"):
        return Linear(name, 1 / (n - q), p * problem.loss_about_mean / ((n - 1) * (n - 2) * (n - q)))
    if name == "cp":
        return Linear(name, np.full(largest + 1, 1 / variance), 2 * (q + problem.absorbed) - problem.n)
    if isinstance(problem.loss, Deviance):
        return Linear(name, np.ones(largest + 1), problem.loss.constant(problem) + _penalties(name, problem, p))
    slope, constant = problem.loss.likelihood(problem.n, problem.log_precision)
    return Logarithmic(name, slope, constant + _penalties(name, problem, p))


def deviance_ric(problem: Problem, largest: int, dispersion: float, empty_loss: float) -> Criterion:
    """Return "ric" for a deviance, given the loss of the model with no columns.

    The target holds about `bits` of information. A plane in p dimensions can split that many points in 2^(H bits)
    ways, where H is the entropy of p / bits. So the share H is fitted by any p columns, and only the rest tests them.
    """
    loss, p = problem.loss, np.arange(largest + 1.0)
    n, m, q = loss.observations(problem), max(problem.n_columns, 1), p + (problem.intercept and loss.has_intercept)
    bits = max(empty_loss / dispersion / math.log(4), 1.0)
    share = np.clip(p / bits, 1e-300, 0.25)  # at a quarter, the penalty is already above the empty model's loss
    entropy = -share * np.log2(share) - (1 - share) * np.log2(1 - share)
    each = np.maximum(max(math.log(n), 2.0), 2 * math.log(m) / (1 - entropy)) * n / np.maximum(n - q, 1)
    return Linear("ric", np.full(largest + 1, 1 / dispersion), loss.width * p * each)


def _penalties(name: str, problem: Problem, p: Floats) -> Floats:
    loss = problem.loss
    n, m, q = loss.observations(problem), max(problem.n_columns, 1), p + (problem.intercept and loss.has_intercept)
    q = q + problem.absorbed
    parameters = loss.parameters(q)
    if name == "aic":
        return 2 * parameters
    if name == "aicc":
        with np.errstate(divide="ignore", invalid="ignore"):
            penalties = 2 * parameters * (1 + (parameters + 1) / np.maximum(n - parameters - 1, 0))
        return np.where(parameters > 0, penalties, 0.0)
    if name == "bic":
        return parameters * math.log(n)
    if name == "ebic":
        log_subsets = np.append(0.0, np.log((m - p[:-1]) / p[1:]).cumsum())
        return parameters * math.log(n) + 2 * log_subsets
    return loss.inflation * p * max(math.log(n), 2 * math.log(m)) * n / (n - q)
