import numpy as np
import pytest

from subsetopt.core.criteria import least_loss
from subsetopt.core.loss import SQUARED
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.families.registry import family_of
from subsetopt.search.clock import Clock
from subsetopt.search.pool import Pool
from subsetopt.search.state import begin


@pytest.fixture
def start_path():
    """Return a function that starts a search for the least loss at each size, and runs no method."""

    def start(X, y, loss=None, starts=None):
        starts = np.arange(X.shape[1] + 1) if starts is None else starts
        family = family_of(Problem(X, y, starts, loss=loss or SQUARED))
        fitter = family.fitter
        largest = min(fitter.full.rank, len(y) - 2)
        return begin(family, Pool(fitter, least_loss(largest), range(largest + 1), 1, True), Options(), Clock(None))

    return start
