"""Where trials run: on this machine's threads, or on a cluster whose workers come and go."""

import math
import time
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Protocol

from subsetopt.core.options import Options
from subsetopt.search.clock import Clock
from subsetopt.search.cluster.demand import Demand

_RECOUNT_SECONDS = 0.25  # between counts of a cluster's threads
_GRACE_SECONDS = 1.0  # for a trial that stops at the time limit to reach the client


class Workers(Protocol):
    """
    Attributes:
        threads: How many each trial may use.
    """

    executor: Executor
    threads: int

    def count(self, unfinished: int) -> int:
        """Return how many trials can run at once, now that this many are left."""

    def is_overdue(self, clock: Clock) -> bool:
        """Say whether to stop waiting for them."""

    def close(self) -> None: ...


class Threads:
    def __init__(self, options: Options, n_trials: int) -> None:
        threads = options.threads
        self._count = 1 if options.is_mip else min(threads, n_trials)  # solvers take turns anyway
        self.executor: Executor = ThreadPoolExecutor(self._count, thread_name_prefix="subsetopt-trial")
        self.threads = max(1, threads // self._count)

    def count(self, unfinished: int) -> int:
        return self._count

    def is_overdue(self, clock: Clock) -> bool:
        return False  # each trial watches its own clock

    def close(self) -> None:
        self.executor.shutdown()


class Cluster:
    def __init__(self, options: Options) -> None:
        self.executor: Executor = options.client.get_executor(pure=False)
        self.threads, self._client, self._demand = 1, options.client, Demand(options.client)
        self._count, self._counted_at = 0, -math.inf

    def count(self, unfinished: int) -> int:
        if time.perf_counter() > self._counted_at + _RECOUNT_SECONDS:
            self._count, self._counted_at = sum(self._client.nthreads().values()), time.perf_counter()
            self._demand.update(self._count, unfinished)
        return self._count

    def is_overdue(self, clock: Clock) -> bool:
        """A trial's clock starts on its worker, so one that never gets there would never end."""
        return clock.remaining <= (-_GRACE_SECONDS if self._count else 0.0)

    def close(self) -> None:
        self._demand.close()
        self.executor.shutdown(wait=False)
