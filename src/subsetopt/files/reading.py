"""From a path or a stream to a data frame."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa

from subsetopt.core.cells import GAPS
from subsetopt.core.errors import InputError, warn
from subsetopt.files import typed
from subsetopt.files.column import SAMPLE
from subsetopt.files.formats import format_of, to_utf8, unpacked
from subsetopt.files.grid import Grid, keep_rows
from subsetopt.files.header import check_names, name_columns
from subsetopt.files.layout import find_layout
from subsetopt.files.numbers import read_numbers
from subsetopt.files.settings import Settings
from subsetopt.files.summaries import Summaries
from subsetopt.files.words import read_text, read_words
from subsetopt.files.workbook import split_workbook

Source = str | os.PathLike[str] | BinaryIO


def read_table(
    source: Source,
    target: str | None = None,
    *,
    names: Collection[str] = (),
    text: Collection[str] = (),
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    na_values: Collection[str] = GAPS,
    header: bool | None = None,
    skip_rows: int = 0,
    keep_totals: bool = False,
    gaps: Collection[str] | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, Parquet, or a Stata, SAS or SPSS file, as people and programs save them.

    The frame's index holds each row's line in the file, and `attrs["units"]` the unit of each column that had one
    in its cells. An unnamed first column holds row labels, and is left out, as are totals and other summary rows.

    Args:
        source: A path, or a stream of bytes. The content shows the format.
        target: A column that must exist. The header is the first row that holds its name, in any letter case.
        names: Other columns to expect. They take this spelling, and mark the header if there is no target.
        text: Columns to keep as they are written, such as codes with leading zeros.
        separator: The character between cells. By default, whichever of comma, semicolon, tab, bar and blanks fits.
        decimal: "." or ",". By default the cells show it, and a file in which they do not is refused.
        encoding: The encoding of a text file. By default it is detected.
        sheet: The sheet of a workbook. By default, the first visible one that holds the target.
        na_values: What stands for a missing value, besides an empty cell.
        header: False if there is none; the columns are then x1, x2 and so on. True accepts one that looks like data.
        skip_rows: How many lines to pass over at the top of a text file or a sheet.
        keep_totals: Whether to keep the rows that look like totals or other statistics of the rest.
        gaps: The former name of `na_values`.

    >>> import io
    >>> read_table(io.BytesIO(b"Rents;\\narea;Rent\\n41,5;1.250\\n"), "rent")
          area  rent
    line...
    3     41.5  1250
    """
    gaps = na_values if gaps is None else gaps
    settings = Settings(target, names, text, separator, decimal, encoding, sheet, gaps, header, skip_rows, keep_totals)
    return Reader(settings).read(source)


@dataclass
class Reader:
    """One reading of a file, whole or in batches.

    Attributes:
        copies: The cells of the `copied` columns in the latest frame.
        _text: The columns that an earlier batch showed to be text.
        _mixed: Those that were mostly numbers, which must be spelled alike in all batches for stray text to show.
    """

    settings: Settings
    copies: dict[str, pa.ChunkedArray] = field(default_factory=dict)
    _text: set[str] = field(default_factory=set)
    _mixed: set[str] = field(default_factory=set)
    _summaries: Summaries = field(default_factory=Summaries)

    def read(self, source: Source) -> pd.DataFrame:
        opened = Path(source).expanduser() if isinstance(source, str | os.PathLike) else source
        if isinstance(opened, Path) and opened.is_dir():
            with typed.damage_reported():
                return self.typed_frame(typed.parquet_folder(opened).to_table())
        with unpacked(opened) as stream:
            kind, content = format_of(stream), stream.read()
        if kind == "workbook":
            return self._frame(split_workbook(content, self.settings))
        if kind in typed.FORMATS:
            return self.typed_frame(typed.read_typed(content, kind))
        content = to_utf8(content, self.settings.encoding)
        grid = find_layout(content, self.settings).split(content, self.settings)
        del content  # the text of a large file is most of the memory in use
        return self._frame(grid)

    def text_frames(self, chunks: Iterator[bytes]) -> Iterator[pd.DataFrame]:
        """Yield a frame for each run of records. The first settles the layout, and a column of text stays text."""
        chunks = (to_utf8(chunk, self.settings.encoding) for chunk in chunks)
        layout, lines, chunk = None, 0, next(chunks, b"")
        while chunk:
            following = next(chunks, b"")
            while following and not lines and chunk.count(b"\n") < self.settings.skip_rows + 10:
                chunk, following = chunk + following, next(chunks, b"")
            if following.count(b"\n") < SAMPLE:  # too few lines to hold all the summary rows, or any data
                chunk, following = chunk + following, next(chunks, b"")
            layout = layout or find_layout(chunk, self.settings)
            yield self._frame(layout.split(chunk, self.settings, lines), not lines, not following)
            lines, chunk = lines + chunk.count(b"\n"), following

    def typed_frame(self, table: pa.Table, first_row: int = 1, is_end: bool = True) -> pd.DataFrame:
        """Number the rows of a table that came with its types. An index that pandas saved is left out unless wanted."""
        settings = self.settings
        if settings.skip_rows or settings.header is False:
            raise InputError("This file stores its own names, so skip_rows= and header=False do not apply to it.")
        with typed.damage_reported():
            table.validate(full=True)  # the reader lets text through that is not UTF-8
            labels = (table.schema.pandas_metadata or {}).get("index_columns", [])
            table = table.drop_columns(
                [each for each in labels if isinstance(each, str) and each not in settings.wanted]
            )
            names = name_columns(table.column_names, settings.wanted)
            check_names(names, settings.target, "in the file")
            columns, lines = dict(zip(names, table.columns, strict=True)), np.arange(len(table)) + first_row
            if not settings.keep_totals and not (rows := self._summaries.data_rows(columns, lines, is_end)).all():
                columns, lines = {name: cells.filter(rows) for name, cells in columns.items()}, lines[rows]
            self.copies = {name: columns[name] for name in names if name in settings.copied}
            for name, cells in columns.items():
                if pa.types.is_decimal(cells.type):
                    columns[name] = cells.cast(pa.float64())
            return self._to_pandas(columns, pd.Index(lines, name="row"), {})

    def _frame(self, grid: Grid, is_start: bool = True, is_end: bool = True) -> pd.DataFrame:
        settings, text = self.settings, {*self.settings.text, *self._text}
        check_names(grid.names, settings.target, f"on line {grid.header_line}")
        columns = grid.columns(settings.gaps, is_start, is_end and not settings.keep_totals)
        marking = settings.decimal, grid.marks, grid.usual_decimal, self._mixed
        numbers, units = read_numbers([each for each in columns if each.name not in text], *marking)
        parsed = {column.name: column.cells for column in columns} | numbers
        if not settings.keep_totals and not (rows := self._summaries.data_rows(parsed, columns[0].lines, is_end)).all():
            columns = keep_rows(columns, rows)  # a label such as "Mean" may have stood among numbers
            numbers, units = read_numbers([each for each in columns if each.name not in text], *marking)
        for name, unit in units.items():
            warn(f"Column {name!r} is read as numbers, without the {unit!r} in its cells.")
        values, lines = {}, columns[0].lines
        for column in columns:
            name, cells = column.name, numbers.get(column.name)
            if cells is None:
                cells = read_text(column.cells) if name in text or name in self._mixed else read_words(column)
            if (pa.types.is_string(cells.type) or pa.types.is_dictionary(cells.type)) and name not in self._mixed:
                (self._mixed if name in numbers and pa.types.is_string(cells.type) else self._text).add(name)
            values[name] = cells
        written = zip(grid.names, grid.cells, strict=True)
        self.copies = {
            name: cells.take(grid.lines.searchsorted(lines)) for name, cells in written if name in settings.copied
        }
        return self._to_pandas(values, pd.Index(lines, name="line"), units)

    def _to_pandas(self, columns: dict[str, pa.ChunkedArray], index: pd.Index, units: dict[str, str]) -> pd.DataFrame:
        frame = pa.table(columns).to_pandas(date_as_object=False).set_axis(index)
        for name, cells in columns.items():
            if cells.null_count and pa.types.is_boolean(cells.type):
                frame[name] = frame[name].astype("boolean")
            elif cells.null_count and pa.types.is_integer(cells.type) and frame[name].abs().max() >= 2**53:
                frame[name] = pd.array(cells.to_pylist())  # as floats, such codes would merge
        if self.settings.gaps is not GAPS:  # for cells that never were text, or that spell -999 in another way
            codes = pd.to_numeric(pd.Series(list(self.settings.gaps), dtype=object), errors="coerce").dropna()
            frame = frame.mask(frame.isin([*self.settings.gaps, *codes]))
        frame.attrs["units"] = units
        return frame
