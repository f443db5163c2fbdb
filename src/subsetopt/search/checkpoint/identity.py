"""What a search is of. Only a search with the same identity may resume a checkpoint.

Every field of the problem and the options counts, and every argument of the pool, unless it is listed here. A field at
its default is left out, so a new field leaves older files valid. A new name or default needs a migration.
"""

import dataclasses
import hashlib
import inspect
import numbers
from collections.abc import Collection, Iterator, Mapping, Set
from typing import Any

import numpy as np

from subsetopt.core.errors import InputError
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

Identity = dict[str, str | list[Any]]

# Options that change how the answer is found, and not which it is.
_HOW = {"method", "time_limit", "n_jobs", "random_state", "progress", "checkpoint", "client"}
# Options that have many spellings, and whose whole effect shows in the problem or the pool.
_RESOLVED = {
    *("criterion", "loss", "quantile", "variance", "size", "min_size", "max_size", "n_best"),
    "ridge",
    *("include", "exclude", "together", "requires", "at_most_one", "formula", "hierarchy"),
    *("bounds", "positive", "sum_to"),
    *("categorical", "min_level_rows", "missing", "weights", "weight_kind", "intercept", "offset", "event"),
    *("groups", "time", "absorb"),
}
_ROWS = {"X", "y", "weights", "offset", "event", "absorbed_lengths", "geometry", "totals"}  # the digest stands in
_DERIVED = {"family", "fitter", "criterion"}  # a pool's arguments that follow from the rest

_LOSS_SHARES = (1e-9, 1e-5, 0.01, 0.3, 0.6, 0.9)
_LONGEST = 64  # characters; a longer description is hashed
_WORDS = {
    "limits": "limits on coefficients",
    "rules": "constraints",
    "starts": "groups of columns",
    "feature_starts": "groups of columns",
    "frequency": "weight_kind",
    "each_size": "kind",
}


def identity_of(search: Search) -> Identity:
    """Describe all that decides which subsets win."""
    return {
        "data": search.problem.digest,
        **dict(_fields(search.problem, "problem", _ROWS)),
        **dict(_arguments(search.pool)),
        **dict(_fields(search.options, "options", _HOW | _RESOLVED)),
        "criterion": criterion_values(search, _LOSS_SHARES),
    }


def criterion_values(search: Search, shares: Collection[float]) -> list[str]:
    """A criterion may be any function, so it is known by its values."""
    pool, unit = search.pool, search.fitter.unit
    return [str(pool.criterion.value(share * unit, size)) for size in pool.sizes for share in shares]


def difference(ours: Identity, theirs: Identity) -> str | None:
    """Name, in a user's words, one way in which two searches differ."""
    for key in sorted(ours | theirs, key=lambda key: key == "criterion"):  # which differs whenever much else does
        if not _agree(ours.get(key), theirs.get(key)):
            name = key.split(".")[:2][-1]
            return _WORDS.get(name, name)
    return None


def differs_by_rounding(ours: Identity, theirs: Identity) -> bool:
    """On nearly dependent columns, the fit that scales Cp has only a few digits that every machine agrees on."""
    is_near = _agree(ours["criterion"], theirs.get("criterion"), rtol=1e-3, atol=0.01)
    is_same_otherwise = not difference(ours, theirs | {"criterion": ours["criterion"]})
    return is_near and is_same_otherwise and bool(difference(ours, theirs))


def _agree(ours: Any, theirs: Any, rtol: float = 1e-10, atol: float = 0.0) -> bool:
    """Lists hold numbers, which another machine may round differently."""
    if not (isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs)):
        return ours == theirs
    return np.allclose(np.array(ours, float), np.array(theirs, float), rtol=rtol, atol=atol, equal_nan=True)


def _fields(record: Any, key: str, ignored: Collection[str] = (), usual: Any = None) -> Iterator[tuple[str, str]]:
    for field in dataclasses.fields(record):
        if field.name not in ignored:
            default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
            yield from _entries(f"{key}.{field.name}", getattr(record, field.name), getattr(usual, field.name, default))


def _arguments(pool: Pool) -> Iterator[tuple[str, str]]:
    """A pool keeps each of its arguments under the same name. Its other attributes are its progress."""
    for kind in type(pool).__mro__[:-1]:
        for name, parameter in inspect.signature(kind).parameters.items():
            if name not in _DERIVED:
                default = dataclasses.MISSING if parameter.default is parameter.empty else parameter.default
                yield from _entries(f"pool.{name}", getattr(pool, name), default)


def _entries(key: str, value: Any, default: Any) -> Iterator[tuple[str, str]]:
    if dataclasses.is_dataclass(value) and dataclasses.is_dataclass(default):
        yield from _fields(value, key, usual=default)
    elif value is not default:
        text = _text(value, key)
        if default is dataclasses.MISSING or text != _text(default, key):
            yield key, text if len(text) <= _LONGEST else hashlib.sha256(text.encode()).hexdigest()


def _text(value: Any, key: str) -> str:
    """Write a value so that equal ones read the same, whatever their containers and kinds of number."""
    match value:
        case np.ndarray() | np.generic():
            return _text(value.tolist(), key)
        case None | bool() | str():
            return repr(value)
        case numbers.Integral():
            return str(int(value))
        case numbers.Real():
            return repr(float(value)).removesuffix(".0")
        case range():
            return f"{value.start} to {value.stop - 1}"
        case Mapping():
            return _text(sorted(_text(item, key) for item in value.items()), key)
        case Set():
            return _text(sorted(_text(item, key) for item in value), key)
        case list() | tuple():
            return f"[{','.join(_text(item, key) for item in value)}]"
    if dataclasses.is_dataclass(value):
        return type(value).__name__ + _text(dict(_fields(value, key)), key)
    raise InputError(f"A checkpoint cannot record {key.split('.')[-1]}={value!r}. Remove it, or checkpoint=.")
