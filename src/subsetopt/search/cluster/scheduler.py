"""Shares one tree among the workers of a cluster. The client keeps the frontier, and workers keep nothing of value.

Subproblems go out in the order in which one thread would reach them. That order finds the best subset early, and
starting on the largest instead can cost 40% more nodes.
"""

import bisect
from typing import NamedTuple

from subsetopt.kernels.tree import KEEP
from subsetopt.search.cluster.workers import Workers
from subsetopt.search.explorer import Explorer, Subproblem
from subsetopt.search.state import Search

_LEAST_WORK, _MOST_WORK = 3_000_000, 400_000_000  # for one task; a unit is about a nanosecond
_WORK_PER_THREAD = 2_000_000  # more threads need longer tasks, or the client could not keep up
_SHARE_OF_PAST = 0.15  # at the end, threads wait for the last task, so it must be a small part of the whole
_BATCH = 8  # subproblems from the front of the queue. More would keep them from the other threads.
_MOST_SPLITS = 32  # in one task, which makes one for each idle thread
_SPLITTING, _CUT, _ENOUGH = 0.3, 0.6, 0.7  # the shares of a task's budget at which its stages end


class Report(NamedTuple):
    """What is left of a task's subproblems, and what the rest took."""

    remaining: list[Subproblem]
    nodes: int
    work: int


def explore(search: Search, explorer: Explorer, batch: list[Subproblem], budget: int, splits: int) -> Report:
    """On a worker, split the first subproblem this often, and search from the last until they or the budget end."""
    pool, nodes, start = search.pool, explorer.nodes, explorer.work

    def left(share: float) -> int:
        return int(share * budget) - (explorer.work - start)

    # A walk leaves the first whole, and in an enumeration that is nearly all of the tree.
    for _ in range(splits):
        if batch and left(_SPLITTING) > 0:
            explorer.spend(pool, [batch.pop(0)], 1, lambda: True)
            batch[:0] = explorer.unload()
    # A walk that is cut leaves many tiny subproblems, which are not worth a message. So cut it early, and search those,
    # smallest first, until one ends after enough of the budget.
    explorer.spend(pool, batch, left(_CUT), lambda: True)
    batch += explorer.unload()
    explorer.spend(pool, batch, left(1), lambda: not explorer.idle or left(_ENOUGH) > 0)
    return Report(batch + explorer.unload(), explorer.nodes - nodes, explorer.work - start)


def _priority(subproblem: Subproblem) -> bytes:
    """Greatest for what one thread would reach first, since it keeps a term before it drops it."""
    return (subproblem.decisions & 1 == KEEP).tobytes()


class Scheduler:
    """Gives each free thread a batch of subproblems and a budget, and takes back what is left of them."""

    def __init__(self, workers: Workers) -> None:
        self.workers = workers
        self.nodes = self.work = 0

    def assigned(self) -> list[Subproblem]:
        """Return the subproblems of the running tasks, which stay open until a report replaces them."""
        return [subproblem for (_, batch, *_), _ in self.workers.running.values() for subproblem in batch]

    def step(self, waiting: list[Subproblem], seconds: float) -> None:
        """Assign tasks from the end of `waiting`, and wait up to this long for reports, which add to it."""
        if not self.work:  # reports keep it in order from then on
            waiting.sort(key=_priority)
        self.workers.ask_for_threads(len(waiting) + len(self.assigned()) - len(self.workers.running))
        if waiting and (free := self.workers.free_threads()):
            self._assign(waiting, free)
        for report in self.workers.collect(seconds):
            for subproblem in report.remaining:
                bisect.insort(waiting, subproblem, key=_priority)
            self.nodes, self.work = self.nodes + report.nodes, self.work + report.work

    def _assign(self, waiting: list[Subproblem], free: list[str]) -> None:
        threads, tasks = max(self.workers.threads.total(), len(free)), min(len(free), len(waiting))
        busy = threads - len(free) + tasks
        budget = self._budget(threads, busy, is_scarce=len(waiting) < threads)
        splits = min(threads - busy, _MOST_SPLITS)
        count = tasks * min(_BATCH, len(waiting) // tasks)
        front, waiting[:] = waiting[-count:], waiting[:-count]
        for first, worker in enumerate(free[:tasks]):
            reserve = [waiting.pop(len(waiting) // 2)] if waiting else []  # likely larger, in case the rest soon end
            self.workers.submit(worker, explore, reserve + front[first::tasks], budget, splits)

    def _budget(self, threads: int, busy: int, is_scarce: bool) -> int:
        """While subproblems are scarce, tasks come back soon to be split. Otherwise they grow with the search."""
        least = max(_LEAST_WORK, _WORK_PER_THREAD * busy)
        wanted = least if is_scarce else max(least, _SHARE_OF_PAST * self.work / threads)
        in_time = max(_LEAST_WORK, self.workers.search.clock.remaining * 1e9 / 4)
        return int(min(wanted, max(_MOST_WORK, 4 * least), in_time))
