"""The estimator that predicts with an average over subsets."""

from typing import Any, Self

from sklearn.base import RegressorMixin

from subsetopt.analysis.averaging.average import average
from subsetopt.analysis.averaging.options import AverageOptions
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.data.factors import Unknown
from subsetopt.estimators.base import Searcher, parameters


@parameters
class AveragedRegressor(RegressorMixin, Searcher):
    """Regression by the weighted mean of all subsets' predictions. The parameters are the keywords of `average`.

    Attributes:
        average_: The `Average`, with its inclusion probabilities, status and intervals.
        selection_: Its heaviest subset.
        coef_: The mean coefficient of every encoded column, which `selection_.coef_names` names.
        support_: For each input column, whether the predictions use it.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> AveragedRegressor().fit(*make_autocorrelated(100, 8, active=2)).average_.status
    'exact'
    """

    g: float | None = None
    criterion: str | None = None
    model_prior: str = AverageOptions.model_prior
    max_error: float = AverageOptions.max_error
    max_size: int | None = None
    formula: str | None = None
    hierarchy: bool = AverageOptions.hierarchy
    unknown: Unknown = "raise"

    def _defaults(self, weights: Floats | None) -> dict[str, Any]:
        if self.loss == "multinomial":
            raise InputError("A regressor cannot use multinomial loss. Use average.")
        return {}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.average_ = self._search(average, X, y, sample_weight)
        if self.selection_.status == "interrupted":
            raise KeyboardInterrupt
        mean = self.average_.mean
        self.coef_, self.intercept_, self.support_ = mean.coef, mean.intercept, mean.support
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the target. `unknown="average"` accepts levels that training never saw."""
        rows = self._new_rows(X)
        return self.average_.predict(rows, self.unknown)
