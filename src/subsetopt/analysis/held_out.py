"""Score the fits of some training rows on other rows."""

from dataclasses import replace

import numpy as np

from subsetopt.analysis.rows import Draw, Rows
from subsetopt.analysis.sampling import ranks
from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss, CoxLoss
from subsetopt.core.errors import InputError, warn
from subsetopt.core.outcome import Fit
from subsetopt.core.spread import Spread
from subsetopt.data import Design
from subsetopt.data.row_labels import read_groups
from subsetopt.data.sparse import table_with
from subsetopt.data.table import as_table


class HeldOut:
    """The held-out rows that a design can predict, and their linear predictors under some of its fits.

    An absorbed column whose levels are all new, as when it is also the groups, has no effects to carry over. They are
    estimated on these rows, and the errors are scaled up for the degrees of freedom that this takes.

    Attributes:
        response: The rows' target and weights, in the design's coding.
    """

    def __init__(self, design: Design, rows: Rows, fits: list[Fit]) -> None:
        self._problem, self._effects = design.problem, design.encoding.effects
        rows = self._predictable(rows)
        encoding, loss = design.encoding, design.problem.loss
        self.response = replace(rows.response, y=rows.response.loss.recoded(rows.target, loss), loss=loss)
        used = tuple(sorted({term for fit in fits for term in fit.subset}))
        table = table_with(rows.X, encoding.columns, [*encoding.inputs(encoding.features_of(used)), *encoding.absorbed])
        self._matrix = encoding.encode(table, encoding.features_of(used), "average")
        self._columns, self._projection = design.problem.columns_of(used), None
        if self._effects is not None:
            self._codes = self._effects.codes(table, "average")
            new = [name for name, codes in zip(self._effects.levels, self._codes, strict=True) if codes.max() < 0]
            if new:
                from subsetopt.data.projection import Projection

                codes = [ranks(read_groups(table, name, "absorb").codes) for name in new]
                self._projection = Projection(codes, self.response.weights)

    def score(self, fit: Fit) -> tuple[float, Spread | None]:
        """Return the mean loss, and the errors that prediction intervals come from, if the loss has any."""
        rows, loss, predictor = self.response, self.response.loss, self._predictor(fit)
        mean_loss = loss.held_out(rows, predictor, self._problem, fit) / float(rows.row_weights.sum())
        if isinstance(loss, ClassLoss | CoxLoss):
            return mean_loss, None
        means = loss.mean(rows.with_offset(predictor))
        return mean_loss, Spread.of(
            (rows.y - means) / loss.error_scale(means), rows.weights if rows.frequency else None
        )

    def _predictor(self, fit: Fit) -> Floats:
        """Return the linear predictor without the offset."""
        coef = np.zeros((len(self._columns), *fit.coef.shape[1:]))  # cheaper than copying the fit's own columns
        coef[self._columns.searchsorted(self._problem.columns_of(fit.subset))] = fit.coef
        predictor = np.einsum("ij,j...->i...", self._matrix, coef) + fit.intercept
        if self._effects is not None:
            predictor += self._effects.by_row(fit, self._codes)
        y, n = self.response.y, self.response.n
        if self._projection is None or n <= self._projection.rank:
            return predictor
        errors = self._projection.apply((y - predictor)[:, None])[0][:, 0]
        errors -= np.average(errors, weights=self.response.weights)
        return y - errors * np.sqrt(n / (n - self._projection.rank))

    def _predictable(self, rows: Rows) -> Rows:
        is_known = ~np.isnan(rows.response.loss.recoded(rows.target, self._problem.loss))
        if not is_known.any():
            raise InputError("The training rows have none of the classes that are held out. Use other folds.")
        if not is_known.all():
            warn("The training rows lack a class, so its held-out rows are left out.")
        for codes in () if self._effects is None else self._effects.codes(as_table(rows.X), "average"):
            if (is_known & (codes >= 0)).any():
                is_known &= codes >= 0
        return rows if is_known.all() else rows.part(Draw(np.flatnonzero(is_known)))
