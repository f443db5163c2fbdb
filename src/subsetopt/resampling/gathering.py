"""Collect the warnings of one thread, while other threads collect theirs."""

import contextlib
import contextvars
import threading
import warnings
from collections.abc import Iterator
from typing import Any

from subsetopt.errors import SubsetWarning

_heard: contextvars.ContextVar[list[SubsetWarning] | None] = contextvars.ContextVar("heard", default=None)


class _Diversion:
    """Warning filters belong to the process, so the first thread to come changes them and the last restores them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._restore = contextlib.ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._restore.enter_context(warnings.catch_warnings(action="always", category=SubsetWarning))
                self._show, warnings.showwarning = warnings.showwarning, self._route

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._restore.close()

    def _route(self, message: Any, *details: Any, **named: Any) -> None:
        heard = _heard.get()
        if heard is not None and isinstance(message, SubsetWarning):
            heard.append(message)
        else:
            self._show(message, *details, **named)


_diversion = _Diversion()


@contextlib.contextmanager
def gathered() -> Iterator[list[SubsetWarning]]:
    """Put this package's warnings in a list instead of showing them."""
    heard: list[SubsetWarning] = []
    token = _heard.set(heard)
    try:
        with _diversion:
            yield heard
    finally:
        _heard.reset(token)
