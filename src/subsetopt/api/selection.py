"""The functions that users call."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from subsetopt.api.solving import solve
from subsetopt.core.errors import InputError, nearest
from subsetopt.core.options import Options
from subsetopt.core.other_tools import our_word
from subsetopt.data import Design, prepare
from subsetopt.data.sources import is_source, opened
from subsetopt.results.path import Path
from subsetopt.results.selection import Selection
from subsetopt.search.clock import Clock

P = ParamSpec("P")
Settings = TypeVar("Settings", bound=Options)
Result = TypeVar("Result")


def takes(
    settings: Callable[P, Settings],
) -> Callable[[Callable[[Any, Any, Settings], Result]], Callable[Concatenate[Any, ...], Result]]:
    """Turn `function(X, y, options)` into `function(X, y=None, **options)`, with every option in its signature."""
    keywords = inspect.signature(settings).parameters
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    data = [inspect.Parameter("X", positional), inspect.Parameter("y", positional, default=None)]

    def decorate(function: Callable[[Any, Any, Settings], Result]) -> Callable[Concatenate[Any, ...], Result]:
        @functools.wraps(function)
        def call(X: Any, y: Any = None, **options: Any) -> Result:
            for name in (name for name in options if name not in keywords):
                raise InputError(f"Unknown option {name!r}.{our_word('option', name) or nearest(name, keywords)}")
            return function(X, y, settings(**options))  # type: ignore[call-arg]

        call.__signature__ = inspect.signature(function).replace(parameters=[*data, *keywords.values()])  # type: ignore[attr-defined]
        return call

    return decorate


@takes(Options)
def select(X: Any, y: Any, options: Options) -> Selection:
    """Find the subset of columns that minimises a criterion, and prove it if time allows.

    `X` is an array, a sparse matrix, a data frame or the name of a file. `y` is the target, or the name of its
    column in `X`. A large file or a Dask frame is read in batches. `Options` describes the keywords.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> best = select(X, 2 * X[:, 1] - X[:, 5] + 0.1 * np.sin(range(50)))
    >>> best.features, best.status
    ([1, 5], 'optimal')
    """
    design, clock = prepared(X, y, options)
    return Selection.from_search(design, solve(design.problem, options, clock), options)


@takes(Options)
def path(X: Any, y: Any, options: Options) -> Path:
    """Find the subset of least loss at every size. The arguments are those of `select`.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> path(X, 2 * X[:, 1] - X[:, 5] + 0.1 * np.sin(range(50)))[1].features
    [1]
    """
    design, clock = prepared(X, y, options)
    return Path.from_search(design, solve(design.problem, options, clock, each_size=True), options)


def prepared(X: Any, y: Any, options: Options) -> tuple[Design, Clock]:
    """Return the problem and the running clock. Reading a file or a Dask frame does not count against the limit."""
    X = opened(X, y, options)
    if is_source(X):
        from subsetopt.data.streaming import prepare_in_batches

        return prepare_in_batches(X, y, options), Clock(options.time_limit)
    clock = Clock(options.time_limit)
    return prepare(X, y, options), clock
