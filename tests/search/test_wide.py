"""Tabu search, and what "auto" does when no proof can finish."""

import tracemalloc

import numpy as np
import pytest
from oracle import Oracle, chosen, flawed

import subsetopt as so
from subsetopt.datasets import make_autocorrelated, make_grouped

pytestmark = pytest.mark.filterwarnings("ignore:With .* columns")
BRIEF = so.Tabu(patience=0.05)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
@pytest.mark.parametrize("limits", [{"criterion": "aic"}, {"size": 6}, {"criterion": "bic", "min_size": 4}], ids=str)
def test_tabu_finds_what_the_exact_search_proves(loss, limits):
    X, y = make_grouped(60, 22)
    rules = {"together": [[0, 7, 9]], "requires": {5: [6], 10: [5]}, "at_most_one": [[15, 16, 20]], "include": [3]}
    for options in ({}, rules):
        found = so.select(X, y, loss=loss, method=BRIEF, **limits, **options)
        best = so.select(X, y, loss=loss, **limits, **options)
        assert (found.status, found.features) == ("heuristic", best.features)
        assert found.bound <= best.objective


@pytest.mark.parametrize("flaw", ["twins", "dummies", "constant", "near twins"])
def test_tabu_on_a_path_with_runners_up(flaw):
    X, y = flawed(flaw, m=8)
    fits = Oracle(X, y).fits()
    for found in so.path(X, y, method=BRIEF, n_best=2, max_size=4).values():
        assert fits[chosen(found)] == (pytest.approx(found.loss_value), found.size)
        assert len(found.runners_up) == (found.size > 0)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_tabu_gives_one_answer_on_any_number_of_threads(loss):
    X, y = make_grouped(40, 300)
    one, three = (so.select(X, y, loss=loss, size=12, method=BRIEF, n_jobs=jobs).features for jobs in (1, 3))
    assert one == three


@pytest.mark.parametrize("shape", [(40, 200), (130, 120)], ids=str)
def test_auto_gives_up_a_hopeless_proof(shape):
    found = so.select(*make_grouped(*shape), size=25)
    assert found.status == "heuristic"
    assert 0 <= found.bound < found.objective


def test_a_wide_path_says_which_sizes_are_proven():
    X, y = make_grouped(30, 600)
    path = so.path(X, y, max_size=7)
    assert [path[size].status for size in (1, 2, 3, 7)] == ["optimal", "optimal", "optimal", "heuristic"]
    correlations = np.corrcoef(X.T, y)
    r, between = correlations[-1, :-1], correlations[:-1, :-1] - 2 * np.eye(600)
    with np.errstate(divide="ignore"):
        explained = np.triu((r**2 + r[:, None] ** 2 - 2 * between * np.outer(r, r)) / (1 - between**2), 1)
    assert chosen(path[2]) == np.unravel_index(explained.argmax(), explained.shape)


@pytest.mark.parametrize(("shape", "loss"), [((40, 30_000), "squared"), ((30_000, 5), "absolute")], ids=str)
def test_memory_follows_the_data(shape, loss):
    X = np.random.default_rng(0).normal(size=shape)
    y = X[:, 1] - X[:, 3] + 0.3 * np.sin(np.arange(len(X)))
    so.select(X[:30, :50], y[:30], loss=loss, size=2)
    tracemalloc.start()
    found = so.select(X, y, loss=loss, max_size=4, method=BRIEF, n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found.features == [1, 3]
    assert peak < X.nbytes * (6 if loss == "squared" else 30)


def test_tabu_crosses_a_hump_in_the_criterion():
    X, y = make_autocorrelated(50, 200, active=0, rho=0)
    anywhere, largest = (so.select(X, y, criterion="ebic", max_size=40, min_size=k, method=BRIEF) for k in (0, 40))
    assert largest.objective < so.select(X, y, criterion="ebic", max_size=5, method=BRIEF).objective
    assert anywhere.size > 30


def test_wide_data_is_not_said_to_be_dependent():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20, 6)) @ rng.normal(size=(6, 40)), rng.normal(size=20)
    assert not so.select(X, y, size=1).notes
    assert so.select(X[:, :7], y, size=1).notes[0].startswith("Linearly dependent")
