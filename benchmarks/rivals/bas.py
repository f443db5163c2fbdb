"""R's BAS (Clyde): Bayesian averaging by enumeration or by its Markov chain, on one thread."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from subsetopt.core.arrays import Floats

_PROGRAM = """
data <- read.csv("data.csv", header = FALSE)
library(BAS)
set.seed({seed})
time <- system.time(fit <- bas.lm(V1 ~ ., data, prior = "g-prior", alpha = {g}, modelprior = uniform(), {method}))
cat(time[["user.self"]] + time[["sys.self"]], format(fit$probne0[-1], digits = 10))
"""


@functools.cache
def is_installed() -> bool:
    probe = ["Rscript", "-e", "library(BAS)"]
    return shutil.which("Rscript") is not None and subprocess.run(probe, capture_output=True).returncode == 0


def inclusion(X: Floats, y: Floats, g: float, steps: int | None = None, seed: int = 0) -> tuple[float, Floats]:
    """Return the processor's seconds and the probabilities under a uniform prior. Without `steps` it enumerates."""
    method = f'method = "deterministic", n.models = {2 ** X.shape[1]}'
    if steps is not None:
        method = f'method = "MCMC", MCMC.iterations = {steps}, n.models = {steps}, renormalize = FALSE'
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data.csv"), np.column_stack([y, X]), delimiter=",")
        Path(folder, "average.R").write_text(_PROGRAM.format(g=g, method=method, seed=seed))
        seconds, *probabilities = map(float, subprocess.check_output(["Rscript", "average.R"], cwd=folder).split())
    return seconds, np.array(probabilities)
