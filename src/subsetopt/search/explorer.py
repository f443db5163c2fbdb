"""How Python drives the tree walk: open subproblems go in, and come back out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Subset
from subsetopt.kernels.tree import FREE, KEEP, NOWHERE, Goal, Implications, Tree, walker
from subsetopt.search.pool import Pool

_OFFER_WORK = 50_000


class Subproblem(NamedTuple):
    """The subsets that agree with some decisions, with a lower bound on their loss at each size.

    A decision is 2 * term to keep it, or one more to drop it. The list includes all that the constraints entail.
    Bounds are in the kernels' units, and infinite at a size that is closed.
    """

    decisions: Ints
    bounds: Floats


def entailing(decisions: Ints, more: list[int], implications: Implications) -> Ints | None:
    """Return the decisions with `more` and all that those entail, or None if that brings a contradiction."""
    added = []
    for decision in more:
        added += [decision, *implications.entailed[implications.starts[decision] : implications.starts[decision + 1]]]
    taken = dict.fromkeys(decisions.tolist() + added)
    return None if any(decision ^ 1 in taken for decision in added) else np.fromiter(taken, np.int64, len(taken))


class Explorer:
    """Searches one subproblem at a time, in short runs. Between runs it can give away any part of what is left."""

    def __init__(self, engine: Any, tree: Tree) -> None:
        """`engine` is one thread's state for some `examine`."""
        self.engine, self.tree, self._walk = engine, tree, walker(engine)
        self._cursor: Any = tree.cursor[0]
        self._cursor["depth"] = -1

    @property
    def idle(self) -> bool:
        return bool(self._cursor["depth"] < self._cursor["base"])

    @property
    def nodes(self) -> int:
        return int(self._cursor["nodes"])

    @property
    def work(self) -> int:
        return int(self._cursor["work"])

    def load(self, subproblem: Subproblem) -> None:
        """Start on a subproblem."""
        tree, (decisions, bounds) = self.tree, subproblem
        tree.states[:] = FREE
        tree.states[decisions >> 1] = decisions & 1
        tree.trail[: len(decisions)] = decisions
        tree.bounds[0] = bounds
        tree.nodes[0] = (0, len(decisions), NOWHERE, NOWHERE, 0, 0, len(bounds) - 1, np.inf, False, False)
        self._cursor["depth"] = self._cursor["base"] = 0

    def run(self, goal: Goal, budget: int) -> Subset | None:
        """Do about `budget` of work, stopping early to return a subset that may win."""
        if not self._walk(self.engine, self.tree, goal, budget):
            return None
        return tuple((self.tree.states == KEEP).nonzero()[0].tolist())

    def set_wanted(self, is_wanted: bool) -> None:
        """While it is wanted, a run ends as soon as there is a branch to give away. Any thread may call this."""
        self._cursor["is_wanted"] = is_wanted

    def spend(self, pool: Pool, waiting: list[Subproblem], work: int, has_time: Callable[[], bool]) -> None:
        """Do a fixed amount of work, taking subproblems from the end of `waiting` and offering what may win."""
        stop = self.work + work
        while self.work < stop and (waiting or not self.idle) and has_time():
            if self.idle:
                self.load(waiting.pop())
            if (subset := self.run(pool.goal(), stop - self.work)) is not None:
                pool.offer(subset)
                stop -= _OFFER_WORK

    def unload(self) -> list[Subproblem]:
        """Give away all that is left."""
        remaining = self.remaining()
        self._cursor["depth"] = self._cursor["base"] - 1
        return remaining

    def split(self) -> Subproblem | None:
        """Give away the shallowest branch that is waiting, which is likely the largest."""
        while self._cursor["base"] < self._cursor["depth"]:
            self._cursor["base"] += 1
            if (subproblem := self._subproblem(self._cursor["base"] - 1)) is not None:
                return subproblem
        return None

    def remaining(self) -> list[Subproblem]:
        """Return all that is left, shallowest first, without giving it away."""
        found = map(self._subproblem, range(self._cursor["base"], self._cursor["depth"] + 1))
        return [subproblem for subproblem in found if subproblem is not None]

    def _subproblem(self, depth: int) -> Subproblem | None:
        _, decided, postponed, _, _, low, high, _, _, is_contradicted = self.tree.nodes.item(depth)
        more = [postponed] if depth < self._cursor["depth"] else []
        decisions = entailing(self.tree.trail[:decided], more, self.tree.implications)
        if decisions is None or is_contradicted:
            return None
        bounds = self.tree.bounds[depth].copy()
        bounds[:low] = bounds[high + 1 :] = np.inf
        return Subproblem(decisions, bounds)
