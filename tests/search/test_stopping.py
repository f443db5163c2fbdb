"""Limits, Ctrl-C, progress, and what must not change the answer."""

import itertools

import numpy as np
import pytest

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.search import progress
from subsetopt.search.clock import Clock
from subsetopt.search.driver import Driver

HARD = {"squared": (make_grouped(100, 55), "bic"), "absolute": (make_grouped(100, 32), "mae")}


@pytest.fixture
def ticking(monkeypatch):
    """Make the clock gain a tenth of a second whenever it is read, so that limits bite on any machine."""
    ticks = itertools.count()
    monkeypatch.setattr(Clock, "_now", staticmethod(lambda: next(ticks) / 10))


@pytest.mark.parametrize("loss", HARD)
def test_a_time_limit_leaves_a_true_bound(loss, request):
    (X, y), criterion = HARD[loss]
    optimum = so.select(X, y, criterion=criterion).objective
    request.getfixturevalue("ticking")
    with pytest.warns(so.UnprovenWarning, match="time limit with a gap of"):
        found = so.select(X, y, criterion=criterion, method="exact", time_limit=0.5)
    assert found.status == "time_limit"
    assert found.bound < optimum <= found.objective
    assert 0 < found.gap < 1
    if criterion == "mae":
        assert found.gap == pytest.approx(1 - found.bound / found.objective)


@pytest.mark.parametrize("loss", HARD)
def test_ctrl_c_returns_the_best_so_far(loss, monkeypatch):
    (X, y), criterion = HARD[loss]
    optimum = so.select(X, y, criterion=criterion).objective

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Driver, "_take", interrupt)
    monkeypatch.setattr(Driver, "run", interrupt)
    with pytest.warns(so.UnprovenWarning, match="interrupted"):
        found = so.select(X, y, criterion=criterion, method="exact")
    assert found.status == "interrupted"
    assert found.bound < optimum <= found.objective


def test_progress_is_drawn_only_when_wanted(capsys, monkeypatch):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    (X, y), criterion = HARD["squared"]
    so.select(X, y, criterion=criterion)
    assert capsys.readouterr() == ("", "")
    so.select(X, y, criterion=criterion, progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert all(word in err for word in ("bic", "gap", "nodes"))


@pytest.mark.parametrize("loss", HARD)
def test_threads_and_column_order_do_not_matter(loss):
    (X, y), criterion = HARD[loss]
    expected = so.select(X, y, criterion=criterion, n_jobs=1).features
    assert so.select(X, y, criterion=criterion, n_jobs=5).features == expected
    order = np.random.default_rng(0).permutation(X.shape[1])
    assert sorted(order[so.select(X[:, order], y, criterion=criterion).features]) == expected


def test_the_history_closes_in_on_the_optimum():
    (X, y), criterion = HARD["squared"]
    found = so.select(X, y, criterion=criterion)
    _, objectives, bounds = np.transpose(found.history)
    assert (np.diff(objectives) <= 0).all()
    assert (bounds <= found.objective).all()
    assert objectives[-1] == bounds[-1] == found.objective
