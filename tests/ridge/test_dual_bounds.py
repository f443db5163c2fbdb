"""The prunes of the engine for many columns, step by step against enumeration."""

import itertools
import pickle

import numpy as np
import pytest
from kernels.test_bounds import audit
from oracle import flawed
from scipy import sparse
from soak_ridge import ridge_fit

from subsetopt.core.criteria import least_loss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.families.ridge.explorer import RidgeExplorer
from subsetopt.families.ridge.family import WideFamily
from subsetopt.families.ridge.screening import Screen
from subsetopt.search.clock import Clock
from subsetopt.search.pool import Pool
from subsetopt.search.state import begin
from subsetopt.search.tuning import Tuning

LARGEST = 3


def started(X, y, ridge, weights=None):
    family = WideFamily(Problem(X, y, np.arange(X.shape[1] + 1), weights, ridge=ridge))
    return begin(family, Pool(family.fitter, least_loss(LARGEST), range(LARGEST + 1), 1, True), Options(), Clock(None))


def every_subset(X, y, ridge):
    subsets = [s for size in range(LARGEST + 1) for s in itertools.combinations(range(X.shape[1]), size)]
    losses = [ridge_fit([X[:, [j]] for j in subset], y, ridge)[0] for subset in subsets]
    return np.array([sum(1 << j for j in s) for s in subsets]), np.array(losses), np.array(list(map(len, subsets)))


@pytest.mark.parametrize("ridge", [1e-8, 0.03, 0.5])
@pytest.mark.parametrize("flaw", ["none", "twins", "near twins", "offset"])
def test_no_winner_is_lost(flaw, ridge):
    X, y = flawed(flaw, n=9, m=14)
    search, fits = started(X, y, ridge), every_subset(X, y, ridge)
    screen = Screen(search.fitter.unit_columns, cheap_cells=0)
    explorers = [search.bounding_explorer(), search.family.enumeration(search, LARGEST)()]
    search.tuning = Tuning(every_bound=True)
    explorers += [RidgeExplorer(search, screen), RidgeExplorer(search, screen, capacity=7)]
    for explorer in explorers:
        assert len(audit(search, explorer, *fits, margin=0.05, budget=300)) < len(fits[0]) / 3
    assert explorers[0].nodes < 60 or ridge < 0.5, "the bound closed too little"


@pytest.mark.parametrize("kind", [np.asarray, sparse.csc_array])
def test_screening_misses_no_column(kind):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(60, 900)) + 2, rng.normal(size=60), rng.uniform(0.5, 2, 60)
    Z = (np.column_stack([X, y]) - np.average(np.column_stack([X, y]), 0, weights)) * np.sqrt(weights)[:, None]
    Z /= np.linalg.norm(Z, axis=0)
    screen, works = Screen(started(kind(X), y, 0.1, weights).fitter.unit_columns, cheap_cells=0), set()
    for light in (0.0, 0.01, 0.05, 0.15, 0.5):
        coef = np.array([0.4, -0.3, light, -light / 2])
        true = np.abs((Z[:, -1] - Z[:, :4] @ coef) @ Z[:, :-1])
        for cut in np.sort(true)[[-3, -20]] * (1 - 1e-9):
            found = screen.above(np.arange(4), coef, cut)
            assert found.lengths == pytest.approx(true[found.columns])
            assert np.delete(true, found.columns).max() <= found.rest + 1e-12 <= cut + 1e-12
            works.add(found.work)
    assert len(works) > 1, "the remembered rows were never used"


def test_a_search_can_go_to_a_worker():
    X, y = flawed("none", n=9, m=14)
    search = started(sparse.csc_array(X), y, 0.5)
    makers = pickle.loads(pickle.dumps([search.bounding_explorer, search.family.enumeration(search, LARGEST)]))
    for make_explorer in makers:
        assert audit(search, make_explorer(), *every_subset(X, y, 0.5), margin=0.05, budget=300)
