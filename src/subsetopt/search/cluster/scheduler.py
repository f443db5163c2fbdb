"""Shares one tree among the workers of a cluster. The client keeps the frontier, and workers keep nothing of value."""

import itertools
from typing import NamedTuple

from subsetopt.search.cluster.workers import Workers
from subsetopt.search.explorer import Explorer, Subproblem
from subsetopt.search.state import Search

_LEAST_WORK, _MOST_WORK = 3_000_000, 400_000_000  # for one task; a unit is about a nanosecond
_WORK_PER_THREAD = 2_000_000  # more threads need longer tasks, or the client could not keep up
_SHARE_OF_PAST = 0.05  # at the end, threads wait for the last task, so it must be a small part of the whole
_BATCH = 48  # subproblems in a task. Most are tiny, and which are not is unknown.


class Report(NamedTuple):
    """What is left of a task's subproblems, and what the rest took."""

    remaining: list[Subproblem]
    nodes: int
    work: int


def explore(search: Search, explorer: Explorer, batch: list[Subproblem], budget: int) -> Report:
    """On a worker, search the subproblems, last first, until they or the budget end."""
    nodes, work = explorer.nodes, explorer.work
    explorer.spend(search.pool, batch, budget, lambda: True)
    return Report(batch + explorer.unload(), explorer.nodes - nodes, explorer.work - work)


class Scheduler:
    """Gives each free thread a batch of subproblems and a budget, and takes back what is left of them."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.nodes = self.work = 0

    def assigned(self) -> list[Subproblem]:
        """Return the subproblems of the running tasks, which stay open until a report replaces them."""
        return [subproblem for (_, batch, _), _ in self.workers.running.values() for subproblem in batch]

    def step(self, waiting: list[Subproblem], seconds: float) -> None:
        """Assign tasks from `waiting`, and wait up to this long for reports, which add to it."""
        self.workers.ask_for_threads(len(waiting) + len(self.assigned()) - len(self.workers.running))
        if waiting and (free := self.workers.free_threads()):
            self._assign(waiting, free)
        for report in self.workers.collect(seconds):
            waiting += report.remaining
            self.nodes, self.work = self.nodes + report.nodes, self.work + report.work

    def _assign(self, waiting: list[Subproblem], free: list[str]) -> None:
        threads, tasks = max(self.workers.threads.total(), len(free)), min(len(free), len(waiting))
        budget = self._budget(threads, busy=threads - len(free) + tasks)
        waiting.sort(key=lambda subproblem: len(subproblem.decisions))  # the likely largest first
        # Each batch takes from every part of the frontier. Starting on its largest makes more subproblems, and
        # starting on its smallest makes fewer, which keeps the frontier and the messages small.
        stride, direction = max(tasks, len(waiting) // _BATCH), 1 if len(waiting) > _BATCH * threads else -1
        batches = [waiting[first::stride][::direction] for first in range(stride)]
        waiting[:] = itertools.chain(*batches[tasks:])
        for worker, batch in zip(free, batches[:tasks], strict=False):
            self.workers.submit(worker, explore, batch, budget)

    def _budget(self, threads: int, busy: int) -> int:
        """While threads are idle, tasks come back soon to be split. Otherwise they grow with the search."""
        least = max(_LEAST_WORK, _WORK_PER_THREAD * busy)
        wanted = least if busy < threads else max(least, _SHARE_OF_PAST * self.work / threads)
        in_time = max(_LEAST_WORK, self.workers.search.clock.remaining * 1e9 / 4)
        return int(min(wanted, max(_MOST_WORK, 4 * least), in_time))
