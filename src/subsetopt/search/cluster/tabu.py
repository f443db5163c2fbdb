"""Tabu runs on the workers of a cluster."""

from dataclasses import dataclass
from functools import cached_property, partial

from subsetopt.kernels.tabu import TabuRun
from subsetopt.search.cluster.workers import Workers
from subsetopt.search.heuristics.tabu import RUNS, IncumbentSearch, Tabu
from subsetopt.search.state import Search


class RemoteIncumbentSearch(IncumbentSearch):
    """Plans the runs that `IncumbentSearch` plans, and finds the same subsets."""

    def run_round(self, moves: int, work: int) -> None:
        self._submit(moves, work)
        runs: list[tuple[int, TabuRun]] = []
        while self._workers.running and self.search.pause():
            self._workers.ask_for_threads(0)
            runs += self._workers.collect(min(0.1, self.search.clock.remaining))
        self._offer(runs)

    def launch(self, moves: int, work: int) -> None:
        """Start a round of runs without waiting. What they find is offered whenever the search pauses."""
        self._submit(moves, work)
        if self._gather not in self.search.watchers:
            self.search.watchers.append(self._gather)

    def _submit(self, moves: int, work: int) -> None:
        workers: list[str | None] = [*self._workers.threads.elements()] or [None]
        for number in range(RUNS):
            self._workers.submit(workers[number % len(workers)], _execute, number, self.plan(moves, work))

    def _gather(self, _: Search) -> None:
        self._offer(self._workers.collect(0))

    def _offer(self, runs: list[tuple[int, TabuRun]]) -> None:
        for _, run in sorted(runs, key=lambda numbered: numbered[0]):
            self.collect(run)

    @cached_property
    def _workers(self) -> Workers:
        return Workers(self.search, partial(IncumbentSearch, self.search))


@dataclass(frozen=True)
class RemoteTabu:
    """The method `tabu`, with its runs on the workers."""

    tabu: Tabu

    def run(self, search: Search) -> None:
        self.tabu.improve(RemoteIncumbentSearch(search))


def incumbent_search(search: Search) -> IncumbentSearch:
    return IncumbentSearch(search) if search.options.client is None else RemoteIncumbentSearch(search)


def _execute(search: Search, incumbents: IncumbentSearch, number: int, run: TabuRun) -> tuple[int, TabuRun]:
    incumbents.execute(run)
    return number, run
