"""A selection problem as numbers alone: no names, no gaps and no excluded columns."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints, is_sparse
from subsetopt.core.limits import Limits
from subsetopt.core.loss import SQUARED, Loss
from subsetopt.core.rules import Rules, Subset

BY_ROW = ("y", "weights", "offset", "event")
"""The fields of a `Problem`, besides X, that have a value for each row."""

CACHED_CELLS = 1 << 16
"""A part of the data with this many stays in the cache while several operations read it."""


def column_ranges(X: Floats) -> Floats:
    """Return the least value of each column and then the greatest, or NaN if it has one."""
    (n, m), is_by_column = X.shape, X.strides[0] == X.itemsize
    if X.size <= 4 * CACHED_CELLS or not is_by_column:
        return np.array([X.min(axis=0), X.max(axis=0)])
    ranges, step = np.empty((2, m)), 1 + CACHED_CELLS // n
    for begin in range(0, m, step):
        part = slice(begin, begin + step)
        ranges[0, part], ranges[1, part] = X[:, part].min(axis=0), X[:, part].max(axis=0)
    return ranges


class Digest:
    """A fingerprint of some rows, which is the same however they are laid out or cut into batches."""

    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, X: Floats, y: Floats, *more: Floats | None) -> None:
        parts, step = [X, y, *(part for part in more if part is not None)], 1 + 100_000 // (1 + X.shape[1])
        for begin in range(0, len(y), step):
            self._hash.update(np.column_stack([part[begin : begin + step] for part in parts]).astype("<f8").tobytes())

    def __str__(self) -> str:
        return self._hash.hexdigest()


@dataclass(frozen=True, eq=False)
class Problem:
    """Finite data whose columns are grouped into terms.

    Attributes:
        X: Rows by columns, in any memory layout, or under a ridge a sparse CSC array. It is never written to.
        y: The target: numbers, shares, positions among the loss's classes, counts or times.
        starts: Term t owns the columns from `starts[t]` up to `starts[t + 1]`, at least one. It enters whole.
        weights: Positive row weights, or None.
        frequency: Whether the weights count repeated rows rather than measure precision.
        offset: What is added to each row's linear predictor, or None.
        event: Under Cox loss, 1 where the time is that of an event and 0 where it is censored. None means all 1.
        absorbed: How many parameters, besides the intercept, have been projected out of the columns and the target.
        absorbed_lengths: The weighted length of what that took from each column and then from the target, or None.
        ridge: The weight of the penalty that `families.linear.penalty` defines.
        feature_starts: As `starts` but for features, if a ridge needs to know that some term has several.
        limits: On the coefficients, or None.
    """

    X: Floats
    y: Floats
    starts: Ints
    weights: Floats | None = None
    frequency: bool = False
    intercept: bool = True
    loss: Loss = SQUARED
    rules: Rules = field(default_factory=Rules)
    offset: Floats | None = None
    event: Floats | None = None
    absorbed: int = 0
    absorbed_lengths: Floats | None = None
    ridge: float = 0.0
    feature_starts: Ints | None = None
    limits: Limits | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "starts", np.array(self.starts, np.int64))  # the one layout that kernels expect

    @property
    def n_terms(self) -> int:
        return len(self.starts) - 1

    @property
    def n_columns(self) -> int:
        return int(self.starts[-1])

    @property
    def is_weighted(self) -> bool:
        return self.weights is not None

    @property
    def is_plain_least_squares(self) -> bool:
        return self.loss.name == SQUARED.name and not self.ridge and self.limits is None

    @property
    def greatest_rank(self) -> int:
        """The rank at which columns fit any target exactly."""
        return len(self.y) - self.intercept - self.absorbed

    @property
    def free_rows(self) -> float:
        """The observations that the absorbed effects have not used up."""
        return self.n - self.absorbed

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def events(self) -> Floats:
        return np.ones(len(self.y)) if self.event is None else self.event

    def with_offset(self, predictor: Floats | float) -> Floats:
        """Return each row's whole linear predictor."""
        shift = np.zeros(len(self.y)) if self.offset is None else self.offset
        return (np.transpose(predictor) + shift).T

    @cached_property
    def digest(self) -> str:
        """A fingerprint of the rows."""
        digest = Digest()
        X: Any = self.X
        if is_sparse(X):
            digest.add(X.data[:, None], X.indices)
            digest.add(X.indptr[:, None], X.indptr)
            X = np.empty((len(self.y), 0))
        digest.add(X, self.y, self.weights, self.offset, self.event)
        return str(digest)

    @cached_property
    def n(self) -> float:
        """The number of observations that the criteria count."""
        return float(self.weights.sum()) if self.frequency and self.weights is not None else len(self.y)

    @cached_property
    def log_precision(self) -> float:
        """The sum of the logarithms of the precision weights."""
        return 0.0 if self.frequency or self.weights is None else float(np.log(self.weights).sum())

    @cached_property
    def loss_about_mean(self) -> float:
        """The loss about the weighted mean, or about zero without an intercept."""
        centre = np.average(self.y, weights=self.weights) if self.intercept else 0.0
        return self.loss.total(self.y, centre, self.weights)

    @cached_property
    def ranges(self) -> Floats:
        """The least value of each column, and then the greatest."""
        return column_ranges(self.X)

    @cached_property
    def term_of_column(self) -> Ints:
        return np.arange(self.n_terms).repeat(self.starts[1:] - self.starts[:-1])

    def columns_of(self, subset: Subset) -> Ints:
        """Return the columns of these terms, in order."""
        if self.n_terms == self.n_columns:
            return np.array(subset, np.int64)
        chosen = np.zeros(self.n_terms, bool)
        chosen[list(subset)] = True
        return np.flatnonzero(chosen[self.term_of_column])

    def predictor(self, subset: Subset, coef: Floats) -> Floats:
        """Return each row's sum of columns times coefficients, without the intercept or the offset."""
        if 4 * len(coef) < self.n_columns:
            return self.X[:, self.columns_of(subset)] @ coef
        every = np.zeros((self.n_columns, *coef.shape[1:]))  # cheaper than copying so many columns
        every[self.columns_of(subset)] = coef
        return self.X @ every

    def loss_at(self, subset: Subset, coef: Floats, intercept: Floats | float) -> float:
        """Return the loss of a fit on these rows, without any penalty."""
        return self.loss.at(self, self.predictor(subset, coef) + intercept)

    @cached_property
    def shared(self) -> dict[str, Any]:
        """Where a family keeps what it has made of the rows, for the same problem under another ridge."""
        return {}

    def with_ridge(self, ridge: float) -> "Problem":
        other = replace(self, ridge=ridge)
        vars(other)["shared"] = self.shared
        return other

    def taking(self, rows: Ints) -> "Problem":
        """Return the problem on these rows."""
        parts = {name: values[rows] for name in BY_ROW if (values := getattr(self, name)) is not None}
        return replace(self, X=self.X[rows], **parts)

    def restricted(self, terms: Subset) -> "Problem":
        """Return the problem on these terms, which must hold the forced ones and all that they require."""
        starts = np.append(0, np.diff(self.starts)[list(terms)].cumsum())
        columns, rules = self.columns_of(terms), self.rules.restricted(terms)
        lengths = None if self.absorbed_lengths is None else self.absorbed_lengths[np.append(columns, -1)]
        if (features := self.feature_starts) is not None:
            features = np.append(np.flatnonzero(np.isin(columns, features)), len(columns))
        by_column: dict[str, Any] = {"absorbed_lengths": lengths, "feature_starts": features}
        by_column["limits"] = self.limits and self.limits.restricted(columns)
        return replace(self, X=self.X[:, columns], starts=starts, rules=rules, **by_column)
