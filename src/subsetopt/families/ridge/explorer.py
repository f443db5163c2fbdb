"""Answers the engine's requests: it grows the working set, and bounds the columns that stay outside."""

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import SolverError
from subsetopt.core.rules import Subset
from subsetopt.families.ridge.dual import Dual
from subsetopt.families.ridge.engine import COLUMNS, NOTHING, PAUSE, RidgeEngine
from subsetopt.families.ridge.relaxation import Relaxation
from subsetopt.families.ridge.screening import Screen, strongest
from subsetopt.kernels.tree import FREE, KEEP, NOWHERE, Goal, Tree
from subsetopt.search.explorer import Explorer
from subsetopt.search.state import Search

_CAPACITY = 2048  # columns in a working set
_MOST_SLOTS = 256
_LEAST_ADMITTED = 32  # columns that may join at once
_REQUEST_WORK = 400_000


class RidgeExplorer(Explorer):
    """
    Attributes:
        members: The column at each position of the working set.
    """

    def __init__(self, search: Search, screen: Screen, capacity: int = _CAPACITY) -> None:
        problem, columns, sizes = search.problem, screen.columns, search.pool.sizes.stop
        self._screen, self._term_of = screen, problem.term_of_column
        # Under `every_bound`, a small problem too leaves columns outside.
        self._batch = 2 if search.tuning.every_bound else _LEAST_ADMITTED
        self._spent = -np.inf if search.tuning.every_bound else 2e6
        self.members = np.arange(0)
        capacity = min(capacity, problem.n_columns)
        most_kept = min(sizes, capacity)
        relaxation = Relaxation.allocate(capacity, most_kept, problem.ridge, columns.error)
        depth, slots = most_kept + 3, min(most_kept + 3, _MOST_SLOTS)
        engine = RidgeEngine.allocate(
            problem, relaxation, Dual.allocate(sizes, columns.error), columns.scales > 0, slots
        )
        super().__init__(engine, Tree.allocate(search.implications, sizes, depth, slots))

    def run(self, goal: Goal, budget: int) -> Subset | None:
        head, stop = self.engine.head[0], self.work + budget
        while True:
            subset = super().run(goal, max(stop - self.work, 1))
            request, head["request"] = head["request"], NOTHING
            if request == NOTHING:
                return subset
            work = _REQUEST_WORK + (self._gather() if request == COLUMNS else self._bound_outside())
            self._cursor["work"] += work - PAUSE
            self._spent += work
            if request == COLUMNS and self.work >= stop:  # but a bound must be used before the node can change
                return None
            if self.work >= stop:
                return self._finish(goal)

    def _finish(self, goal: Goal) -> Subset | None:
        """Let the kernel take its answer. If it asks again, it will do so once more on the next run."""
        subset, head = super().run(goal, 1), self.engine.head[0]
        if head["request"] != NOTHING:
            head["request"] = NOTHING
            self._cursor["work"] -= PAUSE
            head["rounds"] = max(head["rounds"] - 1, 1)
        return subset

    def _gather(self) -> int:
        """Bring in the kept columns, and the free ones that fit the target best. Return the work."""
        engine, source, states = self.engine, self._screen.columns, self.tree.states[self._term_of]
        is_outside = (engine.places == NOWHERE) & engine.is_counted
        kept = np.flatnonzero(is_outside & (states == KEEP))
        if np.count_nonzero(engine.is_counted & (states == KEEP)) >= len(engine.terms) < engine.whole_size:
            raise SolverError(f"A proof under a ridge cannot hold subsets of {len(engine.terms):,} columns.")
        lengths = np.where(is_outside & (states == FREE), source.allowed_part(source.covariances), -1.0)
        free = strongest(lengths, max(2 * self._batch, len(self.members) // 2))
        return self._admit(np.append(kept, free[lengths[free] >= 0]), needed=len(kept) + 1) + 10 * len(states)

    def _bound_outside(self) -> int:
        """Bring in the columns that the node's residual violates most, and bound the rest. Return the work."""
        engine, head, coef = self.engine, self.engine.head[0], self._coef()
        columns, lengths, rest, work = self._screen.above(self.members[coef != 0], coef[coef != 0], float(head["cut"]))
        is_free = (engine.places[columns] == NOWHERE) & (self.tree.states[self._term_of[columns]] == FREE)
        columns, lengths = columns[is_free], lengths[is_free]
        work += self._admit(columns[strongest(lengths, max(self._batch, len(self.members) // 2))], needed=0)
        is_outside = engine.places[columns] == NOWHERE
        if self._has_evicted:  # those columns were not looked at
            head["outside"] = -1.0
        else:
            head["outside"] = 0.0 if head["is_complete"] else lengths[is_outside].max(initial=rest)
        head["has_grown"] = not is_outside.all() or head["is_complete"]
        return work

    def _coef(self) -> Floats:
        return self.engine.coefs[self.tree.nodes[self._cursor["depth"]]["slot"], : len(self.members)]

    def _admit(self, columns: Ints, needed: int) -> int:
        """Add as many of these as fit, and at least the first `needed`. Return the work.

        Once the requests have cost as much as all the inner products would, every column joins if there is room.
        """
        engine, relaxation, source = self.engine, self.engine.relaxation, self._screen.columns
        capacity = len(engine.terms)
        if engine.whole_size <= capacity and self._spent >= source.cells * engine.whole_size / 50:
            columns = np.flatnonzero((engine.places == NOWHERE) & engine.is_counted)
        self._has_evicted = len(self.members) + len(columns) > capacity and self._evict(needed)
        old, columns = len(self.members), columns[: capacity - len(self.members)]
        if not len(columns):
            return 0
        self.members = members = np.append(self.members, columns) if old else columns
        new = slice(old, len(members))
        relaxation.gram[new, : new.stop] = source.gram(columns, members)
        relaxation.gram[:old, new] = relaxation.gram[new, :old].T
        relaxation.covariances[new], engine.terms[new] = source.covariances[columns], self._term_of[columns]
        engine.places[columns], relaxation.signs[:, new] = np.arange(old, new.stop), source.signs(columns)
        relaxation.head["count"], relaxation.head["factored"] = new.stop, 0
        engine.head["is_complete"] = new.stop == engine.whole_size
        return new.stop * (len(columns) + 20) * (100 + source.cells // len(engine.places)) // 30

    def _evict(self, needed: int) -> bool:
        """Keep only the columns that the node uses. Say whether that was worth doing."""
        engine, relaxation, capacity = self.engine, self.engine.relaxation, len(self.engine.terms)
        uses = np.where(self.tree.states[self._term_of[self.members]] == KEEP, np.inf, np.abs(self._coef()))
        staying = strongest(uses, min(int(np.count_nonzero(uses)), capacity - needed))
        if not needed and (len(staying) > 0.9 * capacity or engine.head[0]["rounds"] > 6):
            return False
        count = len(staying)
        engine.places[self.members] = NOWHERE
        self.members = self.members[staying]
        engine.places[self.members] = np.arange(count)
        relaxation.gram[:count] = relaxation.gram[staying]
        for rows in (relaxation.gram, engine.coefs, relaxation.signs, relaxation.covariances[None], engine.terms[None]):
            rows[:, :count], rows[:, count:] = rows[:, staying], 0
        relaxation.is_free[:] = 0.0
        relaxation.head["count"], relaxation.head["factored"] = count, 0
        return True
