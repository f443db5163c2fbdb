"""What text spells: a number, a truth value, or the same level as another spelling."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.cells import GAPS
from subsetopt.core.errors import InputError, gathered

TRUTH_VALUES = {"true": 1.0, "false": 0.0}
_ONE_POINT = re.compile(r"\D*\d{1,3}\.\d{3}\D*")
_WORD = re.compile(r"\b([^\W\d_]{3,}|no)\b")
_GENOTYPE = re.compile(r"(([a-z])\2)+")


class Reading(NamedTuple):
    """Some levels read as numbers.

    Attributes:
        values: NaN for a marker of a gap, and for stray text.
        are_answers: Whether the levels are ordered answers, such as 1, 2 and 3+.
    """

    values: Floats
    is_stray: Flags
    unit: str = ""
    are_answers: bool = False


def read_levels(name: Hashable, levels: Sequence[str], repeated: Sequence[str] = ()) -> Reading:
    """Read levels as a file's cells would be read. `repeated` are those that occur more than once."""
    import pyarrow as pa

    from subsetopt.files.column import Column
    from subsetopt.files.numbers import read_numbers

    gaps = {"", *GAPS}
    cells = [None if (cell := level.strip()) in gaps else cell for level in (*levels, *repeated)]
    column = Column("", pa.chunked_array([cells], pa.string()), np.arange(len(cells)))
    try:
        with gathered():  # its warnings and errors speak of lines and options that a frame does not have
            numbers, units = read_numbers([column], None, {}, ".", ())
    except InputError as error:
        raise _unclear_marks(name) from error
    are_answers = bool(numbers) and pa.types.is_dictionary(numbers[""].type)
    cells = (numbers[""].to_pylist() if numbers else cells)[: len(levels)]
    values = np.array([TRUTH_VALUES.get(c.casefold(), number_in(c)) if isinstance(c, str) else c for c in cells], float)
    if any(_ONE_POINT.fullmatch(levels[k]) for k in np.flatnonzero(np.abs(values) >= 1000).tolist()):
        raise _unclear_marks(name)  # here 1.250 is 1250, but alone in a batch, a fold or a new row it would be 1.25
    is_stray = np.isnan(values) & np.array([isinstance(cell, str) for cell in cells], bool)
    return Reading(values, is_stray, units.get("", ""), are_answers)


def _unclear_marks(name: Hashable) -> InputError:
    return InputError(
        f"Column {name!r} holds numbers as text, whose points or commas could start decimals or group thousands. "
        "Convert it to numbers, or name it in categorical= or exclude=."
    )


def number_in(text: str) -> float:
    """Return the number that the text spells, or NaN."""
    try:
        return np.nan if "_" in text else float(text)  # Python alone reads "1_2" as 12
    except ValueError:
        return np.nan


def spelling(level: str) -> str:
    """Return what the spellings of one level share. Case is ignored in words, but can matter in short codes."""
    tidy = " ".join(unicodedata.normalize("NFC", level).split())
    folded = tidy.casefold()
    return folded if _WORD.search(folded) and not _GENOTYPE.fullmatch(folded) else tidy


def usual_spellings(keys: Sequence[Hashable], counts: Floats | Ints) -> list[int]:
    """Return, for each level, the position of the commonest one that has the same key, such as its `spelling`."""
    usual = {keys[k]: k for k in np.argsort(counts, kind="stable").tolist()}  # the commonest is written last
    return [usual[key] for key in keys]


def doubtful_spellings(levels: Sequence[str]) -> tuple[str, str] | None:
    """Return two short codes that differ only in case, such as "M" and "m". Genotypes such as "Aa" are meant to."""
    seen: dict[str, str] = {}
    for code in map(spelling, levels):
        if seen.setdefault(code.casefold(), code) != code and not _GENOTYPE.fullmatch(code.casefold()):
            return seen[code.casefold()], code
    return None
