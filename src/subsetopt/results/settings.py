"""The options of a call as text, which holds no rows, no client and no function."""

from collections.abc import Sized
from typing import Any

from subsetopt.core.options import Options

_NOT_SETTINGS = {"progress", "checkpoint", "client", "n_jobs"}  # they change neither the problem nor its answer
_PER_ROW = {"weights", "event", "offset", "groups", "time"}


def settings_of(options: Options) -> dict[str, str]:
    """Return the options that differ from their defaults."""
    settings, kind = {}, type(options)
    for name, value in vars(options).items():
        default = getattr(kind, name, None)
        if value is default or name in _NOT_SETTINGS or (isinstance(value, Sized) and not len(value)):
            continue
        if not (isinstance(value, str | int | float) and value == default):
            settings[name] = _text(name, value)
    return settings


def _text(name: str, value: Any) -> str:
    if isinstance(value, str | int | float):
        return str(value)
    if name in _PER_ROW or (name == "cv" and not hasattr(value, "split")):
        return "(given for each row)"
    return getattr(value, "__name__", None) or repr(value)
