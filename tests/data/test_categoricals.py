import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from houses import design, houses, labels, same_span
from hypothesis import given, settings
from hypothesis import strategies as st

from subsetopt.core.errors import InputError, SubsetWarning

pytestmark = pytest.mark.filterwarnings("error")


def test_a_categorical_is_one_term_and_a_boolean_one_column():
    found = design(houses(), "price")
    assert labels(found) == ["area", "zone[north]", "zone[west]", "age", "garden"]
    assert found.problem.starts.tolist() == [0, 1, 3, 4, 5]


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.permutations(["east", "north", "west", "unused"]), st.booleans())
def test_the_order_of_levels_does_not_change_the_span(order, intercept):
    frame = houses()[["zone", "price"]]
    X = design(frame.assign(zone=pd.Categorical(frame.zone, order)), "price", intercept=intercept).problem.X
    assert X.shape[1] == 3 - intercept
    assert same_span(np.c_[X, np.full(48, intercept)], pd.get_dummies(frame.zone).to_numpy(float))


def test_numeric_codes_are_levels_on_request():
    X = np.c_[np.resize([10, 2, 1], 12), np.arange(12)]
    assert labels(design(X, np.sin(range(12)), categorical=[0])) == ["0[2]", "0[10]", 1]


def test_long_codes_stay_apart():
    frame = houses().assign(zone=np.resize([2**60, 2**60 + 1], 48))
    assert f"zone[{2**60 + 1}]" in labels(design(frame, "price", categorical="zone"))


def test_a_single_level_keeps_a_column():
    assert "zone[east]" in labels(design(houses().assign(zone="east"), "price"))


def test_rare_levels_warn_until_they_are_pooled():
    frame = houses()
    frame.loc[:1, "zone"] = ["atoll", "bay"]
    with pytest.warns(SubsetWarning, match="fitted exactly.*'zone'.*'atoll' and 'bay'"):
        design(frame, "price")
    pooled = design(frame, "price", min_level_rows=2)
    assert pooled.problem.X[:, labels(pooled).index("zone[(other)]")].tolist() == [1, 1] + [0] * 46
    assert "'zone' (2 levels)" in pooled.notes[0]


@pytest.mark.parametrize("rare", [["atoll"], ["atoll", "bay", "bay"]])
def test_a_pool_that_is_too_small_joins_the_commonest_level(rare):
    zones = [*rare, *["east"] * 10, *["west"] * 10, *["north"] * (28 - len(rare))]
    found = design(houses().assign(zone=zones), "price", min_level_rows=5)
    expected = design(houses().assign(zone=["north" if zone in rare else zone for zone in zones]), "price")
    assert labels(found) == labels(expected)
    np.testing.assert_array_equal(found.problem.X, expected.problem.X)
    assert found.notes[0].endswith("with 'north'.")


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("options", [{"y": "price", "categorical": "zone"}, {"formula": "price ~ C(zone)"}])
def test_long_codes_with_a_gap_stay_apart(convert, options):
    frame = houses().assign(zone=pd.array([None, *(2**60 + k % 3 for k in range(47))], "Int64"))
    found = labels(design(convert(frame), missing="drop", **options))
    assert [label for label in found if "zone" in label][-1].endswith(f"[{2**60 + 2}]")


def test_long_codes_that_are_already_floats_are_refused():
    with pytest.raises(InputError, match="'zone' are too long for floating point"):
        design(houses().assign(zone=2.0**60 + np.arange(48) % 3), "price", categorical="zone")


def test_text_of_thousands_of_levels_is_no_candidate_until_pooled():
    frame = houses(6000).assign(street=[f"street {k % 2500 if k < 5000 else 0}" for k in range(6000)])
    with pytest.warns(SubsetWarning, match="over 2,000.*'street'"):
        assert labels(design(frame, "price"))[-1] == "garden"
    assert labels(design(frame, "price", min_level_rows=3))[-1] == "street[(other)]"


def test_repeated_rows_make_a_level_common():
    frame = houses()
    frame.loc[0, "zone"] = "isle"
    found = design(frame, "price", weights=np.full(48, 3), weight_kind="frequency", min_level_rows=3)
    assert "zone[isle]" in labels(found)


DAYS = pd.to_datetime(np.resize(["2020-01-01", "2020-02-01"], 48))


@pytest.mark.parametrize("values", [DAYS, DAYS.date, DAYS.strftime("%Y-%m-%d"), DAYS.strftime("%d.%m.%Y")])
def test_dates_are_candidates_only_on_request(values):
    frame = houses().assign(sold=values)
    with pytest.warns(SubsetWarning, match="Dates.*'sold'"):
        assert labels(design(frame, "price")) == labels(design(frame, "price", exclude=["sold"]))
    assert labels(design(frame, "price", categorical=["sold"]))[-1] in ("sold[2020-02-01]", "sold[01.02.2020]")


def test_a_column_that_is_no_candidate_costs_no_rows():
    with pytest.warns(SubsetWarning, match="'sold'"):
        found = design(houses().assign(sold=[datetime.date(2020, 1, 1)] + [None] * 47), "price")
    assert len(found.problem.y) == 48


def test_free_text_is_no_candidate():
    frame = houses().assign(street=[f"street {k % 25}" for k in range(48)])
    with pytest.warns(SubsetWarning, match="more levels than half the rows.*'street'"):
        assert labels(design(frame, "price"))[-1] == "garden"
    with pytest.warns(SubsetWarning), pytest.raises(InputError, match=r"include= names 'street'.*categorical="):
        design(frame, "price", include=["street"])


@pytest.mark.parametrize("column", [{"row": np.arange(48)[::-1]}, {"parcel_id": np.arange(48) ** 2}])
def test_identifiers_warn_but_stay(column):
    with pytest.warns(SubsetWarning, match="identifier"):
        assert labels(design(houses().assign(**column), "price"))[-1] in column


def test_a_dropped_row_does_not_hide_an_identifier():
    frame = houses().assign(row=np.arange(48))
    frame.loc[5, "price"] = np.nan
    with pytest.warns(SubsetWarning, match="identifier.*'row'"):
        design(frame, "price", missing="drop")


def test_distinct_whole_amounts_are_not_identifiers():
    assert design(houses().assign(paid=np.arange(48) ** 2), "price").notes == ()


def test_too_many_levels_are_refused():
    with pytest.raises(InputError, match="2,001 levels"):
        design(np.arange(2001)[:, None], np.arange(2001), categorical=[0])
