"""Tabu tours on the workers of a cluster."""

from dataclasses import dataclass
from functools import cached_property, partial

from subsetopt.core.outcome import Status
from subsetopt.kernels.tabu import Tour
from subsetopt.search.cluster.workers import Crew
from subsetopt.search.heuristics.tabu import TOURS, Scout, Tabu
from subsetopt.search.state import Search, ending


class RemoteScout(Scout):
    """Plans the tours that `Scout` plans, and finds the same subsets."""

    def survey(self, moves: int, work: int) -> None:
        self._submit(moves, work)
        tours: list[tuple[int, Tour]] = []
        while self._crew.running and self.search.pause():
            self._crew.ask_for_threads(0)
            tours += self._crew.collect(min(0.1, self.search.clock.remaining))
        self._offer(tours)

    def launch(self, moves: int, work: int) -> None:
        """Start a round of tours without waiting. What they find is offered whenever the search pauses."""
        self._submit(moves, work)
        if self._gather not in self.search.watchers:
            self.search.watchers.append(self._gather)

    def _submit(self, moves: int, work: int) -> None:
        workers: list[str | None] = [*self._crew.threads.elements()] or [None]
        for number in range(TOURS):
            self._crew.submit(workers[number % len(workers)], _travel, number, self.plan(moves, work))

    def _gather(self, _: Search) -> None:
        self._offer(self._crew.collect(0))

    def _offer(self, tours: list[tuple[int, Tour]]) -> None:
        for _, tour in sorted(tours, key=lambda numbered: numbered[0]):
            self.collect(tour)

    @cached_property
    def _crew(self) -> Crew:
        return Crew(self.search, partial(Scout, self.search))


@dataclass(frozen=True)
class RemoteTabu:
    """The method `tabu`, with its tours on the workers."""

    tabu: Tabu

    def run(self, search: Search) -> Status:
        self.tabu.improve(RemoteScout(search))
        return ending(search)


def scout_for(search: Search) -> Scout:
    return Scout(search) if search.options.client is None else RemoteScout(search)


def _travel(search: Search, scout: Scout, number: int, tour: Tour) -> tuple[int, Tour]:
    scout.travel(tour)
    return number, tour
