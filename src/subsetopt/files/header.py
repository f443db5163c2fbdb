"""Which rows of a file are the header, and what its columns are called."""

import itertools
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from subsetopt.core.errors import InputError, nearest
from subsetopt.core.wording import listing
from subsetopt.files.settings import Settings

Row = Sequence[str]
NUMBER = re.compile(r"\s*[-+(]?[$€£¥₹]?(\d*[.,]?\d+)(.*)")
"""The start of a cell that is probably a number."""
_WORD = re.compile(r"^(?![eE][-+\d])[^\W\d]|[^\W\d]{3}")  # what follows the digits of a name, such as 1st


class Header(NamedTuple):
    """The header among the first rows of a file.

    Attributes:
        end: The position of the first row below it.
        merit: How many wanted names stand there, then whether it is full.
        data_row: The position of a row that looks like data, though it is the header or stands above it.
    """

    cells: list[str]
    end: int
    merit: tuple[int, bool]
    data_row: int | None = None

    def check(self, lines: Sequence[int]) -> None:
        if self.data_row is not None:
            raise InputError(
                f"Line {lines[self.data_row]} looks like data, but no header stands above it. If the file has none, "
                "header=False names its columns x1, x2 and so on. Otherwise, skip_rows= passes over lines above "
                "the header, and header=True accepts numbers as names."
            )


def find_header(rows: Sequence[Row], settings: Settings) -> Header | None:
    """Return the first row that holds a wanted name, or else the first row. None means that all are blank.

    Full rows, with over half the usual number of cells, go first, so a title that repeats the target is no header.
    """
    filled = {row: count for row, cells in enumerate(rows) if (count := sum(map(bool, map(str.strip, cells))))}
    if not filled:
        return None
    usual = statistics.median_low(filled.values())
    full = {row: 2 * count > usual or (usual == 2 and _labelled(rows[row])) for row, count in filled.items()}
    if settings.header is False:
        return Header([f"x{j}" for j in range(1, len(rows[min(filled)]) + 1)], min(filled), (0, True))
    candidates = sorted(filled, key=lambda row: not full[row])
    keys = {_key(name) for name in settings.landmarks}
    found = ((row, len(keys.intersection(map(_key, rows[row])))) for row in candidates if keys)
    row, count = next((each for each in found if each[1]), (candidates[0], 0))
    if settings.header is None and _is_data(rows[row], rows[row + 1 :]):
        row, count = candidates[0], 0
    suspects = sorted({candidates[0], row}) if settings.header is None and candidates[0] <= row else []
    data_row = next((each for each in suspects if _is_data(rows[each], rows[row + 1 :])), None)
    merit = count, full[row]
    if filled.get(row - 1, 0) > 1 and _is_incomplete(rows[row], rows[row - 1], start=0):
        return Header(_merged(rows[row - 1], rows[row]), row + 1, merit, data_row)
    if row + 2 in filled and _is_incomplete(rows[row], rows[row + 1], start=1) and _are_names(*rows[row + 1 : row + 3]):
        return Header(_merged(rows[row], rows[row + 1]), row + 2, merit, data_row)
    return Header(list(rows[row]), row + 1, merit, data_row)


def name_columns(header: Row, wanted: Collection[str]) -> list[str]:
    """Return the header's names, tidied. One that differs from a wanted name only in case or spaces takes that name."""
    names = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in header]
    if not (spelling := {_key(name): name for name in set(wanted).difference(names)}):
        return names
    keys = [_key(name) for name in names]
    counts = Counter(keys)
    return [
        spelling[key] if key in spelling and counts[key] == 1 and name not in wanted else name
        for name, key in zip(names, keys, strict=True)
    ]


def check_names(names: Row, target: str | None, place: str) -> None:
    """Refuse a header that lacks the target or repeats a name. `place` says where the header is."""
    if target is not None and target not in names:
        named = [name[:60] for name in names if name]
        raise InputError(
            f"No column is named {target!r}.{nearest(target, named)} The names {place} are {listing(named)}."
        )
    for name, count in Counter(names).items():
        if name and count > 1:
            positions = " and ".join([str(at) for at, other in enumerate(names, 1) if other == name][:2])
            raise InputError(f"Columns {positions} {place} are both named {name!r}. Give each column its own name.")


def _is_data(row: Row, below: Sequence[Row]) -> bool:
    """Say whether the row has numbers like those below it. Years and counted columns are names all the same."""
    values, alike = [], 0
    for cell, *cells in zip(row, *(each for each in below[:20] if len(each) == len(row)), strict=True):
        numbers = [number for number in map(_leading_number, cells) if number is not None]
        if 2 * len(numbers) > len(cells) and re.search(r"\w", cell) and cell.strip().lower() not in ("na", "nan"):
            if (value := _leading_number(cell)) is None:
                return False
            values.append(value)
            alike += abs(value - statistics.median(numbers)) <= 3 * (max(numbers) - min(numbers))
    are_years = all(1900 <= value <= 2100 and value.is_integer() for value in values)
    are_counted = len(values) > 2 and all(b - a == 1 for a, b in itertools.pairwise(values))
    return 2 * alike > len(values) and not are_years and not are_counted


def _leading_number(cell: str) -> float | None:
    found = NUMBER.match(cell)
    return float(found[1].replace(",", ".")) if found and not _WORD.search(found[2]) else None


def _is_incomplete(row: Row, other: Row, start: int) -> bool:
    """Say whether the other row has cells where this one, from `start` on, lacks a name or repeats one."""
    counts = Counter(row)
    pairs = itertools.islice(zip(row, other, strict=False), start, None)
    return len(row) == len(other) and any(
        filler.strip() and (counts[cell] > 1 or not cell.strip()) for cell, filler in pairs
    )


def _are_names(row: Row, below: Row) -> bool:
    """Say whether the row has only words and years, and some of them above numbers."""
    pairs = [(cell, under) for cell, under in zip(row, below, strict=False) if cell.strip()]
    are_words = not any(NUMBER.match(cell) and not re.fullmatch(r"(19|20)\d\d", cell) for cell, _ in pairs)
    return are_words and any(NUMBER.match(under) for _, under in pairs)


def _merged(upper: Row, lower: Row) -> list[str]:
    """Name each column by its lower cell, or its upper. A repeated name gets the heading that spans it in front."""
    counts, heading, names = Counter(lower), "", []
    for above, cell in itertools.zip_longest(upper, lower, fillvalue=""):
        heading = above.strip() or heading
        names.append(above if not cell.strip() else cell if counts[cell] == 1 else f"{heading} {cell}")
    return names


def _labelled(row: Row) -> bool:
    """Say whether this could head a column of row labels and one of data."""
    return len(row) == 2 and not row[0].strip() and bool(row[1].strip())


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold()).removeprefix("# ")
