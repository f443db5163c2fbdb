"""Estimators that choose a subset and classify with it."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from subsetopt.api.selection import select
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.core.registry import CLASS_LOSSES
from subsetopt.data.table import level_text
from subsetopt.estimators.base import ByCriterion, ByFolds, Predictor, parameters


@parameters
class _Classifier(ClassifierMixin, Predictor):
    weight_kind: str | None = None  # type: ignore[assignment]

    def decision_function(self, X: Any) -> Floats:
        """Return the log odds of each class against the first. For two classes, that is one number for a row."""
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict_proba(self, X: Any) -> Floats:
        """Return a column of probabilities for each of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        scores = self._scores(X)
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        scores = self._scores(X)
        if (gaps := np.isnan(scores).any(axis=1)).any():
            raise InputError(
                f'Row {gaps.argmax()} has missing values, and so no class. Fit the model with missing="fill".'
            )
        return self.classes_[scores.argmax(axis=1)]

    def _scores(self, X: Any) -> Floats:
        predictor = self._predict(X, scale="link")
        scores = np.full((len(predictor), len(self.classes_)), -np.inf)
        scores[:, self._fitted_classes] = np.column_stack([np.zeros(len(predictor)), predictor])
        return scores

    def _target(self, y: Any) -> Any:
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        return pd.Categorical.from_codes(codes, self.classes_)

    def _defaults(self, weights: Floats | None) -> dict[str, Any]:
        """scikit-learn takes weights for counts of rows. Shares of a row, as from boosting, cannot be those."""
        if self.loss not in (None, *CLASS_LOSSES):
            raise InputError(f"A classifier needs {' or '.join(CLASS_LOSSES)} loss, not {self.loss!r}. Remove loss=.")
        are_counts = weights is not None and not (weights % 1).any()
        return {
            "loss": self.loss or ("logistic" if len(self.classes_) <= 2 else "multinomial"),
            "weight_kind": self.weight_kind or ("frequency" if are_counts else "precision"),
        }

    def _search(self, function: Callable[..., Any], X: Any, y: Any, sample_weight: Any, **overrides: Any) -> Any:
        found = super()._search(function, X, y, sample_weight, **overrides)
        selection, places = self.selection_, {level_text(label): k for k, label in enumerate(self.classes_)}
        # A class is not fitted if all its rows have gaps or no weight.
        self._fitted_classes = [places[level_text(label)] for label in selection.classes]
        self.coef_ = np.zeros((len(self.classes_), len(selection.coef)))
        self.intercept_ = np.full(len(self.classes_), -np.inf)
        self.coef_[self._fitted_classes[1:]] = selection.coef.T
        self.intercept_[self._fitted_classes] = np.append(0.0, selection.intercept)
        if len(self.classes_) == 2:
            self.coef_, self.intercept_ = self.coef_[1:], self.intercept_[1:]
        return found


@parameters
class BestSubsetClassifier(_Classifier, ByCriterion):
    """Logistic or multinomial regression on the subset that `select` finds. The parameters are its keywords.

    Attributes:
        selection_: The `Selection`, with its status, bound and runners-up.
        coef_: A row for each class, of which the first is zero, or a single row for two classes.
        support_: For each input column, whether the model uses it.
        notes_: What `select` would have warned of, and its notes on the data.

    >>> from subsetopt.datasets import make_autocorrelated
    >>> X, _ = make_autocorrelated(200, 8, active=0)
    >>> BestSubsetClassifier().fit(X, X[:, 3] + np.sin(range(200)) > 0).selection_.features
    [3]
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._search(select, X, y, sample_weight)
        return self


@parameters
class BestSubsetClassifierCV(_Classifier, ByFolds):
    """Like `BestSubsetClassifier`, with the size chosen by held-out deviance. See `BestSubsetRegressorCV`."""
