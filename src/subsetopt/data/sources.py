"""Tables that are not in memory: files and Dask data frames."""

import os
import re
import sys
from collections.abc import Iterator
from typing import Any, Protocol

from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.registry import LOSSES
from subsetopt.data.expression import LEARNING_TRANSFORMS
from subsetopt.data.names import several
from subsetopt.data.sample import is_name

_STREAMING_METHODS = ("auto", "exact", "tabu", "stepwise", "backward")
_LEARNING_TRANSFORM = re.compile(rf"\b({'|'.join(LEARNING_TRANSFORMS)}|lag)\s*\(")


class Source(Protocol):
    def frames(self) -> Iterator[Any]:
        """Yield the rows as pandas frames, from the start."""

    def to_pandas(self, reason: str = ...) -> Any:
        """Return all the rows, or refuse because of `reason`."""


class Partitions:
    """A Dask data frame. Each pass computes its partitions one after another."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def frames(self) -> Iterator[Any]:
        return (partition.compute() for partition in self._frame.to_delayed())

    def to_pandas(self, reason: str = "This function") -> Any:
        raise InputError(f"{reason} needs all rows in memory. Call .compute() on the Dask frame, or on a sample of it.")


def opened(X: Any, y: Any, options: Options) -> Any:
    """Return a source for a large file or a Dask frame, a frame for a small file, and any other data as it is."""
    if isinstance(X, str | os.PathLike):
        from subsetopt.files.large import open_table

        text = [name for name in (*several(options.categorical), *several(options.absorb)) if isinstance(name, str)]
        text += [options.groups] if isinstance(options.groups, str) else []
        return open_table(X, y if isinstance(y, str) else None, text=text)
    if "dask.dataframe" in sys.modules and isinstance(X, sys.modules["dask.dataframe"].DataFrame):
        return Partitions(X)
    return X


def is_source(X: Any) -> bool:
    return hasattr(type(X), "frames") and hasattr(X, "to_pandas")


def obstacle(y: Any, options: Options) -> str | None:
    """Name what keeps a call from taking its rows in batches, if anything does."""
    if options.asked_loss and not LOSSES[options.asked_loss].in_batches:
        return f"{options.asked_loss.capitalize()} loss"
    if options.offset is not None or re.search(r"\boffset\s*\(", options.formula or ""):
        return "An offset"
    if options.method_name.lower() not in _STREAMING_METHODS:
        return f"The method {options.method_name!r}"
    if not all(given is None or is_name(given) for given in (y, options.weights)):
        return "A target or weights given as values, and not as the name of a column,"
    for name in ("groups", "time", "absorb"):
        if getattr(options, name) is not None and getattr(options, name) is not False:
            return f"{name}="
    if found := _LEARNING_TRANSFORM.search(options.formula or ""):
        return f"The transform {found[1]}()"
    return None
