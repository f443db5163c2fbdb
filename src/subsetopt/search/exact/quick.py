"""A search for when there are many to make: one tabu run, and a proof only where one comes at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from subsetopt.core.rules import Subset
from subsetopt.search.exact.driver import Driver
from subsetopt.search.heuristics.tabu import IncumbentSearch
from subsetopt.search.state import Search

_FEW_COLUMNS = 24
_TABU_WORK, _TREE_WORK = 100_000_000, 5_000_000


@dataclass(frozen=True)
class QuickSearch:
    """Its work is counted and not timed, so its answers repeat.

    Attributes:
        starts: Subsets that did well in a similar search.
        size: With this, the starts are taken to be good, and `seconds` of work go into a proof for this size.
    """

    starts: Sequence[Subset] = ()
    size: int | None = None
    seconds: float = 0.0

    def run(self, search: Search) -> None:
        for subset in self.starts:
            search.pool.offer(subset)
        if self.size is None or search.pool.n_best > 1:
            incumbents = IncumbentSearch(search)
            incumbents.run_once(moves=24, work=max(_TABU_WORK, incumbents.work_to_descend))
        search.ensure_answer()
        if search.problem.n_columns <= _FEW_COLUMNS and search.family.can_bound(1.0):
            Driver(search, search.bounding_explorer).run_alone(_TREE_WORK)
        if self.size is not None and search.family.can_bound(self.seconds / 10):
            Driver(search, search.bounding_explorer, range(self.size, self.size + 1)).run_alone(int(1e9 * self.seconds))
