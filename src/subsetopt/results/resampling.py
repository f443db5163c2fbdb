"""What `cross_validate`, `validate` and `stability` return."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.jsonable import jsonable
from subsetopt.core.outcome import Status
from subsetopt.results.clusters import Cluster
from subsetopt.results.displayed import Displayed
from subsetopt.results.path import Path
from subsetopt.results.selection import Selection

if TYPE_CHECKING:
    import pandas as pd


def standard_error(losses: Floats) -> float:
    """Return the usual standard error of a mean over folds. One fold has none."""
    return float(losses.std(ddof=1) / math.sqrt(len(losses))) if len(losses) > 1 else math.nan


def _threshold(losses: dict[int, Floats], rule: str) -> float:
    means = {size: float(each.mean()) for size, each in losses.items()}
    least = min(means, key=means.__getitem__)
    error = standard_error(losses[least]) if rule == "one_se" else 0.0
    rounding = 1e-20 * max(means.values())  # perfect fits differ by rounding alone
    return means[least] * (1 + 1e-9) + rounding + float(np.nan_to_num(error))


def size_by_rule(losses: dict[int, Floats], rule: str) -> int:
    threshold = _threshold(losses, rule)
    return min(size for size, each in losses.items() if each.mean() <= threshold)


@dataclass(eq=False, repr=False, kw_only=True)
class CrossValidation(Displayed):
    """The held-out loss of each size.

    Attributes:
        path: The path on all the rows.
        losses: For each size, the mean loss of a held-out row in each fold.
        status: "optimal" if every fold, and the path on all the rows, finished with a proof.
        scheme: How the folds were made, in words.
        grid: Under a grid of ridges, the `losses` at each. `path` and `losses` are then those of the chosen ridge.
        chosen_size: The size that was chosen along with that ridge.
        validation: With `validate=`, how well this whole way of choosing predicts.
        stability: With `stability=`, how it varies over half samples.
    """

    path: Path
    losses: dict[int, Floats]
    rule: str
    status: Status
    notes: list[str]
    scheme: str = ""
    grid: dict[float, dict[int, Floats]] = field(default_factory=dict)
    chosen_size: int | None = None
    validation: "Validation | None" = None
    stability: "Stability | None" = None

    @property
    def means(self) -> dict[int, float]:
        return {size: float(losses.mean()) for size, losses in self.losses.items()}

    @property
    def standard_errors(self) -> dict[int, float]:
        return {size: standard_error(losses) for size, losses in self.losses.items()}

    @property
    def threshold(self) -> float:
        """The mean loss that a size must not exceed under the rule."""
        return _threshold(self.losses, self.rule)

    @property
    def size(self) -> int:
        """The size that the rule chooses."""
        return size_by_rule(self.losses, self.rule) if self.chosen_size is None else self.chosen_size

    @property
    def ridge(self) -> float:
        """The ridge that was chosen or given, or 0."""
        return next(iter(self.path.values())).ridge

    @property
    def best(self) -> Selection:
        """The subset of the chosen size, selected and fitted on all the rows. It is "optimal" only if `status` is."""
        return self.path.chosen(self.size, self.status)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each size."""
        return self.path.to_frame().assign(cv_loss=self.means, cv_standard_error=self.standard_errors)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `best`, and the rest under "cv"."""
        errors = self.standard_errors
        sizes = [
            {"size": k, "features": self.path[k].features, "loss": mean, "standard_error": errors[k]}
            | {"fold_losses": self.losses[k]}
            for k, mean in self.means.items()
        ]
        details = {"rule": self.rule, "status": self.status, "notes": self.notes, "scheme": self.scheme, "sizes": sizes}
        means = [(ridge, size, each.mean()) for ridge, losses in self.grid.items() for size, each in losses.items()]
        grid = [{"ridge": ridge, "size": size, "loss": mean} for ridge, size, mean in means]
        details |= {"grid": grid} if grid else {}
        return {**self.best.to_dict(), "cv": jsonable(details), **_records(self.validation, self.stability)}

    def __repr__(self) -> str:
        ridge = f"ridge={self.ridge:g}, " if self.grid else ""
        return f"CrossValidation({ridge}size={self.size}, features={self.best.features}, status={self.status!r})"


@dataclass(eq=False, repr=False, kw_only=True)
class Stability(Displayed):
    """How the choice varies with the rows.

    Attributes:
        best: The selection on all the rows.
        subsets: The features that each sample chose.
        frequencies: The share of those subsets that hold each candidate, highest first.
        clusters: The groups of near-interchangeable terms, each with the share of subsets that hold at least one.
        unit: What one sample is called.
        status: "optimal" if every sample finished with a proof.
        scheme: How the samples were drawn, in words.
    """

    best: Selection
    subsets: list[list[Hashable]]
    frequencies: dict[Hashable, float]
    clusters: list[Cluster]
    unit: str
    status: Status
    notes: list[str]
    scheme: str = ""

    @property
    def agreement(self) -> float:
        """The share of the samples that chose exactly `best`."""
        return self.subsets.count(self.best.features) / len(self.subsets)

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each candidate: how often it was chosen, and whether `best` holds it."""
        import pandas as pd

        chosen = set(self.best.features)
        rows = [(name, share, name in chosen) for name, share in self.frequencies.items()]
        return pd.DataFrame(rows, columns=["feature", "frequency", "in_best"]).set_index("feature")

    def to_dict(self) -> dict[str, Any]:
        """Return the fields of `best`, and the rest under "stability" or "validation"."""
        return {**self.best.to_dict(), **_records(self, getattr(self, "stability", None))}

    def _figures(self) -> dict[str, float]:
        return {"agreement": self.agreement}

    def __repr__(self) -> str:
        figures = "".join(f"{name}={value:.4g}, " for name, value in self._figures().items())
        return f"{type(self).__name__}({figures}features={self.best.features}, status={self.status!r})"


@dataclass(eq=False, repr=False, kw_only=True)
class Validation(Stability):
    """How well a way of selecting predicts, and how its choice varies between the folds.

    Attributes:
        losses: The mean loss of a held-out row in each fold.
        training_losses: The same for the rows that the fold was fitted on.
        stability: With `stability=`, how the choice varies over half samples.
    """

    losses: Floats
    training_losses: Floats
    stability: Stability | None = None

    @property
    def loss(self) -> float:
        """The mean of `losses`."""
        return float(self.losses.mean())

    @property
    def standard_error(self) -> float:
        return standard_error(self.losses)

    def _figures(self) -> dict[str, float]:
        return {"loss": self.loss, "standard_error": self.standard_error, **super()._figures()}


def _records(*checks: Stability | None) -> dict[str, Any]:
    records = {}
    for check in filter(None, checks):
        fields = {name: value for name, value in vars(check).items() if name not in ("best", "stability")}
        fields["clusters"] = [cluster._asdict() for cluster in check.clusters]
        records[type(check).__name__.lower()] = jsonable(fields | check._figures())
    return records
