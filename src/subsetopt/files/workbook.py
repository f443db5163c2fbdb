"""Excel and OpenDocument workbooks: from bytes to a grid of cells."""

import contextlib
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from subsetopt.core.errors import InputError, nearest, warn
from subsetopt.core.wording import listing
from subsetopt.files.column import SAMPLE
from subsetopt.files.grid import Grid
from subsetopt.files.header import find_header, name_columns
from subsetopt.files.numbers import AMBIGUOUS
from subsetopt.files.settings import Settings

_MAX_CELLS = 100_000_000  # counted from A1. The library ends the process if it cannot allocate them.


def split_workbook(content: bytes, settings: Settings) -> Grid:
    """Split a sheet into its header and cells. By default it is the first visible sheet with the most wanted names."""
    with _damage_reported():
        sheets = _sheets(content, settings.sheet)
    skipped = settings.skip_rows
    heads = {name: [list(map(_text, row)) for row in _rows(sheets[name], skipped + SAMPLE)] for name in sheets}
    headers = {name: header for name in sheets if (header := find_header(heads[name][skipped:], settings))}
    if not headers:
        raise InputError("The sheet holds no table. It needs a row of column names, and rows of data below it.")
    best = max(header.merit for header in headers.values())
    chosen, *rivals = (name for name, header in headers.items() if header.merit == best)
    if rivals:
        warn(f"The sheet {chosen!r} is read. To read another, name it, such as sheet={rivals[0]!r}.")
    rows, header = _rows(sheets[chosen]), headers[chosen]
    header.check(range(skipped + 1, len(rows) + 1))
    start, names = skipped + header.end, name_columns(header.cells, settings.wanted)
    columns = zip(names, *rows[start:], strict=True)
    cells = [_cells(values, name in settings.text) for name, *values in columns]
    return Grid(names, max(start, 1), cells, np.arange(start, len(rows)) + 1)


def _sheets(content: bytes, only: str | None) -> dict[str, CalamineSheet]:
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [each.name for each in workbook.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if only is not None and only not in names:
        raise InputError(f"No sheet is named {only!r}.{nearest(only, names)} The workbook has {listing(names)}.")
    hidden = {each.name for each in workbook.sheets_metadata if each.visible != SheetVisibleEnum.Visible}
    chosen = [name for name in names if name not in hidden] if only is None else [only]
    return {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in chosen}


def _rows(sheet: CalamineSheet, count: int | None = None) -> list[list[Any]]:
    height, width = (last + 1 for last in sheet.end or (0, 0))
    if (count or height) * width > _MAX_CELLS:
        raise InputError(
            f"The sheet {sheet.name!r} reaches to row {height:,} and column {width:,}, too far to read. "
            "Delete any stray cells far from the table, or save it as CSV."
        )
    with _damage_reported():
        return sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)


@contextlib.contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A duration can overflow. A panic in the library is no Exception, and its class cannot be imported.
        if not isinstance(error, CalamineError | OverflowError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"The file cannot be read as a workbook ({error}). Save it again as xlsx or CSV.") from error


def _cells(values: Sequence[Any], is_text: bool) -> pa.ChunkedArray:
    """Keep a column of numbers as it is. Any other becomes text, to be read as a CSV file's would be."""
    if values.count("") == len(values):  # one stray cell far from the table makes thousands of these
        return pa.chunked_array([pa.nulls(len(values), pa.float64())])
    if not is_text and all(type(value) in (int, float) or value == "" for value in values):
        return pa.chunked_array([[None if value == "" else float(value) for value in values]], pa.float64())
    return pa.chunked_array([list(map(_text if is_text else _unambiguous_text, values))], pa.string())


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return value.value
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _unambiguous_text(value: Any) -> str:
    """Write the number 1.234 as 1.2340, so that its point cannot pass for a mark between thousands."""
    text = _text(value)
    return text + "0" if isinstance(value, float) and re.fullmatch(AMBIGUOUS, text) else text
