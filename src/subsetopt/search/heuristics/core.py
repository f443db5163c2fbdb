"""Park & Klabjan's core-set methods for wide data, which solve exactly over a changing core of fewer columns than rows.

Their online supplement gives the rules for theta (section 7) and the lemmas (section 2). The loops are our reading.
"""

import itertools
import math
import numbers
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.criteria import least_loss
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options, check_count
from subsetopt.core.outcome import Status
from subsetopt.core.rules import Subset
from subsetopt.search.family import Family
from subsetopt.search.heuristics.neighbours import Neighbours
from subsetopt.search.heuristics.restriction import search_within
from subsetopt.search.heuristics.stepwise import Walk, stepwise
from subsetopt.search.methods import method_for
from subsetopt.search.state import Method, Search

_HOUR = 3600
_MAX_FIRST_ROOM = 500  # factoring a larger core takes seconds, during which the clock cannot stop it


@dataclass
class CoreWalk:
    """A walk that also moves by solving cores.

    Attributes:
        room: How many columns a core may have: the paper's capital Theta.
        shares: A core may take the remaining time over this. The sizes of a path share it so.
    """

    walk: Walk
    method: Method
    room: int
    shares: int = 1

    def descend(self) -> None:
        """Take improving additions and deletions over all terms, keeping room for one more column if the rows allow."""
        most, moved = math.floor(self.walk.search.problem.free_rows - 2), True
        while moved:
            self.room = min(max(self.room, len(self.walk.fit.coef) + 1, self.walk.sizes.start + 1), most)
            moved = self.walk.step()

    def scores(self) -> Floats:
        """Return the criterion after adding each term. Sizes over the limit are charged as the limit."""
        losses, sizes = self.walk.neighbours.additions(self.walk.fit)
        charged = np.minimum(sizes, self.walk.sizes[-1])
        return np.array(list(map(self.walk.criterion.value, losses.tolist(), charged.tolist())))

    def core(self, start: Subset, terms: Iterable[int]) -> Subset:
        """Fill the room from `start` with these terms in turn, but for those that are too wide or never allowed."""
        problem, core = self.walk.search.problem, set(start)
        rules, widths = problem.rules, np.diff(problem.starts)
        spare = self.room - widths[list(core)].sum()
        for term in terms:
            if spare <= 0:
                break
            needed = rules.adding(rules.smallest, [term])
            fresh = [need for need in needed if need not in core]
            if widths[fresh].sum() <= spare and rules.allows(needed):
                core.update(fresh)
                spare -= widths[fresh].sum()
        return tuple(sorted(core))

    def solve(self, core: Subset, afresh: bool = False) -> None:
        """Move to the best subset of a core. With `afresh`, move even if that is worse than where the walk stands."""
        walk, seed = self.walk, self.walk.fit.subset
        if afresh:
            self.walk = Walk(walk.neighbours, walk.criterion, walk.sizes)
        if walk.neighbours.has_time():
            search_within(core, self.method, walk.search.clock.remaining / self.shares, self.walk, seed)


@dataclass(frozen=True)
class _CoreMethod:
    theta: float | None = None
    method: Method | str = field(default="exact", kw_only=True)

    def __post_init__(self) -> None:
        if self.theta is not None and not (isinstance(self.theta, numbers.Real) and 0 < self.theta <= 1):
            raise InputError(f"theta must be a number above 0 and at most 1, or None, not {self.theta!r}.")
        Options(method=self.method)  # checks it

    def default_theta(self, family: Family, seconds: float) -> float:
        raise NotImplementedError

    def cores(self, walker: CoreWalk) -> Iterator[Subset]:
        """Solve one core after another, and yield each when it is done."""
        raise NotImplementedError

    def walkers(self, search: Search, room: int, method: Method) -> list[CoreWalk]:
        """Run stepwise selection, and start a walk from its answer, or on a path from its answer at each size."""
        pool, neighbours = search.pool, Neighbours(search)
        stepwise(neighbours, min(max(room, pool.sizes.start), pool.sizes[-1]))
        if pool.each_size:
            goals = {size: (least_loss(size), range(size, size + 1)) for size in pool.sizes if size}
        else:
            goals = {0: (pool.criterion, pool.sizes)}
        walks = (
            Walk(neighbours, *goals[key], pool.rankings.get(key, [])[:1]) for key in goals if neighbours.has_time()
        )
        return [CoreWalk(walk, method, room) for walk in walks]

    def run(self, search: Search) -> Status | None:
        """Let the walks take turns. If one core holds the whole problem, solve that instead and return its status."""
        problem, method = search.problem, method_for(Options(method=self.method))
        theta = self.theta or self.default_theta(search.family, search.clock.limit)
        room = math.floor(min(theta * problem.free_rows + 1e-9, problem.free_rows - 2))
        if room >= problem.n_columns:
            return method.run(search)
        walkers = self.walkers(search, min(room, _MAX_FIRST_ROOM), method)
        turns = deque((walker, self.cores(walker)) for walker in walkers)
        while turns and turns[0][0].walk.neighbours.has_time():
            walker, cores = turns.popleft()
            walker.shares = len(turns) + 1
            if next(cores, None) is not None:
                turns.append((walker, cores))
        return None


@dataclass(frozen=True)
class CoreHeuristic(_CoreMethod):
    """Solves the core of the subset and the columns whose addition scores best, for as long as that improves.

    Attributes:
        theta: A core starts with min(theta * rows, rows - 2, 500) columns. By default it follows the paper's rule.
        method: What solves each core: a method's name, or an object such as `Mip()`.
    """

    def default_theta(self, family: Family, seconds: float) -> float:
        problem = family.fitter.problem
        has_many_rows = problem.n / problem.n_columns >= (0.4 if problem.n <= 40 else 0.5)
        return family.core_share if has_many_rows else 0.8

    def cores(self, walker: CoreWalk) -> Iterator[Subset]:
        while True:
            walker.descend()
            before = walker.walk.best
            core = walker.core(walker.walk.fit.subset, np.argsort(walker.scores(), kind="stable").tolist())
            walker.solve(core)
            yield core
            after = walker.walk.best
            if after is None or (before is not None and after.tying_value >= before.value):
                return


@dataclass(frozen=True)
class CoreRandom(_CoreMethod):
    """Solves random cores, which favour the columns whose addition scores best, until the time is up.

    Attributes:
        theta: A core starts with min(theta * rows, rows - 2, 500) columns. By default it follows the paper's rule.
        iterations: Stop after this many cores, for each size on a path. The answer is then reproducible.
        method: What solves each core: a method's name, or an object such as `Mip()`.
    """

    iterations: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.iterations is not None:
            check_count("iterations", self.iterations, least=1)

    def run(self, search: Search) -> Status | None:
        if self.iterations is None and search.clock.limit == math.inf:
            raise InputError("Core-Random never ends by itself. Set time_limit=, or give CoreRandom its iterations.")
        if status := super().run(search):
            return status
        return "heuristic" if self.iterations is None and search.pool.rankings else None

    def default_theta(self, family: Family, seconds: float) -> float:
        problem = family.fitter.problem
        return 0.8 if seconds >= _HOUR and problem.n * problem.n_columns >= 9000 else 1.0

    def cores(self, walker: CoreWalk) -> Iterator[Subset]:
        search = walker.walk.search
        walker.descend()
        for _ in itertools.islice(itertools.count(), self.iterations):
            core = walker.core(search.problem.rules.smallest, draw(probabilities(walker.scores()), search.rng))
            walker.solve(core, afresh=True)
            walker.descend()
            yield core


def probabilities(scores: Floats) -> Floats:
    """Scale scores U linearly onto [-0.5, 0.5], with infinite ones at the ends, and return shares of exp(-U)."""
    finite = scores[np.isfinite(scores)]
    low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 0.0)
    weights = np.exp(0.5 - (scores.clip(low, high) - low) / (high - low or 1.0))
    return weights / weights.sum()


def draw(chances: Floats, rng: np.random.Generator) -> list[int]:
    """Return all positions in the order of a draw without replacement: that of exponential waits at these rates."""
    return np.argsort(rng.exponential(1 / chances)).tolist()
