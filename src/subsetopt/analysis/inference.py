"""Intervals that stay valid after selection, because the rows that choose are not the rows that estimate."""

import math
import numbers
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from subsetopt.analysis.rows import Draw, Rows
from subsetopt.analysis.sampling import Units, ranks
from subsetopt.analysis.sandwich import Estimates, estimate
from subsetopt.api.selection import takes
from subsetopt.api.solving import solve
from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError, gathered, warn
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.core.registry import refuse_limits
from subsetopt.core.wording import counted, listing
from subsetopt.data import Design
from subsetopt.data.projection import Projection
from subsetopt.data.row_labels import read_groups
from subsetopt.data.table import as_table
from subsetopt.results.displayed import INTERCEPT
from subsetopt.results.inference import Inference
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock

_ASSUMPTIONS = {
    "row": "The rows were split at random. The intervals assume that the rows are independent.",
    "group": (
        "Whole groups were split at random. The intervals allow for any dependence within a group, and assume that "
        "the {count} are independent."
    ),
    "time block": (
        "The earlier rows chose, and the later rows estimate. The intervals allow for autocorrelation within each of "
        "{count}. They assume that it fades between those, which it does not in series that trend or wander."
    ),
}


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
        refuse_limits(vars(self), "split_inference, whose intervals assume free coefficients")
        for name, value in (("fraction", self.fraction), ("level", self.level)):
            if not (isinstance(value, numbers.Real) and 0 < value < 1):
                raise InputError(f"{name}= must be strictly between 0 and 1, not {value!r}.")


@takes(SplitOptions)
def split_inference(X: Any, y: Any, options: SplitOptions) -> Inference:
    """Select on a part of the rows, and estimate the chosen coefficients, with intervals, on the rest.

    The intervals are for the best fit on the chosen columns, so they do not need those to be the true ones. They need
    independent rows, unless `groups` or `time` is given. It takes `fraction`, `level` and the arguments of `select`.
    """
    clock = Clock(options.time_limit)
    whole, rows = Rows.prepare(X, y, options)
    choosing, estimating = map(rows.part, _split(rows, options))
    if not len(estimating):
        raise InputError("The rows that are left are too few to estimate anything. Lower fraction=.")
    with gathered():
        design = choosing.design()
    encoding = replace(design.encoding, lags=whole.encoding.lags)
    design = replace(design, encoding=encoding, target=whole.target, notes=whole.notes)
    best = Selection.from_search(design, solve(design.problem, options, clock), options)

    units = Units.of(estimating)
    clusters = None if units.noun == "row" else units.of_row
    columns, held_out = _chosen_columns(design, best, estimating)
    names = held_out.loss.coefficient_names(columns)
    held_out, inflation = _within(held_out, design, estimating, clusters)
    if held_out.free_rows < len(names) + 2 or len(units) < 2:
        what = f"{held_out.free_rows:g} rows" if clusters is None else f"The rows of {counted(len(units), units.noun)}"
        raise InputError(
            f"{what} are too few to estimate {counted(len(names), 'coefficient')}. "
            "Lower fraction=, or limit the subset with max_size=."
        )
    found = estimate(held_out, clusters) if names else Estimates(np.empty(0), np.empty(0), 0)
    if lost := [name for name, error in zip(names, found.errors, strict=True) if np.isnan(error)]:
        warn(f"The estimating rows give no interval for {listing(lost)}. min_level_rows= pools rare levels.")
    return Inference(
        best=best,
        columns=columns,
        estimates=found.coef,
        standard_errors=found.errors * inflation,
        freedom=held_out.free_rows - found.rank if clusters is None else len(units) - 1,
        level=options.level,
        held_out=held_out,
        rows=estimating.positions,
        clusters=clusters,
        scheme=_ASSUMPTIONS[units.noun].format(count=counted(len(units), units.noun)),
    )


def _split(rows: Rows, options: SplitOptions) -> tuple[Draw, Draw]:
    if rows.periods is None or rows.groups is not None:
        return Units.of(rows).halves(np.random.default_rng(options.random_state), options.fraction)
    periods = ranks(rows.periods)
    is_early = periods < max(1, round(options.fraction * (int(periods.max()) + 1)))
    return Draw(np.flatnonzero(is_early)), Draw(np.flatnonzero(~is_early))


def _chosen_columns(design: Design, best: Selection, rows: Rows) -> tuple[list[Hashable], Problem]:
    """Return the names of the columns, and the problem of fitting them on these rows."""
    encoding, loss = design.encoding, rows.response.loss.among(rows.target)
    features = sorted(encoding.features_of(best.answer.fit.subset))
    intercept = [INTERCEPT] if design.problem.intercept and loss.has_intercept and encoding.effects is None else []
    X = np.hstack([np.ones((len(rows), len(intercept))), encoding.encode(as_table(rows.X), features, "average")])
    y, starts = rows.response.loss.recoded(rows.target, loss), np.arange(X.shape[1] + 1)
    problem = replace(rows.response, X=X, y=y, starts=starts, intercept=False, loss=loss)
    return [*intercept, *encoding.labels(features)], problem


def _within(problem: Problem, design: Design, rows: Rows, clusters: Ints | None) -> tuple[Problem, float]:
    """Absorb these rows' own effects. Also return the factor by which standard errors must grow for that.

    Effects that lie within one cluster cost nothing, since they leave its score as it is.
    """
    if design.encoding.effects is None:
        return problem, 1.0
    table = as_table(rows.X)
    codes = [ranks(read_groups(table, name, "absorb").codes) for name in design.encoding.effects.levels]
    projection = Projection(codes, problem.weights)
    left, _, removed = projection.apply(np.column_stack([problem.X, problem.y]))
    means = np.average(left, axis=0, weights=problem.weights)
    lengths = np.hypot(removed, means * math.sqrt(problem.row_weights.sum()))
    left -= means
    within = replace(problem, X=left[:, :-1], y=left[:, -1], absorbed=projection.rank, absorbed_lengths=lengths)
    nested = [0] if clusters is None else [int(each.max()) + 1 for each in codes if _is_nested(each, clusters)]
    free = problem.n - max(nested, default=0)
    return within, math.sqrt(max(free, 1) / max(problem.n - projection.rank, 1))


def _is_nested(codes: Ints, clusters: Ints) -> bool:
    cluster_of = np.zeros(codes.max() + 1, np.int64)
    cluster_of[codes] = clusters
    return bool((cluster_of[codes] == clusters).all())
