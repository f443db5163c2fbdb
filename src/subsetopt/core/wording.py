"""Small pieces of the sentences in messages and summaries."""

import unicodedata
from collections.abc import Callable, Iterable
from typing import Any

_HIDDEN_CATEGORIES = {"Cc", "Cf", "Cs", "Zl", "Zp"}


def listing(items: Iterable[Any], show: Callable[[Any], str] = repr, most: int = 8) -> str:
    """Return "'a', 'b' and 'c'", cut short after `most` items."""
    items = list(items)
    words = [show(item) for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def harmless(name: object) -> str:
    """Spell out the characters that could move a terminal's cursor or reorder its text."""
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _HIDDEN_CATEGORIES else c for c in str(name))
