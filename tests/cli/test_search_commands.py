import dataclasses
import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import subsetopt as so
from subsetopt.cli import COMMANDS, diabetes
from subsetopt.cli.messages import announce_compilation
from subsetopt.cli.output import Output
from subsetopt.cli.search import Search
from subsetopt.core.options import Options
from subsetopt.core.registry import LOSSES
from subsetopt.families.mrmr.options import METHODS as MRMR_METHODS
from subsetopt.kernels.compiler.jit import compilation
from subsetopt.search import methods

pytestmark = pytest.mark.usefixtures("flats")
SIGNAL = ["area", "floor, from 0", "district"]


def test_the_flags_and_their_defaults_mirror_the_options():
    keywords, defaults = Search().keywords(columns=()), dataclasses.asdict(Options())
    assert keywords.keys() == defaults.keys() - {"client"}
    assert all((value or None) == (defaults[name] or None) for name, value in keywords.items())


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--criterion cp --variance 2 --n-best 3", {"criterion": "cp", "variance": 2, "n_best": 3}),
        ("--size 1 --no-intercept --time-limit none", {"size": 1, "intercept": False}),
        ("--exclude 'floor, from 0'", {"exclude": ["floor, from 0"]}),
        ("--include 'noise,YEAR BUILT' --include count", {"include": ["noise", "year built", "count"]}),
        ("--together area,noise", {"together": [["area", "noise"]]}),
        ("--requires district=noise,count", {"requires": {"district": ["noise", "count"]}}),
        ("--at-most-one 'area,\"floor, from 0\"'", {"at_most_one": [SIGNAL[:2]]}),
        ("--weights count --weight-kind frequency", {"weights": "count", "weight_kind": "frequency"}),
        ("--categorical count --include count", {"categorical": ["count"], "include": ["count"]}),
    ],
)
def test_flags_give_the_result_of_the_same_keywords(run, flats, flags, options):
    expected = so.select(flats, "rent", **options)
    printed = json.loads(run(f"select flats.csv -t rent --json {flags}").stdout)
    assert [name.lower() for name in printed["features"]] == expected.features
    assert printed["objective"] == pytest.approx(expected.objective)
    assert len(printed["runners_up"]) == len(expected.runners_up)


def test_select_prints_a_summary(run):
    done = run("select flats.csv --target RENT")
    assert done.exit_code == 0
    assert all(word in done.stdout for word in ["optimal", *SIGNAL])


def test_a_formula_finds_the_header_and_the_target(run, flats):
    titled = "Flats\n\n" + flats.rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    done = run("select - --formula 'rent ~ area + C(district) + poly(noise, 2)' --json", input=titled)
    assert json.loads(done.stdout)["features"] == ["area", "C(district)"]


def test_a_name_with_a_dot_in_a_formula_matches_in_any_case(run, flats):
    table = flats.rename(columns={"area": "Floor.Area"}).to_csv(index=False)
    done = run("select - --formula 'rent ~ floor.area + np.abs(noise)' --json", input=table)
    assert json.loads(done.stdout)["features"] == ["floor.area"]


def test_path_prints_each_size_and_saves_the_best(run):
    printed = json.loads(run("path flats.csv -t rent --max-size 5 --json --save model.json").stdout)
    assert [entry["size"] for entry in printed["path"]] == [0, 1, 2, 3, 4, 5]
    assert so.load("model.json").features == SIGNAL


def test_the_example_is_in_its_own_units(run):
    printed = json.loads(run("select --example diabetes --size 1 --json").stdout)
    assert printed["coefficients"] == {"bmi": pytest.approx(10.2331, abs=1e-4)}


def test_the_example_is_the_table_that_scikit_learn_loads():
    theirs = load_diabetes(as_frame=True, scaled=False).frame.rename(columns={"target": diabetes.TARGET})
    pd.testing.assert_frame_equal(diabetes.table(), theirs, check_dtype=False)


def test_warnings_are_single_lines_that_leave_the_json_alone(run, flats):
    flats.assign(listed="2026-01-15").to_csv("flats.csv", index=False)
    done = run("select flats.csv -t rent --json")
    assert json.loads(done.stdout)["features"] == SIGNAL
    (warning,) = [line for line in done.stderr.splitlines() if not line.startswith("Note: Compiling")]
    assert warning.startswith("Warning: ")
    assert "--exclude" in warning


def test_names_are_neither_markup_nor_control_codes(run, flats):
    flats.rename(columns={"area": "[red]\x1b[2Jarea[/]"}).to_csv("flats.csv", index=False)
    for command in ["select flats.csv -t rent", "path flats.csv -t rent", "select flats.csv"]:
        assert r"[red]\x1b[2Jarea[/]" in run(command).output


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("select --json", "--example diabetes"),
        ("select --example diabetis", "Did you mean 'diabetes'"),
        ("select flats.csv --example diabetes", "Remove it"),
        ("select flats.csv", "--target. The file has 'area'"),
        ("select flat.csv -t rent", "does not exist"),
        ("select . -t rent", "cannot be read"),
        ("select flats.csv -t rant", "Did you mean 'rent'"),
        ("select flats.csv -t rent --exclude nose", "--exclude names 'nose'"),
        ("select flats.csv -t rent --requires area", "such as 'a=b,c'"),
        ("select flats.csv -t rent --time-limit 0", "--time-limit"),
        ("select absent.csv -t rent --min-size 3 --max-size 2", "--min-size 3 is above --max-size 2"),
        ("path absent.csv -t rent --criterion bci", "Unknown criterion"),
        ("select absent.csv -t rent --save nowhere/model.json", "does not exist. Choose another path"),
        ("select flats.csv -t rent --save .", "not an ordinary file"),
        ("path flats.csv -t rent --save ./flats.csv", "an input of this command"),
    ],
)
def test_bad_input_ends_with_one_message(run, line, message):
    before = Path("flats.csv").read_bytes()
    done = run(line)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert message in done.stderr
    assert Path("flats.csv").read_bytes() == before


@pytest.mark.parametrize(("cell", "words"), [("", ["--missing drop", "'area'"]), ("4 rooms", ["'4 rooms'", " 9."])])
def test_a_bad_cell_is_named_with_its_remedy(run, flats, cell, words):
    flats = flats.astype({"area": object})
    flats.loc[7, "area"] = cell
    done = run("select - -t rent", input=flats.to_csv(index=False))
    assert done.exit_code == 1
    assert all(word in done.stderr for word in words)


def test_compilation_is_announced_on_standard_error(monkeypatch, capsys):
    monkeypatch.setattr(compilation, "announce", None)
    announce_compilation()
    compilation.announce()
    assert capsys.readouterr().err.startswith("Note: Compiling")


def test_a_failed_save_does_not_lose_the_result(run, monkeypatch):
    def fail(self, path):
        raise OSError(28, "No space left on device", path)

    monkeypatch.setattr(so.Selection, "save", fail)
    done = run("select flats.csv -t rent --save model.json")
    assert (done.exit_code, "optimal" in done.stdout, "No space left" in done.stderr) == (1, True, True)


@pytest.mark.parametrize("example", [example for usage in COMMANDS.values() for example in usage])
def test_the_examples_in_the_help_use_real_flags(run, example, monkeypatch):
    monkeypatch.setattr("subsetopt.cli.rehearsal.rehearse_all", lambda processes: [{}] * len(LOSSES))
    assert run(example).exit_code != 2
    assert example in run(f"{example.split()[0]} --help").stdout


@pytest.mark.parametrize(
    ("command", "useless"),
    [
        ("mrmr", "criterion variance min-size max-size tolerance bounds positive sum-to within absorb ridge"),
        ("export", "n-best within method time-limit n-jobs progress checkpoint scheduler"),
    ],
)
def test_the_help_lists_only_the_options_that_a_command_uses(run, command, useless):
    def listed(name):
        return set(re.findall(r"--([a-z-]+)", run(f"{name} --help").stdout))

    shared = {name.replace("_", "-") for name in vars(Search())} & listed("select")
    assert shared - listed(command) == set(useless.split())


def test_the_help_of_mrmr_names_its_own_methods(run):
    words = " ".join(re.findall(r"[\w,.]+", run("mrmr --help").stdout))
    assert f"One of {', '.join(MRMR_METHODS)}." in words


def test_an_unlisted_option_is_refused_with_its_reason(run):
    assert "--criterion does not apply to mRMR" in run("mrmr flats.csv -t rent --size 2 --criterion bic").stderr


@pytest.mark.parametrize(
    ("extra", "module", "flags"), [("mip", "highspy", "--method mip"), ("dask", "distributed", "--scheduler unused")]
)
def test_a_missing_extra_names_its_packages(run, monkeypatch, extra, module, flags):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "subsetopt.mip", raising=False)
    methods._resolve.cache_clear()
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    done = run(f"select flats.csv -t rent {flags}")
    assert done.exit_code == 1
    assert shlex.split(done.stderr.partition("pip install")[2]) == project["optional-dependencies"][extra]


def test_version(run):
    assert run("--version").stdout.startswith("subsetopt 0.")


def test_a_closed_pipe_is_quiet_and_the_model_is_still_saved():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "subsetopt", "select", "flats.csv", "-t", "rent", "--save", "model.json"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert all(line.startswith("Note: Compiling") for line in done.stderr.splitlines())
    assert so.load("model.json").features == SIGNAL


def test_a_checkpoint_under_a_tilde_is_not_overwritten(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with pytest.raises(so.InputError, match="--save and --checkpoint name the same file"):
        Output(save=tmp_path / "search").check(None, "~/search")


def test_a_grid_of_ridges_has_a_report(run, flats):
    assert run("select flats.csv -t rent --cv 3 --ridge 0.1,1 --report page.html").exit_code == 0
    assert "Predicted against actual" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("flag", ["--na-values", "--gaps"])
def test_a_mark_of_missing_values_can_be_named(run, flats, flag):
    assert "missing values (NaN) in 'district' (16)" in run(f"select flats.csv -t rent {flag} None").stderr
