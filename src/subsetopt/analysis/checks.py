"""Repeat a way of choosing on folds or on samples, to see how well it predicts and how much it varies."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from subsetopt.analysis.clusters import clusters_among
from subsetopt.analysis.folds import Folds
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.sampling import Units
from subsetopt.analysis.scheduling import Batch, run_trials
from subsetopt.analysis.trial import Choice, Chooser
from subsetopt.core.errors import UnprovenWarning, warn
from subsetopt.core.options import Options
from subsetopt.core.spread import Spread
from subsetopt.data import Design
from subsetopt.results.resampling import Stability, Validation
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock

Result = TypeVar("Result")

_TALL = 1.5  # rows for each column, under which the classical criteria run towards a perfect fit


@dataclass(frozen=True)
class Checks:
    """
    Attributes:
        best: What all the rows chose.
        choose: How they chose it, if not by one search with the options.
    """

    design: Design
    rows: Rows
    options: Options
    best: Selection
    choose: Chooser | None = None

    def validation(self, folds: Folds, clock: Clock) -> Validation:
        noun = "fold" if self.choose is None else "outer fold"
        choices, fields = self._repeat(self.rows, Batch(folds.splits, len(folds.splits), noun), clock, folds.scheme)
        attach_errors(self.best, choices)
        losses, training_losses = np.array([(each.held_out_loss, each.training_loss) for each in choices]).T
        return Validation(**fields, losses=losses, training_losses=training_losses)

    def stability(self, samples: int, clock: Clock, sampling: str = "half") -> Stability:
        rng, units, rows = np.random.default_rng(self.options.random_state), Units.of(self.rows), self.rows
        draws = ((units.halves(rng)[0] if sampling == "half" else units.bootstrap(rng), None) for _ in range(samples))
        scheme = f"Each sample draws {units.describe()}."
        if sampling == "half" and self._would_overfit_a_half():
            rows = replace(rows, options=replace(rows.options, max_size=max(self.best.size, 1)))
            scheme += (
                f" Half the rows are too few for this criterion to judge {self.design.problem.n_columns:,} columns, "
                f"so no sample may choose a size above {rows.options.max_size}."
            )
        return Stability(**self._repeat(rows, Batch(draws, samples, f"{sampling} sample"), clock, scheme)[1])

    @staticmethod
    def after(last: Any, check: Callable[..., Result], *arguments: Any) -> Result | None:
        """Run a further check, unless Ctrl-C comes first. That must not cost the results so far."""
        try:
            if last.status != "interrupted":
                return check(*arguments)
        except KeyboardInterrupt:
            pass
        warn(f"The search was interrupted, so the result has no {check.__name__}.", UnprovenWarning)
        return None

    def _would_overfit_a_half(self) -> bool:
        """Of the criteria, only "ric" holds on wide data. A limit that the user set stays."""
        options, problem = self.options, self.design.problem
        is_open = self.choose is None and options.criterion != "ric" and options.size is options.max_size is None
        return is_open and problem.n / 2 - min(problem.absorbed, problem.n / 4) < _TALL * problem.n_columns

    def _repeat(self, rows: Rows, batch: Batch, clock: Clock, scheme: str) -> tuple[list[Choice], dict[str, Any]]:
        """Return each trial's choice, and the fields of a `Stability`."""
        encoding = self.design.encoding
        trials = run_trials(rows, batch._replace(choose=self.choose), self.options, clock, self.design.notes)
        choices = [trial.choices[0] for trial in trials.finished]
        counts: Counter[Hashable] = Counter({encoding.names[feature]: 0 for feature in sorted(encoding.order)})
        counts.update(name for choice in choices for name in choice.features)
        return choices, {
            "best": self.best,
            "subsets": [choice.features for choice in choices],
            "frequencies": {name: count / len(choices) for name, count in counts.most_common()},
            "clusters": clusters_among(self.design, [choice.features for choice in choices]),
            "unit": batch.noun,
            "status": trials.status,
            "notes": trials.notes,
            "scheme": scheme + ("" if self.choose is None else " Each chose its own size by cross-validation."),
        }


def attach_errors(best: Selection, choices: list[Choice]) -> None:
    """Give the selection the held-out errors from which its prediction intervals come."""
    if parts := [choice.errors for choice in choices if choice.errors is not None]:
        best.extras = best.extras._replace(errors=Spread.pooled(parts))
