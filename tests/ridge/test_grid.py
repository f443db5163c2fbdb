"""Cross-validation over a grid of ridges."""

import json

import numpy as np
import pytest
from houses import houses
from scipy import sparse
from sklearn.model_selection import KFold
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.cli import app
from subsetopt.datasets import make_autocorrelated

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def weak_signals(n, m, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, m)) + rng.normal(size=(n, 1))
    return X, X[:, :20].sum(axis=1) / 20 + rng.normal(size=n)


@pytest.mark.parametrize("method", ["auto", "exact"])
@pytest.mark.parametrize("rule", ["min", "one_se"])
def test_each_ridge_of_a_grid_has_the_losses_that_it_has_alone(rule, method):
    X, y = weak_signals(40, 8)
    found = so.cross_validate(X, y, ridge=[0, 0.1, 2], rule=rule, cv=KFold(3), method=method)
    alone = {ridge: so.cross_validate(X, y, ridge=ridge, rule=rule, cv=KFold(3)) for ridge in (0, 0.1, 2)}
    for ridge, each in alone.items():
        assert np.array([*found.grid[ridge].values()]) == pytest.approx(np.array([*each.losses.values()]))
    best = min(alone.values(), key=lambda each: min(each.means.values()))
    assert (found.ridge, found.size, found.status) == (best.ridge, best.size, "optimal")
    assert found.best.coef == pytest.approx(best.best.coef)


def test_the_choice_is_the_best_subset_of_its_ridge_and_size(tmp_path):
    found = so.cross_validate(houses(), "price", ridge="auto")
    direct = so.select(houses(), "price", ridge=found.ridge, size=found.size)
    assert (found.rule, found.best.coefficients) == ("average", pytest.approx(direct.coefficients))
    assert found.best.importance == pytest.approx(direct.importance)
    found.best.save(tmp_path / "model.json")
    assert so.load(tmp_path / "model.json").ridge == found.ridge > 0
    assert f"{found.ridge:g}" in found.summary()


def test_shrinkage_predicts_weak_signals_better():
    X, y = weak_signals(2060, 40)
    plain, shrunk = (
        so.BestSubsetRegressorCV(ridge=ridge, time_limit=3).fit(X[:60], y[:60]) for ridge in (None, "auto")
    )
    assert shrunk.score(X[60:], y[60:]) > plain.score(X[60:], y[60:]) + 0.02
    assert (plain.ridge_, shrunk.ridge_ > 0.01) == (0, True)


def test_strong_signals_are_hardly_shrunk():
    X = np.random.default_rng(0).normal(size=(200, 10))
    found = so.cross_validate(X, X[:, 0] - 2 * X[:, 4] + 1e-3 * np.sin(range(200)), ridge="auto")
    assert (found.best.coef, found.ridge) == (pytest.approx([1, 0, 0, 0, -2, 0, 0, 0, 0, 0], abs=2e-4), 1e-6)


def test_a_wide_sparse_matrix_gives_what_its_dense_form_gives():
    X, y = make_autocorrelated(50, 150, active=2)
    X[np.abs(X) < 0.5] = 0
    options = {"ridge": [0.01, 0.3], "max_size": 5, "cv": 3, "exclude": [7]}
    dense, ours = (so.cross_validate(each, y, **options) for each in (X, sparse.csr_array(X)))
    assert (ours.ridge, ours.means) == (dense.ridge, pytest.approx(dense.means))
    assert ours.best.coef == pytest.approx(dense.best.coef)


def test_the_whole_choice_can_be_validated():
    found = so.cross_validate(*weak_signals(40, 6), ridge=[0.01, 1], cv=3, validate=2, stability=2)
    assert (len(found.validation.losses), len(found.stability.subsets)) == (2, 2)


def test_the_command(tmp_path):
    houses().to_csv(file := tmp_path / "houses.csv", index=False)
    done = CliRunner().invoke(
        app, ["select", str(file), "--target", "price", "--cv", "3", "--ridge", "0.01,0.1", "--json"]
    )
    assert {each["ridge"] for each in json.loads(done.stdout)["cv"]["grid"]} == {0.01, 0.1}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"ridge": []}, "is a number"),
        ({"ridge": [0.1, -1]}, "from 1e-08"),
        ({"ridge": "atuo"}, "auto"),
        ({"rule": "average"}, 'ridge="auto"'),
        ({"ridge": "auto", "checkpoint": "search"}, "checkpoint="),
        ({"ridge": "auto", "loss": "absolute"}, "absolute loss"),
    ],
)
def test_what_cannot_work_is_refused(options, words):
    with pytest.raises(so.InputError, match=words):
        so.cross_validate(*weak_signals(20, 3), **options)


def test_validate_points_to_the_function_that_chooses_a_ridge():
    with pytest.raises(so.InputError, match=r"cross_validate\(\), and add validate=5"):
        so.validate(*weak_signals(40, 8), ridge="auto", cv=3)
