"""R's leaps (Lumley, after Furnival and Wilson): exhaustive least-squares search, on one thread."""

import functools
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from subsetopt.core.arrays import Floats

_START_SECONDS = 1.0  # allowed for R to start and read the data, which is not timed
_PROGRAM = """
data <- as.matrix(read.csv("data.csv", header = FALSE))
library(leaps)
start <- Sys.time()
fit <- summary(regsubsets(data[, -1], data[, 1], nvmax = ncol(data) - 1, really.big = TRUE))
best <- which.max(fit$adjr2)
cat(as.numeric(Sys.time() - start, units = "secs"), if (fit$adjr2[best] > 0) which(fit$which[best, -1]) - 1)
"""


@functools.cache
def is_installed() -> bool:
    probe = ["Rscript", "-e", "library(leaps)"]
    return shutil.which("Rscript") is not None and subprocess.run(probe, capture_output=True).returncode == 0


def least_mse(X: Floats, y: Floats, limit: float) -> tuple[float, list[int] | None]:
    """Return the seconds of the search and the columns of greatest adjusted R², or the limit and None."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder, "data.csv"), np.column_stack([y, X]), delimiter=",")
        Path(folder, "search.R").write_text(_PROGRAM)
        try:
            output = subprocess.check_output(["Rscript", "search.R"], cwd=folder, timeout=limit + _START_SECONDS)
        except subprocess.TimeoutExpired:
            return limit, None
    seconds, *columns = output.split()
    return float(seconds), list(map(int, columns))
