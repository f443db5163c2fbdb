import numpy as np
import pandas as pd
import pytest

import subsetopt as so

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

PANEL = {"formula": "y ~ x + lag(x) + lag(x, 2) + log(abs(lag(y, k=1)))", "time": "year", "groups": "firm"}


def firms():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"firm": np.repeat(list("abcdef"), 12), "year": np.tile(range(2000, 2012), 6)})
    frame["x"] = rng.normal(size=72)
    return frame.assign(y=3 * frame.groupby("firm").x.shift(2).fillna(0) + 0.1 * rng.normal(size=72))


def test_lags_stay_within_a_group_in_any_order_of_the_rows():
    frame = firms()
    found = so.select(frame.sample(frac=1, random_state=0), **PANEL)
    by_hand = so.select(frame.groupby("firm")[["x"]].shift(2).assign(y=frame.y).dropna(), "y")
    assert found.coefficients == pytest.approx({"lag(x, 2)": by_hand.coefficients["x"]})
    assert (found.n_rows, found.inputs, found.support.tolist()) == (60, ["x", "year", "firm"], [False, False, True])


def test_a_missing_period_is_not_skipped():
    assert so.select(firms().drop(index=5), **PANEL).n_rows == 60 - 3


@pytest.mark.parametrize("missing", ["raise", "fill"])
def test_a_saved_model_predicts_from_the_history_in_the_rows(missing, tmp_path):
    frame = firms()
    so.select(frame, **PANEL, missing=missing).save(tmp_path / "model.json")
    model = so.load(tmp_path / "model.json")
    with pytest.warns(so.SubsetWarning, match="earlier rows"):
        predicted = model.predict(frame[::-1].drop(columns="y"))[::-1]
    assert (np.isnan(predicted) == (frame.year < 2002)).all()
    assert np.nanmax(np.abs(predicted - frame.y)) < 0.5
    assert model.predict(pd.DataFrame({"lag(x, 2)": [1.0]})) == pytest.approx([3], abs=0.1)


def test_the_dot_takes_no_lag_and_no_label_even_in_a_fold():
    found = so.validate(firms(), formula="y ~ . + lag(x, 2)", time="year", groups="firm")
    assert found.frequencies.keys() == {"x", "lag(x, 2)"}
    assert found.loss < 0.02


@pytest.mark.parametrize("spell", [str, "{}Q1".format, "2000-{}".format, lambda year: pd.Timestamp(year, 1, 1)])
def test_times_may_be_written_in_any_sure_way(spell):
    frame = firms()
    spelled = frame.assign(year=[spell(year - 1995 * (spell(1999) == "2000-1999")) for year in frame.year])
    assert so.select(spelled, **PANEL).loss_value == pytest.approx(so.select(frame, **PANEL).loss_value)


def test_the_index_may_hold_the_groups_and_the_times():
    frame = firms()
    assert so.select(frame.set_index(["firm", "year"]), **PANEL).features == ["lag(x, 2)"]
    series = frame[:12][["x", "y"]].set_axis(pd.date_range("2000", periods=12))
    found = so.select(series, formula="y ~ lag(x, 1) + lag(x, 2)", size=1)
    assert found.predict(series)[2:] == pytest.approx(series.y[2:], abs=0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": None}, "order of the rows"),
        ({"groups": None}, "name its units in groups="),
        ({"time": "firm"}, "year first"),
        ({"formula": "y ~ lag(log(x), 1)"}, "transforms go around it"),
        ({"formula": "y ~ lag(x, 0)"}, "from 1 up"),
        ({"formula": "y ~ lag(x, -1)"}, "from 1 up"),
        ({"formula": "y ~ lag(x, 12)"}, "shorter lags"),
        ({"formula": "y ~ lag(z, 1)"}, "'z', which is not a column"),
    ],
)
def test_doubtful_lags_are_refused(options, message):
    with pytest.raises(so.InputError, match=message):
        so.select(firms(), **PANEL | options)


def test_the_target_s_own_lag_is_not_taken_for_a_copy():
    trend = np.arange(1, 101) + np.random.default_rng(0).random(100)
    frame = pd.DataFrame({"t": range(100), "y": trend, "copy": 2 * trend})
    notes = so.select(frame, formula="y ~ lag(y) + abs(lag(y, 2)) + copy", time="t").notes
    assert any("explained by 'copy' alone" in note for note in notes)
