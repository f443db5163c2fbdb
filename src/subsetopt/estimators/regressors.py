"""Estimators that choose a subset and predict with it."""

from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from subsetopt.analysis.resampling import cross_validate
from subsetopt.api.selection import select
from subsetopt.core.arrays import Floats
from subsetopt.data.factors import Unknown
from subsetopt.estimators.base import ByCriterion, Searcher, SizeRange, parameters
from subsetopt.results.prediction import as_rows


@parameters
class _Regressor(RegressorMixin, Searcher):
    unknown: Unknown = "raise"

    def predict(self, X: Any) -> Floats:
        """Predict the target. `unknown="average"` accepts levels that training never saw."""
        check_is_fitted(self)
        rows = as_rows(X, self.selection_.run.encoding.columns)
        return self.selection_.predict(self._checked(rows, reset=False), self.unknown)

    def _keep_coefficients(self) -> Self:
        self.coef_, self.intercept_ = self.selection_.coef, self.selection_.intercept
        return self


@parameters
class BestSubsetRegressor(_Regressor, ByCriterion):
    """Linear regression on the subset that `select` finds. The parameters are its keywords.

    Attributes:
        selection_: The `Selection`, with its status, bound and runners-up.
        coef_: A coefficient for every encoded column, which `selection_.coef_names` names.
        support_: For each input column, whether the model uses it.
        notes_: What `select` would have warned of, and its notes on the data.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> BestSubsetRegressor().fit(*make_autocorrelated(100, 8, active=2)).selection_.size
    2
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._search(select, X, y, sample_weight)
        return self._keep_coefficients()


@parameters
class BestSubsetRegressorCV(_Regressor, SizeRange):
    """Like `BestSubsetRegressor`, with the size chosen by `cross_validate`. The parameters are its keywords.

    Attributes:
        size_: The chosen size.
        cv_loss_: `cv_loss_[k]` holds the mean held-out loss of size k in each fold.
        cross_validation_: The `CrossValidation`, which holds the path.
    """

    cv: Any = 5
    rule: str = "min"
    validate: int | None = None
    stability: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.cross_validation_ = self._search(cross_validate, X, y, sample_weight, groups=groups)
        self.size_, self.cv_loss_ = self.cross_validation_.size, self.cross_validation_.losses
        return self._keep_coefficients()
