"""Random parts of the rows that keep groups, blocks of time and the shares of the classes."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subsetopt.analysis.rows import Draw, Rows
from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.wording import counted


@dataclass(frozen=True)
class Units:
    """What is drawn whole.

    Attributes:
        of_row: Each row's unit, counted from 0.
        noun: What users call one.
    """

    rows: Rows
    of_row: Ints
    noun: str

    @classmethod
    def of(cls, rows: Rows) -> "Units":
        """Return the units that count as independent: groups, or else blocks of time, or else rows."""
        if rows.groups is not None:
            return cls(rows, ranks(rows.groups), "group")
        if rows.periods is None:
            return cls(rows, np.arange(len(rows)), "row")
        periods = ranks(rows.periods)
        count = int(periods.max()) + 1
        # Both the blocks' length and their number must grow with the series, for dependence between them to fade.
        return cls(rows, periods * math.ceil(math.sqrt(count)) // count, "time block")

    def __len__(self) -> int:
        return int(self.of_row.max()) + 1

    def strata(self) -> Ints | None:
        """Return each unit's class, if the loss has any. That of a unit with several is the rarest of them."""
        if (strata := self._classes) is None:
            return None
        by_rarity = np.bincount(strata).argsort(kind="stable").argsort()
        rarest = np.full(len(self), len(by_rarity))
        np.minimum.at(rarest, self.of_row, by_rarity[strata])
        return rarest

    def indispensable(self) -> Ints:
        """Return the units that hold every row of some class."""
        classes = np.arange(0) if self._classes is None else self._classes
        holders = (np.unique(self.of_row[classes == k]) for k in np.unique(classes))
        return np.array([units[0] for units in holders if len(units) == 1], np.int64)

    def describe(self) -> str:
        """Say what a sample is drawn from."""
        shares = "" if self._classes is None else ", in proportion to each outcome"
        if self.noun == "row":
            return f"single rows at random{shares}, which assumes that the rows are independent"
        return f"whole {self.noun}s ({len(self):,} in all) at random{shares}"

    def halves(self, rng: np.random.Generator, fraction: float = 0.5) -> tuple[Draw, Draw]:
        """Split the observations at random, with this fraction of each class, and at least one, in the first part."""
        counts = self._counts()
        first = np.zeros_like(counts)
        for members in self._by_stratum():
            first[members] = rng.multivariate_hypergeometric(
                counts[members], max(1, round(fraction * int(counts[members].sum())))
            )
        return self._draw(first), self._draw(counts - first)

    def bootstrap(self, rng: np.random.Generator) -> Draw:
        """Draw as many observations of each class as there are, with replacement."""
        counts = self._counts()
        drawn = np.zeros_like(counts)
        for members in self._by_stratum():
            drawn[members] = rng.multinomial(counts[members].sum(), counts[members] / counts[members].sum())
        return self._draw(drawn)

    @cached_property
    def _classes(self) -> Ints | None:
        classes = self.rows.response.loss.strata(self.rows.response)
        return None if classes is None else ranks(classes)

    def _by_stratum(self) -> list[Ints]:
        if len(self) < 2:
            raise InputError(f"The rows form {counted(len(self), self.noun)}, so they cannot be sampled.")
        strata = self.strata()
        return [np.arange(len(self))] if strata is None else [np.flatnonzero(strata == k) for k in np.unique(strata)]

    def _counts(self) -> Ints:
        """Return how many observations each unit stands for."""
        repeats = self.rows.response.weights
        if repeats is None or not self.rows.response.frequency or self.noun != "row":
            return np.ones(len(self), np.int64)
        if (repeats % 1).any() or repeats.sum() >= 1e9:
            raise InputError(
                "To be sampled, frequency weights must be whole numbers that sum to under a billion. "
                'Round them, or use weight_kind="precision".'
            )
        return repeats.astype(np.int64)

    def _draw(self, counts: Ints) -> Draw:
        response, counts = self.rows.response, counts[self.of_row]
        if response.weights is None or not response.frequency:
            return Draw(np.repeat(np.arange(len(counts)), counts))
        repeats = counts * (1.0 if self.noun == "row" else response.weights)
        return Draw(np.flatnonzero(counts), repeats[counts > 0].astype(np.float64))


def ranks(codes: Ints | Floats) -> Ints:
    """Renumber codes from 0, in order and without gaps."""
    return np.unique(codes, return_inverse=True)[1]
