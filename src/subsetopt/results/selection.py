"""What `select` returns."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.errors import warn
from subsetopt.core.jsonable import jsonable
from subsetopt.core.options import Options
from subsetopt.core.outcome import Answer, Moment, Outcome, Status, Window
from subsetopt.data import Design
from subsetopt.data.factors import Category
from subsetopt.results import saving
from subsetopt.results.displayed import INTERCEPT, Displayed
from subsetopt.results.extras import Extras, extras_of
from subsetopt.results.model import Model
from subsetopt.results.run import Ranked, Run
from subsetopt.results.settings import settings_of
from subsetopt.results.statistics import importance_of, statistics_of

if TYPE_CHECKING:
    import pandas as pd

_ANSWER_FIELDS = ("features", "size", "loss_value", "objective", "bound", "gap", "status", "weight")
_FIT_FIELDS = ("support", "coef", "intercept", "coefficients", "mrmr_score", "greedy_score")
RUN_FIELDS = ("target", "classes", "criterion", "ridge", "n_rows", "nodes", "seconds", "notes")


@dataclass(eq=False, repr=False)
class Selection(Model, Displayed):
    """A subset of columns, its fit, and what is proven about it.

    Attributes:
        runners_up: Ranks 2 to `n_best`, or the rest of the window that `within` asked for.
        mrmr_score: The score of a subset that `mrmr` chose.
        settings: The options that differed from their defaults, as text, if they are known.
        extras: What some kinds of prediction need beyond the coefficients.
    """

    run: Run
    answer: Answer
    runners_up: list["Selection"] = field(default_factory=list)
    mrmr_score: float | None = None
    settings: dict[str, str] | None = None
    extras: Extras = field(default_factory=Extras)

    @classmethod
    def from_search(cls, design: Design, outcome: Outcome, options: Options) -> "Selection":
        return cls.from_ranking(design, Run.from_search(design, outcome), outcome.rankings[0], settings_of(options))

    @classmethod
    def from_ranking(cls, design: Design, run: Run, ranking: Sequence[Answer], settings: dict[str, str]) -> "Selection":
        best, *others = [cls(run, answer, extras=extras_of(design, answer.fit)) for answer in ranking]
        best.runners_up, best.settings = others, settings
        return best

    @property
    def features(self) -> list[Hashable]:
        """The chosen columns or formula terms, in input order: names for a frame, positions for an array."""
        names = self.run.encoding.names
        return [names[feature] for feature in sorted(self._chosen)]

    @cached_property
    def support(self) -> Flags:
        """For each input column but the target, whether the model uses it."""
        encoding = self.run.encoding
        if encoding.names is not encoding.columns:
            lags = {} if encoding.lags is None else encoding.lags.sources
            inputs = {lags[name][0] if name in lags else name for name in encoding.inputs(self._chosen)}
            return np.array([column in inputs for column in encoding.columns if column not in lags], bool)
        support = np.zeros(len(encoding.columns), bool)
        support[self._chosen] = True
        return support

    @cached_property
    def coef(self) -> Floats:
        """A coefficient for every encoded column, in the data's units; zero where the column is not chosen.

        Under multinomial loss, each has a row, with an entry for each of `classes` but the first.
        """
        encoding = self.run.encoding
        coef = np.zeros((encoding.offsets[-1], *self.answer.fit.coef.shape[1:]))
        coef[encoding.places(self._chosen)] = self.answer.fit.coef
        return coef

    @property
    def coef_names(self) -> list[Hashable]:
        """The name of each entry of `coef`."""
        return self.run.encoding.labels(range(len(self.run.encoding.names)))

    @property
    def coefficients(self) -> dict[Hashable, Any]:
        """The coefficients of the chosen encoded columns, by name."""
        encoding, features = self.run.encoding, sorted(self._chosen)
        return dict(zip(encoding.labels(features), self.coef[encoding.places(features)].tolist(), strict=True))

    @property
    def categorical_inputs(self) -> list[Hashable]:
        """The inputs whose values are levels, not amounts."""
        factors = [factor for feature in self._chosen for factor in self.run.encoding.factors(feature)]
        columns = {factor.column for factor in factors if isinstance(factor, Category)}
        columns.update(self.run.encoding.absorbed)
        return [column for column in self.inputs if column in columns]

    @property
    def intercept(self) -> Any:
        """A number, or under multinomial loss an array like a row of `coef`."""
        intercept = self.answer.fit.intercept
        return intercept if np.ndim(intercept) else float(intercept)

    @property
    def size(self) -> int:
        """The rank of the chosen columns, without the intercept."""
        return int(self.answer.fit.size)

    @property
    def loss_value(self) -> float:
        """The weighted sum of squared errors, absolute errors or check losses, or the deviance."""
        return float(self.answer.fit.loss)

    @property
    def statistics(self) -> dict[str, float]:
        """How well the model fits the training rows: R², the typical error, AIC, BIC, or what suits the loss."""
        if self.run.measures is None:
            warn("This model was saved without statistics, so some of them are NaN. Fit it again to get them.")
        return statistics_of(self.run, self.answer)

    @property
    def importance(self) -> dict[Hashable, float]:
        """For each chosen term, greatest first, the share by which the loss rises when the rest are refitted alone."""
        if self.measured_importance is None:
            warn(f"Importance was not measured for this subset. select(size={self.size}) measures it, if time allows.")
        return dict(self.measured_importance or dict.fromkeys(self.features, np.nan))

    @cached_property
    def measured_importance(self) -> dict[Hashable, float] | None:
        """The same, or None if it was not measured."""
        return importance_of(self.run, self.answer)

    @property
    def criterion(self) -> str:
        """The name of what `objective` measures: "loss" at a fixed size and on a path."""
        return self.run.criterion

    @property
    def objective(self) -> float:
        return float(self.answer.objective)

    @property
    def bound(self) -> float:
        """No allowed subset has an objective below this."""
        return float(self.answer.bound)

    @property
    def gap(self) -> float:
        """The largest fraction by which the loss of an unexplored subset might undercut what it needs to win."""
        return float(self.answer.gap)

    @property
    def status(self) -> Status:
        """Whether the subset is proven "optimal", or else why not: "time_limit", "interrupted" or "heuristic"."""
        return self.answer.status

    @property
    def window(self) -> Window | None:
        """With `within`, whether this and its runners-up are all the subsets that near the best."""
        return self.run.window

    @property
    def weight(self) -> float | None:
        """With `within` and an information criterion, this subset's share of exp(-objective / 2) in the window."""
        return self.answer.weight

    @property
    def ridge(self) -> float:
        """The ridge, whose penalty is part of `loss_value`, or 0."""
        return self.run.ridge

    @property
    def greedy_score(self) -> float | None:
        """After `mrmr`, the score that greedy selection reaches."""
        return self.run.greedy_score

    @property
    def target(self) -> Hashable:
        """The name of the target, or None if it had none."""
        return self.run.target

    @property
    def n_rows(self) -> int:
        """The number of rows that were fitted."""
        return self.run.n_rows

    @property
    def nodes(self) -> int:
        return self.run.nodes

    @property
    def seconds(self) -> float:
        return self.run.seconds

    @property
    def history(self) -> tuple[Moment, ...]:
        """The best objective and the bound as the search went on."""
        return self.run.history

    @property
    def notes(self) -> list[str]:
        """What the user should know about the data, in sentences."""
        return list(self.run.notes)

    @property
    def _chosen(self) -> list[int]:
        return self.run.encoding.features_of(self.answer.fit.subset)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as JSON can hold them, with None for numbers that are not finite."""
        runners_up = [other._fields(*_ANSWER_FIELDS, "intercept", "coefficients") for other in self.runners_up]
        measured = jsonable(
            {"statistics": statistics_of(self.run, self.answer), "importance": self.measured_importance}
        )
        ranking = {"runners_up": runners_up, "window": self.window and self.window._asdict()}
        return {**self._fields(*_ANSWER_FIELDS, *_FIT_FIELDS, *RUN_FIELDS), **measured, **ranking}

    def to_frame(self) -> "pd.DataFrame":
        """Return a row for each encoded column of the model: its feature, its name and its coefficient.

        Under multinomial loss there is one for each class but the first.
        """
        import pandas as pd

        encoding = self.run.encoding
        rows = [
            (encoding.names[feature], label, self.coef[place])
            for feature in sorted(self._chosen)
            for label, place in zip(encoding.labels([feature]), encoding.places([feature]), strict=True)
        ]
        intercept = [(INTERCEPT, INTERCEPT, self.intercept)] if self.run.has_intercept else []
        frame = pd.DataFrame([*intercept, *rows], columns=["feature", "column", "coefficient"])
        if self.coef.ndim == 1:
            return frame
        frame.insert(2, "class", [(self.classes or [])[1:]] * len(frame))
        return frame.explode(["class", "coefficient"], ignore_index=True).astype({"coefficient": float})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the result to a JSON file that `load` reads."""
        ranking = [Ranked(each.answer, each.mrmr_score, each.extras) for each in (self, *self.runners_up)]
        saving.save(self.run, ranking, path)

    def _fields(self, *names: str) -> dict[str, Any]:
        return jsonable({name: getattr(self, name) for name in names})

    def __repr__(self) -> str:
        return f"Selection(features={self.features}, {self.criterion}={self.objective:.7g}, status={self.status!r})"
