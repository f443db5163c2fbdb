"""Which row of a file is the header, and what its columns are called."""

import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from subsetopt.errors import InputError, nearest
from subsetopt.wording import listing


class Header(NamedTuple):
    """A position among the rows searched. Its merit is how many wanted names stand there, then whether it is full."""

    row: int
    merit: tuple[int, bool]


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> Header | None:
    """Return the first row that holds a wanted name, or else the first row. None means that all are blank.

    Full rows, with over half the usual number of cells, go first, so a title that repeats the target is no header.
    """
    filled = {row: [cell for cell in cells if cell.strip()] for row, cells in enumerate(rows) if "".join(cells).strip()}
    if not filled:
        return None
    usual = statistics.median_low(map(len, filled.values()))
    full = {row: 2 * len(cells) > usual or (usual == 2 and _labelled(rows[row])) for row, cells in filled.items()}
    candidates = sorted(filled, key=lambda row: not full[row])
    keys = {_key(name) for name in wanted}
    for row in candidates if keys else ():
        if found := len(keys.intersection(map(_key, filled[row]))):
            return Header(row, (found, full[row]))
    return Header(candidates[0], (0, True))


def name_columns(header: Sequence[str], wanted: Collection[str]) -> list[str]:
    """Return the header's names, tidied. One that differs from a wanted name only in case or spaces takes that name."""
    names = [unicodedata.normalize("NFC", " ".join(cell.split())) for cell in header]
    keys = [_key(name) for name in names]
    counts = Counter(keys)
    spelling = {_key(name): name for name in set(wanted).difference(names)}
    return [
        spelling[key] if key in spelling and counts[key] == 1 and name not in wanted else name
        for name, key in zip(names, keys, strict=True)
    ]


def check_names(names: Sequence[str], target: str | None, place: str) -> None:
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


def _labelled(row: Sequence[str]) -> bool:
    """Say whether this could head a column of row labels and one of data."""
    return len(row) == 2 and not row[0].strip() and bool(row[1].strip())


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())
