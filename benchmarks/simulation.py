"""Predicts a search's time on many workers, by running the real scheduler and the real tasks against a virtual clock.

A task lasts as long as its counted work, at the recorded rate. The client handles one message at a time. Tabu runs
are left out, and a better subset is known to all tasks that start after the one that finds it has started.
"""

import heapq
import itertools
import pickle
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, Self
from unittest import mock

import subsetopt as so
from subsetopt.core.arrays import Floats
from subsetopt.search.cluster.scheduler import Report, Scheduler, explore
from subsetopt.search.cluster.workers import Workers
from subsetopt.search.exact.driver import Driver
from subsetopt.search.explorer import Subproblem
from subsetopt.search.heuristics.tabu import IncumbentSearch
from subsetopt.search.state import Search


class Costs(NamedTuple):
    """Seconds for a unit of work, for a task in the client or scheduler, and for an empty task there and back."""

    unit: float
    serial: float
    latency: float


class Simulated(NamedTuple):
    """`busy` is the share of the workers' time that went into searching."""

    features: list[Any]
    seconds: float
    busy: float
    tasks: int
    nodes: int


class Recorded:
    """While it is open, notes the seconds and the work of each task that explores a tree."""

    def __enter__(self) -> Self:
        self.seconds: list[float] = []
        self.work: list[int] = []
        self.batches: list[Any] = []
        submit = Workers.submit

        def recording(workers: Workers, worker: str | None, job: Any, *arguments: Any) -> None:
            start = time.perf_counter()
            submit(workers, worker, job, *arguments)
            if job is explore:
                self.batches.append(arguments[0])
                next(reversed(workers.running)).add_done_callback(lambda future: self._note(future, start))

        self._patch = mock.patch.object(Workers, "submit", recording)
        self._patch.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._patch.stop()

    def _note(self, future: Any, start: float) -> None:
        if not future.cancelled() and future.exception() is None:
            self.seconds.append(time.perf_counter() - start)
            self.work.append(pickle.loads(future.result())[1].work)


class _Method(NamedTuple):
    run: Callable[[Search], Any]


def measure_costs(client: Any, X: Floats, y: Floats, options: dict[str, Any], record: Recorded) -> Costs:
    """Send recorded batches with no budget to one worker: singly for the latency, and many at once for the load."""
    measured = []

    def run(search: Search) -> str:
        search.options = so.Options(client=client)
        workers = Workers(search, search.bounding_explorer)
        batches = itertools.cycle(record.batches)

        def send(tasks: int) -> None:
            for _ in range(tasks):
                workers.submit(next(iter(workers.threads)), explore, next(batches), 0, 0)
            while workers.running:
                workers.collect(1)

        def clocks() -> list[float]:
            return [time.perf_counter(), time.process_time(), client.run_on_scheduler(time.process_time)]

        send(1)
        for tasks, times in [(1, 100), (64, 8)]:
            before = clocks()
            for _ in range(times):
                send(tasks)
            measured.append([(end - start) / tasks / times for start, end in zip(before, clocks(), strict=True)])
        return "heuristic"

    so.select(X, y, **options | {"method": _Method(run)})
    latency = measured[0][0]
    return Costs(
        (sum(record.seconds) - latency * len(record.seconds)) / sum(record.work), max(measured[1][1:]), latency
    )


class VirtualWorkers:
    """Stands in for `Workers`. It does each task at once, and holds back the report until its time has come."""

    def __init__(self, search: Search, workers: int, costs: Costs, stretch: float) -> None:
        self.search, self.threads, self._costs, self._stretch = search, Counter(anyone=workers), costs, stretch
        self.now, self.tasks = search.clock.elapsed, 0
        self.running: dict[int, tuple[tuple[Any, ...], str]] = {}
        self._reports: list[tuple[float, int, Report]] = []
        self._explorer = search.bounding_explorer()

    def free_threads(self) -> list[str]:
        return ["anyone"] * (self.threads.total() - len(self.running))

    def ask_for_threads(self, waiting: int) -> None:
        """The cluster's size is fixed."""

    def submit(self, worker: str, job: Any, batch: list[Subproblem], budget: int, splits: int) -> None:
        report = job(self.search, self._explorer, list(batch), int(budget / self._stretch), splits)
        report = report._replace(work=int(report.work * self._stretch))
        due = self.now + self._costs.latency + report.work * self._costs.unit
        self.now, self.tasks = self.now + self._costs.serial, self.tasks + 1
        self.running[self.tasks] = (job, batch, budget, splits), worker
        heapq.heappush(self._reports, (due, self.tasks, report))

    def collect(self, seconds: float) -> list[Report]:
        self.now, reports = max(self.now, self._reports[0][0]), []
        while self._reports and self._reports[0][0] <= self.now:
            _, task, report = heapq.heappop(self._reports)
            del self.running[task]
            reports.append(report)
        return reports


def simulate(X: Floats, y: Floats, options: dict[str, Any], workers: int, costs: Costs, stretch: float) -> Simulated:
    """Return the answer and the virtual time, which includes what the client does alone at the start.

    All work counts `stretch` times, so that a short search can stand for a long one. That overstates the cost of
    rebuilding a subproblem's node, by the same factor.
    """
    schedulers = []

    def run(search: Search) -> str:
        IncumbentSearch(search).run_once(moves=24, work=100_000_000)
        driver = Driver(search, search.bounding_explorer)
        driver.run_alone(int(4_000_000 / stretch))
        schedulers.append(scheduler := Scheduler(VirtualWorkers(search, workers, costs, stretch)))
        waiting = driver.open_subproblems()
        while waiting or scheduler.workers.running:
            scheduler.step(waiting, 0)
        return "heuristic"

    best = so.select(X, y, **options | {"method": _Method(run)})
    [scheduler] = schedulers
    seconds, tasks = scheduler.workers.now, scheduler.workers.tasks
    busy = scheduler.work * costs.unit / (workers * seconds)
    return Simulated(best.features, seconds, busy, tasks, best.nodes + scheduler.nodes)
