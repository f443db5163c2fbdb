"""Plans tabu runs, executes them on threads, and offers what they find."""

import contextlib
import queue
from concurrent.futures import wait
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Subset
from subsetopt.kernels.moves import NEVER
from subsetopt.kernels.tabu import TabuRun
from subsetopt.kernels.tree import NO_TERM
from subsetopt.search.clock import GRACE_SECONDS, OutOfTime
from subsetopt.search.state import Search

RUNS = 8  # in a round, whatever the number of threads, so that the answer does not depend on it
_PLANNING_WORK = 100_000
_MANY_CELLS = 200_000  # from here on, a short run may outlast the time limit
_PATIENT_TERMS = 70  # on fewer, the search has seen all that it will see much sooner
_MAX_RECORDS = 50  # for each size in one run


class IncumbentSearch:
    """Looks for good subsets with growing effort. It starts the exact search, and is the heuristic on its own."""

    def __init__(self, search: Search) -> None:
        self.search = search
        self._scorers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._halt = np.zeros(1, np.int64)
        self._runs = self.work = 0
        self.is_spent = not search.family.patience  # whether more runs are pointless
        self._seed = (
            search.rng.integers(1 << 62) if search.options.random_state is None else search.options.random_state
        )
        self._estimates = search.family.estimates_moves
        self._improvements_at_start = search.pool.improvements
        self._offered: set[Subset] = set()
        rules = search.problem.rules
        impossible = [term for term in rules.linked if not rules.allows(rules.adding(rules.smallest, [term]))]
        self._fixed = [*rules.smallest, *impossible]

    @property
    def work_to_descend(self) -> int:
        """Roughly the work that a run needs to build a subset from nothing, and to improve it a little."""
        rows, size = self.search.family.height, self.search.family.largest_moved(self.search.pool.sizes) + 1
        return 2 * (size + 10) * self.search.problem.n_columns * (rows + 4 * size) // 12

    def run_once(self, moves: int, work: int) -> None:
        """Make one short run. On large data this thread watches the clock meanwhile."""
        self.search.family.descend(self.search)
        if not self.search.family.patience:
            return
        run = self.plan(moves, work)
        if self.search.family.height * (self.search.problem.n_columns + 1) > _MANY_CELLS:
            self._execute_on_threads([run], least_seconds=GRACE_SECONDS)
        else:
            self.execute(run)
            self.collect(run)

    def run_round(self, moves: int, work: int) -> None:
        """Make a round of runs on all threads, each with up to this many idle moves and this much work."""
        self._execute_on_threads([self.plan(moves, work) for _ in range(RUNS)])

    def _execute_on_threads(self, runs: list[TabuRun], least_seconds: float = 0.0) -> None:
        running = [self.search.threads.submit(self.execute, run) for run in runs]
        try:
            wait(running, timeout=least_seconds)
            while wait(running, timeout=min(0.1, max(self.search.clock.remaining, 0))).not_done and self.search.pause():
                pass
        finally:
            self._halt[0] = 1
            wait(running)
            self._halt[0] = 0
            for run in runs:
                self.collect(run)
        for future in running:
            future.result()

    def launch(self, moves: int, work: int) -> None:
        """Start a round beside a tree. On threads they take turns, so it also ends here."""
        self.run_round(moves, work)

    def plan(self, moves: int, work: int) -> TabuRun:
        pool = self.search.pool
        thresholds, records = pool.goal().ties, min(pool.n_best, _MAX_RECORDS)
        if self._estimates:  # they cannot be held against a threshold
            thresholds = np.where(thresholds > 0, np.inf, thresholds)
        scales = self._scales()
        stop = self.search.family.largest_moved(pool.sizes) + 1
        longest = min(self.search.problem.n_terms, stop + len(self.search.problem.rules.linked))
        subsets = np.empty((stop, records, longest + 1), np.int64)
        subsets[:, :, 0] = -1
        self._runs += 1
        seed = np.array([(int(self._seed) << 20 | self._runs) * 0x9E3779B97F4A7C15 % (1 << 64) | 1], np.uint64)
        losses = thresholds[:, None].repeat(records, axis=1)
        return TabuRun(
            self._phases(scales, moves), scales, work, seed, self._halt, losses, subsets, np.zeros(1, np.int64)
        )

    def _scales(self) -> Floats:
        """Return losses that are equally good at each size."""
        pool = self.search.pool
        loss, value = (0.0, np.inf) if pool.best is None else (pool.best.fit.loss, pool.best.value)
        if pool.best is None and not pool.each_size and len(pool.sizes) > 1:  # the smallest subset is too small
            loss = pool.fitter.fit(self.search.problem.rules.smallest).loss
            value = pool.criterion.value(loss, pool.sizes.start) if loss < np.inf else np.inf
        if loss > 0 and value < np.inf:
            return pool.criterion.thresholds(value) / pool.fitter.unit
        return np.exp(np.arange(pool.sizes.stop) / -50)

    def _phases(self, scales: Floats, moves: int) -> Ints:
        sizes = self.search.pool.sizes
        sizes = sizes[: max(self.search.family.largest_moved(sizes) + 1 - sizes.start, 1)]
        if not self.search.pool.each_size:
            top = next((size for size in reversed(sizes) if scales[size] > 0), sizes.start)
            # A criterion can rise with the size and then fall, so some runs come down from the largest.
            return np.array([[top, top, 1], [sizes.start, top, moves]][self._runs % 4 != 0 :])
        there_and_back = np.array([*sizes, *sizes[-2::-1]])
        return np.column_stack([there_and_back, there_and_back, np.full_like(there_and_back, 1 + moves // 16)])

    def execute(self, run: TabuRun) -> None:
        try:
            scorer = self._scorers.get_nowait()
        except queue.Empty:
            scorer = self.search.family.move_scorer(self.search)
        moves, best = scorer.moves, self.search.pool.best
        moves.member[:], moves.frozen_until[:] = False, 0
        moves.member.put(self.search.problem.rules.smallest if best is None else best.fit.subset, True)
        moves.frozen_until.put(self._fixed, NEVER)
        scorer.execute(run)
        run.spent[0] = moves.head["work"][0]
        self._scorers.put(scorer)

    def collect(self, run: TabuRun) -> None:
        """Offer the records, the most promising first, since those may rule out the rest."""
        pool = self.search.pool
        self.work += _PLANNING_WORK + int(run.spent[0])
        sizes, places = (run.subsets[:, :, 0] >= 0).nonzero()
        losses, thresholds = run.losses[sizes, places], pool.goal().thresholds
        order = (losses / np.maximum(run.scales[sizes], 1e-300)).argsort(kind="stable").tolist()
        records = list(zip(sizes.tolist(), places.tolist(), losses.tolist(), strict=True))
        for at in order[: pool.n_best] if self._estimates and not pool.each_size else order:
            size, place, loss = records[at]
            if self._estimates or loss < thresholds[size]:
                if self.search.clock.remaining < -GRACE_SECONDS and pool.improvements > self._improvements_at_start:
                    return
                terms = run.subsets[size, place].tolist()
                subset = tuple(terms[: terms.index(NO_TERM)])
                if subset in self._offered:
                    continue
                self._offered.add(subset)
                with contextlib.suppress(OutOfTime):  # a smaller subset may still have time
                    if pool.offer(subset) and not pool.each_size:
                        thresholds = pool.goal().thresholds


@dataclass(frozen=True)
class Tabu:
    """Tabu search over additions, deletions and swaps. It proves nothing.

    Attributes:
        patience: It stops after about this many seconds' work for one core without an improvement, and sooner
            on under 70 terms. Work is counted and not timed, so the answer is the same on every machine that stays
            within the time limit.
    """

    patience: float = 5.0

    def run(self, search: Search) -> None:
        self.improve(IncumbentSearch(search))
        search.ensure_answer()

    def improve(self, incumbents: IncumbentSearch) -> None:
        search, moves, idle = incumbents.search, 50, 0.0
        enough = max(self.patience, Tabu.patience) * (search.problem.n_terms / _PATIENT_TERMS) ** 4
        patience = 1e9 * min(self.patience, enough) * search.family.patience
        while idle < patience and search.pause():
            improvements, before = search.pool.improvements, incumbents.work
            work = max(int(patience / RUNS / 2), incumbents.work_to_descend)
            incumbents.run_round(moves, work)
            idle = 0.0 if search.pool.improvements > improvements else idle + incumbents.work - before
            moves = min(4 * moves, 1 << 40)
        search.family.descend(search)
        incumbents.is_spent = True
