"""Options that contradict each other or the data, and the warnings about overfitting."""

import numpy as np
import pytest

import subsetopt as so
from subsetopt.core.options import Options, _cores
from subsetopt.datasets import make_grouped

X, Y = make_grouped(12, 5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "bicc"}, "Did you mean 'bic'"),
        ({"critrion": "bic"}, "Did you mean 'criterion'"),
        ({"min_size": 3, "max_size": 2}, "min_size=3 is above max_size=2"),
        ({"size": 6}, "size=6 is above 5"),
        ({"size": 1.5}, "whole number"),
        ({"include": [0, 1], "size": 1}, "included columns have size 2"),
        ({"together": [[0, 1], [2, 3, 4]], "size": 4}, "No subset has size 4"),
        ({"criterion": "mse", "loss": "absolute"}, "needs squared loss"),
        ({"criterion": "mae", "loss": "squared"}, "does not apply"),
        ({"loss": "quantile"}, "between 0 and 1"),
        ({"criterion": lambda loss, size, n: -loss}, "must increase"),
        ({"time_limit": 0}, "positive number"),
        ({"n_jobs": 0}, "number of threads"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(so.InputError, match=message):
        so.select(X, Y, **options)


def test_sizes_stop_two_short_of_the_rows():
    assert list(so.path(X[:5], Y[:5])) == [0, 1, 2, 3]
    with pytest.raises(so.InputError, match="at most 3"):
        so.select(X[:5], Y[:5], size=4)


def test_the_default_warns_at_its_cap():
    columns = np.random.default_rng(0).normal(size=(10, 6))
    y = columns @ 30.0 ** np.arange(6)
    with pytest.warns(so.SubsetWarning) as caught:
        assert so.select(columns, y).size == 5
    assert any("max_size=" in str(warning.message) for warning in caught)


def test_other_criteria_warn_on_wide_data():
    with pytest.warns(so.SubsetWarning, match="fit only noise"):
        so.select(*make_grouped(8, 10), criterion="bic")


@pytest.mark.filterwarnings("error")
def test_a_criterion_of_your_own_is_not_judged():
    assert so.select(*make_grouped(8, 10), criterion=lambda loss, size, rows: loss * 1e9**size).size == 0


@pytest.mark.parametrize(("n_jobs", "threads"), [(-1, 3), (-2, 2), (-9, 1), (8, 8), (None, 1)])
def test_all_cores_are_those_of_the_cpu_quota(monkeypatch, n_jobs, threads):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setattr("subsetopt.core.options._cores", _cores.__wrapped__)  # the count is otherwise remembered
    assert Options(n_jobs=n_jobs).threads == threads


def test_a_least_size_below_the_answer_costs_the_tree_nothing():
    X, y = make_grouped(1000, 60, 0)
    plain, limited = (so.select(X, y, criterion="bic", min_size=least, n_jobs=1) for least in (None, 1))
    assert limited.features == plain.features
    assert limited.nodes <= plain.nodes
