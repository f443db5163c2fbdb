"""Turns a prepared problem into an mRMR task over its usable terms."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.deviance import CoxLoss
from subsetopt.core.errors import InputError
from subsetopt.core.problem import Problem
from subsetopt.core.wording import counted, listing
from subsetopt.data import Design
from subsetopt.data.encoding import Encoding
from subsetopt.families.mrmr.measures import Given, measure_of
from subsetopt.families.mrmr.options import MrmrOptions
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.kernels.linalg.geometry import RANK_TOLERANCE


def usable_terms(problem: Problem, size: int) -> Ints:
    """Return the terms that vary, or that the constraints call for.

    A constant is redundant with nothing, so it would otherwise beat any weak column.
    """
    (least, greatest), rules = problem.ranges, problem.rules
    varies = greatest / 2 - least / 2 > RANK_TOLERANCE * np.maximum(greatest, -least)
    terms = rules.adding((), [*problem.term_of_column[varies].tolist(), *rules.forced])
    if size > len(terms):
        constants = problem.n_terms - len(terms)
        beside = f", beside {counted(constants, 'constant one')}" if constants else ""
        raise InputError(
            f"size={size} is too large: the data has {counted(len(terms), 'usable column')}{beside}. "
            "A categorical or a group counts once. Lower the size."
        )
    if len(rules.smallest) > size:
        raise InputError(f"{len(rules.smallest)} columns must be included, above size={size}. Raise it.")
    return np.array(terms, np.int64)


def task_of(problem: Problem, design: Design, terms: Ints, size: int, options: MrmrOptions) -> ScoreTask:
    """Return the task for `problem`, which holds these terms of the design."""
    relevance: Any = None if options.relevance is None else _given_relevance(options.relevance, design.encoding, terms)
    redundancy: Any = None
    if options.redundancy is not None:
        redundancy = _given_redundancy(options.redundancy, design.encoding, terms)
    if relevance is None or redundancy is None:
        measure = measure_of(_measurable(problem) if relevance is None else problem, options.measure)
        redundancy = redundancy or measure
        if relevance is None:
            relevance = measure.between(np.array([len(terms)]), np.arange(len(terms)))[0]
    return ScoreTask(relevance, redundancy, float(options.redundancy_weight), size, problem.rules)


def _measurable(problem: Problem) -> Problem:
    """A censored time is not what happened, so a survival target stands as its events less those expected by then."""
    if problem.offset is not None:
        raise InputError("The relevance of a column takes no account of an offset. Remove it, or give relevance=.")
    if not isinstance(problem.loss, CoxLoss):
        return problem
    times, log_hazards = problem.loss.baseline(problem, 0.0)
    expected = np.append(0.0, np.exp(log_hazards))[times.searchsorted(problem.y, "right")]
    return replace(problem, y=problem.events - expected)


def _given_relevance(given: Any, encoding: Encoding, terms: Ints) -> Floats:
    features, starts = _members(encoding, terms)
    labels = list(given.keys()) if hasattr(given, "keys") else None
    values = _numbers(list(given.values()) if isinstance(given, Mapping) else given, "relevance", dimensions=1)
    values = values[_positions(labels, len(values), encoding, features, "relevance")]
    if not np.isfinite(values).all():
        raise InputError(
            "relevance= must be finite for every candidate. Fill its missing values, or exclude those columns."
        )
    return _averaged(values, starts)


def _given_redundancy(given: Any, encoding: Encoding, terms: Ints) -> Given:
    features, starts = _members(encoding, terms)
    matrix = _numbers(given, "redundancy", dimensions=2)
    labels = (list(given.index), list(given.columns)) if hasattr(given, "index") and hasattr(given, "columns") else None
    rows, columns = (
        _positions(labels and labels[axis], matrix.shape[axis], encoding, features, "redundancy") for axis in (0, 1)
    )
    matrix = matrix[np.ix_(rows, columns)]
    np.fill_diagonal(matrix, 0.0)
    if not (np.isfinite(matrix).all() and matrix.min() >= 0):
        raise InputError("redundancy= must be finite and not negative. For correlations, pass their absolute values.")
    if np.abs(matrix - matrix.T).max() > 1e-6 * matrix.max():
        raise InputError("redundancy= must be symmetric. Pass the mean of the matrix and its transpose.")
    return Given(_averaged(_averaged((matrix + matrix.T) / 2, starts).T, starts))


def _members(encoding: Encoding, terms: Ints) -> tuple[list[int], Ints]:
    """Return the features of these terms, and where each term starts among them."""
    counts = np.diff(encoding.cuts)[terms]
    return encoding.features_of(tuple(terms.tolist())), counts.cumsum() - counts


def _averaged(values: Floats, starts: Ints) -> Floats:
    """Give each group the mean of its members' rows."""
    return (np.add.reduceat(values, starts).T / np.diff(starts, append=len(values))).T


def _numbers(given: Any, option: str, dimensions: int) -> Floats:
    shape = "a number for each column" if dimensions == 1 else "a matrix with a number for each pair of columns"
    try:
        values = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{option}= takes {shape}. To name a measure, use measure=.") from error
    if values.ndim != dimensions:
        raise InputError(f"{option}= takes {shape}, but has the shape {values.shape}.")
    return values


def _positions(
    labels: Sequence[Hashable] | None, length: int, encoding: Encoding, features: list[int], option: str
) -> list[int]:
    """Find the features among values that have labels, or else that follow the input columns."""
    if labels is None:
        if length != len(encoding.names):
            raise InputError(
                f"{option}= covers {counted(length, 'column')}, but the data has {len(encoding.names):,} beside the "
                "target. Cover each, excluded ones too, or give the values by name."
            )
        return features
    position, names = {label: at for at, label in enumerate(labels)}, [encoding.names[each] for each in features]
    if absent := [name for name in names if name not in position]:
        raise InputError(f"{option}= has no value for {listing(absent)}. Add one, or use exclude=.")
    return [position[name] for name in names]
