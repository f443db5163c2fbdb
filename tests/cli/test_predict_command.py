import io
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import subsetopt as so


@pytest.fixture(autouse=True)
def model(flats):
    best = so.select(flats, "rent")
    best.save("model.json")
    return best


def table(text):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


def test_only_the_chosen_columns_are_needed_in_any_order_and_case(run, flats, model):
    rows = flats[model.inputs[::-1]].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    predicted = table(run("predict model.json -", input="New flats\n" + rows).stdout)
    assert list(predicted.line) == list(range(3, 51))
    assert list(predicted.prediction) == pytest.approx(model.predict(flats), rel=1e-14)


def test_json_and_an_output_file(run, flats, model):
    assert run("predict model.json flats.csv --keep area --json -o out.json").stdout == ""
    first = {"line": 2, "area": flats.area[0], "prediction": pytest.approx(model.predict(flats)[0])}
    assert json.loads(Path("out.json").read_text())[0] == first


def test_codes_match_as_they_are_written(run, flats):
    flats.assign(district=flats.district.map({"east": "01", "None": "1", "west": "001"})).to_csv("flats.csv")
    fitted = json.loads(run("select flats.csv -t rent --categorical district --json --save model.json").stdout)
    residuals = table(run("predict model.json flats.csv").stdout).prediction - flats.rent
    assert (residuals**2).sum() == pytest.approx(fitted["loss_value"])


def test_kept_text_cannot_act_on_a_spreadsheet_or_a_terminal(run, flats):
    labels = ["=1+1", "@SUM(A1)", "-2+3", "+x", "-5", "007", "\x1b[2J"]
    flats.head(7).assign(**{"=id": labels}).to_csv("new.csv", index=False)
    kept = table(run("predict model.json new.csv --keep =id").stdout)["'=id"]
    assert list(kept) == ["'=1+1", "'@SUM(A1)", "'-2+3", "'+x", "-5", "007", r"\x1b[2J"]


def test_kept_cells_are_copied_as_they_are_written(run, flats):
    cells = {"note": ["NA", " two\nlines\t", "u\u0308\u200d"], "area": ["050", "61.50", "7e1"]}
    flats.head(3).assign(**cells).to_csv("new.csv", index=False)
    printed = pd.read_csv(
        io.StringIO(run("predict model.json new.csv --keep note,area").stdout), dtype=str, na_filter=False
    )
    assert printed[list(cells)].to_dict("list") == cells


def test_a_file_without_a_header(run, flats, model):
    Path("bare.csv").write_text("1,2,3\n" + flats.to_csv(index=False, header=False))
    options = "bare.csv --no-header --skip-rows 1"
    run(f"select {options} -t x{flats.columns.get_loc('rent') + 1} --save bare.json")
    assert list(table(run(f"predict bare.json {options}").stdout).prediction) == pytest.approx(model.predict(flats))


def test_kept_columns_of_every_type_keep_their_values_and_gaps(run, flats):
    kept = {
        "level": pd.Categorical(["=a", None, "Zürich\u202e"]),
        "note": [None, 'a, "b"', "\u00a0=1"],
        "amount": [-1.5, None, 2.0],
        "day": pd.to_datetime(["2026-01-15", None, "2026-01-16"]),
    }
    flats.head(3).assign(**kept).to_parquet("new.parquet")
    printed = table(run(f"predict model.json new.parquet --keep {','.join(kept)}").stdout)
    assert list(printed.level) == ["'=a", "", r"Zürich\u202e"]
    assert list(printed.note) == ["", 'a, "b"', "'\u00a0=1"]
    assert list(printed.amount) == ["-1.5", "", "2.0"]
    assert [day[:10] for day in printed.day] == ["2026-01-15", "", "2026-01-16"]


def test_an_unseen_level_is_named_with_the_flag_that_allows_it(run, flats):
    flats.assign(district="south").to_csv("new.csv", index=False)
    refusal = run("predict model.json new.csv").stderr
    assert "'south'" in refusal
    assert "--unknown average" in refusal
    assert len(table(run("predict model.json new.csv --unknown average").stdout)) == len(flats)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict absent.json flats.csv", "'absent.json'"),
        ("predict flats.csv model.json", "not a saved model"),
        ("predict model.json flats.csv --keep nose", "Did you mean 'noise'"),
        ("predict model.json flats.csv -o flats.csv", "an input of this command"),
        ("predict model.json flats.csv -o model.json", "an input of this command"),
    ],
)
def test_bad_input_ends_with_one_message(run, line, message):
    done = run(line)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr


def test_help_and_prediction_do_not_load_the_compiler():
    code = "import sys, subsetopt.cli; subsetopt.load; print('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"
