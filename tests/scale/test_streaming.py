import gzip
import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.cli import app
from subsetopt.data import level_counts, streaming
from subsetopt.data.medians import TwoPassMedian
from subsetopt.files import large

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
ROWS = 900


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(large, "STREAM_BYTES", 0)
    monkeypatch.setattr(large, "MAX_LOADED_BYTES", 0)
    monkeypatch.setattr(large, "BATCH_BYTES", 20_000)
    monkeypatch.setattr(streaming, "_BATCH_CELLS", 2_000)


def sales(gaps=False):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 4)).round(4) + np.array([0, 1e6, 5, 0]), columns=list("abcd"))
    frame["id"], frame["w"] = np.arange(ROWS), rng.integers(0, 4, ROWS)
    frame["zone"] = np.where(np.arange(ROWS) > 700, "east", rng.choice(["north", "south,\nfar"], ROWS))
    frame["code"] = rng.choice([2, 10, 31], ROWS)
    frame["remark"] = [f"note {row}" for row in range(ROWS)]
    frame["day"] = np.roll(pd.date_range("2020-01-01", periods=ROWS), 1)  # only rows in memory can have an order
    frame["y"] = frame.a + frame.c * (frame.zone == "east") + (frame.code == 10) + rng.normal(size=ROWS)
    frame.loc[[5, 850], ["zone", "w"]] = [["attic", 1], ["west", 1]]
    if gaps:
        frame.loc[600:680, "a"] = frame.loc[[3, 800], "y"] = frame.loc[[7, 500, 501], "zone"] = np.nan
    return frame


def saved(frame, kind, folder):
    """Return the table as something to stream, and as the same rows in memory."""
    if kind == "dask":
        return dd.from_pandas(frame, npartitions=4), frame
    file = folder / f"sales.{kind}"
    frame.to_parquet(file) if kind == "parquet" else frame.to_csv(file, index=False)
    return file, so.read_table(file, text=["code"] if kind != "parquet" else ())


@pytest.mark.parametrize("kind", ["csv", "parquet", "dask"])
@pytest.mark.parametrize(
    "options",
    [
        {"y": "y", "criterion": "mse_a", "intercept": False},
        {"y": "y", "weights": "w", "missing": "drop", "criterion": "aic", "min_level_rows": 5},
        {"y": "y", "weights": "w", "weight_kind": "frequency", "missing": "fill", "exclude": ["remark"]},
        {"formula": "I(2 * y) ~ log(c) + a + c * zone + code", "missing": "fill", "criterion": "bic"},
    ],
)
def test_batches_give_what_memory_gives(tmp_path, kind, options):
    source, frame = saved(sales(gaps="missing" in options), kind, tmp_path)
    streamed, loaded = (so.select(table, categorical=["code"], **options) for table in (source, frame))
    for field in ("features", "coef_names", "notes", "n_rows", "status", "target"):
        assert getattr(streamed, field) == getattr(loaded, field)
    assert streamed.objective == pytest.approx(loaded.objective, rel=1e-9)
    assert streamed.coef == pytest.approx(loaded.coef, rel=1e-6)
    new = frame.head(20).assign(zone="new", **({"b": np.nan} if options.get("missing") == "fill" else {}))
    assert streamed.predict(new, unknown="average") == pytest.approx(loaded.predict(new, unknown="average"), rel=1e-6)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda frame: sales(gaps=True),
        lambda frame: frame.assign(y=1.0),
        lambda frame: frame.assign(w=0),
        lambda frame: frame.assign(w=np.where(frame.id == 800, -1, 1)),
        lambda frame: frame.assign(a=frame.a.astype(object).mask(frame.id % 400 == 3, "?"), w=1),
    ],
)
def test_batches_are_refused_in_the_same_words(tmp_path, spoil):
    messages = set()
    for table in saved(spoil(sales()), "csv", tmp_path):
        with pytest.raises(so.InputError) as refusal:
            so.select(table, "y", weights="w", categorical=["code"])
        messages.add(str(refusal.value))
    assert len(messages) == 1


def test_late_faults_name_their_lines(tmp_path):
    lines = sales()[["a", "b", "y"]].to_csv(index=False).splitlines()
    for fault, complaint in [("1.5,oops,2", "'oops' in line 881"), ("1,2,3,4", "Line 881 has 4 cells")]:
        (tmp_path / "t.csv").write_text("\n".join([*lines[:880], fault, *lines[880:]]))
        with pytest.raises(so.InputError, match=complaint):
            so.select(tmp_path / "t.csv", "y")


def test_the_command_streams_a_packed_european_file(tmp_path):
    frame = sales()[["zone", "a", "c", "d", "y"]]
    text = "Sales\r\n" + frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n") + "Total;1;2;3;4\r\n"
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text.encode()))
    result = CliRunner().invoke(app, ["select", str(tmp_path / "t.csv.gz"), "-t", "y", "--json"])
    assert json.loads(result.stdout)["objective"] == pytest.approx(so.select(frame, "y").objective)


@pytest.mark.parametrize("kind", ["parquet", "dask"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"y": "y", "criterion": "mae"}, "Absolute loss"),
        ({"formula": "y ~ poly(a, 2)"}, "poly"),
        ({"y": np.arange(ROWS)}, "given as values"),
    ],
)
def test_what_cannot_stream_is_refused(tmp_path, kind, options, cause):
    with pytest.raises(so.InputError, match=f"{cause}.* needs all rows in memory"):
        so.select(saved(sales(), kind, tmp_path)[0], **options)


def test_what_cannot_stream_is_loaded_if_it_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(large, "MAX_LOADED_BYTES", 1 << 30)
    file, frame = saved(sales()[["a", "c", "y"]], "parquet", tmp_path)
    assert so.select(file, "y", criterion="mae").objective == so.select(frame, "y", criterion="mae").objective


def test_text_with_countless_levels_is_no_candidate(tmp_path, monkeypatch):
    monkeypatch.setattr(level_counts, "MAX_COUNTED_LEVELS", 100)
    file, _ = saved(sales(), "parquet", tmp_path)
    assert any("'remark'" in note for note in so.select(file, "y").notes)
    with pytest.raises(so.InputError, match=r"'remark' has over .* levels"):
        so.select(file, "y", categorical=["remark"])


def test_a_checkpoint_knows_the_rows_however_they_are_read(tmp_path):
    file, frame = saved(sales(), "parquet", tmp_path)
    options = {"y": "y", "weights": "w", "checkpoint": tmp_path / "search"}
    assert so.path(file, **options)[2].features == so.path(frame, **options)[2].features
    with pytest.raises(so.InputError, match="differs in its data"):
        so.path(saved(sales()[1:], "parquet", tmp_path)[0], **options)


@settings(deadline=None, derandomize=True, max_examples=60)
@given(st.integers(1, 3000), st.integers(1, 5), st.sampled_from([2, 50, 10**9]), st.booleans())
def test_two_passes_find_the_exact_median(rows, batches, spread, ordered):
    rng = np.random.default_rng(rows)
    values, repeats = rng.integers(spread, size=rows).astype(float), rng.integers(1, 4, rows)
    values = np.sort(values) if ordered else values
    median = TwoPassMedian()
    for step in (median.sketch, median.narrow):
        for batch in np.array_split(np.arange(rows), batches):
            step(values[batch], repeats[batch].astype(float))
    assert median.value == np.median(np.repeat(values, repeats))


@pytest.mark.parametrize("kind", ["csv", "parquet"])
@pytest.mark.parametrize("missing", ["drop", "fill"])
def test_columns_may_start_empty_or_have_types_of_their_own(tmp_path, kind, missing):
    frame = sales()[["a", "code", "y"]]
    frame["late"] = np.where(frame.index < 600, None, np.where(frame.a > 1, "high", "low"))
    frame["grade"] = pd.Categorical(["z"] * 500 + ["m", "b"] * 200, categories=["z", "unused", "m", "b"])
    frame["flag"] = (frame.y > 0).astype("boolean").mask(frame.index == 800)
    streamed, loaded = (so.select(t, "y", missing=missing, categorical="code") for t in saved(frame, kind, tmp_path))
    assert (streamed.coef_names, streamed.notes) == (loaded.coef_names, loaded.notes)
    assert streamed.coef == pytest.approx(loaded.coef)


@pytest.mark.parametrize("kind", ["parquet", "dask"])
def test_batches_read_text_as_memory_does(tmp_path, kind):
    frame = sales()[["a", "c", "d", "zone", "y"]].assign(empty=np.nan)
    frame.loc[[10, 880], "d"], frame.loc[890:, "zone"] = -999, "East"
    frame["a"] = frame.a.map("{}%".format).mask(frame.index == 700, "..")
    streamed, loaded = (so.select(t, "y", missing="drop", min_level_rows=3) for t in saved(frame, kind, tmp_path))
    assert (streamed.coef_names, streamed.notes) == (loaded.coef_names, loaded.notes)
    assert all(word in str(streamed.notes) for word in ["-999 in 'd' (2 rows)", "'East' as 'east'", "'empty'"])
    assert streamed.coef == pytest.approx(loaded.coef)
    with pytest.raises(so.InputError, match="'a' was fitted in '%'"):
        streamed.predict(sales())
