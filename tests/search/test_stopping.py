"""Limits, Ctrl-C, progress, and what must not change the answer."""

import itertools

import numpy as np
import pytest
from oracle import every_squared_fit

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.families.quantile import fitter as quantile
from subsetopt.search import progress
from subsetopt.search.clock import Clock
from subsetopt.search.exact import caps
from subsetopt.search.exact import methods as exact
from subsetopt.search.exact.driver import Driver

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


@pytest.mark.parametrize("each_size", [False, True])
def test_every_rung_of_the_caps_leaves_true_bounds(each_size):
    X, y = make_grouped(60, 18)
    losses, ranks = every_squared_fit(X, y)
    least, seen = np.array([losses[ranks == size].min() for size in range(19)]), []

    class Climb:
        def run(self, search):
            search.watchers.append(check)
            caps.narrow_gap(search)
            return "time_limit"

    def check(search):
        could_win = least[: len(search.bounds)] / search.fitter.unit < search.pool.goal().ties
        assert (search.bounds <= least[: len(search.bounds)])[could_win].all()
        seen.append(tuple(search.bounds))

    found = (so.path if each_size else so.select)(X, y, criterion="aic", method=Climb())
    for selection in found.values() if each_size else [found]:
        assert (selection.status, selection.loss_value) == ("optimal", pytest.approx(least[selection.size]))
    assert len(set(seen)) > 10


def test_a_stopped_search_ends_by_narrowing_its_gap(monkeypatch):
    (X, y), criterion = HARD["squared"]
    monkeypatch.setattr(exact, "prove", lambda driver, *_: driver.run_alone(100_000))
    wide = so.select(X, y, criterion=criterion, method="exact", time_limit=None)
    steps = caps._ever_smaller_gaps
    monkeypatch.setattr(caps, "_ever_smaller_gaps", lambda search: itertools.islice(steps(search), 12))
    narrow = so.select(X, y, criterion=criterion, method="exact")
    assert 0 < narrow.gap < 0.6 * wide.gap


@pytest.mark.filterwarnings("ignore::subsetopt.UnprovenWarning")
def test_finds_are_not_refitted_long_after_the_limit(ticking):
    assert 1 < len(so.path(*make_grouped(100, 40), method="tabu", time_limit=1)) < 20


def test_a_path_of_one_size_is_scored_by_its_loss():
    path = so.path(*make_grouped(60, 10), size=3)
    assert (path.criterion, path.scores) == ("loss", {3: path[3].loss_value})


@pytest.mark.filterwarnings("ignore::subsetopt.UnprovenWarning")
@pytest.mark.parametrize("loss", HARD)
@pytest.mark.parametrize("columns", [150, 400])
def test_a_path_proves_its_easy_sizes_before_a_long_heuristic(loss, columns, monkeypatch):
    def use_up_the_time(_, incumbents):
        incumbents.search.clock.limit = 0

    monkeypatch.setattr(exact.Tabu, "improve", use_up_the_time)
    path = so.path(*make_grouped(40, columns), max_size=12, loss=loss)
    assert (path[1].status, path[12].status, path.status) == ("optimal", "time_limit", "time_limit")


@pytest.mark.parametrize("method", ["auto", "tabu", "stepwise", "core"])
def test_a_search_that_the_limit_stops_says_so(method, ticking):
    with pytest.warns(so.UnprovenWarning, match="time limit"):
        assert so.select(*make_grouped(40, 150), method=method, time_limit=0.5).status == "time_limit"


class ProveSmallSizes:
    def run(self, search):
        exact._enumerate(search, None, range(3))
        return "heuristic"


@pytest.mark.parametrize(("noise_columns", "status"), [(4, "optimal"), (60, "heuristic")])
def test_the_best_of_a_path_is_proven_only_if_no_open_size_can_win(noise_columns, status):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 1 + noise_columns))
    path = so.path(X, 3 * X[:, 0] + rng.normal(size=50), criterion="ebic", max_size=5, method=ProveSmallSizes())
    assert (path.best.size, path[1].status, path.best.status, path.status) == (1, "optimal", status, "heuristic")
    assert path.to_dict()["best_status"] == status
    assert ("not proven" in path.summary()) == ("Best of its size." in path._repr_html_()) == (status != "optimal")


def test_a_size_from_unproven_folds_is_not_proven():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 60))
    found = so.cross_validate(X, 3 * X[:, 0] + rng.normal(size=50), max_size=5, method=ProveSmallSizes())
    assert found.path[found.size].status == "optimal"
    assert found.status == found.best.status == found.to_dict()["status"] == "heuristic"
    assert "the choice of that size is not proven" in found.summary()
    assert "another size may be the better choice" in found._repr_html_()


def test_a_refit_that_fails_does_not_cost_the_answer(monkeypatch):
    class Failing:
        def run(self, search):
            search.pool.offer((0, 1))
            with monkeypatch.context() as patch:
                patch.setattr(quantile, "_fit_quantile", lambda *_: (np.nan, 0, 0.0))
                search.pool.offer((0, 2))

    X, y = make_grouped(40, 6)
    with pytest.warns(so.UnprovenWarning, match="did not converge.*stopped there"):
        found = so.select(X, y, loss="absolute", size=2, method=Failing())
    assert (found.status, found.features) == ("heuristic", [0, 1])
    with pytest.raises(so.InputError, match=r"did not converge.*no subset"):
        so.select(X, y, loss="absolute", size=3, method=Failing())
