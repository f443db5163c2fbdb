"""What a column of text holds, judged from its levels and how often they occur."""

import difflib
import itertools
import re
from collections import Counter
from collections.abc import Hashable
from typing import Literal

import numpy as np

from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.cells import MOST_ANSWERS
from subsetopt.core.errors import InputError
from subsetopt.data.level_counts import LevelCounts
from subsetopt.data.limits import MAX_LEVELS
from subsetopt.data.text import TRUTH_VALUES, doubtful_spellings, read_levels

TextKind = Literal["numbers", "whole numbers", "truth values", "levels", "codes", "answers", "dates", "free text"]

_DAY = r"\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d{4}|\d\d?/\d\d?/\d\d"
_NAMED_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(rf"(?:{_DAY}|\d\d?[ -]{_NAMED_MONTH}[ -]\d{{2,4}}|{_NAMED_MONTH} \d\d?, \d{{4}})([ T]\d\d?:\d\d.*)?")
_CODE = re.compile(r"\s*(0\d[\d.]*|\d{16,})\s*")  # a leading zero, or more digits than a float holds
_NUMBER = r"(\d*[.,]?\d+|\d{1,3}(,\d{3})+(\.\d+)?|\d{1,3}(\.\d{3})+,\d+)"
_AMOUNT = re.compile(rf"[-+]?([$€£¥₹] ?{_NUMBER}|{_NUMBER}( ?[%$€£¥₹*]| [^\d\s]{{1,3}})?|\d+[.,]\d+[^\d\s]{{1,3}})")
_NO_VALUE = re.compile(r"(?i)\W*(n\W?[adk]|nan|null|miss(ing)?|unk(nown)?|not \w+|no data|tb[acd]|x+|err(or)?)?\W*")
_STARTS_LIKE_A_VALUE = re.compile(r"(?im)^[^\w\n]*(\d|true|false)")


def judge(name: Hashable, counts: LevelCounts, n: float, min_level_rows: int) -> TextKind:
    """Say what the column holds, or refuse one that is ambiguous. `n` is the number of observations."""
    levels = [level for level in counts.levels if level is not None]
    rows, repeats, _ = counts.totals[:, : len(levels)]
    if rows[_matches(DATE, levels)].sum() > rows.sum() / 2:  # a mistyped date does not make them text
        return "dates"
    kind = "codes" if _are_codes(levels, rows) else _numbers_or_levels(name, counts, levels, rows)
    if kind not in ("levels", "codes", "answers"):
        return kind
    if len(levels) > n / 2 or (repeats >= min_level_rows).sum() > MAX_LEVELS or not counts.is_complete:
        return "free text"
    if pair := doubtful_spellings(levels):
        raise InputError(
            f"Column {name!r} has the levels {pair[0]!r} and {pair[1]!r}, which differ only in case. "
            "Spell them alike, or name the column in categorical= to keep them apart."
        )
    return kind


def _are_codes(levels: list[str], rows: Floats) -> bool:
    return any(map(_CODE.fullmatch, levels)) and rows[_matches(_AMOUNT, levels)].sum() > rows.sum() / 2


def _numbers_or_levels(name: Hashable, counts: LevelCounts, levels: list[str], rows: Floats) -> TextKind:
    if not _STARTS_LIKE_A_VALUE.search("\n".join(levels)):
        return "levels"
    repeated = list(itertools.compress(levels, rows > 1)) if len(levels) <= MOST_ANSWERS else []
    values, is_stray, _, are_answers = read_levels(name, levels, repeated)
    is_number, strays = ~np.isnan(values), list(itertools.compress(levels, is_stray))
    are_truths = is_number.any() and all(
        _folded(each) in TRUTH_VALUES for each in itertools.compress(levels, is_number)
    )
    if is_number.any() and not strays:
        return "truth values" if are_truths else "numbers" if (values[is_number] % 1).any() else "whole numbers"
    if are_answers:
        return "answers"
    if are_truths:
        slips = is_stray & ((rows <= 2) | np.array([_resembles_a_truth_value(level) for level in levels]))
        if slips.any() and rows[is_number].sum() > rows.sum() / 2:
            raise _refusal(name, "truth values", counts, rows, slips)
        return "levels"
    stand_for_gaps = _matches(_NO_VALUE, strays)
    if is_number.sum() > 1 and stand_for_gaps.all():
        raise _refusal(name, "numbers", counts, rows, is_stray)
    if rows[is_number].sum() > rows[is_stray].sum() or is_number.sum() > 9 * len(strays):
        usual_rows = np.median(rows[is_number])
        are_common = usual_rows >= 3 and (rows[is_stray] >= max(3, usual_rows / 2)).all()
        if len(levels) <= MOST_ANSWERS and are_common and not stand_for_gaps.any():  # such as 2, 4 and "more"
            return "answers"
        raise _refusal(name, "numbers", counts, rows, is_stray)
    if len(levels) > MOST_ANSWERS and rows[_matches(_AMOUNT, levels)].sum() > rows.sum() / 2:
        marks = [re.sub(r"[-+\d.,]", "", level) for level in levels]  # units or flags, which not all cells share
        usual = Counter(marks).most_common(1)[0][0]
        odd = is_stray & (np.array(marks) != usual)
        raise _refusal(name, "numbers", counts, rows, odd if odd.any() else is_stray)
    return "levels"


def _matches(pattern: re.Pattern[str], levels: list[str]) -> Flags:
    return np.array([pattern.fullmatch(level) is not None for level in levels], bool)


def _folded(level: str) -> str:
    return level.strip().casefold()


def _resembles_a_truth_value(level: str) -> bool:
    return _folded(level) in ("t", "f", "y", "n", "yes", "no") or bool(
        difflib.get_close_matches(_folded(level), TRUTH_VALUES)
    )


def _refusal(name: Hashable, content: str, counts: LevelCounts, rows: Floats, is_stray: Flags) -> InputError:
    others = int(rows[is_stray].sum()) - 1
    return InputError(
        f"Column {name!r} holds {content}, but has {counts.first_cell(int(is_stray.argmax()))}"
        f"{f', and text in {others:,} more' if others else ''}. "
        "Correct or empty such cells, or name the column in categorical= or exclude=."
    )
