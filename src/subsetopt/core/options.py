"""The keyword options that `select`, `path` and `mrmr` share, and their validation."""

import functools
import math
import numbers
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from subsetopt.core.errors import InputError, nearest
from subsetopt.core.limits import check_limits
from subsetopt.core.other_tools import our_word
from subsetopt.core.registry import CRITERIA, LOSS_OF_CRITERION, LOSSES, METHODS, check_supported

MAX_N_BEST = 10_000
LEAST_RIDGE, GREATEST_RIDGE = 1e-8, 1e6

Names = Iterable[Hashable]
Range = tuple[float | None, float | None]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What to search for, and how.

    Columns are given by name for a frame and by position for an array.

    Attributes:
        criterion: What to minimise: "ric", "mse", "mae", "mse_a", "mae_a", "aic", "aicc", "bic", "ebic", "cp",
            or a function of (loss, size, rows) that increases with the loss.
        loss: "squared", "absolute", "quantile", "logistic", "multinomial", "poisson" or "cox". By default it follows
            `quantile`, `event` or a criterion that needs one loss, and then the target: "squared" for numbers, and
            "logistic" or "multinomial" for truth values, text and categoricals.
        quantile: The quantile to fit, strictly between 0 and 1.
        variance: The noise variance for "cp". By default it is estimated from the fit on all columns.
        ridge: Adds to the loss this times the sum of squares of each chosen feature's centred contribution.
        tolerance: In place of a criterion, take the smallest subset whose loss is at most that of the fit on all
            columns plus this share of the empty model's.
        size: The exact size (rank) of the subset. The least loss then wins.
        min_size: The least size, forced columns included.
        max_size: The greatest size, forced columns included.
        n_best: How many subsets to rank.
        within: Rank every subset whose criterion is within this of the best, up to `n_best` if that is given.
        include: Columns that every subset holds.
        exclude: Columns that no subset holds.
        together: Groups of columns that enter or leave as one, such as `{"pair": ["a", "b"]}`.
        requires: `{"a": ["b"]}` lets a enter only with b.
        at_most_one: Lists of columns that exclude each other.
        bounds: `(low, high)` for every numeric column's coefficient, or `{"a": (low, high)}`. None is no limit.
        positive: True, or the columns whose coefficients may not be negative.
        sum_to: What the coefficients of the numeric columns add up to.
        formula: A model formula, such as "price ~ area * age + zone", whose terms are the candidates.
        hierarchy: Whether an interaction in the formula requires its main effects.
        categorical: Numeric columns to treat as categorical.
        min_level_rows: Levels with fewer rows than this are pooled.
        missing: "raise", "drop" incomplete rows, or "fill" the missing values.
        weights: A weight for each row, or the name of a column that holds them.
        weight_kind: "precision" (inverse variances) or "frequency" (counts of repeated rows).
        event: For each row, whether its time is that of an event and not censored; or the name of such a column.
        offset: What is added to each row's linear predictor, such as a log exposure; or the name of such a column.
        groups: A label for each row, or the name of a column of them. Resampling keeps a group's rows together.
        time: The name of a column of times, by which resampling and `lag()` go. By default it is a frame's index
            or column of sorted dates, if there is one. False treats the rows as having no order.
        absorb: Categoricals whose effects are in every model, and are never expanded into columns.
        intercept: Whether every model has an intercept.
        method: "auto", "exact", "tabu", "stepwise", "backward", "core", "core_random", "mip", or a method object.
        time_limit: Seconds for the whole call, not counting compilation, or None.
        n_jobs: Threads. -1 is one for each core within any CPU quota, -2 all but one, and so on.
        random_state: The seed of the heuristics.
        progress: Whether to draw a progress bar on standard error. By default, only on a terminal.
        checkpoint: A file to which the search saves itself, and from which it resumes.
        client: A Dask client whose workers run the search.
    """

    criterion: str | Callable[[float, int, float], float] = "ric"
    loss: str | None = None
    quantile: float | None = None
    variance: float | None = None
    ridge: Any = None
    tolerance: float | None = None
    size: int | None = None
    min_size: int | None = None
    max_size: int | None = None
    n_best: int = 1
    within: float | None = None
    include: Names = ()
    exclude: Names = ()
    together: Mapping[Hashable, Names] | Iterable[Names] | None = None
    requires: Mapping[Hashable, Names] | None = None
    at_most_one: Iterable[Names] = ()
    bounds: Range | Mapping[Any, Range] | None = None
    positive: bool | Names = False
    sum_to: float | None = None
    formula: str | None = None
    hierarchy: bool = True
    categorical: Names = ()
    min_level_rows: int = 1
    missing: Literal["raise", "drop", "fill"] = "raise"
    weights: Any = None
    weight_kind: Literal["precision", "frequency"] = "precision"
    event: Any = None
    offset: Any = None
    groups: Any = None
    time: Any = None
    absorb: Any = None
    intercept: bool = True
    method: Any = "auto"
    time_limit: float | None = 60
    n_jobs: int | None = -1
    random_state: int | None = 0
    progress: bool | None = None
    checkpoint: str | os.PathLike[str] | None = None
    client: Any = None

    def __post_init__(self) -> None:
        if not callable(self.criterion):
            check_choice("criterion", self.criterion, CRITERIA)
        if not hasattr(self.method, "run"):
            check_choice("method", self.method, METHODS)
        check_choice("missing", self.missing, ("raise", "drop", "fill"))
        check_choice("weight_kind", self.weight_kind, ("precision", "frequency"))
        for name in ("size", "min_size", "max_size", "random_state"):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least=0)
        check_count("min_level_rows", self.min_level_rows, least=1)
        check_count("n_best", self.n_best, least=1)
        if self.n_best > MAX_N_BEST:
            raise InputError(f"n_best is limited to {MAX_N_BEST:,}, but is {self.n_best:,}.")
        if self.n_jobs is not None and (self.n_jobs == 0 or not isinstance(self.n_jobs, numbers.Integral)):
            raise InputError(f"n_jobs must be a number of threads, or -1 for all cores, not {self.n_jobs!r}.")
        if self.time_limit is not None and not (isinstance(self.time_limit, numbers.Real) and self.time_limit > 0):
            raise InputError(f"time_limit must be a positive number of seconds, or None, not {self.time_limit!r}.")
        if isinstance(self.absorb, list | tuple) and not self.absorb:
            object.__setattr__(self, "absorb", None)
        self._check_sizes()
        self._check_window()
        self._check_ridge()
        self._check_loss()
        self._check_tolerance()
        check_limits(vars(self))

    @property
    def asked_loss(self) -> str | None:
        """The loss that was asked for, or that the other options imply. None leaves it to the target's type."""
        if self.loss is not None:
            return self.loss
        if self.quantile is not None:
            return "quantile"
        if self.event is not None:
            return "cox"
        return LOSS_OF_CRITERION.get(self.criterion) if isinstance(self.criterion, str) else None

    @property
    def is_mip(self) -> bool:
        """Whether the method is a mixed-integer model. Its class needs an extra, so it is known by its solver."""
        return self.method == "mip" or hasattr(self.method, "solver")

    @property
    def method_name(self) -> str:
        """The method's name, or that of its class."""
        return self.method if isinstance(self.method, str) else type(self.method).__name__

    @property
    def threads(self) -> int:
        """The number of threads that `n_jobs` stands for."""
        if self.n_jobs is None or self.n_jobs > 0:
            return self.n_jobs or 1
        return max(1, _cores() + 1 + self.n_jobs)

    def _check_sizes(self) -> None:
        given = [(name, getattr(self, name)) for name in ("min_size", "size", "max_size")]
        given = [(name, value) for name, value in given if value is not None]
        for (low_name, low), (high_name, high) in zip(given, given[1:], strict=False):  # noqa: RUF007
            if low > high:
                raise InputError(f"{low_name}={low} is above {high_name}={high}. Change or remove one of them.")

    def _check_ridge(self) -> None:
        if self.ridge is not None:
            check_ridge(self.ridge)

    def _check_tolerance(self) -> None:
        if self.tolerance is None:
            return
        if not (isinstance(self.tolerance, numbers.Real) and 0 <= float(self.tolerance) < 1):
            raise InputError(
                f"tolerance= is a share of the empty model's loss, from 0 up to 1, not {self.tolerance!r}."
            )
        if self.size is not None or self.criterion != Options.criterion:
            other = "criterion" if self.size is None else "size"
            raise InputError(f"tolerance= and {other}= each choose the size. Remove one of them.")

    def _check_window(self) -> None:
        if self.within is None:
            return
        if isinstance(self.within, bool) or not (isinstance(self.within, numbers.Real) and 0 < self.within < math.inf):
            raise InputError(f"within must be a positive number, in the criterion's units, not {self.within!r}.")
        if self.tolerance is not None:
            raise InputError("within= is a distance in a criterion, and tolerance= takes its place. Remove one.")
        if self.is_mip:
            raise InputError('within= does not apply to a mixed-integer model. Use n_best=, or method="exact".')

    def _check_loss(self) -> None:
        loss = self.asked_loss
        check_choice("loss", "squared" if loss is None else loss, LOSSES)
        if loss == "quantile" and not (isinstance(self.quantile, numbers.Real) and 0 < float(self.quantile) < 1):
            raise InputError(f"Quantile loss needs a quantile strictly between 0 and 1, not {self.quantile!r}.")
        if loss is not None:
            check_supported(loss, vars(self))
        if self.variance is not None and self.criterion != "cp":
            raise InputError("variance applies only to the criterion 'cp'. Remove it, or set criterion='cp'.")
        if self.variance is not None and not 0 < self.variance < math.inf:
            raise InputError(f"variance must be a positive number, not {self.variance!r}.")


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        hint = our_word(option, value) or nearest(value, choices)
        raise InputError(f"Unknown {option} {value!r}.{hint} Choose from {', '.join(choices)}.")


def check_count(option: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{option} must be a whole number of at least {least}, not {value!r}.")


def check_ridge(value: Any) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(
            f"A ridge is a number, not {value!r}. To choose among several, use cross_validate(), "
            "and add validate=5 to learn how well that choice predicts."
        )
    if value != 0 and not LEAST_RIDGE <= float(value) <= GREATEST_RIDGE:
        raise InputError(f"ridge must be 0, or from {LEAST_RIDGE:g} to {GREATEST_RIDGE:g}, not {value!r}.")


@functools.cache
def _cores() -> int:
    """Counting them reads the container's quota, which takes a good part of a small search."""
    import joblib  # slow to import, and a small search ends before it asks for threads

    return joblib.cpu_count()
