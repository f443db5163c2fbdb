"""Watchers of a search: its history, and the progress bar."""

import math
import sys
from typing import Any

from subsetopt.core.outcome import Answer, Moment
from subsetopt.search.claims import claim
from subsetopt.search.clock import Clock
from subsetopt.search.state import Search

_QUIET_SECONDS = 0.3  # a search that ends sooner needs no bar


def _standing(search: Search) -> Answer | None:
    best = search.pool.best
    return None if best is None else claim(best, search.pool, search.bounds, "heuristic")


class History:
    """The incumbent and the bound over time, at ever wider intervals so that it stays short."""

    def __init__(self) -> None:
        self.moments: list[Moment] = []

    def __call__(self, search: Search) -> None:
        seconds = search.clock.elapsed
        if (not self.moments or seconds > 1.05 * self.moments[-1].seconds) and (standing := _standing(search)):
            self.moments.append(Moment(seconds, standing.objective, standing.bound))


class ProgressBar:
    """Shows the incumbent, the gap and the nodes on standard error, and leaves no trace."""

    def __init__(self) -> None:
        self._bar: Any = None

    @staticmethod
    def is_wanted(progress: bool | None) -> bool:
        return sys.stderr is not None and sys.stderr.isatty() if progress is None else progress

    def __call__(self, search: Search) -> None:
        self.show(f"{self._describe(search)}  nodes {search.nodes:,}", search.clock)

    def show(self, text: str, clock: Clock) -> None:
        if clock.elapsed < _QUIET_SECONDS:
            return
        if self._bar is None:
            self._open(clock.limit)
        text = f"{text}  {clock.elapsed:.0f} s"
        self._bar.update(self._bar.task_ids[0], description=text, completed=clock.elapsed, refresh=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _open(self, limit: float) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(bar_width=16), TextColumn("{task.description}", markup=False)
        console = Console(stderr=True, force_terminal=True)
        self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=False)
        self._bar.add_task("", total=limit if limit < math.inf else None)
        self._bar.start()

    @staticmethod
    def _describe(search: Search) -> str:
        pool = search.pool
        if standing := _standing(search):
            return f"{pool.criterion.name} {standing.objective:.6g}  size {standing.fit.size}  gap {standing.gap:.2%}"
        gaps = [claim(ranking[0], pool, search.bounds, "heuristic").gap for ranking in pool.rankings.values()]
        return f"{gaps.count(0.0)} of {len(pool.sizes)} sizes proven  gap {max(gaps, default=1):.2%}"
