"""What `split_inference` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.loss import CheckLoss
from subsetopt.core.problem import Problem
from subsetopt.core.wording import counted
from subsetopt.results.displayed import Displayed
from subsetopt.results.selection import Selection

if TYPE_CHECKING:
    import pandas as pd


@dataclass(eq=False, repr=False, kw_only=True)
class Inference(Displayed):
    """A subset chosen on some rows, and its coefficients estimated on the others.

    Attributes:
        best: The selection. Its own coefficients come from the rows that chose it.
        names: The intercept, if there is one, and the chosen encoded columns.
        held_out: The estimating rows, with one column for each name.
        rows: Their positions in the user's table.
    """

    best: Selection
    names: list[Hashable]
    estimates: Floats
    standard_errors: Floats
    freedom: float
    level: float
    held_out: Problem
    rows: Ints

    def to_frame(self) -> "pd.DataFrame":
        """Return each coefficient's estimate, standard error, interval and p-value."""
        import pandas as pd
        from scipy import stats

        estimates, errors = self.estimates, self.standard_errors
        margins = stats.t.ppf((1 + self.level) / 2, self.freedom) * errors
        with np.errstate(divide="ignore", invalid="ignore"):
            p_values = 2 * stats.t.sf(np.abs(estimates / errors), self.freedom)
        columns = {"estimate": estimates, "standard_error": errors, "low": estimates - margins}
        columns |= {"high": estimates + margins, "p_value": p_values}
        return pd.DataFrame(columns, pd.Index(self.names, name="column", tupleize_cols=False))

    def to_statsmodels(self) -> Any:
        """Fit the chosen columns to the estimating rows with statsmodels, for its tests and diagnostics."""
        import pandas as pd
        import statsmodels.api as sm

        problem = self.held_out
        X, y, weights = problem.X, problem.y, weights_of(problem)
        if problem.frequency:
            repeated = np.repeat(np.arange(len(y)), weights.astype(np.int64))
            X, y, weights = X[repeated], y[repeated], np.ones(len(repeated))
        columns = pd.DataFrame(X, columns=[str(name) for name in self.names])
        target = pd.Series(y, name=str(self.best.target or "y"))
        if not isinstance(problem.loss, CheckLoss):
            return sm.WLS(target, columns, weights).fit(cov_type="HC3", use_t=True)
        return sm.QuantReg(target * weights, columns.mul(weights, axis=0)).fit(problem.loss.quantile)

    def __repr__(self) -> str:
        return f"Inference(features={self.best.features}, estimated on {counted(len(self.rows), 'row')})"


def weights_of(problem: Problem) -> Floats:
    return np.ones(len(problem.y)) if problem.weights is None else problem.weights
