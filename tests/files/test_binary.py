import datetime
import decimal
import io

import openpyxl
import pandas as pd
import pytest

from subsetopt.core.errors import InputError, SubsetWarning
from subsetopt.files import read_table

pytestmark = pytest.mark.filterwarnings("error")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return io.BytesIO(content.getvalue())


def test_a_sheet_keeps_its_types_and_row_numbers():
    day = datetime.date(2026, 5, 1)
    rows = [
        ["Rents"],
        [],
        [None, 2020, "lift", "since", "heating", "Rent "],
        [None, 1.234, True, day, "None", 500],
        [],
        [None, None, False, day, "gas", 650],
    ]
    assert read_table(workbook(notes=[["Ask Ana"]], data=rows), "rent").fillna(0).to_dict("index") == {
        4: {"2020": 1.234, "lift": True, "since": pd.Timestamp(day), "heating": "None", "rent": 500},
        6: {"2020": 0, "lift": False, "since": pd.Timestamp(day), "heating": "gas", "rent": 650},
    }


def test_a_stored_number_is_never_regrouped_like_the_text_beside_it():
    assert read_table(workbook(data=[["x"], [1.234], ["2"], ["NA"]]), "x").x.tolist()[:2] == [1.234, 2]
    with pytest.raises(InputError, match="both decimal points"):
        read_table(workbook(data=[["x"], [1.234], ["2,5"]]), "x")


def test_errors_and_markers_of_gaps_in_a_sheet():
    table = read_table(workbook(data=[["x", "y"], ["#DIV/0!", -999], [1, 2]]), "y", na_values=["-999"])
    assert (table.x.tolist(), table.y.isna().tolist()) == (["#DIV/0!", "1"], [True, False])


def test_the_choice_among_sheets_is_told_and_can_be_made():
    sheets = {"May": [["rent"], [1]], "June": [["rent"], [2]]}
    with pytest.warns(SubsetWarning, match="'May' is read.*sheet='June'"):
        assert read_table(workbook(**sheets), "rent").rent.item() == 1
    assert read_table(workbook(**sheets), "rent", sheet="June").rent.item() == 2
    with pytest.raises(InputError, match="Did you mean 'June'"):
        read_table(workbook(**sheets), "rent", sheet="Juni")


def test_a_hidden_sheet_is_read_only_by_name():
    book = openpyxl.load_workbook(workbook(old=[["rent"], [1]], new=[["rent"], [2]]))
    book["old"].sheet_state, book.active = "hidden", 1
    book.save(file := io.BytesIO())
    assert [read_table(io.BytesIO(file.getvalue()), "rent", sheet=name).rent.item() for name in (None, "old")] == [2, 1]


def test_a_sheet_without_a_header():
    rows = [["Rents"], [41.5, 600], [52, 720], [38, 540]]
    with pytest.raises(InputError, match="Line 2 looks like data"):
        read_table(workbook(data=rows))
    assert read_table(workbook(data=rows), "x2", header=False, skip_rows=2).x2.to_dict() == {3: 720, 4: 540}


def test_long_codes_with_a_gap_stay_apart():
    frame = pd.DataFrame({"code": pd.array([None, 2**60 + 1, 2**60 + 2]), "y": 1})
    for content in (frame.to_parquet(), frame.to_csv().encode()):
        assert read_table(io.BytesIO(content)).code.tolist() == frame.code.tolist()


def test_an_empty_or_damaged_workbook_is_refused():
    with pytest.raises(InputError, match="no table"):
        read_table(workbook(data=[]), "rent")
    with pytest.raises(InputError, match="workbook"):
        read_table(io.BytesIO(workbook(data=[["rent"], [1]]).read(300)), "rent")


def test_parquet_keeps_its_types_but_not_its_row_labels():
    frame = pd.DataFrame(
        {
            "zone": pd.Categorical(["b", "a"]),
            "day": [datetime.date(2026, 5, 1)] * 2,
            "RENT": [decimal.Decimal("1.5")] * 2,
        },
        index=[9, 4],
    )
    table = read_table(io.BytesIO(frame.iloc[[0, 1, 0]].to_parquet()), "rent")
    assert {name: dtype.kind for name, dtype in table.dtypes.items()} == {"zone": "O", "day": "M", "rent": "f"}
    assert (list(table.index), list(table.zone), list(table.rent)) == ([1, 2, 3], ["b", "a", "b"], [1.5] * 3)


def test_damaged_parquet_is_refused():
    with pytest.raises(InputError, match="Parquet file is damaged"):
        read_table(io.BytesIO(pd.DataFrame({"rent": [1.0]}).to_parquet()[:-20]), "rent")
