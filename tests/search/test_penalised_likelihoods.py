"""A ridge and limits on the coefficients under logistic, Poisson, multinomial and Cox loss."""

import itertools

import numpy as np
import pandas as pd
import pytest
import soak
import soak_penalised
from glm_oracle import LOSSES, GlmOracle, awkward
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import subsetopt as so
from subsetopt.families.penalised import family


@pytest.mark.parametrize("seed", range(20))
def test_searches_agree_with_enumeration(seed):
    soak.check_any("penalised", seed)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_the_ridge_is_that_of_scikit_learn_whatever_the_order_of_the_classes(loss):
    X, y, _ = awkward(loss, n=80)
    best, backwards = (so.select(X, classes, loss=loss, ridge=0.05, size=3) for classes in (y, y.max() - y))
    Z = ((X - X.mean(axis=0)) / X.std(axis=0))[:, best.features]
    model = LogisticRegression(C=1 / (0.05 * 80), tol=1e-12).fit(Z, y)
    assert (backwards.features, backwards.loss_value) == (best.features, pytest.approx(best.loss_value))
    ours = so.BestSubsetClassifier(ridge=0.05, size=3).fit(X, y)
    assert np.allclose(ours.predict_proba(X), model.predict_proba(Z), atol=1e-6)


@pytest.mark.parametrize("ridge", [1e-7, 0.02, 2.0])
@pytest.mark.parametrize("loss", LOSSES)
def test_trials_under_a_ridge_prune_and_keep_the_best_subsets(loss, ridge, monkeypatch):
    monkeypatch.setattr(family, "_SLIGHT_RIDGE", np.inf)
    X, y, problem = awkward(loss, "none", "none", 0, 60, 8)
    oracle = GlmOracle(X, y, loss=loss, **problem)
    deviance = soak_penalised.deviance_of(oracle)
    bases = [soak_penalised.basis_of(oracle, column[:, None], (None, None)) for column in X.T]
    losses = sorted(soak_penalised.least_loss(oracle, deviance, s, ridge) for s in itertools.combinations(bases, 3))
    best = so.select(X, y, loss=loss, ridge=ridge, size=3, n_best=2, method=soak.STRAINED, **problem)
    assert [best.loss_value, best.runners_up[0].loss_value] == pytest.approx(losses[:2], rel=1e-6)
    assert best.nodes < len(losses)


@pytest.mark.parametrize("ridge", [None, 0.01, 0.3])
def test_values_that_differ_by_rounding_alone_do_not_weaken_the_bounds(ridge):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 12))).add_prefix("x")
    X["zone"], X["tenths"] = rng.choice(list("ABCDE"), 400), rng.choice([0.3, 0.1 + 0.2, 1], 400, p=[0.5, 0.4, 0.1])
    best = so.select(X, X["x0"] - X["x1"] + rng.logistic(size=400) / 2 > 0, ridge=ridge, size=3)
    assert best.status == "optimal"
    assert best.nodes < 50


def test_a_ridge_ends_separation_and_so_does_a_limit():
    X = np.random.default_rng(0).normal(size=(60, 4))
    with pytest.warns(so.SubsetWarning, match="Separation"):
        assert so.select(X, X[:, 2] > 0, positive=True, size=1).loss_value == 0
    assert 0 < so.select(X, X[:, 2] > 0, ridge=0.1, size=1).coef[2] < 5
    assert so.select(X, X[:, 2] > 0, bounds=(0, 1.7), size=1).coef.tolist() == [0, 0, 1.7, 0]


def test_wide_data_is_proven_dense_or_sparse():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 600))
    y = X[:, :3].sum(axis=1) + rng.logistic(size=200) / 4 > 0
    for given in (X, sparse.csr_array(X)):
        best = so.select(given, y, ridge=0.3, size=3)
        assert (best.status, best.features) == ("optimal", [0, 1, 2])


@pytest.mark.parametrize("options", [{"ridge": 0.01}, {"bounds": (0, 0.3)}])
def test_fits_that_take_several_slices_of_work_end_at_the_best_subset(options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150_000, 4)) + rng.normal(size=(150_000, 1))
    y = X @ [0.5, 0.49, 0.48, -0.3] + rng.logistic(size=len(X)) > 0
    best = so.select(X, y, size=3, method=soak.STRAINED, **options)
    losses = [so.select(np.delete(X, j, axis=1), y, include=[0, 1, 2], **options).loss_value for j in range(4)]
    assert (best.status, best.loss_value) == ("optimal", pytest.approx(min(losses), rel=1e-9))


@pytest.mark.parametrize("loss", LOSSES)
def test_cross_validation_chooses_a_ridge(loss):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 5))
    eta = X[:, 1] - X[:, 3]
    y = {
        "logistic": eta + rng.logistic(size=150) / 2 > 0,
        "poisson": rng.poisson(np.exp(eta)),
        "multinomial": (np.outer(eta, [0, 1, -1]) + rng.gumbel(size=(150, 3))).argmax(axis=1),
        "cox": rng.exponential(np.exp(-eta)),
    }[loss]
    found = so.cross_validate(X, y, loss=loss, ridge=[10, 0.003], cv=3)
    assert found.ridge == 0.003
    assert {1, 3} <= set(found.best.features)


@pytest.mark.parametrize(
    ("loss", "options", "words"),
    [
        ("multinomial", {"positive": True}, "positive= does not apply to multinomial"),
        ("logistic", {"sum_to": 1}, "sum_to= does not apply to logistic"),
        ("poisson", {"ridge": 0.1, "positive": True, "formula": "~ poly(a, 2) + b"}, "a term of several columns"),
    ],
)
def test_what_has_no_meaning_is_refused(loss, options, words):
    X, y, _ = awkward(loss)
    with pytest.raises(so.InputError, match=words):
        so.select(pd.DataFrame(X[:, :2], columns=["a", "b"]), y, loss=loss, **options)
