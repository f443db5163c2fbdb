import numpy as np
import pytest
from houses import houses

import subsetopt as so
from subsetopt.datasets import make_autocorrelated

X, y = make_autocorrelated(80, 6, active=2)


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"quantile": 0.75}])
def test_intervals_cover_after_selecting_among_noise(options):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        noise, target = rng.normal(size=(160, 8)), rng.normal(size=160)
        table = so.split_inference(noise, target, size=2, level=0.9, n_jobs=1, **options).to_frame()[1:]
        covered += list((table.low < 0) & (table.high > 0))
    assert 0.86 < np.mean(covered) < 0.97


def test_intervals_cover_the_best_linear_fit_when_the_model_is_wrong():
    rng, truth, covered = np.random.default_rng(1), np.array([1, 0.3, 0.3, 0.3, 0]), []
    for _ in range(200):
        rows = rng.normal(size=(160, 5))
        target = rows @ truth + rows[:, 0] * rng.normal(size=160) + rows[:, 1] ** 2
        table = so.split_inference(rows, target, size=2, n_jobs=1).to_frame()[1:]
        covered += [table.low[j] < truth[j] < table.high[j] for j in table.index]
    assert 0.92 < np.mean(covered) < 0.98


def test_the_estimating_rows_take_no_part_in_the_choice():
    first = so.split_inference(X, y, fraction=0.25)
    changed = y.copy()
    changed[first.rows] = 100 * X[first.rows, 0]
    assert len(first.rows) == 60
    assert so.split_inference(X, changed, fraction=0.25).best.coefficients == first.best.coefficients


@pytest.mark.parametrize("kind", ["precision", "frequency"])
def test_statsmodels_agrees(kind):
    found = so.split_inference(houses(), "price", weights=np.resize([1, 2, 4, 1], 48), weight_kind=kind)
    table, theirs = found.to_frame(), found.to_statsmodels()
    assert list(theirs.params.index) == list(table.index)
    np.testing.assert_allclose(table[["low", "high"]], theirs.conf_int())
    np.testing.assert_allclose(table.p_value, theirs.pvalues, atol=1e-12)


def test_statsmodels_fits_the_same_quantile():
    found = so.split_inference(X, y, quantile=0.3, weights=np.resize([1, 2.5], 80), size=2)
    np.testing.assert_allclose(found.estimates, found.to_statsmodels().params, atol=1e-3)


@pytest.mark.parametrize("n_estimating", [0, 1])
def test_a_column_that_the_estimating_rows_cannot_judge_has_no_interval(n_estimating):
    estimating = so.split_inference(X, y).rows
    rare = np.arange(80) % 2.0
    rare[estimating] = np.arange(40) < n_estimating
    with pytest.warns(so.SubsetWarning, match="no interval for 6"):
        table = so.split_inference(np.column_stack([X, rare]), y, include=[6]).to_frame()
    assert table.low.isna().to_dict() == {name: name == 6 for name in table.index}


def test_an_empty_model_has_an_empty_table():
    assert so.split_inference(X, y, size=0, intercept=False).to_frame().empty


@pytest.mark.parametrize(("options", "message"), [({"level": 95}, "between 0 and 1"), ({"fraction": 0.98}, "too few")])
def test_bad_splits_are_refused(options, message):
    with pytest.raises(so.InputError, match=message):
        so.split_inference(X, y, **options)
