"""The derivatives of a loss at a fit, from which standard errors follow."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints


class Derivatives(NamedTuple):
    """`scores` and `roots` have a column for each coefficient, and hold the rows' weights.

    Attributes:
        scores: Each row's term in the equations that the fit solves.
        roots: Its transpose times itself is the information, the slope of those equations. Each row of the data has
            the same number of its rows, in order.
        shared: How many more rows it ends with, for information that belongs to no one row of the data.
        is_smooth: Whether one Newton step says how the fit would move without a row.
    """

    scores: Floats
    roots: Floats
    shared: int = 0
    is_smooth: bool = True

    @classmethod
    def of_rows(cls, X: Floats, slopes: Floats, curvatures: Floats) -> "Derivatives":
        """Apply the chain rule to each row's derivatives by its linear predictor."""
        return cls(X * slopes[:, None], X * np.sqrt(curvatures)[:, None])


def of_classes(X: Floats, y: Floats, chances: Floats, weights: Floats) -> Derivatives:
    """A row's curvature is the covariance of its class's indicators, which has a root with a row for each class."""
    (n, count), indicators = chances.shape, np.eye(chances.shape[1])[:, 1:]
    deviations = indicators - chances[:, None, 1:]
    scores = X[:, :, None] * (weights[:, None] * deviations[np.arange(n), y.astype(np.int64)])[:, None, :]
    roots = np.einsum("ic,ij,ick->icjk", np.sqrt(weights[:, None] * chances), X, deviations)
    return Derivatives(scores.reshape(n, -1), roots.reshape(n * count, -1))


def of_survival(
    X: Floats, y: Floats, deaths: Floats, risks: Floats, times: Floats, ties: Ints, masses: Floats, log_totals: Floats
) -> Derivatives:
    """Return Lin and Wei's score residuals and the information, from the rows' weighted risks and Efron's risk sets."""
    X, order, dying = X - X.mean(axis=0), np.argsort(y, kind="stable"), np.flatnonzero(deaths)
    firsts, when = ties.cumsum() - ties, times.searchsorted(y[dying])
    gone = ((np.arange(len(masses)) - firsts.repeat(ties)) / ties.repeat(ties))[:, None]
    moments, of_dying = risks[:, None] * X, np.zeros((len(times), X.shape[1]))
    np.add.at(of_dying, when, moments[dying])
    at_risk = moments[order][::-1].cumsum(axis=0)[::-1][y[order].searchsorted(times)]
    totals = np.exp(np.maximum(log_totals, -700.0))[:, None]
    means = (at_risk.repeat(ties, axis=0) - gone * of_dying.repeat(ties, axis=0)) / totals

    # What each row was exposed to: the hazard in the first column, and the hazard times the means in the rest.
    steps = masses[:, None] / totals * np.column_stack([np.ones(len(means)), means])
    so_far = np.pad(np.add.reduceat(steps, firsts).cumsum(axis=0), ((1, 0), (0, 0)))
    exposure = so_far[times.searchsorted(y, side="right")]
    exposure[dying] -= np.add.reduceat(gone * steps, firsts)[when]
    scores = risks[:, None] * exposure[:, 1:] - moments * exposure[:, :1]
    scores[dying] += deaths[dying, None] * (X[dying] - (np.add.reduceat(means, firsts) / ties[:, None])[when])

    # A row's own information is its distance from the means that it met. The spread among those means is shared.
    own = np.sqrt(risks[:, None] * exposure[:, :1]) * (X - exposure[:, 1:] / np.maximum(exposure[:, :1], 1e-300))
    information = (moments * exposure[:, :1]).T @ X - (masses[:, None] * means).T @ means
    values, vectors = np.linalg.eigh(information - own.T @ own)
    return Derivatives(scores, np.vstack([own, (vectors * np.sqrt(values.clip(0))).T]), shared=len(values))


def densities(residuals: Floats, repeats: Floats, quantile: float) -> Floats:
    """Return Powell's kernel estimate of each error's density at zero, with Hall and Sheather's bandwidth."""
    normal = NormalDist()
    z = normal.inv_cdf(quantile)
    width = (1.5 * (normal.inv_cdf(0.975) * normal.pdf(z)) ** 2 / (2 * z**2 + 1) / repeats.sum()) ** (1 / 3)
    width = min(width, 0.9 * min(quantile, 1 - quantile))
    low, high = np.quantile(residuals, [0.25, 0.75], weights=repeats, method="inverted_cdf")
    spread = (high - low) / 1.34 or np.average(np.abs(residuals), weights=repeats) or 1e-150
    # Half the window between the two quantiles. The whole of it oversmooths, and 90% intervals then cover 98%.
    bandwidth = spread * (normal.inv_cdf(quantile + width) - normal.inv_cdf(quantile - width)) / 2
    distances = np.minimum(np.abs(residuals / bandwidth), 40.0)
    return np.maximum(normal.pdf(0) * np.exp(-(distances**2) / 2), 1e-12) / bandwidth
