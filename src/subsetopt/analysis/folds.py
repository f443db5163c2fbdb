"""Which rows train and which are held out."""

import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np

from subsetopt.analysis.rows import Draw, Rows
from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError

Split = tuple[Draw, Draw | None]


def folds_of(rows: Rows, X: Any, cv: Any, groups: Any) -> list[Split]:
    """Read `cv`. A splitter or a list speaks of the user's rows, of which some may since have been dropped."""
    if groups is not None and np.shape(groups) != (rows.n_given,):
        raise InputError(f"groups= must hold one label for each of the {rows.n_given:,} rows of X.")
    if isinstance(cv, numbers.Integral):
        return _shuffled(rows, int(cv), groups)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv= takes a number of folds, a splitter, or pairs of training and test rows, not {cv!r}.")
    if hasattr(cv, "split"):
        target = np.full(rows.n_given, rows.target[0])
        target[rows.positions] = rows.target
        cv = cv.split(X, target, groups)
    place = np.full(rows.n_given, -1)
    place[rows.positions] = np.arange(len(rows))
    pairs = [(_usable(place, train), _usable(place, test)) for train, test in cv]
    if any(np.isin(test, train).any() for train, test in pairs):
        raise InputError("cv= holds out rows on which the same fold trains. Keep the two parts apart.")
    folds: list[Split] = [(Draw(train), Draw(test)) for train, test in pairs if len(test)]
    if not folds:
        raise InputError("cv= holds out no usable row. If it is a generator, it may be used up; pass a list.")
    return folds


def _usable(place: Ints, given: Any) -> Ints:
    try:
        found = place[np.asarray(given)] if len(given) else place[:0]
    except IndexError as error:
        raise InputError(f"cv= must give rows by position, from 0 to {len(place) - 1:,}.") from error
    return found[found >= 0]


def _shuffled(rows: Rows, count: int, groups: Any) -> list[Split]:
    """Deal the rows, or whole groups, into folds at random."""
    units = np.arange(len(rows))
    if groups is not None:
        units = np.unique(np.asarray(groups).astype(str)[rows.positions], return_inverse=True)[1]
    n_units = int(units.max()) + 1
    if not 2 <= count <= n_units:
        kind = "rows" if groups is None else "groups"
        raise InputError(f"The number of folds must be from 2 to {n_units:,}, the number of {kind}, not {count}.")
    fold = (np.random.default_rng(rows.options.random_state).permutation(n_units) % count)[units]
    return [(Draw(np.flatnonzero(fold != k)), Draw(np.flatnonzero(fold == k))) for k in range(count)]
