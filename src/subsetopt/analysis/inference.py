"""Intervals that stay valid after selection, because the rows that choose are not the rows that estimate."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats

from subsetopt.analysis.rows import Rows
from subsetopt.api.selection import takes
from subsetopt.api.solving import solve
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError, gathered, warn
from subsetopt.core.loss import CheckLoss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.core.wording import counted, listing
from subsetopt.data.table import as_table
from subsetopt.families.registry import family_of
from subsetopt.results.displayed import INTERCEPT
from subsetopt.results.inference import Inference, weights_of
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock


@dataclass(frozen=True, kw_only=True)
class SplitOptions(Options):
    """
    Attributes:
        fraction: The share of the rows that selects. The rest estimate.
        level: The coverage of each interval.
    """

    fraction: float = 0.5
    level: float = 0.95

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in (("fraction", self.fraction), ("level", self.level)):
            if not (isinstance(value, numbers.Real) and 0 < value < 1):
                raise InputError(f"{name}= must be strictly between 0 and 1, not {value!r}.")


@takes(SplitOptions)
def split_inference(X: Any, y: Any, options: SplitOptions) -> Inference:
    """Select on a random part of the rows, and estimate the chosen coefficients, with intervals, on the rest.

    The intervals are for the best linear fit on the chosen columns, so they do not need those to be the true ones.
    They need independent rows. It takes `fraction`, `level` and the arguments of `select`.
    """
    clock = Clock(options.time_limit)
    whole, rows = Rows.prepare(X, y, options)
    choosing, estimating = map(rows.part, rows.halves(np.random.default_rng(options.random_state), options.fraction))
    with gathered():
        design = choosing.design()
    design = replace(design, target=whole.target, notes=whole.notes)
    best = Selection.from_search(design, solve(design.problem, options, clock), options)

    features = sorted(design.encoding.features_of(best.answer.fit.subset))
    intercept = [INTERCEPT] if design.problem.intercept else []
    names = [*intercept, *design.encoding.labels(features)]
    columns = design.encoding.encode(as_table(estimating.X), features, "average")
    held_out = Problem(
        X=np.hstack([np.ones((len(columns), len(intercept))), columns]),
        y=estimating.target,
        starts=np.arange(len(names) + 1),
        weights=estimating.weights,
        frequency=design.problem.frequency,
        intercept=False,
        loss=design.problem.loss,
    )
    if held_out.n < len(names) + 2:
        raise InputError(
            f"{held_out.n:g} rows are too few to estimate {counted(len(names), 'coefficient')}. "
            "Lower fraction=, or limit the subset with max_size=."
        )
    estimates, errors, rank = _estimate(held_out) if names else (np.empty(0), np.empty(0), 0)
    if lost := [name for name, error in zip(names, errors, strict=True) if np.isnan(error)]:
        warn(f"The estimating rows give no interval for {listing(lost)}. min_level_rows= pools rare levels.")
    return Inference(
        best=best,
        names=names,
        estimates=estimates,
        standard_errors=errors,
        freedom=held_out.n - rank,
        level=options.level,
        held_out=held_out,
        rows=estimating.positions,
    )


def _estimate(problem: Problem) -> tuple[Floats, Floats, int]:
    """Return coefficients, sandwich standard errors and the rank. What the rows do not determine is NaN."""
    fit = family_of(problem).fitter.fit(tuple(range(problem.n_terms)))
    residuals, weights = problem.y - problem.X @ fit.coef, weights_of(problem)
    repeats = weights if problem.frequency else np.ones_like(weights)
    curvature = (
        weights
        if not isinstance(problem.loss, CheckLoss)
        else weights * _densities(residuals, repeats, problem.loss.quantile)
    )
    lengths = np.linalg.norm(problem.X, axis=0)
    lengths[lengths == 0] = 1
    X = problem.X / lengths
    _, singular, directions = np.linalg.svd(X * np.sqrt(curvature)[:, None], full_matrices=False)
    root = directions[: fit.size].T / singular[: fit.size]  # times its transpose, the inverse of X' diag(curvature) X
    whitened = X @ root
    influence = whitened @ root.T
    leverage = (whitened**2).sum(axis=1) * curvature / repeats
    exact = leverage > 1 - 1e-9  # such a row shows nothing of its own noise
    if not isinstance(problem.loss, CheckLoss):
        scores = residuals / np.where(exact, 1, 1 - leverage)  # HC3
    else:
        scores = np.where(residuals < 0, problem.loss.quantile - 1, problem.loss.quantile)
    errors = np.sqrt((scores * weights) ** 2 / repeats @ influence**2) / lengths
    determined = (directions[: fit.size] ** 2).sum(axis=0) > 1 - 1e-9
    rests_on_exact = (np.abs(influence[exact]) > 1e-8 * np.abs(influence).max(axis=0)).any(axis=0)
    return np.where(determined, fit.coef, np.nan), np.where(determined & ~rests_on_exact, errors, np.nan), fit.size


def _densities(residuals: Floats, repeats: Floats, quantile: float) -> Floats:
    """Return Powell's kernel estimate of each error's density at zero, with Hall and Sheather's bandwidth."""
    normal, z = stats.norm, stats.norm.ppf(quantile)
    width = (1.5 * (normal.ppf(0.975) * normal.pdf(z)) ** 2 / (2 * z**2 + 1) / repeats.sum()) ** (1 / 3)
    width = min(width, 0.9 * min(quantile, 1 - quantile))
    low, high = np.quantile(residuals, [0.25, 0.75], weights=repeats, method="inverted_cdf")
    spread = (high - low) / 1.34 or np.average(np.abs(residuals), weights=repeats) or 1e-150
    # Half the window between the two quantiles. The whole of it oversmooths, and 90% intervals then cover 98%.
    bandwidth = spread * (normal.ppf(quantile + width) - normal.ppf(quantile - width)) / 2
    return np.maximum(normal.pdf(residuals / bandwidth), 1e-12) / bandwidth
