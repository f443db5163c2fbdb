"""Which separator a text file uses, and where its header is."""

import contextlib
import itertools
import re
from collections.abc import Collection
from typing import NamedTuple

from subsetopt.errors import InputError
from subsetopt.files.column import SAMPLE
from subsetopt.files.header import find_header
from subsetopt.files.records import Record, after_lines, read_records

_SEPARATORS = ",;\t| "
_PLAIN_NUMBER = re.compile(r"(-?\d+(\.\d+)?([eE][-+]?\d+)?)?")
_HEAD_CELLS = 20_000


class Layout(NamedTuple):
    """How a file looks when it is split at one separator. Of two layouts, the one of greater merit is believed.

    The `fractional` columns start with plain decimal numbers, so Arrow may try to read them as such.
    """

    separator: str
    header: Record
    merit: tuple[object, ...]
    fractional: Collection[int] = ()


def find_layout(text: bytes, wanted: Collection[str], separator: str | None) -> Layout:
    """Find the separator of UTF-8 text, and its header, which holds a wanted name if any row does."""
    declared = re.match(rb'"?sep=([ -~\t])"?[,;]*\n', text)  # a line for Excel
    separators = separator or (declared[1].decode() if declared else _SEPARATORS)
    absent = [each for each in separators if each.encode() not in text]
    separators = "".join(each for each in separators if each not in absent[1:])  # they would all leave lines whole
    layouts = [layout for each in separators if (layout := _layout(text, each, wanted, start=2 if declared else 1))]
    if not layouts:
        raise InputError("The file holds no table. It needs a line of column names, and a line for each row.")
    return max(layouts, key=lambda layout: layout.merit)


def fractional_columns(text: bytes, layout: Layout) -> list[int]:
    """Return the columns that start with plain decimal numbers, if no cell below can hold a decimal comma."""
    header = layout.header
    if layout.separator != "," or text.find(b'"', after_lines(text, header.last_line)) >= 0:
        return []
    rows = [record.cells for record in itertools.islice(read_records(text, ",", header.last_line + 1, strict=False), 5)]
    columns = enumerate(itertools.islice(zip(*rows, strict=False), len(header.cells)))
    return [j for j, cells in columns if all(map(_PLAIN_NUMBER.fullmatch, cells)) and "." in "".join(cells)]


def _layout(text: bytes, separator: str, wanted: Collection[str], start: int) -> Layout | None:
    head, size = [], 0
    with contextlib.suppress(InputError):  # the wrong separator can make any line look broken
        for record in itertools.islice(read_records(text, separator, start, strict=False), SAMPLE):
            head.append(record)
            size += len(record.cells)
            if size > _HEAD_CELLS and len(head) > 10:
                break
    found = find_header([record.cells for record in head], wanted)
    if found is None:
        return None
    header = head[found.row]
    rows = [record.cells for record in head[found.row + 1 :] if "".join(record.cells).strip()]
    if _omits_row_labels(header.cells, rows, separator):
        header = header._replace(cells=["", *header.cells])
    width = len(header.cells)
    fitting = sum(len(row) == width for row in rows) / len(rows) if rows and width > 1 else 0.0
    # Spaces also separate words, so they count only if most rows fit, under a header that is known or comes first.
    plausible = separator != " " or (fitting > 0.5 and (found.merit[0] > 0 or found.row == 0))
    return Layout(separator, header, (plausible, found.merit, fitting, -header.line, width))


def _omits_row_labels(header: list[str], rows: list[list[str]], separator: str) -> bool:
    """Recognise R's `write.table`, whose header has no cell above the row labels.

    With commas, an extra cell in each row is as likely to come from a decimal comma, so it stays an error.
    """
    return (
        separator != ","
        and all(len(row) == len(header) + 1 for row in rows)
        and any(row[-1].strip() for row in rows)
        and len({row[0] for row in rows}) == len(rows)
    )
