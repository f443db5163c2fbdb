"""Run many trials within one time limit, on threads or on a Dask client."""

import contextlib
import itertools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

from subsetopt.analysis.executors import Cluster, Threads, Workers
from subsetopt.analysis.folds import Split
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.trial import Allowance, Chooser, Trial, run_trial
from subsetopt.core.errors import InputError, UnprovenWarning, warn
from subsetopt.core.options import Options
from subsetopt.core.outcome import Status
from subsetopt.core.wording import counted
from subsetopt.search.clock import Clock
from subsetopt.search.progress import ProgressBar

_MOST_CAUTIONS = 3
_SPELL_SECONDS = 0.1
_LEAST_TRIALS = 2  # that run even when the time is up, so that there is a spread to report


class Batch(NamedTuple):
    """The trials to run. `noun` is what users call one, and `splits` may be drawn as they are needed."""

    splits: Iterable[Split]
    n_trials: int
    noun: str
    each_size: bool = False
    choose: Chooser | None = None
    ridges: tuple[float, ...] = ()


class Trials(NamedTuple):
    """The trials that finished, in order. `status` is "optimal" if all of them did, each with a proof."""

    finished: list[Trial]
    status: Status
    notes: list[str]


def run_trials(rows: Rows, batch: Batch, options: Options, clock: Clock, known: Iterable[str]) -> Trials:
    """Run the batch, and give each new warning once. `known` are the warnings that all the rows already gave."""
    done: dict[int, Trial] = {}
    interrupted = False
    try:
        with _progress(batch, options) as advance:
            for number, trial in _completed(rows, batch, options, clock):
                done[number] = trial
                advance()
    except KeyboardInterrupt:
        if not done:
            raise
        interrupted = True
    finished = [done[number] for number in sorted(done)]
    notes = _cautions(finished, batch.noun, set(known))
    for note in notes:
        warn(note)
    status, shortfalls = _verdict(finished, batch, interrupted)
    if status in ("time_limit", "interrupted"):
        warn(" ".join(shortfalls), UnprovenWarning)
    return Trials(finished, status, shortfalls + notes)


def _completed(rows: Rows, batch: Batch, options: Options, clock: Clock) -> Iterator[tuple[int, Trial]]:
    """Yield trials as they finish, with their numbers."""
    schedule = _Schedule(rows, batch, clock)
    if options.client is None:
        yield from schedule.run(Threads(options, batch.n_trials))
        return
    yield from schedule.run(Cluster(options))
    if schedule.finished < min(_LEAST_TRIALS, batch.n_trials):
        warn(
            f"The Dask cluster finished {counted(schedule.finished, batch.noun)} within the time limit, so "
            f"{batch.noun}s ran on this machine with no time left to search. Check that it has free workers."
        )
        yield from schedule.run(Threads(options, batch.n_trials))


class _Schedule:
    """Starts each trial only when a worker is free, with its share of the time then left."""

    def __init__(self, rows: Rows, batch: Batch, clock: Clock) -> None:
        self._rows, self._batch, self._clock = rows, batch, clock
        self._waiting: Iterator[tuple[int, Split]] = enumerate(batch.splits)
        self._running: dict[Future[Trial], tuple[int, Split]] = {}
        self._allowances: list[Allowance] = []
        self._due: dict[Future[Trial], float] = {}
        self._overrun = 0.0  # of the last trial, for refits and held-out rows. The next ones stop that much sooner.
        self.finished = 0

    def run(self, workers: Workers) -> Iterator[tuple[int, Trial]]:
        """Yield trials as they finish. Those of workers that are overdue go back to waiting."""
        try:
            while self._running or self._wants_more():
                count = workers.count(self._batch.n_trials - self.finished)
                if workers.is_overdue(self._clock):
                    break
                while len(self._running) < count and self._wants_more():
                    self._start(workers, count)
                yield from self._collect()
            self._waiting, self._running = itertools.chain(self._running.values(), self._waiting), {}
        finally:
            for allowance in self._allowances:
                allowance.granted = 0.0
            workers.close()

    def _wants_more(self) -> bool:
        begun = self.finished + len(self._running)
        return begun < self._batch.n_trials and (begun < _LEAST_TRIALS or self._clock.remaining > 0)

    def _start(self, workers: Workers, count: int) -> None:
        batch, clock, started = self._batch, self._clock, self._clock.elapsed
        _, (train, test) = numbered = next(self._waiting)
        turns = math.ceil((batch.n_trials - self.finished - len(self._running)) / count)
        allowance = Allowance(clock.limit / (batch.n_trials + 1), max(clock.remaining / turns - self._overrun, 0.0))
        self._allowances.append(allowance)  # before the trial starts, so that Ctrl-C at any moment can end it
        rows = replace(self._rows, options=replace(self._rows.options, n_jobs=workers.threads, n_best=1, within=None))
        parts = rows.part(train), None if test is None else rows.part(test)
        future = workers.executor.submit(run_trial, *parts, batch.each_size, allowance, batch.choose, batch.ridges)
        self._running[future], self._due[future] = numbered, started + allowance.granted

    def _collect(self) -> Iterator[tuple[int, Trial]]:
        """Wait only for a short spell, since not every system lets Ctrl-C break into a wait."""
        if not self._running:
            time.sleep(_SPELL_SECONDS)
        for future in wait(self._running, _SPELL_SECONDS, FIRST_COMPLETED).done:
            number, _ = self._running.pop(future)
            self._overrun = max(self._clock.elapsed - self._due.pop(future), 0.0)
            try:
                trial = future.result()
            except InputError as error:
                raise InputError(f"In {self._batch.noun} {number + 1} of {self._batch.n_trials:,}: {error}") from error
            if any(choice.status == "interrupted" for choice in trial.choices):
                raise KeyboardInterrupt
            self.finished += 1
            yield number, trial


@contextlib.contextmanager
def _progress(batch: Batch, options: Options) -> Iterator[Callable[[], None]]:
    if not ProgressBar.is_wanted(options.progress):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(bar_width=16), MofNCompleteColumn(), f"{batch.noun}s", TimeElapsedColumn()
    console = Console(stderr=True, force_terminal=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("", total=batch.n_trials)
        yield lambda: bar.advance(task)


def _cautions(trials: list[Trial], noun: str, known: set[str]) -> list[str]:
    """Give one of each kind. Those that differ only in what they list, after a colon, are of one kind."""
    examples = {text.partition(": ")[0]: text for trial in reversed(trials) for text in trial.cautions}
    counts = Counter(kind for trial in trials for kind in dict.fromkeys(t.partition(": ")[0] for t in trial.cautions))
    for text in known:
        del counts[text.partition(": ")[0]]
    commonest = counts.most_common(_MOST_CAUTIONS)
    return [f"In {n:,} of {counted(len(trials), noun)}: {examples[kind]}" for kind, n in commonest]


def _verdict(trials: list[Trial], batch: Batch, interrupted: bool) -> tuple[Status, list[str]]:
    statuses = [{choice.status for choice in trial.choices} for trial in trials]
    is_short, unproven = len(trials) < batch.n_trials, sum(some != {"optimal"} for some in statuses)
    sentences = []
    if is_short:
        sentences.append(
            f"Only {len(trials):,} of {counted(batch.n_trials, batch.noun)} finished, and only they count."
        )
    if unproven:
        sentences.append(f"The search ended without a proof in {unproven:,} of {counted(len(trials), batch.noun)}.")
    if interrupted and is_short:
        return "interrupted", sentences
    if is_short or any("time_limit" in some for some in statuses):
        return "time_limit", [" ".join([*sentences, "Raise time_limit=, which they all share."])]
    return "heuristic" if unproven else "optimal", sentences
