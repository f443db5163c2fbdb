"""Runs an exact engine on threads or a cluster, in rounds. Between rounds the open subproblems can be read."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from functools import cached_property

import numpy as np

from subsetopt.kernels.forward import Forward
from subsetopt.search.cluster.scheduler import Scheduler
from subsetopt.search.cluster.workers import Workers
from subsetopt.search.explorer import Explorer, Subproblem
from subsetopt.search.state import Search

_ROUND_SECONDS = 0.25
_ROUND_WORK = 250_000_000


def _kind_of(explorer: Explorer) -> str:
    """Return the word under which checkpoints keep a frontier, so it must never change.

    A subproblem means the same to every engine, but an enumeration has room for only a few kept terms.
    """
    return "enumeration" if any(isinstance(part, Forward) for part in explorer.engine) else "bounding"


class Driver:
    """Owns the open subproblems of one tree, and hands them to as many explorers as there are threads."""

    def __init__(self, search: Search, make_explorer: Callable[[], Explorer], sizes: range | None = None) -> None:
        """Start on the subsets of these sizes, by default all that are allowed, or where a checkpoint left off.

        With a client, `make_explorer` is pickled along with the search, and called on the workers.
        """
        self.search, self.sizes = search, sizes or search.pool.sizes
        self._make_explorer = make_explorer
        self._explorers = [make_explorer()]
        self._name = f"{_kind_of(self._explorers[0])} {self.sizes.start} to {self.sizes.stop - 1}"
        self.waiting = list(search.frontiers.get(self._name, [search.whole_tree(self.sizes)]))
        self._scheduler: Scheduler | None = None
        self._counted_nodes = 0
        self._turn = threading.Condition()  # guards the pool, `waiting` and what follows
        self._idle_threads = 0
        self._deadline = 0.0

    @cached_property
    def _threads(self) -> int:
        return self.search.options.threads

    @property
    def finished(self) -> bool:
        return not self.waiting and not self._assigned() and all(explorer.idle for explorer in self._explorers)

    @property
    def work(self) -> int:
        """What this machine's threads have done."""
        return sum(explorer.work for explorer in self._explorers)

    def open_subproblems(self) -> list[Subproblem]:
        """Return subproblems that together hold every subset not yet ruled out."""
        in_hand = [subproblem for explorer in self._explorers for subproblem in explorer.remaining()]
        return self.waiting + self._assigned() + in_hand

    def run_alone(self, work: int) -> bool:
        """Do a fixed amount of work on this thread, the same on every run. Say whether the tree is finished."""
        while True:
            self._spend(min(work, _ROUND_WORK))
            work -= _ROUND_WORK
            if self._publish() or work <= 0 or not self.search.pause():
                return self.finished

    def run(self, seconds: float) -> bool:
        """Search on all threads or workers for this long, within the time limit. Say whether the tree is finished."""
        search = self.search
        run_round = self._round if search.options.client is None else self._cluster_round
        stop = search.clock.elapsed + seconds
        if (solo := search.tuning.solo_work - self.work) > 0:
            self._spend(solo)
            if self.finished:
                return self._publish()
        while search.pause() and search.clock.elapsed < stop:
            run_round(min(_ROUND_SECONDS, stop - search.clock.elapsed, search.clock.remaining))
            if self._publish():
                return True
        return self._publish() if solo > 0 else False

    def _spend(self, work: int) -> None:
        self._explorers[0].spend(self.search.pool, self.waiting, work, lambda: self.search.clock.remaining > 0)

    def _assigned(self) -> list[Subproblem]:
        return [] if self._scheduler is None else self._scheduler.assigned()

    def _cluster_round(self, seconds: float) -> None:
        """Keep the workers busy. Their tasks run on when the round ends."""
        scheduler = self._scheduler = self._scheduler or Scheduler(Workers(self.search, self._make_explorer))
        self.waiting += self._explorers[0].unload()
        deadline = time.perf_counter() + seconds
        while (self.waiting or scheduler.workers.running) and (left := deadline - time.perf_counter()) > 0:
            scheduler.step(self.waiting, left)

    def _round(self, seconds: float) -> None:
        self._deadline, self._idle_threads = time.perf_counter() + seconds, 0
        with self._turn:
            self._share(self._explorers[0])
        ready = self._explorers[1:]
        others = [self.search.threads.submit(self._work, explorer) for explorer in ready]
        others += [self.search.threads.submit(self._work) for _ in range(self._threads - 1 - len(ready))]
        try:
            self._work(self._explorers[0])
        finally:
            self._end_round()
            wait(others)
            self._explorers[0].set_wanted(False)
        for other in others:
            other.result()

    def _end_round(self) -> None:
        with self._turn:
            self._deadline = 0.0
            self._turn.notify_all()

    def _work(self, explorer: Explorer | None = None) -> None:
        """Explore until the round or the tree ends. A new thread makes its explorer while the others run."""
        pool, subset = self.search.pool, None
        try:
            while True:
                with self._turn:
                    if subset is not None:
                        pool.offer(subset)
                    if time.perf_counter() > self._deadline:
                        return
                    if explorer is None:
                        self._explorers.append(explorer := self._make_explorer())
                    if explorer.idle and not self._take(explorer):
                        return
                    self._share(explorer)
                    goal = pool.goal()
                subset = explorer.run(goal, self.search.tuning.slice_work)
        finally:
            self._end_round()

    def _share(self, explorer: Explorer) -> None:
        """Give a branch to each thread that waits, and lay one by, so that the next to finish need not wait."""
        while len(self.waiting) < self._idle_threads + (self._threads > 1) and (spare := explorer.split()) is not None:
            self.waiting.append(spare)
            self._turn.notify()
        explorer.set_wanted(len(self.waiting) < self._idle_threads)

    def _take(self, explorer: Explorer) -> bool:
        """Load the next subproblem, waiting for another thread to spare one. Fail when the round or the tree ends."""
        self._idle_threads += 1
        while not self.waiting:
            if self._idle_threads == len(self._explorers) or not self._deadline:
                return False
            for other in self._explorers:
                other.set_wanted(True)
            self._turn.wait()
        self._idle_threads -= 1
        explorer.load(self.waiting.pop())
        return True

    def _publish(self) -> bool:
        """Tell the search what is proven so far, and say whether that is everything."""
        search, nodes = self.search, sum(explorer.nodes for explorer in self._explorers)
        nodes += 0 if self._scheduler is None else self._scheduler.nodes
        search.nodes, self._counted_nodes = search.nodes + nodes - self._counted_nodes, nodes
        least = np.full(len(search.bounds), np.inf)
        frontier = search.frontiers[self._name] = self.open_subproblems()
        for subproblem in frontier:
            np.minimum(least, subproblem.bounds, out=least)
        search.raise_bounds(least * search.fitter.unit, self.sizes)
        if self._scheduler is not None and not frontier:
            self._scheduler.workers.demand.close()
        return self.finished
