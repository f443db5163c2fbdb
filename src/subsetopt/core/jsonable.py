"""Reduce values to what JSON can hold."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np


def jsonable(value: Any, not_finite: Callable[[float], Any] = lambda _: None) -> Any:
    """Return lists, dicts with text keys, and Python scalars. A name of any other type becomes its text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): jsonable(item, not_finite) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [jsonable(item, not_finite) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else not_finite(value)
    return value if value is None or isinstance(value, int | str) else str(value)
