"""Turn `bounds=`, `positive=` and `sum_to=` into limits on the columns of a problem."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from subsetopt.core.arrays import Flags, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.limits import Limits, limits_asked, range_of
from subsetopt.core.options import Options
from subsetopt.data.encoding import Encoding
from subsetopt.data.factors import Category
from subsetopt.data.names import Names


def limits_of(encoding: Encoding, options: Options) -> Limits | None:
    """Only numeric features have limits, since the coefficients of a categorical depend on its baseline."""
    if not limits_asked(vars(options)):
        return None
    is_numeric = np.ones(len(encoding.names), bool)
    for feature, factors in encoding.products.items():
        is_numeric[feature] = not any(isinstance(factor, Category) for factor in factors)
    lookup = Names(encoding.names, "candidate column" if options.formula is None else "term of the formula")

    def features(names: Any, option: str) -> Ints:
        found = np.array(lookup.positions(names, option), np.int64)
        for feature in found[~is_numeric[found]]:
            raise InputError(
                f"{option} names {encoding.names[feature]!r}, which is categorical. Only numeric columns take limits, "
                "so give each level a column of 0 and 1."
            )
        return found

    low, high = np.full(len(is_numeric), -np.inf), np.full(len(is_numeric), np.inf)
    if isinstance(options.bounds, Mapping):
        named = features(list(options.bounds), "bounds=")
        low[named], high[named] = np.reshape([range_of(pair) for pair in options.bounds.values()], (-1, 2)).T
    elif options.bounds is not None:
        low[is_numeric], high[is_numeric] = range_of(options.bounds)
    if isinstance(options.positive, bool | np.bool_):
        low[is_numeric & options.positive] = 0.0
    else:
        low[features(options.positive, "positive=")] = 0.0

    owners = np.repeat(encoding.order, encoding.widths[list(encoding.order)])
    total = None if options.sum_to is None else float(options.sum_to)
    limits = Limits(low[owners], high[owners], is_numeric[owners], total)
    _check_total(limits, options)
    return limits


def _check_total(limits: Limits, options: Options) -> None:
    if limits.fewest_columns < np.inf:
        return
    assert limits.total is not None
    summed: Flags = limits.summed
    if not summed.any():
        raise InputError("sum_to= adds up the coefficients of numeric columns, and no candidate is one. Remove it.")
    side, most = ("most", limits.high[summed].sum()) if limits.total > 0 else ("least", limits.low[summed].sum())
    others = " and ".join(f"{name}=" for name in limits_asked(vars(options)) if name != "sum_to")
    raise InputError(
        f"sum_to={limits.total:g} cannot be met: under {others} the coefficients of all {summed.sum():,} numeric "
        f"columns add up to at {side} {most:.15g}. Widen the limits, or change the sum."
    )
