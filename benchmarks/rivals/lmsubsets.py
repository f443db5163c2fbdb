"""The R package lmSubsets (Hofmann, Gatu, Kontoghiorghes, Colubi & Zeileis), if it is installed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from subsetopt.core.arrays import Floats

_SCRIPT = """
given <- commandArgs(trailingOnly = TRUE)
table <- unname(as.matrix(read.table(given[1])))
columns <- table[, -1]; colnames(columns) <- paste0("x", seq_len(ncol(columns)))
search <- function() switch(given[2],
    path = lmSubsets(columns, table[, 1]),
    lmSelect(columns, table[, 1], penalty = toupper(given[2])))
suppressMessages(library(lmSubsets))
started <- Sys.time(); result <- search(); took <- as.numeric(Sys.time() - started, units = "secs")
cat(took, format(sum(deviance(result)), digits = 15))
"""


def is_installed() -> bool:
    probe = ["Rscript", "-e", "library(lmSubsets)"]
    return shutil.which("Rscript") is not None and subprocess.run(probe, capture_output=True).returncode == 0


def run(X: Floats, y: Floats, job: str) -> tuple[float, float]:
    """Return the seconds inside R for "aic", "bic" or "path", and the winning SSE or the sum over sizes from 1."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data.txt"), Path(folder, "search.R")
        np.savetxt(data, np.column_stack([y, X]))
        script.write_text(_SCRIPT)
        seconds, loss = subprocess.run(["Rscript", script, data, job], capture_output=True, check=True).stdout.split()
    return float(seconds), float(loss)
