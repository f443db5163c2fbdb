import io

import numpy as np
import pandas as pd
import pytest

from subsetopt.core.errors import InputError, SubsetWarning
from subsetopt.files import read_table

pytestmark = pytest.mark.filterwarnings("error")


def column(*cells, separator=";", beside="7", **options):
    """Read these cells as one column of a file."""
    lines = [f"x{separator}y", *(f'"{cell}"{separator}"{beside}"' for cell in cells)]
    return read_table(io.BytesIO("\n".join(lines).encode()), "y", **options).x


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,5", "1.234"], [1.5, 1234]),
        (["1.5", "1,234"], [1.5, 1234]),
        (["1.234,5", "12"], [1234.5, 12]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["12,34,567.5", "1"], [1234567.5, 1]),
        (["1\xa0234,5", "2\u202f000"], [1234.5, 2000]),
        (["1'234.5", "1\u2019000"], [1234.5, 1000]),
        (["0,125", "1,125"], [0.125, 1.125]),
        (["1,5E-3", "+2"], [0.0015, 2]),
        (["\u22121.5", "(2.5)", "3.5-", "\uff14"], [-1.5, -2.5, -3.5, 4]),
        (["9007199254740993", "1"], [2**53 + 1, 1]),
    ],
)
def test_numbers_as_people_write_them(cells, numbers):
    assert column(*cells).tolist() == numbers


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1.234", "\t"), ("1,234", ";"), ("1,234", ",")])
def test_an_ambiguous_mark_is_refused_until_it_is_settled(cell, separator):
    with pytest.raises(InputError, match=rf"'{cell}' \(column 'x', line 3\).*decimal="):
        column("12", cell, separator=separator)
    mark, other = (".", ",") if "." in cell else (",", ".")
    assert column(cell, separator=separator, decimal=mark).item() == 1.234
    assert column(cell, separator=separator, decimal=other).item() == 1234
    assert column(cell, separator=separator, beside=f"0{mark}5").item() == 1.234
    assert column(cell, separator=separator, beside=f"0{other}5").item() == 1234


def test_a_point_is_decimal_between_commas():
    assert column("1.234", separator=",").item() == 1.234


def test_two_decimal_marks_in_one_file_are_refused():
    with pytest.raises(InputError, match=r"points, as in '0\.5'.*commas, as in '1,5'"):
        column("1,5", beside="0.5")


@pytest.mark.parametrize("form", ["${}", "{} €", "{}%", "{} kg"])
def test_a_unit_in_every_cell_is_removed_with_a_warning(form):
    with pytest.warns(SubsetWarning, match="'x' is read as numbers"):
        assert column(form.format("1,200.5"), form.format("-3")).tolist() == [1200.5, -3]


@pytest.mark.parametrize("cells", [["1st", "2nd"], ["4WD", "2WD"], ["1 kg", "2 lb"], ["0x1F", "0x20"], ["1-5", "6-9"]])
def test_levels_that_hold_digits_stay_text(cells):
    assert column(*cells).tolist() == cells


def test_a_stray_cell_stands_out_among_plain_numbers():
    assert column("1,5", "about 3", "1.200,25").tolist() == ["1.5", "about 3", "1200.25"]


def test_units_are_reported():
    with pytest.warns(SubsetWarning):
        assert read_table(io.BytesIO(b"a,b,c,d\n32%,$5,2 kg,1\n..,$6,3 kg,2\n")).attrs["units"] == {
            "a": "%",
            "b": "$",
            "c": "kg",
        }


@pytest.mark.parametrize("mark", [".", "..", "?", "-", ":", "\u2014", ": c"])
def test_punctuation_among_numbers_is_a_gap(mark):
    assert column(*[mark] * 150, "1,5", "2").fillna(0).tolist()[-3:] == [0, 1.5, 2]
    assert column(mark, "yes", "no").tolist() == [mark, "yes", "no"]


def test_punctuation_is_a_gap_among_answers_but_can_make_levels():
    assert column("1", "?", "5+").cat.codes.tolist() == [0, -1, 1]
    assert column("*", "**").tolist() == ["*", "**"]


def test_flags_after_numbers_are_ignored_with_a_warning():
    with pytest.warns(SubsetWarning, match="Flags .* '12.3 p'"):
        assert column("12.3 p", "4.5", "6 be", "7.5*").tolist() == [12.3, 4.5, 6, 7.5]


@pytest.mark.parametrize("cells", [["<2", "2", "3", "5+"], ["K", "1", "2", "3", "K"], ["1", "2", "3-4", "5 or more"]])
def test_ordered_answers_are_levels(cells):
    assert (column(*cells).dtype, column(*cells).tolist()) == ("category", cells)


def test_gaps():
    assert column("1", "", "NA", "n/a", "#N/A").isna().tolist() == [False, True, True, True, True]
    assert column("None", "NA", "none").isna().tolist() == [False, True, False]
    assert column("NA", "?", "", na_values=["?"]).isna().tolist() == [False, True, True]
    assert column("-999.0", "0.5", gaps=["-999"]).isna().tolist() == [True, False]
    assert np.isnan(column("", "").to_numpy()).all()


def test_text_columns_keep_their_spelling():
    assert column("007", "7", "1,234", text=["x"]).tolist() == ["007", "7", "1,234"]


def test_levels_that_look_the_same_are_the_same():
    assert column("Süd Ost", "Su\u0308d Ost", "Süd\xa0Ost ").nunique() == 1


def test_truth_values():
    assert column("TRUE", "false", "True").tolist() == [True, False, True]
    assert column("TRUE", "").tolist() == [True, pd.NA]


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "2024/01/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "2024-01-31T01:00+01:00"],
)
def test_dates(cell):
    assert column(cell, "").tolist() == [pd.Timestamp(2024, 1, 31), pd.NaT]


def test_dates_that_could_be_either_way_round_warn():
    with pytest.warns(SubsetWarning, match="day first"):
        assert column("01/02/2024 3:04 PM").item() == pd.Timestamp(2024, 2, 1, 15, 4)
