"""Limits on the coefficients of a problem, by column, and the options that ask for them."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError

LIMIT_OPTIONS = ("bounds", "positive", "sum_to")


@dataclass(frozen=True, eq=False)
class Limits:
    """All in the data's units. Each range holds zero, so a column may always be left out.

    Attributes:
        summed: Whether a column's coefficient counts towards `total`.
        total: What those coefficients add up to, or None.
    """

    low: Floats
    high: Floats
    summed: Flags
    total: float | None = None

    @property
    def reach(self) -> Floats:
        """The greatest share of the total that each column can supply, up to all of it."""
        if not self.total:
            return np.zeros(len(self.low))
        return np.minimum((self.high if self.total > 0 else self.low) / self.total, 1.0) * self.summed

    @property
    def fewest_columns(self) -> float:
        """How many columns it takes to supply the total. It is infinite if all of them fall short."""
        if not self.total:
            return 0
        enough = np.flatnonzero(np.sort(self.reach)[::-1].cumsum() >= 1 - 1e-13)
        return int(enough[0]) + 1 if len(enough) else math.inf

    def restricted(self, columns: Ints) -> "Limits":
        return Limits(self.low[columns], self.high[columns], self.summed[columns], self.total)


def limits_asked(options: Mapping[str, Any]) -> list[str]:
    """Return the names of the options that set limits."""
    return [name for name in LIMIT_OPTIONS if options[name] is not None and options[name] is not False]


def check_limits(options: Mapping[str, Any]) -> None:
    """Check what can be checked without the data."""
    bounds, total = options["bounds"], options["sum_to"]
    if isinstance(bounds, Mapping):
        for name, pair in bounds.items():
            range_of(pair, f" for {name!r}")
    elif bounds is not None:
        range_of(bounds)
    if total is not None and not (_is_number(total) and math.isfinite(total)):
        raise InputError(f"sum_to= takes a finite number, not {total!r}.")


def range_of(pair: Any, owner: str = "") -> tuple[float, float]:
    """Return the ends of a pair of bounds, which are infinite where it has None."""
    is_pair = isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2
    if not is_pair or not all(end is None or _is_number(end) for end in pair):
        raise InputError(
            f'bounds= takes (low, high) or {{"name": (low, high)}}, with None for no limit, not {pair!r}{owner}.'
        )
    low, high = -math.inf if pair[0] is None else float(pair[0]), math.inf if pair[1] is None else float(pair[1])
    if not low <= 0 <= high:
        raise InputError(
            f"bounds= gives the range from {low:g} to {high:g}{owner}, which must hold 0: "
            "that is the coefficient of a column that is left out."
        )
    return low, high


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and not math.isnan(value)
