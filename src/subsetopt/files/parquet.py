"""Parquet files, whose columns carry their own types."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from subsetopt.errors import InputError
from subsetopt.files.header import check_names, name_columns


def read_parquet(content: bytes, target: str | None, wanted: Collection[str]) -> pd.DataFrame:
    """Return the file's table with its rows numbered from 1. An index that pandas saved is left out unless wanted."""
    with _damage_reported():
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
    return _to_frame(table, target, wanted, first_row=1)


def parquet_frames(path: Path, target: str | None, wanted: Collection[str], cells: int) -> Iterator[pd.DataFrame]:
    """Yield the same table in frames of about this many cells. Not even a row group is held whole."""
    with _damage_reported(), pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16) as file:
        row = 1
        for batch in file.iter_batches(max(1, cells // max(1, file.metadata.num_columns))):
            yield _to_frame(pa.Table.from_batches([batch]), target, wanted, row)
            row += len(batch)


def parquet_cells(path: Path) -> int:
    with _damage_reported():
        metadata = pyarrow.parquet.read_metadata(path)
    return metadata.num_rows * metadata.num_columns


def _to_frame(table: pa.Table, target: str | None, wanted: Collection[str], first_row: int) -> pd.DataFrame:
    with _damage_reported():
        table.validate(full=True)  # the reader lets text through that is not UTF-8
        labels = (table.schema.pandas_metadata or {}).get("index_columns", [])
        table = table.drop_columns([name for name in labels if isinstance(name, str) and name not in wanted])
        columns = [
            column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column for column in table.columns
        ]
        names = name_columns(table.column_names, wanted)
        frame = pa.table(columns, names=names).to_pandas(date_as_object=False)
    check_names(names, target, "in the file")
    return frame.set_axis(pd.RangeIndex(first_row, first_row + len(frame), name="row"))


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, AttributeError, OSError, TypeError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged or incomplete ({error}). Export it again.") from error
