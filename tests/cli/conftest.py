import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from subsetopt.cli import app


@pytest.fixture
def flats(tmp_path, monkeypatch):
    """A table that is saved as flats.csv in the working folder. Rent follows area, floor and district."""
    rng = np.random.default_rng(5)
    frame = pd.DataFrame(rng.normal(size=(48, 4)).round(4), columns=["area", "floor, from 0", "year built", "noise"])
    frame["district"] = np.resize(["east", "None", "west"], 48)
    frame["count"] = np.resize([1, 2, 3, 1], 48)
    signal = 3 * frame.area - 2 * frame["floor, from 0"] + 4 * (frame.district == "west")
    frame["rent"] = (signal + rng.normal(size=48) / 2).round(4)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("flats.csv", index=False)
    return frame


@pytest.fixture
def run():
    """Run a command line in this process. An exception that would be a traceback fails the test."""
    return lambda line, **options: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False, **options)
