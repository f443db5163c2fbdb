"""Runs a study's jobs in processes, and keeps each result in a file so that a stopped run resumes."""

import hashlib
import json
import multiprocessing
import os
import sys
import time
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

import subsetopt as so
from benchmarks.studies.study import Record, Study, select
from benchmarks.timing import once
from subsetopt.core.atomic import write_text
from subsetopt.datasets import make_grouped


def run(studies: Sequence[Study], setting: str, folder: Path, processes: int, seconds: float) -> None:
    """Do the jobs whose results the folder lacks, and start none after this many seconds.

    A round is one seed of every shape of every study. Rounds go in order, so a run that is cut short has whole ones.
    """
    deadline = time.time() + seconds  # the one clock that processes share
    jobs = [(study, job, _file(folder, study, job)) for study in studies for job in study.jobs(setting)]
    waiting = sorted((job for job in jobs if not job[2].exists()), key=lambda job: job[1]["seed"])
    if not waiting or not seconds:
        return
    folder.mkdir(parents=True, exist_ok=True)
    _warm_up()  # compiles once, for all the processes
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with multiprocessing.get_context("spawn").Pool(processes, _warm_up) as pool:
        reports = filter(None, pool.imap_unordered(partial(_do, deadline), waiting))
        for done, news in enumerate(reports, len(jobs) - len(waiting) + 1):
            print(f"[{done}/{len(jobs)}] {news}", file=sys.stderr, flush=True)
        pool.close()  # a process that is terminated leaks its semaphores
        pool.join()


def records_of(study: Study, setting: str, folder: Path) -> pd.DataFrame:
    """Return a row for each record of the whole rounds, with its job's values."""
    jobs = [(job, _file(folder, study, job)) for job in study.jobs(setting)]
    unfinished = {job["seed"] for job, file in jobs if not file.exists()}
    return pd.DataFrame(
        job | row for job, file in jobs if job["seed"] not in unfinished for row in json.loads(file.read_text())
    )


def _file(folder: Path, study: Study, job: Record) -> Path:
    return folder / f"{study.name}-{hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]}.json"


def _do(deadline: float, task: tuple[Study, Record, Path]) -> str | None:
    if time.time() > deadline:
        return None
    study, job, file = task
    seconds, records = once(lambda: study.measure(**job))
    write_text(file, json.dumps(records))
    return f"{study.name} {job}: {seconds:.1f} s"


def _warm_up() -> None:
    """Load the kernels and the solvers, so that no timing includes that."""
    warnings.simplefilter("ignore", so.SubsetWarning)  # time limits and wide data are what is studied
    for criterion in ("mae", "mse"):
        for method in ("exact", "stepwise", "mip"):
            select(20, 5, 0, None, method, criterion=criterion)
    so.mrmr(*make_grouped(20, 8), size=3, slack=0.2, loss="absolute", method="exact", n_jobs=1)
