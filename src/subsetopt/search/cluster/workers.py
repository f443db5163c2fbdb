"""Runs a search's tasks on the workers of a Dask client. Nothing here imports Dask until it is used."""

import asyncio
import math
import pickle
import queue
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, wait
from typing import Any

from subsetopt.core.errors import InputError, warn
from subsetopt.core.rules import Subset
from subsetopt.search.cluster.demand import Demand
from subsetopt.search.state import Search

_POLL_SECONDS = 0.5
_MAX_LOSSES = 5  # of tasks in a row, each of which Dask already tried on several workers


class Replica:
    """One worker thread's copy of a search, and its `runner`: an explorer or an incumbent search."""

    def __init__(self, search: Search, make_runner: Callable[[], Any]) -> None:
        self.search, self.runner = search, make_runner()
        self._seen: set[Subset] = set()

    def perform(self, job: Callable[..., Any], ranked: list[Subset], *arguments: Any) -> tuple[list[Subset], Any]:
        """Catch up with the client's pool and do a job. Return all that this pool holds beyond it, and the result."""
        for subset in ranked:
            if subset not in self._seen:
                self.search.pool.offer(subset)
        self._seen = set(ranked)
        result = job(self.search, self.runner, *arguments)
        return [subset for subset in self.search.ranked_subsets() if subset not in self._seen], result


class Replicas:
    """What a worker needs to make replicas. It travels once, and keeps them for as long as the client keeps it."""

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._idle: queue.SimpleQueue[Replica] = queue.SimpleQueue()

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Replicas, (self._pickled,)

    def perform(self, order: bytes) -> bytes:
        """Orders and results travel as bytes, since Dask would search and measure every part of anything else."""
        try:
            replica = self._idle.get_nowait()
        except queue.Empty:
            replica = Replica(*pickle.loads(self._pickled))
        result = replica.perform(*pickle.loads(order))
        self._idle.put(replica)
        return pickle.dumps(result)


class Workers:
    """The workers, as they come and go. Each job is a call `job(search, runner, *arguments)` on some replica.

    Attributes:
        running: The job and arguments of each task that has not been collected, and the worker that it was meant for.
    """

    def __init__(self, search: Search, make_runner: Callable[[], Any]) -> None:
        import cloudpickle

        self.search = search
        self.running: dict[Future[Any], tuple[tuple[Any, ...], str | None]] = {}
        self._client = search.options.client
        self._pickled = cloudpickle.dumps((search, make_runner))
        self._replicas = self._send_replicas()
        self._threads: Counter[str] = Counter()
        self._counted_at = -math.inf
        self._losses = 0
        self.demand, self._asked_at = Demand(self._client), time.perf_counter()
        search.closers.append(self.close)

    @property
    def threads(self) -> Counter[str]:
        """The number of threads of each worker."""
        if time.perf_counter() > self._counted_at + _POLL_SECONDS:
            self._threads, self._counted_at = Counter(self._client.nthreads()), time.perf_counter()
        return self._threads

    def free_threads(self) -> list[str]:
        """Return each worker once for each of its threads that has no task."""
        return list((self.threads - Counter(worker for _, worker in self.running.values() if worker)).elements())

    def ask_for_threads(self, waiting: int) -> None:
        """Tell an adaptive cluster that this many more tasks could run."""
        if time.perf_counter() > self._asked_at + _POLL_SECONDS:
            self.demand.update(self.threads.total(), len(self.running) + waiting)
            self._asked_at = time.perf_counter()

    def submit(self, worker: str | None, job: Callable[..., Any], *arguments: Any) -> None:
        # Left to itself, Dask would queue every task on the worker that first held the replicas.
        place = {} if worker is None else {"workers": [worker], "allow_other_workers": True}
        order = pickle.dumps((job, self.search.ranked_subsets(), *arguments))
        task = self._client.submit(Replicas.perform, self._replicas, order, pure=False, **place)
        future = asyncio.run_coroutine_threadsafe(_fetch(task), self._client.loop.asyncio_loop)
        self.running[future] = (job, *arguments), worker

    def collect(self, seconds: float) -> list[Any]:
        """Wait up to this long for a task to end. Offer the subsets of all that have, and return their results."""
        from distributed import KilledWorker

        if not self.running:
            time.sleep(max(seconds, 0))
        results = []
        for future in wait(self.running, max(seconds, 0), FIRST_COMPLETED).done:
            call, _ = self.running.pop(future)
            if future.cancelled() or isinstance(future.exception(), CancelledError):
                raise ConnectionError("The Dask scheduler is gone, or it cancelled the search.")
            if isinstance(future.exception(), KilledWorker) and self._losses < _MAX_LOSSES:
                self._losses, self._replicas = self._losses + 1, self._send_replicas()
                self.submit(None, *call)
                continue
            found, result = pickle.loads(future.result())
            for subset in found:
                self.search.pool.offer(subset)
            results.append(result)
            self._losses = 0
        return results

    def close(self) -> None:
        """Abandon the running tasks, which are short, and let the workers forget the search."""
        for future in self.running:
            future.cancel()
        self._replicas = None
        self.demand.close()

    def _send_replicas(self) -> Any:
        """Unlike scattered data, the result of a task outlives its worker."""
        return self._client.submit(Replicas, self._pickled, pure=False)


async def _fetch(task: Any) -> bytes:
    """Dask's executor does the same, but logs a traceback if the task is abandoned while its result travels."""
    return await task


def check_client(client: Any) -> None:
    if not hasattr(client, "get_executor"):
        raise InputError(f"client= takes a Dask client, such as distributed.Client(address), not {client!r}.")
    if not client.nthreads():
        warn("The Dask cluster has no workers yet. The search waits for one, within its time limit.")
