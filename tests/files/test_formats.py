"""rents.xls was written by xlwt, and rents.ods by pandas with odfpy. Both hold one small, invented table."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from houses import houses

from subsetopt.core.errors import InputError
from subsetopt.files import large, read_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", ["rents.xls", "rents.ods"])
def test_other_workbooks_keep_their_types_and_row_numbers(name):
    table = read_table(Path(__file__).with_name(name), "Price")
    assert list(table.index) == list(range(4, 12))
    assert table[:2].fillna(0).to_dict("records") == [
        {"area": 41.5, "zone": "Süd", "lift": True, "since": pd.Timestamp("2026-05-01"), "Price": 500},
        {"area": 0, "zone": "Nord", "lift": False, "since": pd.Timestamp("2026-05-02"), "Price": 650.25},
    ]


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".zst"])
@pytest.mark.parametrize("stream_bytes", [0, large.STREAM_BYTES])
def test_a_packed_file_is_read_whole_or_refused(tmp_path, monkeypatch, suffix, stream_bytes):
    def read():
        table = large.open_table(file, "price")
        return table if stream_bytes else pd.concat(table.frames())

    monkeypatch.setattr(large, "STREAM_BYTES", stream_bytes)
    monkeypatch.setattr(large, "BATCH_BYTES", 4000)
    frame, file = houses(500), tmp_path / f"houses.csv{suffix}"
    with pa.output_stream(file) as stream:
        stream.write(frame.to_csv(index=False).encode())
    pd.testing.assert_frame_equal(read().reset_index(drop=True), frame)
    file.write_bytes(file.read_bytes()[:-3])
    with pytest.raises(InputError, match="Truncated"):
        read()


WRITERS = {
    "t.csv.xz": lambda frame, file: frame.to_csv(file, index=False),
    "t.zip": lambda frame, file: frame.to_csv(file, index=False),
    "parts": lambda frame, file: frame.to_parquet(file, partition_cols=["zone"]),
    "t.dta": lambda frame, file: frame.astype({"zone": "category"}).to_stata(file, write_index=False),
    "t.sav": pyreadstat.write_sav,
    "t.xpt": pyreadstat.write_xport,
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("stream_bytes", [0, large.STREAM_BYTES])
def test_other_formats(tmp_path, monkeypatch, name, stream_bytes):
    monkeypatch.setattr(large, "STREAM_BYTES", stream_bytes)
    frame = houses(200)[["area", "zone", "price"]].sort_values(["price", "area"])
    WRITERS[name](frame, tmp_path / name)
    table = large.open_table(tmp_path / name, "price")
    table = (table if isinstance(table, pd.DataFrame) else pd.concat(table.frames())).sort_values(["price", "area"])
    assert list(table.zone) == list(frame.zone)
    assert list(table.area) == pytest.approx(list(frame.area))


def test_batches_skip_rows_and_report_units(tmp_path, monkeypatch):
    monkeypatch.setattr(large, "STREAM_BYTES", 0)
    monkeypatch.setattr(large, "BATCH_BYTES", 2000)
    (file := tmp_path / "t.csv").write_text("a note\n" * 400 + "".join(f"{i}%,{i % 7}\n" for i in range(900)))
    with pytest.warns(UserWarning, match="'%'"):
        frames = list(large.open_table(file, "x2", header=False, skip_rows=400).frames())
    assert [frame.attrs["units"] for frame in frames[:2]] == [{"x1": "%"}] * 2
    assert pd.concat(frames).x1.to_dict() == {401 + i: i for i in range(900)}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("Feather", pd.DataFrame.to_feather),
        ("Pickle", pd.DataFrame.to_pickle),
        ("NumPy", lambda f, file: np.save(file, f.area)),
    ],
)
def test_another_binary_format_is_refused_by_its_name(tmp_path, name, write):
    write(houses(), tmp_path / "t.npy")
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / "t.npy")
