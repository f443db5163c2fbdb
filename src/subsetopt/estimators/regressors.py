"""Estimators that choose a subset and predict with it."""

from collections.abc import Callable
from typing import Any, Self

from sklearn.base import RegressorMixin

from subsetopt.api.selection import select
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.estimators.base import ByCriterion, ByFolds, Predictor, parameters


@parameters
class _Regressor(RegressorMixin, Predictor):
    def predict(self, X: Any) -> Floats:
        """Predict the target. `unknown="average"` accepts levels that training never saw."""
        return self._predict(X)

    def _defaults(self, weights: Floats | None) -> dict[str, Any]:
        if self.loss == "multinomial":
            raise InputError("A regressor cannot use multinomial loss. Use BestSubsetClassifier.")
        return {}

    def _search(self, function: Callable[..., Any], X: Any, y: Any, sample_weight: Any, **overrides: Any) -> Any:
        found = super()._search(function, X, y, sample_weight, **overrides)
        self.coef_, self.intercept_ = self.selection_.coef, self.selection_.intercept
        return found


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
        return self


@parameters
class BestSubsetRegressorCV(_Regressor, ByFolds):
    """Like `BestSubsetRegressor`, with the size chosen by `cross_validate`. The parameters are its keywords.

    Attributes:
        size_: The chosen size.
        ridge_: The ridge, which `ridge="auto"` or a list leaves to be chosen, or 0.
        cv_loss_: `cv_loss_[k]` holds the mean held-out loss of size k in each fold.
        cross_validation_: The `CrossValidation`, which holds the path.
    """
