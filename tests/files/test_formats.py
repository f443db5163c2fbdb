"""rents.xls was written by xlwt, and rents.ods by pandas with odfpy. Both hold one small, invented table."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from houses import houses

from subsetopt.errors import InputError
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
