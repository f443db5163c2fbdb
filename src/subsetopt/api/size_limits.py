"""Turns the options into a range of sizes and a criterion."""

import math
from dataclasses import replace

from subsetopt.api.dispersion import dispersion
from subsetopt.api.tolerance import smallest_within
from subsetopt.core import criteria
from subsetopt.core.criteria import Criterion
from subsetopt.core.deviance import Deviance
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.kernels.linalg.geometry import MAX_FACTORED


def _allowed_sizes(fitter: LinearFitter, options: Options) -> range:
    """Return the sizes that the limits and the data allow."""
    n, rank, smallest = fitter.problem.free_rows, fitter.largest_size, fitter.problem.rules.smallest
    forced = fitter.size(smallest) if smallest else 0
    low_name, low = ("size", options.size) if options.size is not None else ("min_size", options.min_size or 0)
    high_name, high = ("size", options.size) if options.size is not None else ("max_size", options.max_size)
    if high is not None and forced > high:
        raise InputError(
            f"The included columns have size {forced}, above {high_name}={high}. Raise it, or include fewer."
        )
    if max(low, forced) > n - 2:
        cause = f"{low_name}={low}" if low > forced else f"including columns of size {forced}"
        rows = f"{fitter.problem.n:g} rows{', less the absorbed levels,' if fitter.problem.absorbed else ''}"
        raise InputError(f"{rows} allow a size of at most {max(n - 2, 0):g}, so {cause} is too much. Lower it.")
    if low > rank:
        raise InputError(f"{low_name}={low} is above {rank}, the number of independent candidate columns. Lower it.")
    return range(max(low, forced), min(rank, math.floor(n - 2), rank if high is None else high) + 1)


def _sizes_within_limits(fitter: LinearFitter, options: Options, each_size: bool) -> range:
    """Limits can leave a column at zero. So `size` is the most, and a path ends where more columns cannot help."""
    problem = fitter.problem
    assert problem.limits is not None
    is_most = options.size is not None and not each_size
    sizes = _allowed_sizes(fitter, replace(options, size=None, max_size=options.size) if is_most else options)
    if (fewest := problem.limits.fewest_columns) > sizes[-1]:
        raise InputError(
            f"sum_to={options.sum_to:g} takes at least {fewest} columns within bounds=, and the size is at most "
            f"{sizes[-1]}. Widen the bounds, or allow a larger size."
        )
    if each_size and problem.n_columns <= MAX_FACTORED and fitter.can_fit_all:
        best = fitter.canonical(fitter.fit(tuple(range(problem.n_terms))))
        if best.size in sizes and problem.rules.allows(best.subset):
            return range(sizes.start, best.size + 1)
    return sizes


def sizes_and_criterion(
    fitter: LinearFitter, options: Options, each_size: bool = False
) -> tuple[range, Criterion, int | None]:
    """Return the sizes to search, what to minimise among them, and the default cap on the size if it bites."""
    sizes = (
        _sizes_within_limits(fitter, options, each_size) if fitter.problem.limits else _allowed_sizes(fitter, options)
    )
    cap = _default_cap(fitter, options, sizes)
    if cap is not None and not each_size:
        sizes = range(sizes.start, cap + 1)
    if options.size is not None:
        return sizes, criteria.least_loss(sizes[-1]), cap
    return sizes, _criterion_of(fitter, options, sizes[-1]), cap


def _default_cap(fitter: LinearFitter, options: Options, sizes: range) -> int | None:
    """Return the size at which "ric" stops unless told otherwise, if that leaves out any of `sizes`."""
    problem = fitter.problem
    cap = max(math.floor((problem.loss.observations(problem) - problem.absorbed) / 2), sizes.start, 1)
    capped = options.criterion == "ric" and options.size is None and options.max_size is None
    return cap if capped and options.tolerance is None and cap < sizes[-1] else None


def _criterion_of(fitter: LinearFitter, options: Options, largest: int) -> Criterion:
    """Return the criterion that was asked for, for the sizes up to `largest`."""
    problem = fitter.problem
    if options.tolerance is not None:
        return smallest_within(fitter, options.tolerance, largest)
    if callable(options.criterion):
        return criteria.Custom(options.criterion, problem.n, largest + 1, fitter.zero / 2, 4 * fitter.ceiling)
    if options.criterion == "ric" and isinstance(problem.loss, Deviance):
        return criteria.deviance_ric(problem, largest, dispersion(fitter), fitter.fit(()).loss)
    if options.criterion != "cp":
        return criteria.named(options.criterion, problem, largest)
    freedom = problem.free_rows - fitter.full.rank - problem.intercept
    if options.variance is None and (freedom <= 0 or fitter.full.loss == 0):
        raise InputError(
            "The criterion 'cp' takes its noise variance from the fit on all columns, which here leaves no residual. "
            "Give one with variance=, or choose another criterion."
        )
    return criteria.named("cp", problem, largest, options.variance or fitter.full.loss / freedom)
