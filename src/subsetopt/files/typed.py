"""Files whose columns carry their own types: Parquet, Stata, SAS and SPSS."""

import contextlib
import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from subsetopt.core.errors import InputError, warn

FORMATS = ("Parquet", "dta", "sav", "sas7bdat", "xport")


def read_typed(content: bytes, kind: str) -> pa.Table:
    if kind != "Parquet":
        return _read_statistical(content, kind)
    with damage_reported():
        return pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read()


def parquet_folder(path: Path) -> Any:
    """Return the files as one data set. Folders named like `zone=north` make a column."""
    from pyarrow.dataset import dataset  # slow to import

    with damage_reported():
        if not dataset(path, exclude_invalid_files=True).files:
            raise InputError(f"{str(path)!r} is a folder without Parquet files, and cannot be read. Name a file.")
        parts = dataset(path, partitioning="hive")  # a damaged part must be an error, and not be passed over
        schemas = [parts.schema, *(part.physical_schema for part in parts.get_fragments())]
        schema = pa.unify_schemas(schemas, promote_options="permissive")  # the first file may lack a column
        return dataset(path, schema, partitioning="hive")


def parquet_batches(path: Path, cells: int) -> Iterator[pa.Table]:
    """Yield tables of about this many cells. Of a single file, not even a row group is held whole."""
    with damage_reported():
        if path.is_dir():
            parts = parquet_folder(path)
            batches = parts.to_batches(batch_size=1 + cells // len(parts.schema), batch_readahead=0, use_threads=False)
        else:
            file = pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 16)
            batches = file.iter_batches(max(1, cells // max(1, file.metadata.num_columns)))
        yield from (pa.Table.from_batches([batch]) for batch in batches)


def parquet_cells(path: Path) -> int:
    with damage_reported():
        files = map(pyarrow.parquet.read_metadata, parquet_folder(path).files if path.is_dir() else [path])
        return sum(file.num_rows * file.num_columns for file in files)


def _read_statistical(content: bytes, kind: str) -> pa.Table:
    """Read with ReadStat. A column whose values all have labels holds those labels, as levels."""
    script = [sys.executable, "-P", str(Path(__file__).with_name("readstat.py")), kind]
    done = subprocess.run(script, input=content, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or "it crashes the reader"
        raise InputError(f"The {kind} file is damaged or incomplete ({cause}). Export it again.")
    frame, value_labels = pickle.loads(done.stdout)
    frame = frame.mask(frame == "")
    for name, labels in value_labels.items():
        values = set(frame[name].dropna())
        if values <= labels.keys():
            frame[name] = frame[name].map(labels).astype("category")
        elif used := {value: label for value, label in labels.items() if value in values}:
            remedy = "List the missing ones in na_values=."
            warn(f"Column {name!r} keeps its values, though some have labels: {used}. {remedy}")
    return pa.Table.from_pandas(frame, preserve_index=False)


@contextlib.contextmanager
def damage_reported() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, AttributeError, OSError, TypeError, ValueError) as error:
        raise InputError(f"The Parquet file is damaged or incomplete ({error}). Export it again.") from error
