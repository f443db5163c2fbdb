"""What the estimators share: their parameters, and scikit-learn's rules for input."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeVar, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_array, check_is_fitted, column_or_1d, validate_data

from subsetopt.analysis.resampling import cross_validate
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import UnprovenWarning, gathered, warn
from subsetopt.core.options import Options
from subsetopt.data.factors import Unknown
from subsetopt.data.limits import MIN_ROWS
from subsetopt.results.displayed import answer_of
from subsetopt.results.prediction import as_rows
from subsetopt.results.scales import Scale

Estimator = TypeVar("Estimator")


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(estimator: type[Estimator]) -> type[Estimator]:
    """Write the `__init__` that scikit-learn expects, which stores each keyword and does nothing else."""
    return dataclass(kw_only=True, eq=False, repr=False)(estimator)


@parameters
class Searcher(BaseEstimator):
    """An estimator whose parameters are keywords of `Options`, with one thread by default."""

    loss: str | None = None
    quantile: float | None = None
    include: Any = ()
    exclude: Any = ()
    together: Any = None
    requires: Any = None
    at_most_one: Any = ()
    categorical: Any = ()
    min_level_rows: int = Options.min_level_rows
    missing: str = Options.missing
    weight_kind: str = Options.weight_kind
    event: Any = None
    offset: Any = None
    intercept: bool = Options.intercept
    method: Any = Options.method
    time_limit: float | None = Options.time_limit
    n_jobs: int | None = 1
    random_state: int | np.random.RandomState | np.random.Generator | None = Options.random_state

    def _search(self, function: Callable[..., Any], X: Any, y: Any, sample_weight: Any, **overrides: Any) -> Any:
        """Call a function such as `select`. Only an unfinished proof warns; other warnings go to `notes_`."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = self._checked(X, reset=True)
        y = self._target(y)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, np.empty(len(y)))
        keywords = {name: value for name, value in self.get_params(deep=False).items() if name != "unknown"}
        if isinstance(self.random_state, np.random.RandomState | np.random.Generator):
            keywords["random_state"] = int.from_bytes(self.random_state.bytes(4))
        keywords |= self._defaults(weights) | {name: value for name, value in overrides.items() if value is not None}
        with gathered() as heard:
            found = function(X, y, **keywords, weights=weights, progress=False)
        if found.status == "interrupted":
            raise KeyboardInterrupt  # or a grid search would go on to its next fit
        for warning in heard:
            if isinstance(warning, UnprovenWarning):
                warn(str(warning), UnprovenWarning)
        self.selection_ = answer_of(found)
        self.support_ = self.selection_.support
        self.notes_ = list(dict.fromkeys([*self.selection_.notes, *map(str, heard)]))
        return found

    def _target(self, y: Any) -> Any:
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite=self._finite, input_name="y")
        return column_or_1d(y, warn=True)

    def _defaults(self, weights: Floats | None) -> dict[str, Any]:
        """Return the keywords that this kind of estimator settles in its own way."""
        return {}

    def _checked(self, X: Any, reset: bool) -> Any:
        """A frame passes as it is, with its categoricals. Anything else must be numbers."""
        if hasattr(X, "columns"):
            return validate_data(self, X, reset=reset, skip_check_array=True)
        rules = {"accept_sparse": "csr", "ensure_all_finite": self._finite}
        return validate_data(self, X, reset=reset, ensure_min_samples=MIN_ROWS if reset else 1, **rules)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._checked(as_rows(X, self.selection_.run.encoding.columns), reset=False)

    @property
    def _finite(self) -> bool | str:
        return True if self.missing == "raise" else "allow-nan"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "raise"
        return tags


@parameters
class Predictor(Searcher):
    unknown: Unknown = "raise"

    def _predict(self, X: Any, scale: Scale = "response") -> Floats:
        rows = self._new_rows(X)
        return self.selection_.predict(rows, self.unknown, scale=scale)


@parameters
class SizeRange(Searcher):
    ridge: Any = None
    min_size: int | None = None
    max_size: int | None = None
    bounds: Any = None
    positive: Any = False
    sum_to: float | None = None
    formula: str | None = None
    hierarchy: bool = Options.hierarchy
    groups: Any = None
    time: Any = None
    absorb: Any = None


@parameters
class ByFolds(SizeRange):
    cv: Any = 5
    rule: str = "auto"
    validate: int | None = None
    stability: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        self.cross_validation_ = self._search(cross_validate, X, y, sample_weight, groups=groups)
        self.ridge_ = self.cross_validation_.ridge
        self.size_, self.cv_loss_ = self.cross_validation_.size, self.cross_validation_.losses
        return self


@parameters
class ByCriterion(SizeRange):
    criterion: Any = Options.criterion
    variance: float | None = None
    tolerance: float | None = None
    size: int | None = None
    n_best: int = Options.n_best
    within: float | None = None
