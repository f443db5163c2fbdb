"""Column names as they are typed on a command line."""

import re
from collections.abc import Collection, Iterable

from subsetopt.core.errors import InputError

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


def possible_names(values: Iterable[str]) -> set[str]:
    """Return every name that the values could stand for, before the columns are known."""
    return {name for value in values for name in [value, *_split(value)]}


def formula_names(formula: str) -> set[str]:
    """Return the words of a formula that could be columns."""
    return {quoted or word for quoted, word in re.findall(rf"`([^`]+)`|({_VARIABLE})", formula)}


def _split(value: str) -> list[str]:
    names = (name.strip() for name in re.findall(rf"(?:{_WHOLE}|[^,])+", value))
    return [name[1:-1] if re.fullmatch('".*"', name) else name for name in names if name]
