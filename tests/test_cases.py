"""Small inputs that trip subset selection. The expected figures are those of R's `lm`."""

import itertools
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import subsetopt as so
from subsetopt.core.errors import InputError, SubsetWarning

T = pd.DataFrame(
    {
        "a": range(1, 13),
        "b": [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8],
        "c": [2, 7, 1, 8, 2, 8, 1, 8, 2, 8, 4, 5],
        "d": [1, 4, 1, 4, 2, 1, 3, 5, 6, 2, 3, 7],
        "y": [24, 9, 25, 12, 22, 36, 15, 16, 13, 22, 20, 15],
    }
)
W = np.array([1, 2, 1, 3, 1, 2, 1, 4, 1, 2, 1, 3])
FACTORED = T.assign(f=list("pqr") * 4, y=T.y + np.resize([40, 0, 0], 12))
CRITERIA = ["ric", "mse", "mse_a", "aic", "aicc", "bic", "ebic", "cp"]


def assert_best_pair(found):
    assert found.coefficients == pytest.approx({"b": 1.924665, "d": -3.042877}, abs=1e-6)
    assert (found.intercept, found.loss_value) == pytest.approx((20.632468, 17.132577), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "sse", "aic", "bic", "cp", "adjusted_r2"),
    [
        ({}, 17.132577, 46.327426, 48.267052, 1.952673, 0.964802),
        ({"weights": W}, 30.200541, 47.467003, 49.406629, 2.241880, 0.967387),
        ({"weights": np.r_[0, W[1:]]}, 30.117451, 44.632992, 46.224573, 2.546526, 0.965627),
        ({"intercept": False}, 828.403536, 90.869650, 92.324370, 2.668213, 0.799782),
    ],
)
def test_the_criteria_of_one_pair(options, sse, aic, bic, cp, adjusted_r2):
    def pair(criterion):
        return so.select(T, "y", criterion=criterion, include=["b", "d"], max_size=2, **options)

    empty = so.select(T, "y", criterion="mse", max_size=0, **options)
    assert pair("aic").loss_value == pytest.approx(sse, abs=1e-6)
    assert [pair(name).objective for name in ("aic", "bic", "cp")] == pytest.approx([aic, bic, cp], abs=1e-6)
    assert 1 - pair("mse").objective / empty.objective == pytest.approx(adjusted_r2, abs=1e-6)


def test_a_duplicate_column_shifts_no_coefficient_and_is_named():
    found = so.select(T.assign(twin=T.a)[["a", "twin", "b", "c", "d", "y"]], "y", size=2)
    assert_best_pair(found)
    assert "'twin' (of 'a')" in found.summary()


def test_a_dependent_column_can_win_but_cannot_beat_the_full_fit():
    path = so.path(T.assign(s=2 * T.b - 3 * T.d), "y")
    assert (path[1].features, path[1].loss_value) == (["s"], pytest.approx(17.641544))
    assert min(each.loss_value for each in path.values()) == pytest.approx(15.080217)


def test_forcing_matches_whole_names():
    assert so.select(T, "y", include=["c"], size=2).features == ["c", "d"]
    assert so.select(T.assign(a1=T.b**2, a10=T.d**2), "y", include=["a"], size=1).features == ["a"]


def test_a_misspelt_exclusion_is_an_error_with_a_suggestion():
    with pytest.raises(InputError, match=r"'bb'.*Did you mean 'b'"):
        so.select(T, "y", exclude=["bb"])


@pytest.mark.parametrize("levels", list(itertools.permutations("pqr")))
def test_a_factor_enters_whole_whatever_its_reference_level(levels):
    found = so.select(FACTORED.assign(f=pd.Categorical(FACTORED.f, levels)), "y", criterion="bic")
    expected = so.select(FACTORED, "y", criterion="bic")
    assert (found.features, found.objective) == (expected.features, pytest.approx(expected.objective))
    assert "f" in found.features
    assert found.size == len(found.features) + 1


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_factor_scores_as_its_grouped_dummies(criterion):
    dummies = pd.get_dummies(FACTORED, drop_first=True)
    grouped = so.select(dummies, "y", criterion=criterion, together={"f": ["f_q", "f_r"]})
    assert grouped.objective == pytest.approx(so.select(FACTORED, "y", criterion=criterion).objective)


@pytest.mark.parametrize("weights", [None, W])
def test_incomplete_rows_go_once_and_only_on_request(weights):
    frame = T.assign(a=T.a.mask(T.index < 3))
    with pytest.raises(InputError, match=r"'a' \(3\)"):
        so.select(frame, "y", weights=weights)
    with pytest.warns(SubsetWarning, match="3 of 12 rows"):
        found = so.select(frame, "y", weights=weights, missing="drop")
    expected = so.select(T[3:], "y", weights=None if weights is None else weights[3:])
    assert (found.n_rows, found.features, found.objective) == (9, expected.features, pytest.approx(expected.objective))


def test_constant_columns_matter_only_without_an_intercept():
    assert_best_pair(so.select(T.assign(one=1, tenth=0.1), "y", criterion="bic"))
    found = so.select(T.assign(one=1, tenth=0.1), "y", criterion="bic", intercept=False)
    assert (found.features, found.loss_value) == (["b", "d", "one"], pytest.approx(17.132577))


def test_a_column_that_is_constant_within_a_fold_is_harmless():
    frame = T.assign(late=T.a > 9)
    found, expected = (so.select(each[:9], "y", size=2) for each in (frame, T))
    np.testing.assert_allclose(found.predict(frame[9:]), expected.predict(T[9:]))


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8, 12))
    y = X[:, 2] - X[:, 7] + 0.1 * rng.normal(size=8)
    path = so.path(X, y, max_size=6)
    for size in range(7):
        fits = (np.linalg.lstsq(np.c_[np.ones(8), X[:, s]], y) for s in itertools.combinations(range(12), size))
        assert path[size].loss_value == pytest.approx(min(fit[1].item() for fit in fits), rel=1e-6)
    with pytest.raises(InputError, match="variance"):
        so.select(X, y, criterion="cp")
    assert so.select(X, y).size <= 4


def test_a_zero_weight_equals_deleting_the_row():
    found = so.select(T.assign(y=T.y * np.r_[1000, [1] * 11]), "y", criterion="aic", weights=np.r_[0, W[1:]])
    expected = so.select(T[1:], "y", criterion="aic", weights=W[1:])
    assert (found.n_rows, found.features, found.objective) == (11, expected.features, pytest.approx(expected.objective))


def test_the_empty_model_wins_on_noise():
    found = so.select(T.assign(y=np.random.default_rng(0).normal(size=12)), "y")
    assert (found.features, found.size, found.status) == ([], 0, "optimal")


def test_no_intercept_with_integers_floats_or_a_formula():
    for found in [
        so.select(T, "y", size=2, intercept=False),
        so.select(T.astype(float), "y", size=2, intercept=False),
        so.select(T, formula="y ~ 0 + b + c + a + d", size=2),
    ]:
        assert (found.features, found.intercept, found.loss_value) == (["b", "c"], 0, pytest.approx(736.324778))


def test_every_way_to_ask_for_a_pair_gives_the_same_one():
    assert_best_pair(so.select(T, "y", size=2))
    assert_best_pair(so.path(T, "y", min_size=1, max_size=2)[2])
    assert_best_pair(so.select(T[list("dycba")], "y", size=2))


def test_memory_stays_in_proportion_to_wide_data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 50_000))
    y = X[:, 123] + 0.3 * rng.normal(size=30)
    so.select(X[:, :100], y, size=1)  # compilation is not what is measured
    tracemalloc.start()
    try:
        assert so.select(X, y, size=1).features == [123]
        assert tracemalloc.get_traced_memory()[1] < 10 * X.nbytes
    finally:
        tracemalloc.stop()


def test_a_shuffled_target_is_refused_for_its_index():
    shuffled = T.y.sample(frac=1, random_state=0)
    with pytest.raises(InputError, match="index of y"):
        so.select(T.drop(columns="y"), shuffled)
    assert_best_pair(so.select(T.drop(columns="y"), shuffled.loc[T.index], size=2))


def test_the_absolute_loss_criteria_of_one_pair():
    pairs = [so.select(T, "y", loss="absolute", criterion=c, include=["b", "d"], max_size=2) for c in ("aic", "bic")]
    assert pairs[0].loss_value == pytest.approx(11.85)
    assert [pair.objective for pair in pairs] == pytest.approx([46.333642, 47.788362], abs=1e-6)  # as quantreg


def test_absolute_loss_puts_the_weights_in_the_criterion():
    found = so.select(T, "y", criterion="mae", weights=W, include=["b", "d"], max_size=2)
    assert (found.loss_value, found.objective) == pytest.approx((22.15, 22.15 / 9))


@pytest.mark.parametrize("scale", [1e-30, 1e-8, 1, 1e12])
def test_absolute_loss_at_any_scale(scale):
    found = so.select(T.assign(y=T.y * scale), "y", loss="absolute", size=2)
    assert (found.features, found.loss_value / scale) == (["b", "d"], pytest.approx(11.85))


@pytest.mark.parametrize(("shape", "size"), [((50_000, 3), 2), ((30, 50_000), 1)], ids=["tall", "wide"])
def test_absolute_loss_forms_no_square_array(shape, size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    y = X[:, 1 : 1 + size].sum(axis=1) + 0.2 * rng.laplace(size=len(X))
    so.select(X[:20, :30], y[:20], loss="absolute", size=size)  # compiling takes memory of its own
    tracemalloc.start()
    found = so.select(X, y, loss="absolute", size=size, n_jobs=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found.features, found.status) == ([1, 2][:size], "optimal")
    assert peak < 60 * X.nbytes  # a square array would be over a thousand times the data
