"""Column names as they are typed on a command line."""

import re
from collections.abc import Collection, Iterable

from subsetopt.core.errors import InputError
from subsetopt.core.options import Range

_WHOLE = r'"[^"]*"|\((?:[^()]|\([^()]*\))*\)'  # as in "Berlin, Mitte" and poly(log(age), 3)
_VARIABLE = r"(?<![\w.])[^\W\d][\w.]*+(?!\s*(?:\(|=[^=]))"  # such as Sepal.Length, but no function or keyword


def split_names(values: Iterable[str], columns: Collection[str]) -> list[str]:
    """Split values at commas, except within quotes or brackets, and except a value that is a column's whole name."""
    return [name for value in values for name in ([value] if value in columns else _split(value))]


def split_requirements(values: Iterable[str], columns: Collection[str]) -> dict[str, list[str]]:
    """Turn values such as "a=b,c" into `{"a": ["b", "c"]}`."""
    needs: dict[str, list[str]] = {}
    for value in values:
        found = re.fullmatch(rf"((?:{_WHOLE}|[^=])++)=(.+)", value)
        if not found:
            raise InputError(f"--requires takes a column and what it needs, such as 'a=b,c', not {value!r}.")
        for name in split_names([found[1]], columns):
            needs.setdefault(name, []).extend(split_names([found[2]], columns))
    return needs


def split_bounds(values: Iterable[str], columns: Collection[str]) -> Range | dict[str, Range] | None:
    """Turn "-1:1" into `(-1, 1)`, or values such as "a,b=0:" into `{"a": (0, None), "b": (0, None)}`."""
    ranges: list[tuple[str, Range]] = []
    for value in values:
        names, _, ends = value.rpartition("=")
        try:
            low, high = (float(end) if end.strip() else None for end in ends.split(":"))
        except ValueError:
            raise InputError(f"--bounds takes a range, such as -1:1 or a,b=0:, not {value!r}.") from None
        ranges.append((names, (low, high)))
    if all(names for names, _ in ranges):
        return {name: ends for names, ends in ranges for name in split_names([names], columns)} or None
    if len(ranges) > 1:
        raise InputError("--bounds takes one range for all columns, or ranges for named columns, and not both.")
    return ranges[0][1]


def possible_names(values: Iterable[str]) -> set[str]:
    """Return every name that the values could stand for, before the columns are known."""
    return {name for value in values for name in [value, *_split(value)]}


def formula_names(formula: str) -> set[str]:
    """Return the words of a formula that could be columns."""
    return {quoted or word for quoted, word in re.findall(rf"`([^`]+)`|({_VARIABLE})", formula)}


def _split(value: str) -> list[str]:
    names = (name.strip() for name in re.findall(rf"(?:{_WHOLE}|[^,])+", value))
    return [name[1:-1] if re.fullmatch('".*"', name) else name for name in names if name]
