"""The keyword options of `mrmr`."""

import math
import numbers
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options, check_choice
from subsetopt.core.registry import check_for_mrmr

MEASURES = ("pearson", "spearman", "mutual_information")
METHODS = ("auto", "exact", "tabu", "stepwise", "mip")
MAX_SLACKS = 1000


@dataclass(frozen=True, kw_only=True)
class MrmrOptions(Options):
    """The options of `select`, without those that choose a size, and these.

    Attributes:
        size: The number of terms. A categorical or a group counts once.
        slack: Minimise the loss among the subsets that score at least best - slack * abs(best). A list of slacks
            gives a `TradeOff`.
        redundancy_weight: How much redundancy counts against relevance.
        measure: "pearson", "spearman" or "mutual_information".
        relevance: Your own relevance of each column, by name or in order.
        redundancy: Your own symmetric matrix of redundancies, as a labelled frame or in order.
    """

    slack: float | Iterable[float] | None = None
    redundancy_weight: float = 1.0
    measure: str = "pearson"
    relevance: Any = None
    redundancy: Any = None

    def __post_init__(self) -> None:
        if self.size is None or self.size == 0:
            raise InputError("mRMR compares subsets of one size. Give it with size=, as at least 1.")
        check_for_mrmr(self)
        super().__post_init__()
        check_choice("measure", self.measure, MEASURES)
        if self.method not in METHODS and not self.is_mip:
            raise InputError(f"mRMR cannot use the method {self.method!r}. Choose from {', '.join(METHODS)}.")
        _check_amount("redundancy_weight", self.redundancy_weight)
        if isinstance(self.slack, Iterable) and not isinstance(self.slack, str):
            object.__setattr__(self, "slack", tuple(self.slack))
        if isinstance(self.slack, tuple) and not 0 < len(self.slack) <= MAX_SLACKS:
            raise InputError(f"slack= takes from 1 to {MAX_SLACKS:,} numbers, not {len(self.slack):,}.")
        for slack in self._listed_slacks:
            _check_amount("slack", slack)

    @property
    def slacks(self) -> list[float]:
        """The distinct slacks, smallest first. Plain mRMR has none."""
        return sorted(set(map(float, self._listed_slacks)))

    @property
    def _listed_slacks(self) -> tuple[Any, ...]:
        return self.slack if isinstance(self.slack, tuple) else () if self.slack is None else (self.slack,)


def _check_amount(option: str, value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"{option}= must be a finite number of at least 0, not {value!r}.")
