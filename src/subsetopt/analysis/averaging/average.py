"""The function that users call."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.analysis.averaging.coefficients import coefficients_of
from subsetopt.analysis.averaging.estimate import Estimate
from subsetopt.analysis.averaging.method import estimate
from subsetopt.analysis.averaging.options import AverageOptions
from subsetopt.analysis.averaging.task import Task
from subsetopt.analysis.clusters import find_clusters
from subsetopt.api.measuring import measure
from subsetopt.api.selection import prepared, takes
from subsetopt.core.errors import UnprovenWarning, warn
from subsetopt.core.outcome import Answer, Outcome
from subsetopt.core.wording import listing
from subsetopt.data import Design
from subsetopt.results.average import Average
from subsetopt.results.extras import extras_of
from subsetopt.results.selection import Selection
from subsetopt.results.uncertainty import Uncertainty

_DISCORD = 0.4  # between the probabilities that two chains give a term
_CROWDED = 0.45  # columns in an average subset, for each row


@takes(AverageOptions)
def average(X: Any, y: Any, options: AverageOptions) -> Average:
    """Average over all allowed subsets, to find how likely each term is to belong, and to predict.

    It takes `g`, `criterion`, `model_prior`, `method` and `max_error`, and most arguments of `select`.

    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> mean = average(X, 2 * X[:, 1] - X[:, 5] + np.sin(range(50)))
    >>> [name for name, probability in mean.inclusion.items() if probability > 0.5], mean.status
    ([1, 5], 'exact')
    """
    design, clock = prepared(X, y, options.of_search())
    options.check_against(design.problem)
    task = Task(design.problem, options, clock)
    try:
        found, was_interrupted = estimate(task)
        coefficients = coefficients_of(task, found.sample)
    finally:
        task.close()
    design = replace(design, notes=design.notes + _cautions(design, task, found, was_interrupted))
    clusters = [
        (terms, float(np.clip(share, found.inclusion[list(terms)].max(), min(found.inclusion[list(terms)].sum(), 1))))
        for terms, share in find_clusters(design.problem, task.fitter.geometry, *found.sample)
    ]
    best = Selection.from_search(design, _heaviest(task, found, was_interrupted), options)
    fit, *figures = coefficients
    mean = Selection(best.run, Answer(fit, math.nan, math.nan, math.nan, "heuristic"), extras=extras_of(design, fit))
    weighting = f"g = {options.g or design.problem.n:g}" if task.name == "g" else task.name
    claims = found.status, found.error, weighting, options.model_prior
    return Average(best, mean, Uncertainty(*claims, found.inclusion, clusters, *figures))  # type: ignore[arg-type]


def _heaviest(task: Task, found: Estimate, was_interrupted: bool) -> Outcome:
    """It is proven if every node that a sum closed weighs less than it does."""
    fit, log_weight = task.fitter.fit(found.best), task.log_weight(found.best)
    objective = -2 * log_weight
    answer = Answer(fit, objective, objective, 0.0, "optimal")
    if not log_weight > found.ceiling:
        answer = Answer(fit, objective, -math.inf, 1.0, "interrupted" if was_interrupted else "heuristic")
    facts, measures = task.fitter.column_facts(), measure(task.fitter, fit, [fit], task.clock)
    return Outcome(((answer,),), "-2 ln weight", facts, task.nodes, task.clock.elapsed, measures=measures)


def _cautions(design: Design, task: Task, found: Estimate, was_interrupted: bool) -> tuple[str, ...]:
    """Warn of what makes the probabilities doubtful, and return the warnings."""
    encoding, problem, notes = design.encoding, design.problem, []
    if found.discord is not None and len(doubtful := np.flatnonzero(found.discord > _DISCORD)):
        terms = doubtful[np.argsort(-found.discord[doubtful], kind="stable")]
        names = listing(encoding.names[feature] for feature in encoding.features_of(tuple(terms)))
        notes.append(
            f"The chains disagree on {names}, by up to {found.discord.max():.2f}. So the probabilities may be further "
            "off than the error says. Raise time_limit=."
        )
    elif found.status == "sampled" and (was_interrupted or task.options.method == "exact"):
        cause = "was interrupted" if was_interrupted else "could not be summed within the time limit"
        notes.append(f"The average {cause}, so it is sampled, with a standard error of {found.error:.2g}.")
    for note in notes:
        warn(note, UnprovenWarning)
    is_wide = problem.n_columns >= problem.n - problem.intercept
    if is_wide and found.inclusion @ np.diff(problem.starts) > _CROWDED * problem.n:
        notes.append(
            f"With {problem.n_columns:,} columns and {problem.n:g} rows, these weights favour subsets so large that "
            "they may fit only noise. Prefer the default weights, or set max_size=."
        )
        warn(notes[-1])
    return tuple(notes)
