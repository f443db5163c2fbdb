"""Intervals, the target's original units, warnings on rows unlike the training ones, and export."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from houses import houses, with_gaps

import subsetopt as so
from subsetopt.core.spread import Spread

FRAME = houses(90)


@pytest.mark.parametrize("function", [so.validate, so.cross_validate])
def test_intervals_are_order_statistics_of_the_held_out_errors(function, tmp_path):
    folds = [(np.flatnonzero(np.arange(90) // 30 != k), np.arange(30 * k, 30 * k + 30)) for k in range(3)]
    function(FRAME, "price", size=3, cv=folds).best.save(tmp_path / "model.json")
    fits = [(so.select(FRAME.iloc[train], "price", size=3), FRAME.iloc[test]) for train, test in folds]
    errors = np.sort(np.concatenate([rows.price - fit.predict(rows) for fit, rows in fits]))
    best = so.load(tmp_path / "model.json")
    band = best.predict(FRAME.iloc[5:7], interval=0.9)
    assert list(band.index) == [5, 6]
    np.testing.assert_allclose(band.sub(band.prediction, axis=0), [[0, errors[3], errors[-4]]] * 2)
    with pytest.raises(so.InputError, match="needs 199 held-out rows"):
        best.predict(FRAME, interval=0.99)


@pytest.mark.parametrize(("level", "message"), [(0.9, "`validate`"), (90, "between 0 and 1")])
def test_an_interval_that_cannot_be_given_says_why(level, message):
    with pytest.raises(so.InputError, match=message):
        so.select(FRAME, "price").predict(FRAME, interval=level)


def test_many_errors_and_repeated_errors_keep_their_quantiles():
    errors = np.random.default_rng(0).exponential(size=30_000)
    pooled = Spread.pooled([Spread.of(part) for part in np.split(errors, [500, 9000])])
    assert pooled.interval(0.9) == pytest.approx(np.quantile(errors, [0.05, 0.95]), rel=0.02)
    repeats = np.arange(1, 21)
    assert Spread.of(errors[:20], 1.0 * repeats).values == pytest.approx(np.sort(errors[:20].repeat(repeats)))


@pytest.mark.parametrize(
    "target", ["log(price)", "np.log10(price / 1e3 + 1)", "sqrt(price)", "I(-price**0.25)", "scale(log1p(price))"]
)
def test_original_units_estimate_the_mean(target, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"big": np.resize([0, 1], 2000)})
    frame["price"] = 1e4 * np.exp(frame.big / 4 + rng.normal(0, 0.7, 2000))
    so.validate(frame, formula=f"{target} ~ big", size=1).best.save(tmp_path / "model.json")
    band = so.load(tmp_path / "model.json").predict(frame, scale="original", interval=0.8)
    assert band.prediction.mean() == pytest.approx(frame.price.mean(), rel=0.01)
    assert frame.price.between(band.low, band.high).mean() == pytest.approx(0.8, abs=0.01)


def test_a_quantile_needs_no_correction_and_a_ratio_cannot_be_undone():
    median = so.select(FRAME, formula="log(price) ~ area", loss="absolute")
    assert median.predict(FRAME, scale="original") == pytest.approx(np.exp(median.predict(FRAME)))
    with pytest.raises(so.InputError, match="cannot be undone"):
        so.select(FRAME, formula="log(price / area) ~ zone").predict(FRAME, scale="original")


@pytest.mark.filterwarnings("error")
def test_rows_unlike_the_training_rows_are_named(tmp_path):
    frame = FRAME.assign(zone=["isle", "isle", *FRAME.zone[2:]])
    so.select(frame, formula="price ~ log(area) + zone + age", exclude=["age"]).save(tmp_path / "model.json")
    best = so.load(tmp_path / "model.json")
    best.predict(frame[2:].assign(area=180, age=1e6))
    with pytest.warns(so.SubsetWarning, match="'area' is 900 in row 3"):
        best.predict(frame[3:5].assign(area=900))
    with pytest.warns(so.SubsetWarning, match="'zone' is 'isle' in row 1"):
        best.predict(frame[1:5])


@pytest.mark.parametrize("options", [{}, {"weights": "count"}, {"weights": "count", "weight_kind": "frequency"}])
def test_statsmodels_gets_filled_gaps_and_learned_transforms(options):
    frame = with_gaps(FRAME, area=[4, 9]).assign(count=np.resize([1, 2, 4, 3], 90))
    best = so.select(frame, formula="log(price) ~ poly(area, 2) * zone", missing="fill", min_size=8, **options)
    fitted = pickle.loads(pickle.dumps(best.to_statsmodels(frame)))
    assert np.asarray(fitted.predict(frame[3:6])) == pytest.approx(best.predict(frame[3:6]))
    assert len(fitted.get_prediction(frame[3:6]).conf_int()) == 3
    np.testing.assert_allclose(best.design(frame) @ pd.Series(best.coefficients) + best.intercept, best.predict(frame))


def test_the_formula_states_the_model():
    best = so.select(FRAME, "price")
    assert smf.ols(best.formula, FRAME).fit().ssr == pytest.approx(best.loss_value)
    assert so.select(FRAME.rename(columns={"area": "m 2"}), "price").formula == "price ~ `m 2` + C(zone)"
    rows = FRAME[["age", "area"]].to_numpy()
    plain = so.select(rows, FRAME.price.to_numpy(), intercept=False, size=1)
    assert plain.formula == "y ~ 0 + x1"
    assert plain.to_statsmodels(rows, FRAME.price.to_numpy()).ssr == pytest.approx(plain.loss_value)


def test_statsmodels_is_not_passed_off_as_a_model_with_limits(tmp_path):
    so.select(FRAME[["area", "price"]], "price", bounds=(0, 1)).save(tmp_path / "model.json")
    with pytest.raises(so.InputError, match="another model"):
        so.load(tmp_path / "model.json").to_statsmodels(FRAME)
