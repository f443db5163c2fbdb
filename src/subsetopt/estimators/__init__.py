"""scikit-learn estimators over `select`, `cross_validate`, `average` and `mrmr`."""

from subsetopt.estimators.averaged import AveragedRegressor
from subsetopt.estimators.classifiers import BestSubsetClassifier, BestSubsetClassifierCV
from subsetopt.estimators.regressors import BestSubsetRegressor, BestSubsetRegressorCV
from subsetopt.estimators.selectors import BestSubsetSelector, MRMRSelector

__all__ = [
    "AveragedRegressor",
    "BestSubsetClassifier",
    "BestSubsetClassifierCV",
    "BestSubsetRegressor",
    "BestSubsetRegressorCV",
    "BestSubsetSelector",
    "MRMRSelector",
]
