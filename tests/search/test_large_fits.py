"""The routes that large problems take, tried on small ones, and what a short time limit leaves out."""

import pickle

import numpy as np
import pandas as pd
import pytest
import soak
from oracle import FLAWS, Oracle, flawed

import subsetopt as so
from subsetopt.core.problem import Problem
from subsetopt.families.linear import columns, family, fitter
from subsetopt.families.squared import forward_scan
from subsetopt.kernels.linalg import blocked, geometry
from subsetopt.search import clock
from subsetopt.search.exact import methods as exact
from subsetopt.search.heuristics import tabu

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


@pytest.fixture
def all_blocked(monkeypatch):
    for module in (columns, geometry, forward_scan):
        monkeypatch.setattr(module, "_LEAST_BLOCKED", 1)
    monkeypatch.setattr(columns, "_LEAST_BLOCKED_WORK", 0)
    for module in (blocked, geometry):
        monkeypatch.setattr(module, "CHUNK_ROWS", 7)


def fitter_of(X, y, **options):
    return fitter.LinearFitter(Problem(X, y, np.arange(X.shape[1] + 1)), **options)


@pytest.mark.parametrize("flaw", FLAWS)
def test_blocked_fits_match_the_oracle(flaw, request):
    X, y = flawed(flaw)
    expected, oracle = fitter_of(X, y).full, Oracle(X, y)
    request.getfixturevalue("all_blocked")
    fits = pickle.loads(pickle.dumps(fitter_of(X, y)))
    assert (fits.full.rank, fits.full.is_clear) == (expected.rank, expected.is_clear)
    assert fits.full.dependent.tolist() == expected.dependent.tolist()
    for subset in [(0,), (1, 2, 4), (0, 2, 3, 5, 6), tuple(range(7))]:
        fit = fits.fit(subset)
        assert (pytest.approx(fit.loss), fit.size) == oracle.fit(subset)
        assert np.sum((y - fit.intercept - X[:, subset] @ fit.coef) ** 2) == pytest.approx(fit.loss)


@pytest.mark.parametrize("noise", [1e-15, 1e-13, 5e-12, 1e-11, 1e-10, 1e-8])
def test_blocked_fits_put_the_rank_tolerance_where_the_kernel_does(noise, all_blocked):
    X = np.random.default_rng(0).normal(size=(40, 7))
    X[:, 2] = X[:, 0] - X[:, 4] + noise * X[:, 2]
    assert fitter_of(X[:, :6], X[:, 6]).size(tuple(range(6))) == (6 if noise > 1e-12 else 5)


@pytest.mark.parametrize("route", ["kernels", "refits", "enumeration"])
@pytest.mark.parametrize(("loss", "seeds"), [("squared", 60), ("quantile", 12)])
def test_awkward_problems_by_each_route(route, loss, seeds, all_blocked, monkeypatch):
    if route != "kernels":
        monkeypatch.setattr(exact, "_has_quick_nodes", lambda _: False)
        monkeypatch.setattr(family.LinearFamily, "has_slow_fits", lambda _: route == "refits")
    monkeypatch.setattr(family, "SLOW_FIT", 0)  # so that every route drops the terms that are too large at its root
    for seed in range(seeds):
        soak.check(seed, loss)


def test_a_fitter_without_time_leaves_out_the_reduction_and_the_full_fit():
    X = np.random.default_rng(0).normal(size=(400, 301))
    hurried, whole = (fitter_of(X[:, 1:], X[:, 0], seconds=seconds) for seconds in (1e-3, 1))
    assert (hurried.geometry.is_reduced, hurried.can_fit_all, hurried.floor) == (False, False, 0)
    assert (whole.geometry.is_reduced, whole.can_fit_all, whole.floor > 0) == (True, True, True)
    assert hurried.fit((3, 8)).loss == pytest.approx(whole.fit((3, 8)).loss)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_a_fit_that_would_overrun_is_refused(loss, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"zone": pd.Categorical(np.arange(1200) % 400), "x": rng.normal(size=1200)})
    y = frame.x + 3 * rng.normal(size=400)[np.arange(1200) % 400] + 0.1 * rng.normal(size=1200)
    best = so.select(frame, y, loss=loss, criterion="aic")
    assert (best.features, best.status) == (["zone", "x"], "optimal")

    monkeypatch.setattr(clock.Clock, "_now", staticmethod(lambda: 0.0))
    monkeypatch.setattr(blocked, "seconds_to_factor", lambda rows, columns: columns / 100)
    monkeypatch.setattr(columns, "seconds_to_factor", blocked.seconds_to_factor)
    with pytest.warns(so.UnprovenWarning):
        stopped = so.select(frame, y, loss=loss, criterion="aic", time_limit=0.01)
    assert (stopped.features, stopped.status) == (["x"], "time_limit")
    assert stopped.bound <= best.objective


def test_a_search_with_no_time_to_reach_its_size_still_answers(monkeypatch):
    X = np.random.default_rng(0).normal(size=(60, 80))
    monkeypatch.setattr(tabu.IncumbentSearch, "run_once", lambda *_, **__: None)
    found = so.select(X, X[:, 7] + X[:, 9], size=20, include=[0], at_most_one=[[7, 9]], time_limit=1e-9)
    assert (found.size, found.status, len({0, 7, 9} & set(found.features))) == (20, "time_limit", 2)


def test_a_wide_categorical_under_three_names_is_ruled_out_at_the_root():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(3000, 30))).add_prefix("x")
    places = rng.integers(200, size=3000)
    frame = frame.assign(**{name: pd.Categorical(places) for name in ("country", "iso2", "iso3")})
    best = so.select(frame, frame["x3"] - frame["x7"] + rng.normal(size=3000), time_limit=None)
    assert (best.features, best.status) == (["x3", "x7"], "optimal")
    assert best.nodes < 10


@pytest.mark.parametrize("method", ["auto", "exact", "tabu"])
def test_a_first_run_that_falls_short_of_the_size_still_leaves_an_answer(method, monkeypatch):
    def run_out(search, *_):
        search.clock.limit = 1e-9

    monkeypatch.setattr(tabu.IncumbentSearch, "run_once", lambda *_, **__: None)
    monkeypatch.setattr(tabu.IncumbentSearch, "run_round", lambda self, *_: run_out(self.search))
    monkeypatch.setattr(family.LinearFamily, "presolve", lambda _, search, seconds: run_out(search))
    X = np.random.default_rng(0).normal(size=(30, 60))
    found = so.select(X[:, 1:], X[:, 0], size=20, method=method)
    assert (found.size, found.status) == (20, "time_limit")
