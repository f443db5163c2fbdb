"""Parquet files, whose columns carry their own types."""

from collections.abc import Collection

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from subsetopt.errors import InputError
from subsetopt.files.header import check_names, name_columns


def read_parquet(content: bytes, target: str | None, wanted: Collection[str]) -> pd.DataFrame:
    """Return the file's table with its rows numbered from 1. An index that pandas saved is left out unless wanted."""
    try:
        table = pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()
        labels = (table.schema.pandas_metadata or {}).get("index_columns", [])
        table = table.drop_columns([name for name in labels if isinstance(name, str) and name not in wanted])
        columns = [
            column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column for column in table.columns
        ]
        names = name_columns(table.column_names, wanted)
        frame = pa.table(columns, names=names).to_pandas(date_as_object=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged or incomplete ({error}). Export it again.") from error
    check_names(names, target, "in the file")
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row"))
