"""The keywords of `average`."""

import math
import numbers
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Literal

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options, check_choice
from subsetopt.core.problem import Problem
from subsetopt.core.registry import AVERAGE_SHARES, INFORMATION, check_for_average
from subsetopt.core.weighting import MODEL_PRIORS


@dataclass(frozen=True, kw_only=True)
class AverageOptions(Options):
    """
    Attributes:
        g: The scale of Zellner's prior on the slopes. Under squared loss it is by default the number of rows.
        criterion: Weigh by exp(-value / 2) of "aic", "aicc", "bic", "ebic" or "ric" instead. Other losses use "bic".
        model_prior: "beta_binomial" makes each number of terms equally likely, and "uniform" each subset.
        method: "auto" sums if that can end in time, "exact" always tries to, and "sample" never does.
        max_error: Sampling stops early when no standard error is above this.
    """

    criterion: str | None = None  # type: ignore[assignment]
    g: float | None = None
    model_prior: Literal["beta_binomial", "uniform"] = "beta_binomial"
    max_error: float = 0.001

    def __post_init__(self) -> None:
        check_for_average(self)
        if self.criterion is not None:
            check_choice("criterion for an average", self.criterion, INFORMATION)
        check_choice("method for an average", self.method, ("auto", "exact", "sample"))
        check_choice("model_prior", self.model_prior, MODEL_PRIORS)
        for name in ("max_error",) if self.g is None else ("max_error", "g"):
            value = getattr(self, name)
            if isinstance(value, bool) or not (isinstance(value, numbers.Real) and 0 < float(value) < math.inf):
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        if self.g is not None and self.criterion is not None:
            raise InputError("g= and criterion= each give the weights. Remove one of them.")
        self.of_search()

    def of_search(self) -> Options:
        """Return the options that prepare the data and limit the sizes."""
        shared = {name: value for name, value in vars(self).items() if name in AVERAGE_SHARES}
        return Options(**shared, criterion=self.criterion or "bic")

    def check_against(self, problem: Problem) -> None:
        """Refuse what only the prepared data can show to be wrong."""
        if self.g is not None and problem.loss.name != "squared":
            raise InputError(f"g= needs squared loss, not {problem.loss.name} loss. Use criterion= instead.")
        needs = {term: set(others) - {term} for term, others in problem.rules.requires.items()}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError:
            raise InputError("Some terms in requires= need each other. Join them with together= instead.") from None
