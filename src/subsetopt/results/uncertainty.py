"""What an average knows beyond its mean coefficients, by position, and the form in which that is saved."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.deviance import ClassLoss, CoxLoss, Deviance
from subsetopt.core.loss import Loss
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset


class Models(NamedTuple):
    """Many sparse linear predictors. Model i has the entries from `starts[i]` up to `starts[i + 1]`.

    Attributes:
        columns: Positions among the columns of the mean fit.
        coefficients: A row for each entry, with a value for each of the loss's predictors.
        intercepts: The same for each model.
    """

    starts: Ints
    columns: Ints
    coefficients: Floats
    intercepts: Floats
    weights: Floats

    def predictors(self, X: Floats) -> Floats:
        """Return an array by row, model and predictor."""
        from scipy.sparse import csr_array  # slow to import

        shape = len(self.weights), X.shape[1]
        parts = [(csr_array((values, self.columns, self.starts), shape) @ X.T).T for values in self.coefficients.T]
        return np.stack(parts, axis=-1) + self.intercepts

    @classmethod
    def read(cls, record: Sequence[Any], columns: int, width: int) -> Self:
        starts, places = (np.array(part, np.int64) for part in record[:2])
        coefficients, intercepts = (np.array(part, np.float64).reshape(-1, width) for part in record[2:4])
        weights = _shares(record[4], (len(intercepts),))
        is_whole = starts.shape == (len(weights) + 1,) and places.shape == (len(coefficients),) == (starts[-1],)
        is_sound = (
            is_whole and starts[0] == 0 and (np.diff(starts) >= 0).all() and np.isin(places, range(columns)).all()
        )
        if not (is_sound and np.isfinite(coefficients).all() and np.isfinite(intercepts).all() and weights.sum()):
            raise ValueError("the list of averaged models is wrong")
        return cls(starts, places, coefficients, intercepts, weights)


class Uncertainty(NamedTuple):
    """
    Attributes:
        weighting: What gave the weights, such as "g = 100" or "bic".
        inclusion: By term.
        spread: By column of the mean fit, as is `positive`.
        members: The subsets' own fits, where the mean of their predictions is not that of the mean fit.
        draws: Equally likely coefficients. Unless the target is a count, each intercept holds a new row's noise too.
    """

    status: Literal["exact", "sampled"]
    error: float
    weighting: str
    model_prior: str
    inclusion: Floats
    clusters: list[tuple[Subset, float]]
    spread: Floats
    positive: Floats
    members: Models | None
    draws: Models | None

    @classmethod
    def read(cls, record: dict[str, Any], mean: Fit, n_terms: int, loss: Loss) -> Self:
        clusters = [(tuple(map(range(n_terms).index, terms)), float(_shares(p, ()))) for terms, p in record["clusters"]]
        spread = np.array(record["spread"], np.float64).reshape(mean.coef.shape)
        if record["status"] not in ("exact", "sampled"):
            raise ValueError("the status of the average is wrong")
        members, draws = (
            record[name] and Models.read(record[name], len(spread), loss.width) for name in ("members", "draws")
        )
        if bool(members) != isinstance(loss, Deviance) or bool(draws) == isinstance(loss, ClassLoss | CoxLoss):
            raise ValueError("the averaged models do not suit the loss")
        return cls(
            record["status"],
            float(_shares(record["error"], ())),
            str(record["weighting"]),
            str(record["model_prior"]),
            _shares(record["inclusion"], (n_terms,)),
            clusters,
            spread,
            _shares(record["positive"], spread.shape),
            members or None,
            draws or None,
        )


def _shares(record: Any, shape: tuple[int, ...]) -> Floats:
    shares = np.array(record, np.float64).reshape(shape)
    if not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError("a probability is wrong")
    return shares
