"""The R package BranchGLM (Seedorff), on one thread, if it is installed."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

_SCRIPT = """
given <- commandArgs(trailingOnly = TRUE)
suppressMessages(library(BranchGLM))
rows <- read.csv(given[1], stringsAsFactors = TRUE)
numbers <- vapply(rows, is.numeric, TRUE) & names(rows) != "y"
rows[numbers] <- scale(rows[numbers])
model <- switch(given[2], logistic = c("binomial", "logit"), poisson = c("poisson", "log"))
started <- Sys.time()
result <- VariableSelection(y ~ ., rows, model[1], model[2], metric = toupper(given[3]),
    type = "switch branch and bound", showprogress = FALSE)
cat(as.numeric(Sys.time() - started, units = "secs"), format(result$bestmetrics[1], digits = 15))
"""


def is_installed() -> bool:
    probe = ["Rscript", "-e", "library(BranchGLM)"]
    return shutil.which("Rscript") is not None and subprocess.run(probe, capture_output=True).returncode == 0


def run(frame: pd.DataFrame, loss: str, criterion: str) -> tuple[float, float]:
    """Return the seconds inside R for the target y, and the value of the criterion that it reports."""
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data.csv"), Path(folder, "search.R")
        frame.to_csv(data, index=False)
        script.write_text(_SCRIPT)
        done = subprocess.run(["Rscript", script, data, loss, criterion], capture_output=True, check=True)
    seconds, value = map(float, done.stdout.split())
    return seconds, value
