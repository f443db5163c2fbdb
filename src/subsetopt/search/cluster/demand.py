"""Asks an adaptive Dask cluster for more workers."""

import time
import uuid
from typing import Any

_PATIENCE = 1.0  # seconds that work must have waited before more workers are worth starting
_MOST_THREADS = 256  # one client cannot keep more busy
_MARKERS_PER_THREAD = 10  # Dask wants a thread for each 5 s of waiting work, and expects a new task to take 0.5 s


class Demand:
    """Shows the scheduler the work that waits in the client.

    An adaptive cluster grows with its queue. Real tasks go only to free threads, so that each starts from the latest
    subsets and time left, and so none would ever queue. Markers queue in their place. They need a resource that no
    worker has, so they never run, and a cluster of fixed size is not affected.
    """

    def __init__(self, client: Any) -> None:
        self._client, self._start = client, time.perf_counter()
        self._markers: list[Any] = []

    def update(self, threads: int, tasks: int) -> None:
        """Ask for a thread for each of the tasks that run or could run, up to twice the threads that there are."""
        is_lasting = time.perf_counter() > self._start + _PATIENCE
        wanted = min(tasks, 2 * threads, _MOST_THREADS) if is_lasting else 0
        count = _MARKERS_PER_THREAD * wanted if threads else 1
        del self._markers[count:]  # the scheduler forgets a task once nothing refers to it
        if keys := [f"subsetopt-demand-{uuid.uuid4().hex}" for _ in range(count - len(self._markers))]:
            self._markers += self._client.map(len, [()] * len(keys), key=keys, resources={"subsetopt-demand": 1})

    def close(self) -> None:
        self._markers.clear()
