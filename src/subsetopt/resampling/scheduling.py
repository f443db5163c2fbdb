"""Run many trials within one time limit, on threads or on a Dask client."""

import contextlib
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import NamedTuple

from subsetopt.errors import InputError, UnprovenWarning, warn
from subsetopt.options import Options
from subsetopt.outcome import Status
from subsetopt.resampling.folds import Split
from subsetopt.resampling.rows import Rows
from subsetopt.resampling.trial import Allowance, Trial, run_trial
from subsetopt.search.clock import Clock
from subsetopt.search.progress import ProgressBar
from subsetopt.wording import counted

_MOST_CAUTIONS = 3
_LEAST_TRIALS = 2  # that run even when the time is up, so that there is a spread to report


class Batch(NamedTuple):
    """The trials to run. `noun` is what users call one, and `splits` may be drawn as they are needed."""

    splits: Iterable[Split]
    n_trials: int
    noun: str
    each_size: bool = False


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
    """Yield trials as they finish. One starts only when a worker is free, with its share of the time then left."""
    executor, workers, threads = _executor(options, batch.n_trials)
    rows = replace(rows, options=replace(rows.options, n_jobs=threads, n_best=1))
    running: dict[Future[Trial], int] = {}
    allowances: list[Allowance] = []

    def collect() -> Iterator[tuple[int, Trial]]:
        for future in _first_done(running):
            number = running.pop(future)
            try:
                trial = future.result()
            except InputError as error:
                raise InputError(f"In {batch.noun} {number + 1} of {batch.n_trials:,}: {error}") from error
            if any(choice.status == "interrupted" for choice in trial.choices):
                raise KeyboardInterrupt
            yield number, trial

    try:
        for number, (train, test) in enumerate(batch.splits):
            if len(running) == workers:
                yield from collect()
            if clock.remaining <= 0 and number >= _LEAST_TRIALS:
                break
            turns = math.ceil((batch.n_trials - number) / workers)
            # Listed before the trial starts, so that Ctrl-C at any moment can end it.
            allowances.append(Allowance(clock.limit / (batch.n_trials + 1), clock.remaining / turns))
            parts = rows.part(train), None if test is None else rows.part(test)
            running[executor.submit(run_trial, *parts, batch.each_size, allowances[-1])] = number
        while running:
            yield from collect()
    finally:
        for allowance in allowances:
            allowance.granted = 0.0
        executor.shutdown(wait=options.client is None)


def _first_done(futures: Iterable[Future[Trial]]) -> set[Future[Trial]]:
    """Wait in short spells, since not every system lets Ctrl-C break into a wait."""
    while not (done := wait(futures, timeout=0.1, return_when=FIRST_COMPLETED).done):
        pass
    return done


def _executor(options: Options, n_trials: int) -> tuple[Executor, int, int]:
    """Return where trials run, how many at a time, and the threads that each may use."""
    if options.client is not None:
        return options.client.get_executor(pure=False), max(1, sum(options.client.nthreads().values())), 1
    uses_pyomo = options.method == "mip" or type(options.method).__module__.startswith("subsetopt.mip")
    workers = 1 if uses_pyomo else min(options.threads, n_trials)  # solvers take turns anyway
    return ThreadPoolExecutor(workers, thread_name_prefix="subsetopt-trial"), workers, options.threads // workers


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
    counts = Counter(caution for trial in trials for caution in trial.cautions if caution not in known)
    return [f"In {n:,} of {counted(len(trials), noun)}: {text}" for text, n in counts.most_common(_MOST_CAUTIONS)]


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
