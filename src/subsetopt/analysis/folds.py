"""Which rows train and which are held out."""

import itertools
import numbers
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from subsetopt.analysis.rows import Draw, Rows
from subsetopt.analysis.sampling import Units, ranks
from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError
from subsetopt.data.sample import is_name

Split = tuple[Draw, Draw | None]

_RE_ESTIMATED = (
    " Held-out rows with a new absorbed level are left out. Where all of a column's are new, its effects are "
    "estimated on them, so the loss is that within its levels."
)


class Folds(NamedTuple):
    """`scheme` says how they were made."""

    splits: list[Split]
    scheme: str


def folds_of(rows: Rows, X: Any, cv: Any, groups: Any = None) -> Folds:
    """Read `cv`. A splitter or a list speaks of the user's rows, of which some may since have been dropped."""
    if not isinstance(cv, numbers.Integral):
        folds = Folds(_given(rows, X, cv, groups), "The folds are those given in cv=.")
    elif rows.periods is not None and rows.folds_by_time:
        folds = _forward(ranks(rows.periods), int(cv))
    else:
        folds = _shuffled(rows, int(cv))
    return folds if rows.options.absorb is None else folds._replace(scheme=folds.scheme + _RE_ESTIMATED)


def most_folds(rows: Rows) -> int:
    if rows.periods is not None and rows.folds_by_time:
        return len(np.unique(rows.periods)) - 1
    units = _units(rows)
    return len(units) - len(units.indispensable())


def _units(rows: Rows) -> Units:
    """The copies of a row in a bootstrap sample stay together."""
    return Units(rows, ranks(rows.positions), "row") if rows.groups is None else Units.of(rows)


def _forward(periods: Ints, count: int) -> Folds:
    """The first half of the periods only trains, since a fit on a short past says little of the fit on all of it."""
    total = int(periods.max()) + 1
    if not 2 <= count < total:
        raise InputError(
            f"The rows have {total:,} different times, so the number of folds must be from 2 to one less, not {count}. "
            "time=False shuffles the rows instead."
        )
    first = min(total // 2, total - count)
    cuts = first + np.arange(count + 1) * (total - first) // count
    splits: list[Split] = [
        (Draw(np.flatnonzero(periods < begin)), Draw(np.flatnonzero((begin <= periods) & (periods < end))))
        for begin, end in itertools.pairwise(cuts)
    ]
    scheme = (
        "The rows are in time order, so each fold trains on the past and tests on what follows. "
        f"The last {total - first:,} of {total:,} periods are tested."
    )
    return Folds(splits, scheme)


def _shuffled(rows: Rows, count: int) -> Folds:
    """Deal the rows, or whole groups, into folds at random, one class after another."""
    units = _units(rows)
    order, strata = np.random.default_rng(rows.options.random_state).permutation(len(units)).argsort(), units.strata()
    scheme = f"Each fold holds out {units.describe()}."
    if strata is not None:
        order = order[strata[order].argsort(kind="stable")]
        if len(alone := units.indispensable()):
            order = order[~np.isin(order, alone)]
            scheme += f" A {units.noun} that is the only one with its outcome always trains."
    if not 2 <= count <= len(order):
        raise InputError(
            f"The number of folds must be from 2 to {len(order):,}, the number of {units.noun}s, not {count}."
        )
    fold = np.full(len(units), -1)
    fold[order] = np.arange(len(order)) % count
    fold = fold[units.of_row]
    return Folds([(Draw(np.flatnonzero(fold != k)), Draw(np.flatnonzero(fold == k))) for k in range(count)], scheme)


def _given(rows: Rows, X: Any, cv: Any, groups: Any) -> list[Split]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise InputError(f"cv= takes a number of folds, a splitter, or pairs of training and test rows, not {cv!r}.")
    if hasattr(cv, "split"):
        if rows.groups is not None and (groups is None or is_name(groups)):
            groups = _spread(rows, rows.groups)
        cv = cv.split(X, _spread(rows, rows.target), groups)
    place = np.full(rows.n_given, -1)
    place[rows.positions] = np.arange(len(rows))
    pairs = [(_usable(place, train), _usable(place, test)) for train, test in cv]
    if any(np.isin(test, train).any() for train, test in pairs):
        raise InputError("cv= holds out rows on which the same fold trains. Keep the two parts apart.")
    folds: list[Split] = [(Draw(train), Draw(test)) for train, test in pairs if len(test)]
    if not folds:
        raise InputError("cv= holds out no usable row. If it is a generator, it may be used up; pass a list.")
    return folds


def _spread(rows: Rows, values: Any) -> Any:
    """Return a value for each of the user's rows. Those that were dropped repeat the first."""
    spread = np.full(rows.n_given, values[0])
    spread[rows.positions] = values
    return spread


def _usable(place: Ints, given: Any) -> Ints:
    try:
        found = place[np.asarray(given)] if len(given) else place[:0]
    except IndexError as error:
        raise InputError(f"cv= must give rows by position, from 0 to {len(place) - 1:,}.") from error
    return found[found >= 0]
