import numpy as np
import pytest

from subsetopt.core.criteria import least_loss
from subsetopt.core.options import Options
from subsetopt.core.problem import Loss, Problem
from subsetopt.search.clock import Clock
from subsetopt.search.methods import fitter_for
from subsetopt.search.pool import Pool
from subsetopt.search.solving import begin


@pytest.fixture
def start_path():
    """Return a function that starts a search for the least loss at each size, and runs no method."""

    def start(X, y, loss=None, starts=None):
        starts = np.arange(X.shape[1] + 1) if starts is None else starts
        fitter = fitter_for(Problem(X, y, starts, loss=loss or Loss()))
        largest = min(fitter.full.rank, len(y) - 2)
        return begin(Pool(fitter, least_loss(largest), range(largest + 1), 1, True), Options(), Clock(None))

    return start
