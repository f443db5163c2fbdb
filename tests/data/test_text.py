"""A column of text gives what its clean counterpart gives, or an error that quotes the cell."""

import numpy as np
import pandas as pd
import pytest
from houses import design, houses, labels, with_gaps

import subsetopt as so
from subsetopt.core.errors import InputError, SubsetWarning

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
FRAME = houses()


def assert_same(frame, clean, **options):
    found, expected = (design(each, **(options or {"y": "price"})) for each in (frame, clean))
    assert labels(found) == labels(expected)
    np.testing.assert_array_equal(found.problem.X, expected.problem.X)
    np.testing.assert_array_equal(found.problem.y, expected.problem.y)


def changed(column, cells):
    """The table with other cells in the first rows of a column."""
    return FRAME.assign(**{column: pd.Series([*cells, *FRAME[column][len(cells) :]], dtype=object)})


@pytest.mark.parametrize("spell", ["{}", " {} ", "{}%", "${}", "{} kg", "{:e}", lambda x: str(x).replace(".", ",")])
@pytest.mark.parametrize("column", ["area", "price"])
def test_measurements_stored_as_text_are_numbers(spell, column):
    assert_same(FRAME.assign(**{column: FRAME[column].map(spell if callable(spell) else spell.format)}), FRAME)


@pytest.mark.parametrize("marker", ["", "NA", "nan", "..", "?"])
@pytest.mark.parametrize(
    "options", [{"y": "price", "missing": "fill"}, {"formula": "price ~ log(area)", "missing": "drop"}]
)
def test_markers_among_numbers_are_gaps(marker, options):
    assert_same(changed("area", [marker] * 30), with_gaps(FRAME, area=range(30)), **options)


def test_text_is_numbers_in_every_fold():
    found, expected = (so.cross_validate(frame, "price", max_size=3) for frame in (FRAME.astype(str), FRAME))
    np.testing.assert_allclose(found.losses[3], expected.losses[3])


def test_whole_numbers_stored_as_text_may_be_codes():
    with pytest.warns(SubsetWarning, match="count as numbers: 'zone'.*categorical="):
        assert "zone" in labels(design(FRAME.assign(zone=np.resize(["1", "2", "7"], 48)), "price"))


@pytest.mark.parametrize(
    "levels",
    [
        ["01", "1", "12"],
        ["01", "02", "2A"],
        [str(2**60 + k) for k in range(3)],
        pd.Categorical(["1.5", "2", "3"]),
        ["<2", "2", "3", "5+"],
        ["K", "1", "2", "3"],
        ["2", "4", "more"],
        ["true", "false", "unknown"],
        ["AA", "Aa", "aa"],
        ["AaBb", "aabb", "AABB"],
        ["-", "+", "++"],
    ],
)
def test_levels_that_only_look_like_something_else_stay_levels(levels):
    zone = pd.Series(levels).take(np.arange(48) % len(levels)).reset_index(drop=True)
    assert (
        sum(label.startswith("zone[") for label in labels(design(FRAME.assign(zone=zone), "price"))) == len(levels) - 1
    )


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (changed("area", [1.5, "12 sq"]), "'area' holds numbers, but has '12 sq' in row 1"),
        (changed("area", ["see note"] * 29), "'see note' in row 0, and text in 28 more"),
        (FRAME.assign(age=["missing"] * 30 + ["1", "2", "3"] * 6), "'age' holds numbers, but has 'missing'"),
        (FRAME.assign(age=["3o", "3o"] + ["1", "2"] * 23), "'3o'"),
        (FRAME.assign(age=["300 g", *FRAME.age[1:].map("{} kg".format)]), "'300 g' in row 0"),
        (FRAME.assign(age=["TBD", *FRAME.age[1:].map("${}".format)]), "'TBD' in row 0"),
        (FRAME.assign(age=np.resize(["1,200", "3,450"], 48)), "decimals or group thousands"),
        (FRAME.assign(age=np.resize(["1.200", "34,5"], 48)), "decimals or group thousands"),
        (changed("area", FRAME.area[:36].map("{}e".format)), r"has '[\d.]+e' in row \d+, and text in 35 more"),
        (changed("garden", [True, "Ture", "Ture", "Ture"]), "'garden' holds truth values, but has 'Ture' in row 1"),
        (changed("garden", ["banana"]), "'banana' in row 0"),
        (FRAME.assign(zone=np.resize(["M", "F", "m"], 48)), "'M' and 'm', which differ only in case"),
    ],
)
def test_ambiguous_text_is_quoted(frame, message):
    with pytest.raises(InputError, match=message):
        design(frame, "price")


@pytest.mark.parametrize("form", ["10.0.0.{}", "1.{}.2", "{}B", "note {}"])
def test_free_text_with_digits_is_left_out(form):
    assert_same(FRAME.assign(remark=[form.format(row) for row in range(48)]), FRAME)


def test_truth_values_as_text_are_one_column():
    assert_same(FRAME.assign(garden=FRAME.garden.map({True: "TRUE", False: "false"})), FRAME)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", None])
def test_a_mistyped_date_does_not_make_levels_of_dates(form):
    days = pd.to_datetime(np.resize(["2020-01-01", "2020-02-01"], 48))
    assert_same(FRAME.assign(sold=["2020-0101", *(days.strftime(form) if form else days)[1:]]), FRAME)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_another_spelling_is_the_same_level(dtype):
    frame = changed("zone", ["East", "NORTH", " west", "east\xa0"]).astype({"zone": dtype})
    with pytest.warns(SubsetWarning, match="'NORTH' as 'north' in 'zone'"):
        assert_same(frame, FRAME)
    np.testing.assert_allclose(so.select(FRAME, "price").predict(frame), so.select(frame, "price").predict(FRAME))


def test_declared_codes_keep_their_case():
    assert "zone[m]" in labels(design(FRAME.assign(zone=np.resize(["M", "F", "m"], 48)), "price", categorical="zone"))
