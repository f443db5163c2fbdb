"""Every container gives the same problem, and bad input names its cause."""

import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from houses import design, houses, labels, with_gaps

from subsetopt.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

X = np.random.default_rng(0).integers(0, 9, (12, 3)).astype(float)
Y = np.random.default_rng(1).normal(size=12)


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        np.ma.masked_invalid,
        scipy.sparse.csr_array,
        scipy.sparse.coo_matrix,
        pd.DataFrame,
        lambda X: X.astype(np.uint8),
        lambda X: X.astype(object),
        lambda X: pd.DataFrame(X).astype("Int64"),
        lambda X: pd.DataFrame(X).astype("float64[pyarrow]"),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        lambda X: pd.DataFrame(X).map(Decimal),
        lambda X: dict(zip("abc", X.T, strict=True)),
        lambda X: np.rec.fromarrays(X.T, names="a,b,c"),
    ],
)
def test_numeric_containers_agree(convert):
    problem = design(convert(X), Y).problem
    assert problem.X.dtype == np.float64
    np.testing.assert_array_equal(problem.X, X)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.convert_dtypes])
def test_mixed_frames_agree(convert):
    frame = with_gaps(houses(), age=[1, 2], zone=[3, 4])
    expected, found = (design(each, "price", missing="fill") for each in (frame, convert(frame)))
    assert labels(found) == labels(expected)
    np.testing.assert_array_equal(found.problem.X, expected.problem.X)


def test_nested_lists_keep_their_numbers_beside_text():
    frame = houses()
    found = design(frame.drop(columns="price").to_numpy().tolist(), frame.price)
    assert labels(found) == [0, "1[north]", "1[west]", 2, 3]


@pytest.mark.parametrize("convert", [list, pd.Series, pd.DataFrame, pl.Series, pa.array, lambda y: y[:, None]])
def test_targets_agree(convert):
    np.testing.assert_array_equal(design(X, convert(Y)).problem.y, Y)


@pytest.mark.parametrize("options", [{}, {"weights": np.ones(12)}, {"include": [1]}, {"missing": "fill"}])
def test_a_float_array_is_not_copied(options):
    assert np.shares_memory(design(X, Y, **options).problem.X, X)


def test_arrays_need_no_heavy_library():
    script = (
        "import sys, numpy as np; from subsetopt.data import prepare; from subsetopt.core.options import Options;"
        "prepare(np.eye(5), [1, 2, 3, 4, 6], Options(exclude=[1], weights=[1, 2, 0, 1, 1]));"
        "print(sys.modules.keys() & {'pandas', 'formulaic', 'rich', 'sklearn', 'matplotlib'})"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


def test_a_column_of_weights_is_no_candidate():
    frame = houses().assign(count=np.resize([1, 2], 48))
    found = design(frame, "price", weights="count", weight_kind="frequency")
    assert "count" not in labels(found)
    assert found.problem.n == 72


def test_a_zero_weight_deletes_the_row_whatever_it_holds():
    frame = houses().astype({"age": object})
    frame.loc[0, ["area", "zone", "age", "price"]] = [np.inf, "atoll", "old", np.nan]
    found, expected = design(frame, "price", weights=frame.index > 0), design(houses()[1:], "price")
    assert labels(found) == labels(expected)
    np.testing.assert_array_equal(found.problem.X, expected.problem.X)
    assert found.notes == ("Left out 1 row of zero weight.",)


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        (X, None, {}, "no target"),
        (X, Y[1:], {}, r"12 rows of X, but has the shape \(11,\)"),
        (X[:, 0], Y, {}, r"rows by columns.*\(12,\)"),
        ("houses.csv", "price", {}, "does not exist"),
        ([[1, 2], [3], [4, 5]], [1, 2, 3], {}, "differ in length"),
        (X[:2], Y[:2], {}, "at least 3, and there are 2"),
        (X[:0], Y[:0], {}, "there are 0"),
        (X[:, :0], Y, {}, "No column"),
        (X, np.full(12, 7.0), {}, "constant, always 7"),
        (X * 1j, Y, {}, "complex"),
        (np.r_[X[1:], [[0, np.inf, 0]]], Y, {}, "Column 1 is infinite in row 11"),
        ({"a": [1, 2, 3], "b": [1, 2]}, "a", {}, "same length"),
        (np.ma.masked_equal(X, X[0, 0]), Y, {}, "missing values"),
        (X, np.r_[Y[1:], np.inf], {}, "'y' is infinite in row 11"),
        (X, Y, {"weights": -np.ones(12)}, "negative"),
        (X, Y, {"weights": np.zeros(12)}, "12 rows of zero weight"),
        (X, Y, {"exclude": [3]}, "from 0 to 2"),
        (X, Y, {"include": [True, False]}, "names True"),
        (houses(), "Price", {}, "Did you mean 'price'"),
        (houses(), "zone", {"loss": "squared"}, "'zone' must hold numbers, but has 'east' in row 0"),
        (houses(), "price", {"weights": "aera"}, "weights= names 'aera'.*'area'"),
        (houses(), "price", {"categorical": ["zones"]}, "categorical= names 'zones'.*'zone'"),
        (houses(), "price", {"weights": houses().area[::-1]}, "index of weights"),
        (houses().rename(columns={"age": "area"}), "price", {}, "More than one column is called 'area'"),
        (scipy.sparse.csr_array((100_000, 100_000)), Y, {}, "limit is 1,000,000,000 cells"),
        (np.empty((0, 1_000_001)), Y, {}, "limit is 1,000,000"),
    ],
)
def test_bad_input_names_its_cause(X, y, options, message):
    with pytest.raises(InputError, match=message):
        design(X, y, **options)
