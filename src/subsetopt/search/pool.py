"""The best subsets so far, and the thresholds that follow from them."""

import bisect
import math
import operator
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import Criterion
from subsetopt.core.outcome import Fit
from subsetopt.core.rules import Subset
from subsetopt.kernels.tree import NO_TERM, Goal
from subsetopt.search.family import Fitter

TOLERANCE = 1e-9
"""Losses within this fraction of each other tie."""

_VALUE = operator.attrgetter("value")


class Entry(NamedTuple):
    """A fit, with its criterion and the greatest value that still ties with it.

    Ties are not transitive. So an entry that wins one takes over the loser's `tying_value`, or a chain of them could
    lead ever further from the least loss.
    """

    fit: Fit
    value: float
    tying_value: float

    def beats(self, other: "Entry") -> bool:
        if self.tying_value < other.value or other.tying_value < self.value:
            return self.value < other.value
        return (self.fit.size, self.fit.subset) < (other.fit.size, other.fit.subset)


class Pool:
    """Refits each subset that it is offered, and ranks the `n_best` overall or at each size.

    Only refitted losses lower a threshold, since a prune against a drifted incumbent could not be undone.
    With `within`, the one ranking holds only what is that near the best, whose value sets the thresholds too.
    """

    def __init__(
        self,
        fitter: Fitter,
        criterion: Criterion,
        sizes: range,
        n_best: int,
        each_size: bool,
        within: float | None = None,
    ) -> None:
        self.fitter, self.criterion, self.sizes = fitter, criterion, sizes
        self.n_best, self.each_size, self.within = n_best, each_size, within
        self.rankings: dict[int, list[Entry]] = {}  # by size, or all under 0
        self.improvements = 0
        self._cutoff: Entry | None = None
        self._levels = np.full(sizes.stop, math.inf)
        self._incumbents = np.full((sizes.stop, min(sizes.stop, 64)), NO_TERM)
        self._goal: Goal | None = None

    @property
    def best(self) -> Entry | None:
        """The overall winner so far. A path has none."""
        return None if self.each_size or not self.rankings else self.rankings[0][0]

    @property
    def edge(self) -> float:
        """The greatest value that is near enough to the best so far."""
        return math.inf if self.within is None or self.best is None else self.best.value + self.within

    def offer(self, subset: Subset) -> bool:
        """Consider a subset, and say whether it entered a ranking."""
        if not self.fitter.problem.rules.allows(subset):
            return False
        fit = self.refit(subset)
        if fit.size not in self.sizes or fit.loss == math.inf:  # it cannot meet the limits on its coefficients
            return False
        value = self.criterion.value
        entry = Entry(fit, value(fit.loss, fit.size), value(fit.loss * (1 + TOLERANCE), fit.size))
        if entry.value > self.edge:
            return False
        key = fit.size if self.each_size else 0
        ranking = self.rankings.get(key, [])
        place = 0
        if ranking:
            # A run of ties is not in order of value, so bisection only finds a place from which to step back.
            first = bisect.bisect_left(ranking, value(fit.loss * (1 - 1000 * TOLERANCE), fit.size), key=_VALUE)
            place = bisect.bisect_right(ranking, value(fit.loss * (1 + 1000 * TOLERANCE), fit.size), key=_VALUE)
            if fit.subset in [other.fit.subset for other in ranking[first:place]]:
                return False
        while place and not ranking[place - 1].beats(entry):
            place -= 1
            entry = entry._replace(tying_value=min(entry.tying_value, ranking[place].tying_value))
        if place == self.n_best:
            return False
        ranking = [*ranking[:place], entry, *ranking[place : self.n_best - 1]]
        if self.within is not None and not place:
            ranking, self._goal = [other for other in ranking if other.value <= entry.value + self.within], None
        self.rankings[key] = ranking  # one assignment, so that Ctrl-C finds the rankings whole
        if len(ranking) == self.n_best:
            self._set_cutoff(ranking[-1])
        self.improvements += 1
        return True

    def refit(self, subset: Subset) -> Fit:
        return self.fitter.canonical(self.fitter.fit(subset))

    def goal(self) -> Goal:
        """Return what a subset must do to enter a ranking, in the kernels' units. It is never changed in place."""
        if self._goal is None:
            thresholds, ties = self._margins(self._levels) if self._cutoff is None else self.to_beat(self._cutoff)
            if self.edge < math.inf:
                reach, _ = self.window_margins()
                thresholds, ties = np.minimum(thresholds, reach), np.minimum(ties, reach)
            self._goal = Goal(thresholds / self.fitter.unit, ties / self.fitter.unit, self._incumbents.copy())
        return self._goal

    def to_beat(self, entry: Entry) -> tuple[Floats, Floats]:
        """Return, by size, the losses above which a subset loses to an entry, and below which it wins."""
        size = entry.fit.size
        levels = np.full(self.sizes.stop, -1.0) if self.each_size else self.criterion.thresholds(entry.value)
        levels[size] = entry.fit.loss
        losing, winning = self._margins(levels)
        winning[:size], losing[size + 1 :] = losing[:size], winning[size + 1 :]  # a tie goes to the smaller subset
        return losing, winning

    def window_margins(self) -> tuple[Floats, Floats]:
        """Return, by size, the losses above which a subset is outside the window, and below which it is inside."""
        return self._margins(self.criterion.thresholds(self.edge))

    def _margins(self, levels: Floats) -> tuple[Floats, Floats]:
        """Return the ends of the range of losses that tie with each level."""
        # A loss up to `zero` is refitted as exactly zero, so it ties with a level of zero and beats any other.
        losing = np.where(levels >= 0, np.maximum(levels * (1 + TOLERANCE), self.fitter.zero), -math.inf)
        winning = np.where(levels > 0, np.maximum(levels / (1 + TOLERANCE), self.fitter.zero), -math.inf)
        losing[: self.sizes.start] = winning[: self.sizes.start] = -math.inf
        return losing, winning

    def _set_cutoff(self, last: Entry) -> None:
        """Note the last entry of a full ranking, which newcomers must beat."""
        size, subset = last.fit.size, last.fit.subset
        if len(subset) >= self._incumbents.shape[1]:
            self._incumbents = np.pad(self._incumbents, ((0, 0), (0, len(subset) + 1)))
        self._incumbents[size, : len(subset) + 1] = *subset, NO_TERM
        self._levels[size], self._cutoff, self._goal = last.fit.loss, None if self.each_size else last, None
