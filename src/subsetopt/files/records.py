"""Delimited text as records, which know their lines."""

import csv
import io
import itertools
from collections.abc import Iterator
from typing import NamedTuple

from subsetopt.errors import InputError


class Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]


def read_records(text: bytes, separator: str, start: int, strict: bool, lines_before: int = 0) -> Iterator[Record]:
    """Yield the records from line `start` on."""
    lines = itertools.islice(io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline=""), start - 1, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = start = start + lines_before
    try:
        for cells in reader:
            yield Record(line, start + reader.line_num - 1, cells)
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {line} has a quote that is not closed properly, or a huge cell ({error}). "
            'Put quotes around the whole cell, and write a quote inside it as "".'
        ) from error


def after_lines(text: bytes, lines: int) -> int:
    """Return the position at which so many lines have ended."""
    start = 0
    for _ in range(lines):
        start = text.find(b"\n", start) + 1 or len(text)
    return start
