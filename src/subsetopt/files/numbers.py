"""Numbers as people write them: decimal commas, marks between thousands, accountants' negatives and units."""

import contextlib
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.cells import MOST_ANSWERS
from subsetopt.core.errors import InputError, warn
from subsetopt.files.column import SAMPLE, Column
from subsetopt.files.words import read_text

AMBIGUOUS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"
"""A number such as 1.234, which is a thousand times larger if its mark groups digits."""

_GROUPING = {".": "[, ']", ",": "[. ']"}
_GROUPED = {".": r"[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3}", ",": r"[1-9]\d{0,2}(?:[. ']\d{3})+"}
_NUMBER = {
    mark: rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?"
    for mark, grouped in _GROUPED.items()
}
_WITH_UNIT = re.compile(r"[-+(]?([$€£¥₹] ?)[-\d.,' ]+\)?|[-+]?[\d.,' ]*\d( ?[%$€£¥₹]| [^\d\s]\S{0,7})")
_NEGATIVE = r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$"
PUNCTUATION = "[-.?:*_/\u2013\u2014\u2026]+|: [a-z]{1,2}"
_FLAG = r"(\d)(?: [bdeprsu]{1,2}| ?[(\[](?:[a-z]|est|prov)\.?[)\]]| ?[*†‡]+)$"  # as in official statistics
_ANSWER = re.compile(r"(?ai)([<>≤≥]=?|under|over|less than|more than)? ?\d+ ?(\+|(-|to) ?\d+|or \w+|more)?")
_GRADE = re.compile(r"[A-Z]{1,2}|(?i:pre-?k|none)")


def read_numbers(
    columns: Iterable[Column], decimal: str | None, shown: Mapping[str, str], usual: str | None, mixed: Collection[str]
) -> tuple[dict[str, pa.ChunkedArray], dict[str, str]]:
    """Return the columns that hold numbers, and the units that some of them had, by name.

    A file has one decimal mark: `decimal` if given, else the one that its cells show, else `usual`. `shown` quotes
    the cells that are known to show one. A column of numbers with some stray text stays text, with its numbers
    spelled plainly, for the caller to judge. So do the `mixed` columns, whose stray text is in other rows than these.
    """
    numbers: dict[str, pa.ChunkedArray] = {}
    units: dict[str, str] = {}
    undecided: dict[str, Column] = {}  # the columns whose values depend on the decimal mark
    for column in columns:
        name = column.name
        if not column.is_text:
            numbers[name] = column.cells.cast(pa.float64()) if column.is_empty else column.cells
        elif name not in mixed and (plain := _cast(column.cells)) is not None:
            numbers[name] = plain
            if not column.is_empty and pa.types.is_floating(plain.type):
                undecided[name] = column
        elif name not in mixed and _are_answers(column):
            numbers[name] = read_text(_with_gaps(column).cells).dictionary_encode()
        elif tidied := _tidy(column):
            undecided[name], units[name] = tidied
    mark = decimal or _decimal_mark(undecided, numbers, shown, usual)
    for name, column in undecided.items():
        if name not in numbers or mark == ",":
            spelled = _spell_plainly(column, mark)
            numbers[name] = read_text(spelled) if name in mixed or (plain := _cast(spelled)) is None else plain
    numbers |= {name: numbers[name].cast(pa.string()) for name in mixed if name in numbers}
    return numbers, {name: unit for name, unit in units.items() if unit}


def _are_answers(column: Column) -> bool:
    """Say whether the column holds a few ordered answers, such as <2, 2, 3, 5+ or K, 1, 2. A lone letter is a slip."""
    if not any(map(str.isdigit, column.sample())) or len(counted := column.cells.value_counts()) > MOST_ANSWERS:
        return False
    counts = {each["values"]: each["counts"] for each in counted.to_pylist() if each["values"] is not None}
    words = {cell: n for cell, n in counts.items() if not re.fullmatch(rf"\d+|{PUNCTUATION}", cell)}
    return bool(words) and all(
        _ANSWER.fullmatch(cell) or (n > 1 and _GRADE.fullmatch(cell)) for cell, n in words.items()
    )


def _with_gaps(column: Column) -> Column:
    return column.holding(pc.if_else(column.matches(PUNCTUATION), None, column.cells))


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Return the integers or floats that all cells spell in the way of programs, or None."""
    try:
        head = cells[:SAMPLE].cast(pa.float64())  # a cast that fails is slow, so let it fail early
        floats = cells.cast(pa.float64()) if len(cells) > SAMPLE else head
    except pa.ArrowInvalid:
        return None
    if cells.null_count < len(cells) and (not head[0].is_valid or head[0].as_py().is_integer()):
        with contextlib.suppress(pa.ArrowInvalid):
            integers = cells[:SAMPLE].cast(pa.int64())
            return cells.cast(pa.int64()) if len(cells) > SAMPLE else integers
    return floats


def _tidy(column: Column) -> tuple[Column, str] | None:
    """Leave only signs, digits and marks in the column's numbers, and return their unit too.

    Punctuation alone is a gap. None means that most of the other cells are not numbers.
    """
    words = [cell for cell in set(column.sample()) if not re.fullmatch(PUNCTUATION, cell)]
    if 2 * sum(bool(re.match(r"\W*\d", cell)) for cell in words) < len(words):
        return None
    marks, column = column.cells, _with_gaps(column)
    if column.is_empty:
        return (column, "") if pc.count_distinct(marks).as_py() == 1 else None
    cells = column.cells if pc.all(pc.string_is_ascii(column.cells)).as_py() else _in_ascii(column.cells)
    unit = _shared_unit(cells, unicodedata.normalize("NFKC", column.sample()[0]))
    bare = pc.replace_substring(cells, unit, "") if unit else pc.replace_substring_regex(cells, _FLAG, r"\1")
    flagged = None if unit else column.quote_first(pc.not_equal(bare, cells))
    if pc.any(pc.or_(pc.ends_with(bare, ")"), pc.ends_with(bare, "-"))).as_py():
        bare = pc.replace_substring_regex(bare, _NEGATIVE, r"-\1\2")
    is_number = column.holding(bare).matches("|".join(_NUMBER.values()))
    if pc.mean(is_number).as_py() < 0.5:
        return None
    if flagged:
        warn(f"Flags after numbers are ignored, as in {flagged}.")
    return column.holding(pc.if_else(is_number, bare, column.cells)), (unit or "").strip()


def _in_ascii(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Spell digits, signs and spaces in ASCII. A power or a footnote's mark stays, or else 10² would become 102."""
    is_raised = pc.match_substring_regex(cells, r"(?:^|\PL)\p{No}")
    cells = pc.if_else(is_raised, cells, pc.utf8_normalize(cells, "NFKC"))
    if pc.any(pc.match_substring_regex(cells, r"[^\P{Nd}0-9]")).as_py():  # the digits of another script
        spelled = [cell and re.sub(r"\d", lambda digit: str(int(digit[0])), cell) for cell in cells.to_pylist()]
        cells = pa.chunked_array([spelled], pa.string())
    return pc.replace_substring(pc.replace_substring_regex(cells, "^[\u2212\u2013]", "-"), "\u2019", "'")


def _shared_unit(cells: pa.ChunkedArray, first: str) -> str | None:
    """Return the currency or unit of the first cell, as in "$5" or "5 kg", if every cell has it."""
    found = _WITH_UNIT.fullmatch(first.replace("\u2212", "-"))
    unit = found and (found[1] or found[2])
    has_it = pc.match_substring if found and found[1] else pc.ends_with
    return unit if unit and pc.all(has_it(cells, unit)).as_py() else None


def _decimal_mark(
    columns: Mapping[str, Column], plain: Collection[str], shown: Mapping[str, str], usual: str | None
) -> str:
    """Return the mark that the cells show. The `plain` columns are known to hold no commas."""
    written = [column for name, column in columns.items() if name not in plain]
    if usual == "." and not written and "," not in shown:
        return usual
    point, comma = shown.get(".") or _proof(columns.values(), "."), shown.get(",") or _proof(written, ",")
    remedy = 'Say which is the decimal mark: decimal="." or decimal=",".'
    if point and comma:
        raise InputError(
            f"The file has both decimal points, as in {point}, and decimal commas, as in {comma}. {remedy}"
        )
    if point or comma:
        return "." if point else ","
    for column in written if usual == "." else columns.values():
        if cell := column.quote_first(column.matches(AMBIGUOUS.replace("[.,]", ",") if usual == "." else AMBIGUOUS)):
            raise InputError(f"The mark in {cell} could start decimals or group thousands. {remedy}")
    return "."


def _proof(columns: Iterable[Column], mark: str) -> str | None:
    """Quote a cell that is a number only if `mark` is the decimal mark."""
    other = "," if mark == "." else "."
    for column in columns:
        fits_other = column.matches(_NUMBER[other])
        if not pc.all(fits_other).as_py() and (
            cell := column.quote_first(pc.and_not(column.matches(_NUMBER[mark]), fits_other))
        ):
            return cell
    return None


def _spell_plainly(column: Column, mark: str) -> pa.ChunkedArray:
    ungrouped = pc.replace_substring_regex(column.cells, _GROUPING[mark], "")
    return pc.if_else(column.matches(_NUMBER[mark]), pc.replace_substring(ungrouped, mark, "."), column.cells)
