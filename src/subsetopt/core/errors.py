"""The errors and warnings that users see."""

import contextlib
import difflib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class InputError(ValueError):
    """The data or the options cannot be used. The message names the cause and a remedy."""


class SolverError(ArithmeticError):
    """A step failed in a way that more time would not mend. It ends a search, and leaves its bounds true."""


class SubsetWarning(UserWarning):
    """Something about the data or the answer that the user should know."""


class UnprovenWarning(SubsetWarning):
    """A search stopped before it finished its proof."""


_heard: ContextVar[list[SubsetWarning] | None] = ContextVar("heard", default=None)


@contextlib.contextmanager
def gathered() -> Iterator[list[SubsetWarning]]:
    """Put the warnings that this thread gives through `warn` in a list, instead of showing them."""
    heard: list[SubsetWarning] = []
    token = _heard.set(heard)
    try:
        yield heard
    finally:
        _heard.reset(token)


def warn(message: str, category: type[SubsetWarning] = SubsetWarning) -> None:
    """Warn at the line of the user's program that called this package."""
    if (heard := _heard.get()) is not None:
        heard.append(category(message))
        return
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def nearest(name: object, known: Iterable[object]) -> str:
    """Return " Did you mean 'x'?" for the known name most like `name`, or nothing if none is close."""
    spellings = {str(candidate).casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(str(name).casefold(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {spellings[matches[0]]!r}?" if matches else ""
