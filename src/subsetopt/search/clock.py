"""The time that a call has used, not counting compilation."""

import math
import time

from subsetopt.engines.jit import compilation


class Clock:
    """Starts when it is made, and runs out after `limit` seconds."""

    def __init__(self, limit: float | None) -> None:
        self.limit = math.inf if limit is None else limit
        self._start = self._now()

    @property
    def elapsed(self) -> float:
        return self._now() - self._start

    @property
    def remaining(self) -> float:
        return self.limit - self.elapsed

    @staticmethod
    def _now() -> float:
        return time.perf_counter() - compilation.seconds
