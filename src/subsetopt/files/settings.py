"""What the caller says about a file."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from subsetopt.core.cells import GAPS
from subsetopt.core.errors import InputError


@dataclass
class Settings:
    """The arguments of `read_table`. The `copied` columns are wanted as they are written, besides their values."""

    target: str | None = None
    names: Collection[str] = ()
    text: Collection[str] = ()
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    gaps: Collection[str] = GAPS
    header: bool | None = None
    skip_rows: int = 0
    keep_totals: bool = False
    copied: Collection[str] = ()

    def __post_init__(self) -> None:
        lists = self.names, self.text, self.gaps
        self.names, self.text, self.gaps = ([each] if isinstance(each, str) else each for each in lists)
        separator = self.separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise InputError(f'separator={separator!r} cannot split cells. Give one character, such as separator=";".')
        if self.decimal not in (None, ".", ","):
            raise InputError(f'decimal={self.decimal!r} is not a decimal mark. Use decimal="." or decimal=",".')
        if not isinstance(self.skip_rows, int) or self.skip_rows < 0:
            raise InputError(f"skip_rows={self.skip_rows!r} is not a number of lines. Give one such as skip_rows=2.")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise InputError(f'The encoding {self.encoding!r} is unknown. Try one such as encoding="cp1252".') from None

    @cached_property
    def landmarks(self) -> set[str]:
        """The names that mark the header."""
        return {*self.names, *self.text} if self.target is None else {self.target}

    @cached_property
    def wanted(self) -> set[str]:
        """All the names that the caller expects."""
        return {*self.landmarks, *self.names, *self.text, *self.copied}
