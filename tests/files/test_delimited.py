import gzip
import io

import numpy as np
import pandas as pd
import pytest

from subsetopt.core.errors import InputError, SubsetWarning
from subsetopt.files import read_table

pytestmark = pytest.mark.filterwarnings("error")

RENTS = pd.DataFrame(
    {
        "Fläche m²": [41.5, 0.25, 78.125, 1203.0],
        "rooms": [1, 2, 3, 12],
        "heating": ["None", "gas, central", 'the "old" stove', "None"],
        "rent": [610.5, -20.75, 1150.0, 9000.25],
    }
)
PLAIN = RENTS.to_csv(index=False, lineterminator="\n")


def read(content, target="rent", **options):
    return read_table(io.BytesIO(content.encode() if isinstance(content, str) else content), target, **options)


def assert_rents(frame):
    pd.testing.assert_frame_equal(frame.reset_index(drop=True), RENTS, check_exact=True)


FORMS = {
    "plain": PLAIN,
    "semicolons and decimal commas": RENTS.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": RENTS.to_csv(index=False, decimal=","),
    "tabs": RENTS.to_csv(index=False, sep="\t"),
    "bars": RENTS.to_csv(index=False, sep="|"),
    "spaces": RENTS.to_csv(index=False, sep=" "),
    "declared separator": "sep=:\n" + RENTS.to_csv(index=False, sep=":"),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "UTF-16": PLAIN.encode("utf-16"),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "no last line end": PLAIN.rstrip(),
    "titles": "Survey; May 2026\n# source: council\n\n" + PLAIN,
    "title that is the target": "Rent,,,\n,,,\n" + PLAIN,
    "blank rows": PLAIN.replace("\n", "\n\n,,,\n"),
    "lines of spaces": PLAIN.replace("\n", "\n  \n"),
    "spaces after separators": RENTS.to_csv(index=False, sep=";").replace(";", "; "),
    "spaces around cells": PLAIN.replace("None", " None ").replace("rooms", "rooms ").replace("41.5", " 41.5\xa0"),
    "separator at each line end": PLAIN.replace("\n", ",\n"),
    "separator at the end of rows alone": PLAIN.replace("\n", ",\n").replace("rent,", "rent"),
    "separator at the end of the header alone": PLAIN.replace("rent", "rent,"),
    "target in capitals": PLAIN.replace("rent", "RENT"),
    "decomposed accents": PLAIN.replace("ä", "a\u0308"),
    "blanks and tabs": RENTS.to_csv(index=False, sep="|")
    .replace("|", "  \t ")
    .replace("Fläche m²", '"Fläche m²"')
    .replace("gas, central", '"gas, central"'),
    "two header rows": "Fläche m²,Flat,,Contract\n,rooms,heating,rent\n" + PLAIN.split("\n", 1)[1],
    "two header rows, target above": "Flat,,,rent\nFläche m²,rooms,heating,\n" + PLAIN.split("\n", 1)[1],
    "row labels": RENTS.to_csv(),
    "row labels saved twice": RENTS.to_csv(index_label="Unnamed: 0"),
    "row labels without a header cell": RENTS.to_csv(sep="\t", index_label=False),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    assert_rents(read(FORMS[form]))


@pytest.mark.parametrize("form", ["plain", "semicolons and decimal commas", "tabs", "titles", "two header rows"])
def test_the_header_is_found_without_a_target(form):
    assert_rents(read(FORMS[form], target=None))


def test_windows_text_is_read_with_a_warning_that_an_encoding_silences():
    with pytest.warns(SubsetWarning, match="encoding="):
        assert_rents(read(PLAIN.encode("cp1252")))
    assert list(read("miasto,rent\nŁódź,1\n".encode("cp1250"), encoding="cp1250").miasto) == ["Łódź"]


@pytest.mark.parametrize("word", ["Guë Dürâ-Biçfîbô", "仓库面积", "Тверь", "👩‍🔬 ✅", "coding: cp1252 é"])
def test_valid_utf8_is_never_taken_for_a_code_page(word):
    assert set(read("größe²,rent\n" + f"{word},1\n" * 40)["größe²"]) == {word}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("first", "#%$")
def test_the_first_character_does_not_decide_the_encoding(first, encoding):
    assert list(read(f"{first} Größe,rent\n1,2\n".encode(encoding))) == [f"{first} Größe", "rent"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "UTF-16", "utf_16_be", "mac_roman", "L1", "cp500", "utf-7", "cp850"])
def test_any_codec_can_be_named(encoding):
    assert list(read("Größe,rent\n1,2\n".encode(encoding), encoding=encoding)) == ["Größe", "rent"]


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t.", " ."])
def test_a_file_without_a_header(separator, decimal):
    content = "Rents\n" + RENTS.to_csv(index=False, header=False, sep=separator, decimal=decimal)
    table = read(content, "x4", header=False, skip_rows=1)
    assert (list(table), list(table.index)) == (["x1", "x2", "x3", "x4"], [2, 3, 4, 5])
    assert_rents(table.set_axis(RENTS.columns, axis=1))


def test_blanks_beside_a_tab_need_no_header_to_show():
    assert read('18.0   8\t"a b"\n15.5   6\t"c d"\n', None, header=False).x2.tolist() == [8, 6]
    assert read("1 800\t5 Jan 2024\n1 550\t6 Jan 2024\n", None, header=False).x1.tolist() == [1800, 1550]


def test_numbers_can_be_names():
    assert list(read("2019,2020\n2100,1800\n1950,2300\n", "2020")) == ["2019", "2020"]
    assert list(read("10,20\n12,18\n9,23\n", "20", header=True)) == ["10", "20"]


def test_a_repeated_name_takes_its_heading():
    assert list(read("town,2023,,2024,\n,area,rent,area,rent\na,1,2,3,4\n", "2024 rent"))[:3] == [
        "town",
        "2023 area",
        "2023 rent",
    ]


@pytest.mark.parametrize("separator", " ,\t")
def test_the_header_that_numpy_writes(separator):
    np.savetxt(file := io.BytesIO(), [[1.5, 2], [3, 4]], delimiter=separator, header=f"area{separator}rent")
    assert read(file.getvalue()).to_dict("list") == {"area": [1.5, 3], "rent": [2, 4]}


@pytest.mark.parametrize(("late", "value"), [("0x1F", "0x1F"), ("2.5", 2.5), ("true", "true")])
def test_the_first_rows_do_not_decide_a_column(late, value):
    assert read("a,rent\n" + "1,2\n" * 200 + f"{late},3\n").a.iloc[-1] == value


def test_a_row_of_gaps_is_not_a_blank_row():
    assert list(read("a,rent\n1,2\nNA,NA\n,\n3,4\n").index) == [2, 3, 5]


def test_compressed_files_are_unpacked(tmp_path):
    (tmp_path / "rents.csv.gz").write_bytes(gzip.compress(PLAIN.encode()))
    assert_rents(read_table(tmp_path / "rents.csv.gz", "rent"))


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("a,rent\n1,2\n3,4\n", [2, 3]),
        ("Title\n\na,rent\n1,2\n\n,\n3,4\n", [4, 7]),
        ('"a\nb",rent\n"x\ny\nz",2\nw,4\n', [3, 6]),
    ],
)
def test_the_index_holds_the_lines_of_the_file(content, lines):
    assert list(read(content).index) == lines


@pytest.mark.parametrize(
    ("content", "row", "kind"),
    [
        ("a,b,rent\nkg,m,$\n1,2,3\n4,5,6\n", 2, "units"),
        ("a,b,rent\n-,,$\n1,2,3\n4,5,6\n", 2, "units"),
        ("a,b,rent\n1,2,3\n4,5,6\nTotal,7,9\n", 4, "totals"),
    ],
)
def test_units_and_totals_are_left_out_with_a_warning(content, row, kind):
    with pytest.warns(SubsetWarning, match=f"Line {row} .* {kind}"):
        assert read(content).to_numpy().tolist() == [[1, 2, 3], [4, 5, 6]]


def test_a_level_named_total_is_data():
    assert list(read("cover,rent\ntotal,1\npartial,2\ntotal,4\n").rent) == [1, 2, 4]


def test_names_take_the_expected_spelling_unless_that_is_ambiguous():
    assert list(read("AREA,Rent\n1,2\n", names=["area"])) == ["area", "rent"]
    assert list(read("Rent,rent\n1,2\n")) == ["Rent", "rent"]


def test_a_single_column_is_not_split_at_its_decimal_commas():
    assert list(read("rent\n1,5\n2,25\n").rent) == [1.5, 2.25]


def test_a_single_column_is_not_split_at_its_spaces():
    assert list(read("town\nLe Havre\nSan Remo\n", target=None).town) == ["Le Havre", "San Remo"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no table"),
        ("a,rent\n\n", "no rows of data below the header on line 1"),
        ("a,rents\n1,2\n", "No column is named 'rent'. Did you mean 'rents'"),
        ("a,b,rent\n1,2,3\n\n4,5\n", "Line 4 has 2 cells, but the header on line 1 has 3"),
        ("a,rent\n1,2,5\n3,4,5\n", "Line 2 has 3 cells.*Put quotes"),
        ("a,rent\n1,5,2,5\n3,5,4,5\n", "Line 2 has 4 cells"),
        ('rent,a\n1,x\n2,"y\n3,z\n', "Line 3 has a quote that is not closed"),
        ('rent,a\n1,x\n2,"y\n', "Line 3 has a quote that is not closed"),
        ('rent,a\n1,x\n"12"5,y\n', "Line 3 has .* text after a closing quote"),
        ("41.5,a,600\n52,b,720\n38.5,a,540\n", "Line 1 looks like data.*header=False"),
        ("41.5,600\narea,rent\n52,720\n38.5,540\n", "Line 1 looks like data.*skip_rows="),
        ("a,rent\n1,2\nx\0,3\n", "Line 3 holds a zero byte"),
        ("a,rent,a\n1,2,3\n", "Columns 1 and 3 on line 1 are both named 'a'"),
        ("a,,rent\n1,,3\n4,5,6\n", "Column 2 has no name .* '5' on line 3"),
        (b"a,rent\n\x81\x8d,1\n", "encoding="),
    ],
)
def test_faults_are_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    "option", [{"separator": ";;"}, {"decimal": ";"}, {"encoding": "klingon"}, {"encoding": "hex"}, {"skip_rows": -1}]
)
def test_bad_options_are_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        read(PLAIN, **option)


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "rents.csv").write_text("rent\n1\n")
    with pytest.raises(InputError, match=r"does not exist\. Did you mean .*rents\.csv"):
        read_table(tmp_path / "rents")


def test_a_wide_table_keeps_its_columns_in_order():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(15, 2500))).add_prefix("gene")
    assert np.array_equal(read(frame.to_csv(), "gene7"), frame)


def test_a_ragged_line_far_down_is_named():
    with pytest.raises(InputError, match="Line 5002 has 1 cell,"):
        read("a,rent\n" + "1,2\n" * 5000 + "3\n")
