"""What a selection can do with rows: predict them, encode them, and take them to statsmodels."""

from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss, PoissonLoss
from subsetopt.core.errors import InputError
from subsetopt.core.loss import SquaredLoss
from subsetopt.core.outcome import Answer
from subsetopt.core.spread import Spread
from subsetopt.data.factors import Unknown
from subsetopt.results import export
from subsetopt.results.extras import Extras
from subsetopt.results.prediction import check_finite, linear_predictor
from subsetopt.results.run import Run
from subsetopt.results.scales import Scale, check_request, undoing

if TYPE_CHECKING:
    import pandas as pd


class Model:
    run: Run
    answer: Answer
    extras: Extras

    @property
    def classes(self) -> list[Hashable] | None:
        """The classes of the target, if it has any. Coefficients compare each of the others with the first."""
        return list(self.run.loss.classes) if isinstance(self.run.loss, ClassLoss) else None

    @property
    def inputs(self) -> list[Hashable]:
        """The input columns that `predict` needs."""
        encoding, offset = self.run.encoding, self.run.sources.get("offset")
        inputs = encoding.needs(encoding.features_of(self.answer.fit.subset))
        return inputs + [name for name in (offset.inputs if offset else ()) if name not in inputs]

    @property
    def effects(self) -> dict[Hashable, dict[str, float]]:
        """For each absorbed column, the effect of each level. A column's effects average zero in the training rows."""
        absorbed = self.run.encoding.effects
        return {} if absorbed is None else absorbed.by_level(self.answer.fit)

    @property
    def formula(self) -> str:
        """The chosen model as a formula. An array's columns are x0, x1 and so on."""
        return export.formula(self.run, self.answer.fit)

    def predict(
        self,
        rows: Any,
        unknown: Unknown = "raise",
        *,
        scale: Scale = "response",
        interval: float | None = None,
        offset: Any = None,
    ) -> Any:
        """Predict the target. A frame needs only `inputs`, in any order; an array needs all the training columns.

        Logistic loss gives the probability of the last of `classes`, and multinomial loss a column for each. Poisson
        loss gives the expected count, and Cox loss the log relative hazard.

        Args:
            rows: The rows to predict.
            unknown: A level that training never saw is refused, unless "average" gives it the average effect.
            scale: "link" gives the linear predictor. "original" undoes the transform of a formula's target.
            interval: A share such as 0.9, for a frame of `prediction`, `low` and `high` in place of an array.
            offset: A number, a value for each row, or a column's name. By default it is read as it was in training.
        """
        loss = self.run.loss
        check_request(loss, scale, interval)
        limits = () if interval is None else self._held_out_errors().interval(interval)
        predictor, table = linear_predictor(self.run, self.answer.fit, rows, unknown, offset)
        usable = ~np.isnan(predictor if predictor.ndim == 1 else predictor[:, 0])
        with np.errstate(over="ignore", invalid="ignore"):
            means = predictor if scale == "link" else loss.mean(predictor)
            ends = [means + limit * loss.error_scale(means) for limit in limits]
            if undo := undoing(self.run, scale):
                means, ends = self._smeared(undo, means), list(map(undo, ends))
        for values in (means, *ends):
            check_finite(values, table, usable)
        if isinstance(loss, PoissonLoss):
            ends = [np.maximum(end, 0.0) for end in ends]
        return export.with_interval(means, ends, table) if ends else means

    def survival(self, rows: Any, times: Any, unknown: Unknown = "raise", *, offset: Any = None) -> Floats:
        """Under Cox loss, return the probability that each row has no event by each time, with a column for each."""
        if self.extras.hazard is None:
            raise InputError(f"Survival curves need Cox loss, and this model has {self.run.loss.name} loss.")
        times = np.atleast_1d(times)
        if times.ndim > 1 or times.dtype.kind not in "fiu" or np.isnan(times).any():
            raise InputError("times= takes a number or a list of numbers, in the units of the target.")
        steps, log_hazards = self.extras.hazard
        predictor, _ = linear_predictor(self.run, self.answer.fit, rows, unknown, offset)
        with np.errstate(over="ignore"):
            hazards = np.exp(predictor[:, None] + np.append(-np.inf, log_hazards)[steps.searchsorted(times, "right")])
        return np.exp(-hazards)

    def design(self, rows: Any, unknown: Unknown = "raise") -> "pd.DataFrame":
        """Return the rows as the model sees them, with a column for each of `coefficients`."""
        return export.design(self.run, self.answer.fit, rows, unknown)

    def to_statsmodels(
        self, rows: Any, y: Any = None, *, weights: Any = None, event: Any = None, offset: Any = None
    ) -> Any:
        """Fit the chosen model to these rows in statsmodels. The result's `predict` takes raw rows.

        The other arguments are needed only if the search got them as values. On the rows that chose the model, the
        result's p-values are too small and its intervals too narrow: `split_inference` gives ones that hold.
        """
        from subsetopt.results.to_statsmodels import refit

        given = {"y": y, "weights": weights, "event": event, "offset": offset}
        return refit(self.run, self.answer.fit, rows, given)

    def _held_out_errors(self) -> Spread:
        if self.extras.errors is None:
            raise InputError(
                "Intervals come from held-out errors, and this model has none. Use the `best` of `validate` or "
                "`cross_validate`, or on the command line select it with --validate 10."
            )
        return self.extras.errors

    def _smeared(self, undo: Callable[[Floats], Floats], means: Floats) -> Floats:
        """Quantiles survive a transform. A mean does not, so it is taken over the residuals, as in Duan's smearing."""
        residuals = self.extras.residuals
        if residuals is None and isinstance(self.run.loss, SquaredLoss):
            raise InputError(
                'scale="original" needs the residuals, which a table that is read in batches does not keep. '
                "Fit the chosen terms again on a sample that fits in memory."
            )
        shifts = np.zeros(1) if residuals is None else residuals.values
        return np.asarray(sum(undo(means + shift) for shift in shifts)) / len(shifts)
