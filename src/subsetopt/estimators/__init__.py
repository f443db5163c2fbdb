"""scikit-learn estimators over `select`, `cross_validate` and `mrmr`."""

from subsetopt.estimators.classifiers import BestSubsetClassifier, BestSubsetClassifierCV
from subsetopt.estimators.regressors import BestSubsetRegressor, BestSubsetRegressorCV
from subsetopt.estimators.selectors import BestSubsetSelector, MRMRSelector

__all__ = [
    "BestSubsetClassifier",
    "BestSubsetClassifierCV",
    "BestSubsetRegressor",
    "BestSubsetRegressorCV",
    "BestSubsetSelector",
    "MRMRSelector",
]
