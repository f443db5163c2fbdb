"""Good subsets without a proof: the classic greedy choice, and swaps of one term for another."""

from collections.abc import Iterator

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Subset
from subsetopt.families.mrmr.task import ScoreTask


def greedy(task: ScoreTask) -> Subset | None:
    """Keep adding the term with the most relevance less weighted mean redundancy with those chosen so far.

    A term brings in all that it requires. Return None if the constraints lead this to a dead end.
    """
    rules, terms = task.rules, np.arange(len(task.relevance))
    subset: Subset = ()
    grown, shared = rules.smallest, np.zeros(len(terms))
    while len(grown) < task.size:
        if len(grown) > len(subset):
            shared += task.redundancy_block(np.setdiff1d(grown, subset).astype(np.int64), terms).sum(axis=0)
        subset, merits = grown, task.relevance - task.weight * shared / max(len(grown), 1)
        merits[list(subset)] = -np.inf
        larger = (rules.adding(subset, [term]) for term in _best_first(merits))
        grown = next((each for each in larger if len(each) <= task.size and rules.allows(each)), ())
        if not grown:
            return None
    return grown


class Swaps:
    """A subset that knows what each exchange of a member for one of `terms` does to its score."""

    def __init__(self, task: ScoreTask, subset: Subset, terms: Ints) -> None:
        self.task, self.terms = task, np.union1d(terms, subset)
        self.members = np.searchsorted(self.terms, subset)  # as places in `terms`
        self._rows = self._penalties(self.members)

    @property
    def subset(self) -> Subset:
        return tuple(sorted(self.terms[self.members].tolist()))

    def gains(self) -> Floats:
        """Return the rise in the score for each member that leaves and each term that enters."""
        merits = self.task.relevance[self.terms] / self.task.size - self._rows.sum(axis=0)
        gains = self._rows + merits - merits[self.members, None]
        gains[:, self.members] = -np.inf
        return gains

    def allowed(self, merits: Floats) -> Iterator[tuple[int, int, Subset]]:
        """Yield the swaps that the rules allow, with their outcomes, by falling merit. Minus infinity bars one."""
        members, rules = self.terms[self.members].tolist(), self.task.rules
        merits[np.isin(members, rules.smallest)] = -np.inf
        for at in _best_first(merits.ravel()):
            leaving, entering = divmod(at, len(self.terms))
            subset = tuple(sorted([*members[:leaving], int(self.terms[entering]), *members[leaving + 1 :]]))
            if rules.allows(subset):
                yield leaving, entering, subset

    def swap(self, leaving: int, entering: int) -> None:
        self.members[leaving] = entering
        self._rows[leaving] = self._penalties(np.array([entering]))[0]

    def _penalties(self, places: Ints) -> Floats:
        return self.task.pair_weight * self.task.redundancy_block(self.terms[places], self.terms)


def climb(swaps: Swaps) -> Iterator[Subset]:
    """Yield the subsets on a path of steepest ascent."""
    score = swaps.task.score(swaps.subset)
    while True:
        gains = swaps.gains()
        move = next(swaps.allowed(np.where(gains > 1e-12 * swaps.task.scale, gains, -np.inf)), None)
        if move is None or (reached := swaps.task.score(move[2])) <= score:  # rounding in a gain could make a cycle
            return
        score = reached
        swaps.swap(*move[:2])
        yield move[2]


def wander(swaps: Swaps, moves: int, rng: np.random.Generator) -> Iterator[Subset]:
    """Yield the subsets of a tabu search: a term that has moved stays put for a while, unless that costs a record."""
    frozen_until, below_record, size = np.zeros(len(swaps.terms)), 0.0, swaps.task.size
    for turn in range(moves):
        gains, frozen = swaps.gains(), frozen_until > turn
        gains[(frozen | frozen[swaps.members, None]) & (gains <= below_record + 1e-12 * swaps.task.scale)] = -np.inf
        if (move := next(swaps.allowed(gains), None)) is not None:
            leaving, entering, subset = move
            below_record = max(below_record - gains[leaving, entering], 0.0)
            frozen_until[swaps.members[leaving]] = turn + rng.integers(3, 2 * size + 20)
            frozen_until[entering] = turn + rng.integers(1, size // 2 + 3)
            swaps.swap(leaving, entering)
            yield subset


def _best_first(merits: Floats) -> Iterator[int]:
    """Yield the positions of finite merits, greatest first. Mostly the first is enough, so it needs no sorting."""
    if merits.max() > -np.inf:
        yield int(merits.argmax())
        live = np.flatnonzero(merits > -np.inf)
        yield from map(int, live[np.argsort(-merits[live], kind="stable")][1:])
