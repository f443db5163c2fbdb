"""A few cases of each kind from the fuzzer, and one for each kind of fault that it has found."""

import copy
import io
import json
import math
import struct

import fuzz
import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest
from houses import houses

import subsetopt as so
from subsetopt.files import large

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


@pytest.mark.parametrize("kind", fuzz.KINDS)
def test_a_damaged_file_is_read_soundly_or_refused(kind):
    assert {fuzz.check(kind, seed) for seed in range(40)} == {"read", "refused"}


@pytest.mark.parametrize(("separator", "decimal"), [";,", ",."])
def test_batches_refuse_stray_text_among_numbers(tmp_path, monkeypatch, separator, decimal):
    frame = houses(400).astype({"age": object})
    frame.loc[9, "age"] = "new"
    (file := tmp_path / "houses.csv").write_text(frame.to_csv(sep=separator, index=False).replace(".", decimal))
    monkeypatch.setattr(large, "STREAM_BYTES", 0)
    monkeypatch.setattr(large, "BATCH_BYTES", 3000)
    with pytest.raises(so.InputError, match="'age' holds numbers, but has 'new' in line 11"):
        so.select(file, "price")
    assert so.select(file, "price", exclude=["age"]).features == ["area", "zone"]


@pytest.mark.parametrize(("cell", "value"), [("10²", "10²"), ("12.5¹", "12.5¹"), ("\u0664\u0663", 43), ("\uff14", 4)])
def test_digits_of_any_script_count_but_raised_ones_do_not(cell, value):
    assert so.read_table(io.BytesIO(f"area,price\n{cell},1\n2,3\n4,5\n".encode())).area.iloc[0] == value


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"zone": pa.array([b"\xff"]).view(pa.string())}),
        pa.table({"area": [1]}, metadata={"pandas": "3"}),
        pa.table({"area": [1]}, metadata={"pandas": '{"index_columns": 3}'}),
    ],
)
def test_parquet_with_broken_text_or_metadata_is_refused(table):
    pyarrow.parquet.write_table(table, content := io.BytesIO())
    with pytest.raises(so.InputError, match="Parquet file is damaged"):
        so.read_table(io.BytesIO(content.getvalue()))


@pytest.mark.parametrize(
    ("header", "cell", "style", "complaint"),
    [("XFD1", "XFD1048576", "0", "row 1,048,576 and column 16,384"), ("A1", "A2", "[h]:mm:ss", "cannot be read")],
)
def test_a_sheet_beyond_all_measure_is_refused(header, cell, style, complaint):
    sheet = openpyxl.Workbook().active
    sheet[header], sheet[cell] = "price", 1e9
    sheet[cell].number_format = style
    sheet.parent.save(content := io.BytesIO())
    with pytest.raises(so.InputError, match=complaint):
        so.read_table(io.BytesIO(content.getvalue()), "price")


def test_a_workbook_that_makes_the_library_panic_is_refused():
    content = bytearray(fuzz.sound_table("rents.xls"))
    content[1912] = ord(".")
    with pytest.raises(so.InputError, match="cannot be read as a workbook"):
        so.read_table(io.BytesIO(content))


def test_an_spss_file_that_crashes_the_library_is_refused():
    labelled, nowhere = (struct.pack("<3i", 4, 1, column) for column in (4, 0))  # the one column that has labels
    content = fuzz.sound_table("houses.sav").replace(labelled, nowhere)
    with pytest.raises(so.InputError, match="sav file is damaged"):
        so.read_table(io.BytesIO(content))


@pytest.mark.parametrize("number", range(len(fuzz.MODELS)))
def test_one_wrong_digit_in_any_kind_of_model_is_refused(tmp_path, number):
    document = copy.deepcopy(fuzz.sound_model(number)[0])
    (file := tmp_path / "model.json").write_text(json.dumps(document, indent=4), newline="\r\n")
    assert fuzz.sayings(so.load(file), number) == fuzz.sound_model(number)[1]
    document["ranking"][0]["loss"] += 1e-3
    file.write_text(json.dumps(document))
    with pytest.raises(so.InputError, match="does not match its checksum"):
        so.load(file)


@pytest.mark.parametrize(
    ("old", "new"), [('"rows": [30.0', '"rows": [Infinity'), ('"terms": ["', '"terms": ["\\ud800')]
)
def test_a_model_that_could_not_be_shown_is_refused(tmp_path, old, new):
    text = json.dumps(fuzz.without_checksum(fuzz.sound_model(5)[0]))
    (file := tmp_path / "model.json").write_text(text.replace(old, new))
    with pytest.raises(so.InputError, match="is damaged"):
        so.load(file)


def test_a_transform_that_lost_its_state_does_not_learn_from_the_new_rows(tmp_path):
    document = copy.deepcopy(fuzz.without_checksum(fuzz.sound_model(3)[0]))
    document["encoding"]["products"]["0"][0]["state"].clear()
    (file := tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(so.InputError, match="the state of a transform"):
        so.load(file)


def test_a_model_whose_name_could_not_be_saved_again_is_refused(tmp_path):
    document = fuzz.without_checksum(fuzz.sound_model(0)[0])
    (file := tmp_path / "model.json").write_text(json.dumps(document | {"run": document["run"] | {"target": math.nan}}))
    with pytest.raises(so.InputError, match="a name is wrong"):
        so.load(file)


def test_a_prediction_that_overflows_is_refused():
    with pytest.raises(so.InputError, match=r"prediction for .*1.* is not a finite number"):
        so.select(houses(), "price").predict(houses()[:2].assign(area=[50, 1.7e308]))


def subproblem(decisions=None, bounds=None):
    """Return a change to the first subproblem of a state."""

    def change(state):
        ((tree, [old, *_]),) = state["frontiers"].items()
        return state | {"frontiers": {tree: [[old[0] if decisions is None else decisions, bounds or old[1]]]}}

    return change


@pytest.mark.parametrize(
    ("search", "change", "complaint"),
    [
        (0, lambda state: {"nodes": 0}, "lacks 'identity'"),
        (0, lambda state: state | {"identity": {"criterion": ["x"]}}, "'x'"),
        (0, lambda state: state | {"nodes": "7"}, "not a whole number"),
        (0, lambda state: state | {"bounds": [0.0]}, "bounds do not match"),
        (0, lambda state: state | {"bounds": [math.nan] * len(state["bounds"])}, "not a number"),
        (0, lambda state: state | {"subsets": [[20]]}, "a subset has"),
        (0, lambda state: state | {"subsets": [[3, 3]]}, "a subset has"),
        (0, lambda state: state | {"frontiers": {"oak": []}}, "unknown name"),
        (0, subproblem(bounds=[0.0]), "sizes of its tree"),
        (0, subproblem([-1]), "negative"),
        (0, subproblem([40]), "unknown"),
        (0, subproblem([4, 4]), "twice"),
        (0, subproblem([4, 5]), "twice"),
        (1, subproblem([]), "breaks the constraints"),
        (1, subproblem([0, 2]), "breaks the constraints"),
        (1, subproblem([0, 6, 8]), "breaks the constraints"),
        (2, subproblem(bounds=[0.0] * 5), "sizes of its tree"),
        (2, subproblem(list(range(0, 40, 2))), "keeps more terms"),
    ],
)
def test_a_state_that_no_search_could_have_saved_is_refused(tmp_path, search, change, complaint):
    content = fuzz.with_state(fuzz.sound_checkpoint(search)[0], change)
    (file := tmp_path / "search").write_bytes(content)
    with pytest.raises(so.InputError, match=f"is damaged: .*{complaint}"):
        fuzz.search(search, file)
    assert file.read_bytes() == content


@pytest.mark.parametrize("search", range(len(fuzz.SEARCHES)))
def test_an_undamaged_state_resumes(tmp_path, search):
    content, answer = fuzz.sound_checkpoint(search)
    assert json.loads(content.splitlines()[1])["frontiers"]
    (file := tmp_path / "search").write_bytes(content)
    assert fuzz.search(search, file) == answer
