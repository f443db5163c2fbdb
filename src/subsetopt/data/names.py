"""Find columns and terms by the names that users give."""

import numbers
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from subsetopt.core.errors import InputError, nearest


class Names:
    """The positions of some names. A range stands for the unnamed columns of an array."""

    def __init__(self, names: Sequence[Hashable], noun: str = "column") -> None:
        self._names = names
        self._noun = noun

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return dict(zip(self._names, range(len(self._names)), strict=True))

    @cached_property
    def _spellings(self) -> dict[str, int]:
        """Files and command lines can only spell a name, whatever its type in the frame."""
        return dict(zip(map(str, self._names), range(len(self._names)), strict=True))

    def find(self, name: Any) -> int | None:
        """Return the position of a name, or None."""
        if isinstance(name, bool | np.bool_) or not isinstance(name, Hashable):
            return self._spellings.get(str(name))  # True must not pass for position 1
        if isinstance(self._names, range) and isinstance(name, numbers.Integral):
            return int(name) if int(name) in self._names else None
        position = self._positions.get(name)
        return self._spellings.get(str(name)) if position is None else position

    def position(self, name: Any, asker: str) -> int:
        """Return the position of a name, or refuse it on behalf of `asker`, such as "exclude="."""
        position = self.find(name)
        if position is not None:
            return position
        if isinstance(self._names, range):
            hint = f" The columns of an array go by position, here from 0 to {len(self._names) - 1}."
        else:
            hint = nearest(name, self._names)
        raise InputError(f"{asker} names {plain(name)!r}, which is not a {self._noun}.{hint}")

    def positions(self, names: Any, asker: str) -> list[int]:
        """Return the positions of several names, or of one."""
        return [self.position(name, asker) for name in several(names)]

    def locate(self, names: list[Any]) -> list[int]:
        """Return the positions of names that are known to be here. This is quick for very many."""
        if isinstance(self._names, range):
            return names
        return [self._positions[name] if name in self._positions else self._spellings[str(name)] for name in names]


def several(names: Any) -> list[Any]:
    """Return names as a list. A lone name is not taken apart into letters."""
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def plain(value: Any) -> Any:
    """Return a NumPy scalar as the Python value that reads well in a message."""
    return value.item() if isinstance(value, np.generic) else value
