"""What `average` returns."""

import os
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import Deviance
from subsetopt.core.errors import InputError, gathered
from subsetopt.core.jsonable import jsonable
from subsetopt.data.factors import Unknown
from subsetopt.data.table import Table
from subsetopt.results import export, saving
from subsetopt.results.clusters import Cluster, named_clusters
from subsetopt.results.displayed import Displayed
from subsetopt.results.prediction import check_finite, offsets_of, read_rows
from subsetopt.results.run import Ranked
from subsetopt.results.scales import Scale, check_request, undoing
from subsetopt.results.selection import Selection
from subsetopt.results.uncertainty import Models, Uncertainty

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 1000
_WIDEST = 0.99  # of the intervals, since the draws are too few for thinner tails
_FIELDS = ("status", "error", "inclusion", "coefficients", "spread", "positive", "intercept", "classes", "notes")


@dataclass(eq=False, repr=False)
class Average(Displayed):
    """An average of regressions over all allowed subsets, each by its weight.

    Attributes:
        best: The heaviest subset, with its own fit. Its objective is minus twice the logarithm of its weight.
        mean: The averaged coefficients, as one model on every term that has any.
    """

    best: Selection
    mean: Selection
    uncertainty: Uncertainty

    @property
    def status(self) -> str:
        """It is "exact" if each probability in `inclusion` is proven to within 0.001, and otherwise "sampled"."""
        return self.uncertainty.status

    @property
    def error(self) -> float:
        """If exact, the most by which a probability can be off. If sampled, the largest standard error."""
        return self.uncertainty.error

    @property
    def inclusion(self) -> dict[Hashable, float]:
        """The probability that each candidate is in the model, highest first."""
        encoding, shares = self.best.run.encoding, self.uncertainty.inclusion
        terms = np.argsort(-shares, kind="stable").tolist()
        return {encoding.names[f]: float(shares[term]) for term in terms for f in encoding.features_of((term,))}

    @property
    def clusters(self) -> list[Cluster]:
        """The groups of near-interchangeable terms, each with the chance that at least one is in, highest first."""
        return named_clusters(self.best.run.encoding, self.uncertainty.clusters)

    @property
    def coefficients(self) -> dict[Hashable, Any]:
        """The mean coefficient of each candidate's encoded columns, where a subset that lacks one counts as zero."""
        return self._by_column(self.mean.answer.fit.coef)

    @property
    def spread(self) -> dict[Hashable, Any]:
        """Each coefficient's standard deviation, within the subsets and between them."""
        return self._by_column(self.uncertainty.spread)

    @property
    def positive(self) -> dict[Hashable, Any]:
        """Each coefficient's chance of being positive, given that its term is in. NaN if it is hardly ever in."""
        return self._by_column(self.uncertainty.positive, absent=np.nan)

    @property
    def intercept(self) -> Any:
        return self.mean.intercept

    @property
    def classes(self) -> list[Hashable] | None:
        return self.best.classes

    @property
    def inputs(self) -> list[Hashable]:
        """The input columns that `predict` needs."""
        return self.mean.inputs

    @property
    def categorical_inputs(self) -> list[Hashable]:
        return self.mean.categorical_inputs

    @property
    def notes(self) -> list[str]:
        return self.best.notes

    def predict(
        self,
        rows: Any,
        unknown: Unknown = "raise",
        *,
        scale: Scale = "response",
        interval: float | None = None,
        offset: Any = None,
    ) -> Any:
        """Return the weighted mean of the subsets' predictions. The arguments are those of `Selection.predict`.

        An interval is for a new row's target. It allows for the noise, the coefficients and the choice of subset.
        """
        run = self.mean.run
        check_request(run.loss, scale, interval)
        if interval is not None and interval > _WIDEST:
            raise InputError(f"An average gives intervals of up to {_WIDEST}, not interval={interval!r}.")
        means = self.mean.predict(rows, unknown, scale=scale, offset=offset)
        members, draws = self.uncertainty.members, self.uncertainty.draws
        if members is not None and scale == "response":
            means, _ = self._over(members, partial(self._mean_response, members.weights), rows, unknown, offset)
        if interval is None:
            return means
        assert draws is not None, "every loss that has intervals has draws"
        limits, table = self._over(draws, partial(self._quantiles, interval), rows, unknown, offset)
        undo = undoing(run, scale)
        with np.errstate(over="ignore"):
            ends = [undo(end) if undo else end for end in limits.T]
        for values in ends:
            check_finite(values, table, ~np.isnan(means))
        return export.with_interval(means, ends, table)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each encoded column, the likeliest first. Under multinomial loss each class has one."""
        import pandas as pd

        encoding, inclusion = self.best.run.encoding, self.inclusion
        tables = self.coefficients, self.spread, self.positive
        feature_of = {encoding.names[feature]: feature for feature in encoding.order}
        rows = [
            (name, label, share, *(table[label] for table in tables))
            for name, share in inclusion.items()
            for label in encoding.labels([feature_of[name]])
        ]
        frame = pd.DataFrame(rows, columns=["feature", "column", "inclusion", "coefficient", "spread", "positive"])
        if self.mean.answer.fit.coef.ndim > 1 and self.classes:
            frame.insert(2, "class", [self.classes[1:]] * len(frame))
            figures = ["coefficient", "spread", "positive"]
            frame = frame.explode(["class", *figures], ignore_index=True).astype(dict.fromkeys(figures, float))
        return frame

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON can hold them, with those of the heaviest subset under "best"."""
        fields = {name: getattr(self, name) for name in _FIELDS}
        return {
            **jsonable(fields | {"clusters": [each._asdict() for each in self.clusters]}),
            "best": self.best.to_dict(),
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a JSON file that `load` reads."""
        ranking = [Ranked(each.answer, each.mrmr_score, each.extras) for each in (self.best, self.mean)]
        saving.save(self.best.run, ranking, path, self.uncertainty)

    def _mean_response(self, weights: Floats, predictors: Floats) -> Floats:
        each = self.mean.run.loss.mean(predictors.reshape(-1, *self.mean.answer.fit.coef.shape[1:]))
        return np.tensordot(weights, each.reshape(*predictors.shape[:2], *each.shape[1:]), (0, 1))

    def _quantiles(self, level: float, predictors: Floats) -> Floats:
        """Return the ends of each row's interval. A draw holds a new row's noise, but for that of a count."""
        loss, tails = self.mean.run.loss, ((1 - level) / 2, (1 + level) / 2)
        if not isinstance(loss, Deviance):
            return np.quantile(predictors[..., 0], tails, axis=1, method="hazen").T
        counts = np.random.default_rng(0).poisson(np.minimum(loss.mean(predictors[..., 0]), 1e18))
        return np.quantile(counts, tails, axis=1, method="inverted_cdf").T

    def _over(
        self, models: Models, summarise: Callable[[Floats], Floats], rows: Any, unknown: Unknown, offset: Any
    ) -> tuple[Floats, Table]:
        """Summarise the models' predictors for each row. A row with missing values gets NaN."""
        run, subset = self.mean.run, self.mean.answer.fit.subset
        with gathered():  # the mean's own prediction has warned of these rows
            table, usable, X = read_rows(run.encoding, run.encoding.features_of(subset), rows, unknown)
            offsets = (offsets_of(run, table, offset) if "offset" in run.sources else np.zeros(len(table)))[usable]
        known = np.flatnonzero(~np.isnan(offsets))
        parts = np.array_split(known, 1 + len(X) // _ROWS_AT_ONCE)
        found = np.concatenate([summarise(models.predictors(X[part]) + offsets[part, None, None]) for part in parts])
        values = np.full((len(table), *found.shape[1:]), np.nan)
        values[np.flatnonzero(usable)[known]] = found
        return values, table

    def _by_column(self, values: Floats, absent: float = 0.0) -> dict[Hashable, Any]:
        encoding = self.best.run.encoding
        every, features = np.full((encoding.offsets[-1], *values.shape[1:]), absent), sorted(encoding.order)
        every[encoding.places(encoding.features_of(self.mean.answer.fit.subset))] = values
        return dict(zip(encoding.labels(features), every[encoding.places(features)].tolist(), strict=True))

    def __repr__(self) -> str:
        likely = [name for name, share in self.inclusion.items() if share > 0.5]
        return f"Average(more likely in than out: {likely}, status={self.status!r}, error={self.error:.2g})"
