"""The chosen model as a formula, and its columns and predictions as frames."""

import keyword
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import CoxLoss
from subsetopt.core.outcome import Fit
from subsetopt.data.encoding import Factor
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Category, Number, Unknown
from subsetopt.data.lags import lags_in
from subsetopt.data.table import Table
from subsetopt.results.prediction import read_rows
from subsetopt.results.run import Run

if TYPE_CHECKING:
    import pandas as pd


def formula(run: Run, fit: Fit) -> str:
    """A target, event or offset that came as values goes by that word."""

    def source(role: str, name: Hashable = None) -> str:
        return _written(run.sources.get(role) or Number(role if name is None else name))

    encoding, is_cox = run.encoding, isinstance(run.loss, CoxLoss)
    target = source("y", run.target) if run.sources or encoding.names is encoding.columns else str(run.target or "y")
    terms = [":".join(map(_written, encoding.factors(feature))) for feature in sorted(encoding.features_of(fit.subset))]
    terms += [_written(Category(name, (), (), True)) for name in encoding.absorbed]
    terms = [*([] if run.has_intercept or is_cox else ["0"]), *terms] or ["1"]
    terms += [f"offset({source('offset')})"] if "offset" in run.sources else []
    left = f"Surv({target}, {source('event')})" if "event" in run.sources else target
    return f"{left} ~ {' + '.join(terms)}"


def _written(factor: Factor) -> str:
    if isinstance(factor, Expression):
        return factor.code
    name = f"x{factor.column}" if isinstance(factor.column, int) else str(factor.column)
    name = name if (name.isidentifier() and not keyword.iskeyword(name)) or name in lags_in(name) else f"`{name}`"
    return f"C({name})" if isinstance(factor, Category) else name


def design(run: Run, fit: Fit, rows: Any, unknown: Unknown = "raise") -> "pd.DataFrame":
    features = sorted(run.encoding.features_of(fit.subset))
    table, usable, columns = read_rows(run.encoding, features, rows, unknown)
    values = np.full((len(table), columns.shape[1]), np.nan)
    values[usable] = columns
    return _frame(values, table, run.encoding.labels(features))


def with_interval(means: Floats, ends: Sequence[Floats], table: Table) -> "pd.DataFrame":
    """The ends may come in either order, since a transform can reverse it."""
    low, high = np.sort(ends, axis=0)
    return _frame({"prediction": means, "low": low, "high": high}, table)


def _frame(values: Any, table: Table, names: list[Hashable] | None = None) -> "pd.DataFrame":
    """Return a frame with the table's index."""
    import pandas as pd

    return pd.DataFrame(values, table.row_labels, names)
