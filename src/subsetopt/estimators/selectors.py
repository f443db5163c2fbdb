"""Transformers that keep the chosen columns, for another model to use."""

from typing import Any, Self, cast

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import _safe_indexing
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

import subsetopt
from subsetopt.core.arrays import Flags
from subsetopt.core.errors import InputError, warn
from subsetopt.data.labels import holds_truths
from subsetopt.data.table import is_pandas
from subsetopt.estimators.base import ByCriterion, Searcher, parameters


class _Selector(SelectorMixin, Searcher):
    def transform(self, X: Any) -> Any:
        """Keep the chosen columns. What a frame's other columns hold does not matter."""
        if not hasattr(X, "columns"):
            return super().transform(X)
        support = self.get_support()
        chosen = _safe_indexing(self._checked(X, reset=False), support, axis=1)
        if not support.any():
            warn("No features were selected. min_size=1 keeps at least one.")
        if is_pandas(X, "DataFrame") and _get_output_config("transform", self)["dense"] != "default":
            return chosen
        return (
            check_array(chosen, dtype=None, ensure_all_finite=self._finite) if support.any() else np.empty((len(X), 0))
        )

    def _target(self, y: Any) -> Any:
        """Truth values, text and categoricals stay as they are, so that they count as classes."""
        if str(getattr(y, "dtype", "")) == "category":
            return getattr(y, "array", y)
        cells = np.asarray(y)
        is_text = cells.dtype.kind in "US" or (cells.dtype == object and any(isinstance(c, str) for c in cells.flat))
        return column_or_1d(cells, warn=True) if is_text or holds_truths(cells) else super()._target(y)

    def _get_support_mask(self) -> Flags:
        check_is_fitted(self)
        return self.support_


@parameters
class BestSubsetSelector(_Selector, ByCriterion):
    """Keep the columns that `select` chooses. The parameters are its keywords.

    A categorical column is kept whole and unchanged. `min_size=1` spares the next step an empty table.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._search(subsetopt.select, X, y, sample_weight)
        return self


@parameters
class MRMRSelector(_Selector):
    """Keep the columns that `mrmr` chooses. The parameters are its keywords; `size` defaults to half the columns."""

    size: int | None = None
    slack: float | None = None
    redundancy_weight: float = 1.0
    measure: str = "pearson"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if np.ndim(self.slack):  # type: ignore[arg-type]
            raise InputError("A selector takes one slack=. To compare several, use a grid search or mrmr.")
        self._search(_mrmr, X, y, sample_weight)
        return self


def _mrmr(X: Any, y: Any, size: int | None, **options: Any) -> subsetopt.Selection:
    half = max(1, min(X.shape[1], X.shape[0] - 2) // 2)
    return cast(subsetopt.Selection, subsetopt.mrmr(X, y, size=half if size is None else size, **options))
