import numpy as np
import pandas as pd
import pytest
from houses import design, houses, labels, with_gaps

from subsetopt.core.errors import InputError, SubsetWarning

pytestmark = pytest.mark.filterwarnings("error")

GAPPY = with_gaps(houses(), age=[0, 1, 2], zone=[2, 3], price=[9])


def test_the_error_counts_gaps_and_the_rows_that_each_remedy_keeps():
    with pytest.raises(InputError, match=r"'price' \(1\), 'age' \(3\) and 'zone' \(2\).*keep 43.*keep 47"):
        design(GAPPY, "price")


def test_dropping_keeps_rows_aligned_and_warns_of_many():
    with pytest.warns(SubsetWarning, match="Dropped 5 of 48 rows"):
        found = design(GAPPY, "price", missing="drop", weights=GAPPY.area).problem
    np.testing.assert_array_equal(found.X, design(GAPPY.dropna(), "price").problem.X)
    np.testing.assert_array_equal(found.weights, found.X[:, 0])
    np.testing.assert_array_equal(found.y, GAPPY.dropna().price)


def test_excluded_columns_cost_no_rows():
    found = design(GAPPY, "price", missing="drop", exclude=["age", "zone"])
    assert found.notes == ("Dropped 1 of 48 rows for missing values in 'price' (1).",)


def test_a_level_that_only_dropped_rows_had_is_gone():
    frame = with_gaps(houses(), price=[0])
    frame.loc[0, "zone"] = "isle"
    assert labels(design(frame, "price", missing="drop")) == labels(design(houses(), "price"))


def test_filling_adds_a_level_or_an_indicator_within_the_term():
    found = design(GAPPY, "price", missing="fill")
    assert labels(found) == ["area", "zone[north]", "zone[west]", "zone[(missing)]", "age", "age[missing]", "garden"]
    assert found.problem.starts.tolist() == [0, 1, 4, 6, 7]
    assert found.problem.X[0, 4:6].tolist() == [GAPPY.age.drop(9).median(), 1]
    assert "Filled the missing values in 'age' (3) and 'zone' (2)." in found.notes


def test_the_median_counts_repeated_rows():
    frame, counts = with_gaps(houses(), age=[0, 4]), np.resize([1, 4, 2, 0], 48)
    found = design(frame, "price", missing="fill", weights=counts, weight_kind="frequency")
    assert found.problem.X[0, 3] == np.nanmedian(frame.age.repeat(counts))


@pytest.mark.parametrize("empty", [np.nan, None, pd.array([None] * 48, "str"), pd.array([None] * 48, "boolean")])
def test_an_empty_column_is_filled_with_a_constant(empty):
    X = design(houses()[["price"]].assign(pool=empty), "price", missing="fill").problem.X
    assert np.ptp(X, axis=0).max() == 0


@pytest.mark.parametrize("empty", [np.nan, None, pd.array([None] * 48, "string"), pd.Categorical([None] * 48)])
@pytest.mark.parametrize("options", [{"y": "price"}, {"formula": "price ~ . + log(pool)"}])
def test_an_empty_column_costs_no_rows(empty, options):
    with pytest.warns(SubsetWarning, match="Empty columns.*'pool'"):
        found = design(houses().assign(pool=empty), missing="drop", **options)
    np.testing.assert_array_equal(found.problem.X, design(houses(), "price").problem.X)


def test_dropping_every_row_says_why():
    with pytest.warns(SubsetWarning), pytest.raises(InputError, match=r"Too few rows.*'age' \(47\)"):
        design(with_gaps(houses(), age=range(47)), "price", missing="drop")


@pytest.mark.parametrize(
    ("column", "codes"),
    [("area", [-999] * 3), ("area", [-99]), ("age", [999.9, 999.9]), ("age", [-9, -9]), ("price", [99999, -9998])],
)
def test_a_code_for_a_missing_value_is_pointed_out(column, codes):
    frame = houses()
    frame.loc[: len(codes) - 1, column] = codes
    with pytest.warns(SubsetWarning, match=f"missing value.* {codes[0]} in '{column}'"):
        design(frame, "price")


@pytest.mark.parametrize(
    "values", [[199, 299, 499, 999], [18, 40, 71, 99], [0, 999], [-999, -700, 20, 900], [-9, -3, 4], [-99, -80, -60]]
)
def test_a_value_among_its_like_is_no_code(values):
    assert design(houses().assign(age=np.resize(values, 48)), "price").notes == ()


def test_a_column_s_only_missing_value_gets_a_warning():
    frame = with_gaps(houses(), age=[0], area=[1, 2])
    with pytest.warns(SubsetWarning, match="only missing value.*: 'age'. Fill"):
        design(frame, "price", missing="fill")
    design(frame, "price", missing="fill", exclude=["age"])
    design(frame, "price", missing="fill", weights=np.full(48, 2), weight_kind="frequency")
