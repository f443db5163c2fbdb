"""The time that a call has used, not counting compilation."""

import math
import time

from subsetopt.kernels.compiler.jit import compilation

GRACE_SECONDS = 0.2
"""Past the time limit, in which what was found is still refitted."""

_LEAST_PREPARATION = 0.5  # seconds, so that no limit leaves an ordinary problem without its bound


class OutOfTime(Exception):
    """A step could not end within the time limit. Like Ctrl-C, it ends a search and leaves its bounds true."""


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

    @property
    def preparation(self) -> float:
        """The seconds of counted work that may go into factoring all the columns."""
        return max(self.limit / 2, _LEAST_PREPARATION)

    @staticmethod
    def _now() -> float:
        return time.perf_counter() - compilation.seconds
