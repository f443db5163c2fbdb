"""The options of a search. Each field is the keyword of the same name in `Options`."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from subsetopt.analysis.options import SizeOptions
from subsetopt.cli.command import option
from subsetopt.cli.messages import announce_compilation
from subsetopt.cli.names import formula_names, possible_names, split_bounds, split_names, split_requirements
from subsetopt.cli.source import Source
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.registry import CRITERIA, LOSSES, METHODS

Result = TypeVar("Result")

GOAL, _COLUMNS, _ROWS, EFFORT = "What to minimise", "Columns", "Rows", "Search"
_LIMITS = "Limits on coefficients"
_CONNECT_SECONDS = 10
_LISTS = ("include", "exclude", "categorical")
_LISTS_OF_LISTS = ("together", "at_most_one")


@dataclass(frozen=True, kw_only=True)
class Search:
    """What to search for, and how, as it was typed."""

    criterion: Annotated[str, option(GOAL, f"One of {', '.join(CRITERIA)}.", "NAME")] = str(Options.criterion)
    loss: Annotated[str | None, option(GOAL, f"One of {', '.join(LOSSES)}. Follows the target's type.", "NAME")] = None
    quantile: Annotated[float | None, option(GOAL, "Fit this quantile, between 0 and 1.", "Q")] = None
    variance: Annotated[float | None, option(GOAL, "The noise variance for cp. Estimated by default.", "V")] = None
    ridge: Annotated[
        str | None, option(GOAL, "Shrink the coefficients, as by 0.1. With --cv, also auto or a list.", "R")
    ] = None
    tolerance: Annotated[
        float | None, option(GOAL, "The smallest subset that loses at most this share of the empty model's loss.", "T")
    ] = None
    size: Annotated[int | None, option(GOAL, "The exact size of the subset. The least loss then wins.", "K")] = None
    min_size: Annotated[int | None, option(GOAL, "The least size, forced columns included.", "K")] = None
    max_size: Annotated[int | None, option(GOAL, "The greatest size, forced columns included.", "K")] = None
    n_best: Annotated[int, option(GOAL, "Rank this many subsets, to see the runners-up.", "N")] = Options.n_best
    within: Annotated[float | None, option(GOAL, "Rank every subset this near the best criterion.", "D")] = None

    include: Annotated[list[str] | None, option(_COLUMNS, "Columns that every subset holds.", "A,B")] = None
    exclude: Annotated[list[str] | None, option(_COLUMNS, "Columns that no subset holds.", "A,B")] = None
    categorical: Annotated[list[str] | None, option(_COLUMNS, "Columns of codes, not amounts.", "A,B")] = None
    together: Annotated[list[str] | None, option(_COLUMNS, "A group that enters as one. Repeatable.", "A,B")] = None
    requires: Annotated[list[str] | None, option(_COLUMNS, "A enters only with B and C. Repeatable.", "A=B,C")] = None
    at_most_one: Annotated[list[str] | None, option(_COLUMNS, "Rivals, of which one may enter. Repeatable.", "A,B")] = (
        None
    )
    formula: Annotated[
        str | None, option(_COLUMNS, "The target and candidates, such as 'price ~ area * age + zone'.", "TEXT")
    ] = None
    min_level_rows: Annotated[int, option(_COLUMNS, "Pool levels that have fewer rows.", "N")] = Options.min_level_rows
    hierarchy: Annotated[bool, option(_COLUMNS, "An interaction requires its main effects.")] = Options.hierarchy
    intercept: Annotated[bool, option(_COLUMNS, "Every model has an intercept.")] = Options.intercept

    bounds: Annotated[
        list[str] | None,
        option(_LIMITS, "A range, as in -1:1, or for some columns as in a,b=0:. Repeatable.", "LOW:HIGH"),
    ] = None
    positive: Annotated[bool, option(_LIMITS, "No numeric column's coefficient is negative.")] = False
    sum_to: Annotated[float | None, option(_LIMITS, "What those coefficients add up to.", "S")] = None

    missing: Annotated[
        str, option(_ROWS, "On missing values: raise an error, drop their rows, or fill them.", "RULE")
    ] = Options.missing
    weights: Annotated[str | None, option(_ROWS, "The column that holds each row's weight.", "NAME")] = None
    weight_kind: Annotated[
        str, option(_ROWS, "Either precision (inverse variances) or frequency (counts of rows).", "KIND")
    ] = Options.weight_kind
    event: Annotated[
        str | None, option(_ROWS, "For survival times: the column that is 1 for an event and 0 if censored.", "NAME")
    ] = None
    offset: Annotated[
        str | None, option(_ROWS, "A column to add to the linear predictor, such as a log exposure.", "NAME")
    ] = None
    groups: Annotated[
        str | None, option(_ROWS, "A column such as the patient, whose rows stay together in folds.", "NAME")
    ] = None
    time: Annotated[
        str | None,
        option(_ROWS, "A column of times, for lag() and for folds that test on the future. 'none' shuffles.", "NAME"),
    ] = None
    absorb: Annotated[
        list[str] | None, option(_ROWS, "Categoricals in every model, with any number of levels.", "A,B")
    ] = None

    method: Annotated[str, option(EFFORT, f"One of {', '.join(METHODS)}.", "NAME")] = Options.method
    time_limit: Annotated[
        str, option(EFFORT, "Stop with the best subset so far, as Ctrl-C does. 'none' lifts the limit.", "SECS")
    ] = str(Options.time_limit)
    n_jobs: Annotated[int | None, option(EFFORT, "Threads. -1 is one for each core.", "N")] = Options.n_jobs
    random_state: Annotated[int | None, option(EFFORT, "The seed of the heuristics.", "N")] = Options.random_state
    progress: Annotated[bool | None, option(EFFORT, "Draw a progress bar. By default, on a terminal.")] = None
    checkpoint: Annotated[str | None, option(EFFORT, "Save the search to this file, and resume from it.", "FILE")] = (
        None
    )
    scheduler: Annotated[str | None, option(EFFORT, "Search on this Dask scheduler's workers.", "ADDRESS")] = None

    def run(self, function: Callable[..., Result], source: Source, **extra: Any) -> Result:
        """Read the source, and call a function such as `select` with these options and any `extra` ones."""
        SizeOptions(**self.keywords(columns=()))  # refuse a bad option before a large file is read
        text = possible_names([*(self.categorical or ()), *(self.absorb or ()), *filter(None, [self.groups])])
        with _connected(self.scheduler) as cluster:
            frame, target = source.load(self._mentioned(), text, has_formula=self.formula is not None)
            announce_compilation()
            return function(frame, target, **self.keywords(frame.columns), **cluster, **extra)

    def keywords(self, columns: Collection[str]) -> dict[str, Any]:
        """Return the keywords of `Options` for a table with these columns."""
        typed = dataclasses.asdict(self)
        del typed["scheduler"]  # `run` turns it into a client
        return {
            **typed,
            **{key: split_names(typed[key] or (), columns) for key in _LISTS},
            **{key: [split_names([group], columns) for group in typed[key] or ()] for key in _LISTS_OF_LISTS},
            "requires": split_requirements(self.requires or (), columns),
            "absorb": split_names(self.absorb or (), columns) or None,
            "time": False if self.time == "none" and "none" not in columns else self.time,
            "ridge": _ridge(self.ridge),
            "bounds": split_bounds(self.bounds or (), columns),
            "time_limit": _seconds(self.time_limit),
        }

    def _mentioned(self) -> set[str]:
        """Return whatever the options call a column, so that the file's header may spell it in another case."""
        lists = [getattr(self, key) or () for key in (*_LISTS, *_LISTS_OF_LISTS, "absorb")]
        lists += [requirement.split("=") for requirement in self.requires or ()]
        lists += [bound.rpartition("=")[:1] for bound in self.bounds or () if "=" in bound]
        lists += [[name] for name in (self.weights, self.event, self.offset, self.groups, self.time) if name]
        return possible_names(itertools.chain(*lists)) | formula_names(self.formula or "")


@contextlib.contextmanager
def _connected(scheduler: str | None) -> Iterator[dict[str, Any]]:
    """Yield the keywords that put a search on this scheduler's cluster."""
    if scheduler is None:
        yield {}
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask, which is not installed. Run: pip install 'dask[dataframe,distributed]>=2025.1'"
        ) from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler!r}. Give the address that `dask scheduler` prints."
        ) from error
    with client:
        yield {"client": client}


def _seconds(text: str) -> float | None:
    try:
        seconds = math.inf if text.lower() == "none" else float(text)
    except ValueError:
        seconds = math.nan
    if not seconds > 0:
        raise InputError(f"--time-limit takes a positive number of seconds, or 'none', not {text!r}.")
    return None if seconds == math.inf else seconds


def _ridge(text: str | None) -> Any:
    if text is None or text == "auto":
        return text
    try:
        grid = [float(part) for part in text.split(",")]
    except ValueError as error:
        raise InputError(
            f"--ridge takes a number, or with --cv 'auto' or a list such as 0.01,0.1, not {text!r}."
        ) from error
    return grid if len(grid) > 1 else grid[0]
