"""What `split_inference` returns."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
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
        columns: The intercept, if there is one, and the chosen encoded columns.
        held_out: The estimating rows, with those columns.
        rows: Their positions in the user's table.
        clusters: The group or block of time of each, if the standard errors are clustered.
        scheme: How the rows were split and what the intervals assume, in words.
    """

    best: Selection
    columns: list[Hashable]
    estimates: Floats
    standard_errors: Floats
    freedom: float
    level: float
    held_out: Problem
    rows: Ints
    clusters: Ints | None = None
    scheme: str = ""

    @property
    def names(self) -> list[Hashable]:
        """That of each estimate. Under multinomial loss, a column has one for each class but the first."""
        return self.held_out.loss.coefficient_names(self.columns)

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
        from subsetopt.results.to_statsmodels import with_sandwich

        return with_sandwich(self.held_out, list(map(str, self.columns)), str(self.best.target or "y"), self.clusters)

    def __repr__(self) -> str:
        return f"Inference(features={self.best.features}, estimated on {counted(len(self.rows), 'row')})"
