"""Columns that are not numbers: truth values, dates and text."""

import re
import unicodedata

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.errors import warn
from subsetopt.files.column import Column

_DAY_AND_MONTH = re.compile(r"\d\d?([./-])\d\d?\1(\d{4}|\d\d)(?: \d\d?:\d\d(:\d\d)?( [AP]M)?)?")
_YEAR_FIRST = re.compile(r"\d{4}([./-])\d\d?\1\d\d?(?:[ T]\d\d?:\d\d.*)?")
_MONTH_NAME = re.compile(r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}")


def read_words(column: Column) -> pa.ChunkedArray:
    """Return the column as truth values or dates if every cell is one, and otherwise as text."""
    first = column.cells[0].as_py() or column.sample()[0]
    if first.lower() in ("true", "false") and pc.all(column.matches("(?i)true|false")).as_py():
        return pc.equal(pc.binary_length(column.cells), len("true"))
    dates = _read_dates(column, first)
    return read_text(column.cells) if dates is None else pa.chunked_array([dates])


def read_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return the cells as text, in which levels that look the same are the same."""
    cells = cells.cast(pa.string())
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    levels = cells.unique().drop_null()
    composed = [unicodedata.normalize("NFC", level).replace("\xa0", " ") for level in levels.to_pylist()]
    return cells if composed == levels.to_pylist() else pc.take(pa.array(composed), pc.index_in(cells, levels))


def _read_dates(column: Column, first: str) -> pa.Array | None:
    if not _date_formats(first):
        return None
    readings = date_readings((levels := column.cells.unique()).to_pandas(), first)
    if len(readings) == 2 and not readings[0].equals(readings[1]):
        warn(f"Dates such as {first!r} in {column.name!r} are read day first, though they could be month first.")
    return pa.array(readings[0]).take(pc.index_in(column.cells, levels).combine_chunks()) if readings else None


def date_readings(text: pd.Series, example: str) -> list[pd.Series]:
    """Return the dates that the text spells in each format that fits the example and all of it, day first."""
    return [dates for form in _date_formats(example) if (dates := _parse_dates(text, form)) is not None]


def _date_formats(cell: str) -> list[str]:
    """List the formats that this cell could be written in."""
    if _YEAR_FIRST.fullmatch(cell):
        return ["ISO8601"]
    if _MONTH_NAME.fullmatch(cell):
        return ["mixed"]
    if not (found := _DAY_AND_MONTH.fullmatch(cell)):
        return []
    mark, year, seconds, half_day = found.groups()
    time = f" {'%I' if half_day else '%H'}:%M{':%S' if seconds else ''}{' %p' if half_day else ''}" * (":" in cell)
    return [mark.join([*order, "%Y" if len(year) == 4 else "%y"]) + time for order in (("%d", "%m"), ("%m", "%d"))]


def _parse_dates(text: pd.Series, form: str) -> pd.Series | None:
    try:
        return pd.to_datetime(text, format=form, utc=True).dt.tz_localize(None)  # offsets may differ from row to row
    except (ValueError, OverflowError):
        return None
