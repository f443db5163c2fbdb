import numpy as np
import pandas as pd
import polars as pl
import pytest
from houses import houses, with_gaps

import subsetopt as so
from subsetopt.core.errors import InputError, SubsetWarning

FRAME = houses()


def fitted(frame=FRAME, **options):
    return so.select(frame, "price", include=["area", "zone"], exclude=["age", "garden"], **options)


def test_only_the_chosen_columns_are_needed_in_any_order_and_container():
    model = fitted()
    predicted = model.predict(FRAME[["zone", "area"]])
    assert ((FRAME.price - predicted) ** 2).sum() == pytest.approx(model.loss_value)
    for rows in [pl.from_pandas(FRAME), FRAME.astype(str), FRAME.assign(age=np.inf), FRAME.to_numpy()[:, :4]]:
        np.testing.assert_allclose(model.predict(rows), predicted)


def test_transforms_keep_what_they_learned():
    model = so.select(FRAME, formula="price ~ poly(area, 2) + center(age):zone + bs(age, df=4)", min_size=8)
    np.testing.assert_allclose(model.predict(FRAME[5:6]), model.predict(FRAME)[5:6])


def test_the_empty_model_and_no_rows():
    np.testing.assert_allclose(so.select(FRAME, "price", size=0).predict(FRAME[[]]), np.full(48, FRAME.price.mean()))
    assert fitted().predict(FRAME[:0]).shape == (0,)


@pytest.mark.parametrize("levels", [[1, 0], [1.0, 0.0], ["1", "0"], ["1.0", "0.0"], [True, False], ["TRUE", "false"]])
@pytest.mark.parametrize("trained", [[1, 0], [1.0, 0.0], ["1", "0"], [True, False]])
def test_a_level_matches_however_it_is_typed(trained, levels):
    frame = FRAME.assign(zone=trained * 24)
    model = fitted(frame, categorical=["zone"])
    np.testing.assert_array_equal(model.predict(frame.assign(zone=levels * 24)), model.predict(frame))


def test_an_unseen_level_gets_the_weighted_average_effect_on_request():
    model, row = fitted(weights=FRAME.area), pd.DataFrame({"area": [100], "zone": ["nort"]})
    with pytest.raises(InputError, match=r"'zone' has the level 'nort' in row 0.*Did you mean 'north'"):
        model.predict(row)
    average = np.average(model.predict(FRAME.assign(area=100)), weights=FRAME.area)
    assert model.predict(row, unknown="average") == pytest.approx([average])


def test_gaps_follow_the_rule_of_training():
    rows = with_gaps(FRAME, area=[1])
    with pytest.raises(InputError, match="'area' are missing in 1 row, starting with row 1"):
        fitted().predict(rows)
    with pytest.warns(SubsetWarning, match="NaN for 1 row"):
        assert np.flatnonzero(np.isnan(fitted(missing="drop").predict(rows))).tolist() == [1]
    model = fitted(missing="fill")
    np.testing.assert_allclose(model.predict(rows), model.predict(rows.fillna(FRAME.area.median())))


def test_filled_training_rows_predict_their_fit():
    frame = with_gaps(FRAME, area=[1, 2], zone=[3, 4])
    model = fitted(frame, missing="fill")
    assert ((frame.price - model.predict(frame)) ** 2).sum() == pytest.approx(model.loss_value)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (FRAME.rename(columns={"area": "Area"}), "needs 'area'.*Did you mean 'Area'"),
        (FRAME.assign(area="big"), "'area' must hold numbers, but has 'big' in row 0"),
        (FRAME.assign(area=np.inf), "'area' is infinite"),
        (np.ones((2, 3)), "3 columns, but the model was fitted on 4"),
    ],
)
def test_bad_rows_name_their_cause(rows, message):
    with pytest.raises(InputError, match=message):
        fitted().predict(rows)


def test_a_series_is_one_row_or_one_column():
    model = fitted()
    assert model.predict(FRAME.iloc[4]) == pytest.approx(model.predict(FRAME)[4:5])
    model = so.select(FRAME[["area", "age"]].to_numpy(), FRAME.price)
    assert model.predict(pd.Series([80.0, 3.0])) == pytest.approx(model.predict([[80, 3]]))
    model = so.select(FRAME[["area", "age", "price"]], "price", size=1)
    assert model.predict(FRAME.area[:2]) == pytest.approx(model.predict(FRAME[:2]))
    model = so.BestSubsetRegressor().fit(rows := FRAME.drop(columns="price"), FRAME.price)
    assert model.predict(rows.iloc[4]) == pytest.approx(model.predict(rows)[4:5])


def in_unit(unit, as_text):
    frame = FRAME.assign(area=FRAME.area.map(f"{{}} {unit}".format) if as_text else FRAME.area)
    frame.attrs["units"] = {"area": unit} if unit and not as_text else {}
    return frame


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize("formula", ["price ~ area", "price ~ log(area)"])
@pytest.mark.parametrize(
    ("fit", "new", "agree"),
    [("%", "%", True), ("%", "", False), ("", "%", False), ("kg", "g", False), ("k", "", False), ("$", "", True)],
)
def test_a_saved_model_refuses_numbers_on_another_scale(fit, new, agree, formula, as_text, tmp_path):
    so.select(in_unit(fit, as_text), formula=formula).save(tmp_path / "model.json")
    model, rows = so.load(tmp_path / "model.json"), in_unit(new, not as_text)
    if agree:
        np.testing.assert_allclose(model.predict(rows), so.select(FRAME, formula=formula).predict(FRAME))
    else:
        with pytest.raises(InputError, match=r"'area' was fitted .* another scale"):
            model.predict(rows)


def test_a_warning_points_to_the_line_that_called_the_package():
    best = so.select(houses(), "price")
    with pytest.warns(so.SubsetWarning, match="Far outside") as heard:
        best.predict(houses().assign(area=1e6))
    assert [each.filename for each in heard] == [__file__]
