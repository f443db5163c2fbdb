"""Refit a chosen model in statsmodels, on the columns that subsetopt encodes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from subsetopt.core.arrays import Ints
from subsetopt.core.errors import InputError, gathered, warn
from subsetopt.core.loss import Loss
from subsetopt.core.outcome import Fit
from subsetopt.core.problem import Problem
from subsetopt.core.wording import counted
from subsetopt.data.table import as_table
from subsetopt.results.export import design
from subsetopt.results.observations import read_observed
from subsetopt.results.prediction import offsets_of
from subsetopt.results.run import Run

_INTERCEPT = "Intercept"


def refit(run: Run, fit: Fit, rows: Any, given: Mapping[str, Any]) -> Any:
    """`given` holds "y" and the side columns, as values or names, or None for the columns that training read."""
    if run.encoding.effects is not None:
        raise InputError("statsmodels cannot absorb effects. Give it `formula`, which has them as categoricals.")
    if run.is_restrained:
        raise InputError(
            "statsmodels would fit these terms without the ridge or the limits, which is another model. "
            "If you want that one, give it design(rows)."
        )
    table = as_table(rows)
    roles = [role for role in given if role == "y" or role in run.sources or given[role] is not None]
    values = {role: read_observed(run, table, role, given[role]) for role in roles}
    with gathered():  # rows with gaps are counted below
        exog = _exog(run, fit, rows)
    complete = np.isfinite(np.column_stack([exog, *values.values()])).all(axis=1)
    if not complete.all():
        warn(f"Left out {counted(int((~complete).sum()), 'row')} with missing values.")
    kept = complete & (values.get("weights", 1) != 0)
    exog, values = exog[kept], {role: column[kept] for role, column in values.items()}
    endog = pd.Series(values.pop("y"), exog.index, name=str(run.target or "y"))
    fitted = _fitted(run.loss, run.frequency, endog, exog, {}, **values)
    for name in ("predict", "get_prediction") if run.loss.name in ("squared", "logistic", "poisson") else ("predict",):
        setattr(fitted, name, _OnRawRows(getattr(fitted, name), run, fit, exog.columns.tolist()))
    return fitted


def with_sandwich(problem: Problem, columns: list[str], target: str, clusters: Ints | None) -> Any:
    """Fit a problem's columns, among which is any intercept, with statsmodels' own robust standard errors."""
    loss, rows, weights = problem.loss, np.arange(len(problem.y)), problem.weights
    if problem.frequency and weights is not None:
        rows, weights = rows.repeat(weights.astype(np.int64)), None
    if problem.event is not None:  # rows censored before any event say nothing, and would make its errors NaN
        rows = rows[problem.y[rows] >= problem.y[problem.event > 0].min()]
    endog, exog = pd.Series(problem.y[rows], name=target), pd.DataFrame(problem.X[rows], columns=columns)
    side = {role: values[rows] for role in ("event", "offset") if (values := getattr(problem, role)) is not None}
    how: dict[str, Any] = {"cov_type": "HC3" if loss.name == "squared" else "HC0", "use_t": True}
    if clusters is not None:
        how |= {"cov_type": "cluster", "cov_kwds": {"groups": clusters[rows]}}
    if loss.name == "cox":
        how = {"groups": np.arange(len(rows)) if clusters is None else clusters[rows]}
    if loss.name in ("absolute", "quantile"):
        if clusters is not None:
            warn("statsmodels cannot cluster the errors of a quantile fit, so its own assume independent rows.")
        if weights is not None:
            endog, exog, weights = endog * weights, exog.mul(weights, axis=0), None
    return _fitted(loss, False, endog, exog, how, weights, **side)


def _fitted(
    loss: Loss,
    frequency: bool,
    endog: Any,
    exog: Any,
    how: dict[str, Any],
    weights: Any = None,
    event: Any = None,
    offset: Any = None,
) -> Any:
    try:
        import statsmodels.api as sm
    except ImportError as error:
        raise InputError("statsmodels is not installed. Run: pip install statsmodels") from error
    name, counts_rows = loss.name, frequency and weights is not None
    if not exog.shape[1]:
        raise InputError("The model has no coefficient, and statsmodels needs one. Select with min_size=1.")
    if name == "squared" and not counts_rows:
        return (sm.OLS(endog, exog) if weights is None else sm.WLS(endog, exog, weights)).fit(**how)
    if name in ("squared", "logistic", "poisson"):
        family = {"squared": sm.families.Gaussian, "logistic": sm.families.Binomial, "poisson": sm.families.Poisson}
        weighting = {"freq_weights" if counts_rows else "var_weights": weights}
        return sm.GLM(endog, exog, family[name](), offset=offset, **weighting).fit(**how)
    if weights is not None:
        raise InputError(f"statsmodels takes no weights under {name} loss. Take design(rows) to a tool that does.")
    if name == "multinomial":
        labels = pd.Categorical.from_codes(endog.astype(int), list(map(str, loss.classes)))  # type: ignore[attr-defined]
        return sm.MNLogit(pd.Series(labels, endog.index, name=endog.name), exog).fit(disp=False, **how)
    if name == "cox":
        return sm.PHReg(endog, exog, status=event, offset=offset, ties="efron").fit(**how)
    return sm.QuantReg(endog, exog).fit(q=loss.quantile)  # type: ignore[attr-defined]


def _exog(run: Run, fit: Fit, rows: Any) -> pd.DataFrame:
    columns = design(run, fit, rows).rename(columns=lambda name: f"x{name}" if isinstance(name, int) else str(name))
    if run.has_intercept:
        columns.insert(0, _INTERCEPT, 1.0, allow_duplicates=True)
    return columns


@dataclass(frozen=True)
class _OnRawRows:
    """A method of a statsmodels result, for rows that are not yet encoded. Encoded ones pass as they are."""

    method: Callable[..., Any]
    run: Run
    fit: Fit
    names: list[str]

    def __call__(self, exog: Any = None, **keywords: Any) -> Any:
        if exog is None or keywords.get("transform") is False or self._is_encoded(exog):
            return self.method(exog=exog, **keywords)
        if "offset" in self.run.sources:
            keywords["offset"] = offsets_of(self.run, as_table(exog), keywords.get("offset"))
        return self.method(exog=_exog(self.run, self.fit, exog), **keywords)

    def _is_encoded(self, exog: Any) -> bool:
        return list(getattr(exog, "columns", ())) == self.names and "offset" not in self.run.sources
