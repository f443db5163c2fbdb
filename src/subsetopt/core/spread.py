"""The distribution of many errors, in a few numbers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError

_MOST = 1000


class Spread(NamedTuple):
    """`n` errors in ascending order. If they are many, each value is the mean of an equal share of them."""

    values: Floats
    n: float

    @classmethod
    def of(cls, errors: Floats, repeats: Floats | None = None, most: int = _MOST) -> "Spread":
        if repeats is None and len(errors) <= most:
            return cls(np.sort(errors), len(errors))
        order = np.argsort(errors)
        repeats = np.ones(len(errors)) if repeats is None else repeats[order]
        counts, sums = np.append(0, repeats.cumsum()), np.append(0, (repeats * errors[order]).cumsum())
        edges = np.linspace(0, counts[-1], min(most, math.ceil(counts[-1] - 1e-6) or 1) + 1)
        return cls(np.diff(np.interp(edges, counts, sums)) / np.diff(edges), round(float(counts[-1]), 6))

    @classmethod
    def pooled(cls, parts: Sequence["Spread"]) -> "Spread":
        repeats = [np.full(len(part.values), part.n / len(part.values)) for part in parts]
        return cls.of(np.concatenate([part.values for part in parts]), np.concatenate(repeats))

    def interval(self, level: float) -> tuple[float, float]:
        """Return limits that one more error of this kind lies within, with at least this probability.

        Such an error is as likely to take any of n + 1 ranks. The limits are rounded outward to whole ranks.
        """
        outside = math.floor((self.n + 1) * (1 - level) / 2 + 1e-9)
        if outside < 1:
            raise InputError(
                f"interval={level:g} needs {math.ceil(2 / (1 - level) - 1 - 1e-9):,} held-out rows, "
                f"and there were {self.n:,g}. Ask for a lower level."
            )
        place = int((outside - 0.5) / self.n * len(self.values))
        return float(self.values[place]), float(self.values[-1 - place])
