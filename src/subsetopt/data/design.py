"""Turn the arguments of a call into a problem."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from subsetopt.data.constraints import Constraints
from subsetopt.data.encoding import Encoding
from subsetopt.data.learning import Learner
from subsetopt.data.limits import MIN_ROWS, check_columns
from subsetopt.data.menu import Menu
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample, check_rows, check_varies, is_name, without_gaps, without_zero_weights
from subsetopt.data.screening import note_identifiers, unusable_columns
from subsetopt.data.table import Table, as_table
from subsetopt.options import Options
from subsetopt.problem import Loss, Problem

_SHAPING_OPTIONS = ("include", "exclude", "together", "requires", "at_most_one", "formula", "categorical", "weights")
_DEFAULTS = Options()


@dataclass(frozen=True, eq=False)
class Design:
    """A problem, and what it takes to speak of its answers in the user's terms.

    Attributes:
        target: The name of the target, if it has one.
        notes: What was done to the data, and what is doubtful in it.
    """

    problem: Problem
    encoding: Encoding
    target: Hashable = None
    notes: tuple[str, ...] = ()


def prepare(X: Any, y: Any, options: Options) -> Design:
    """Check and encode the data of a call. A float array whose columns and rows all stay is not copied."""
    table = as_table(X)
    check_columns(len(table.names))
    if _is_ready(table, y, options):
        return _as_it_stands(table, y, options)
    return _encoded(table, y, options)


def _is_ready(table: Table, y: Any, options: Options) -> bool:
    """Say whether these are finite arrays with no option that shapes them, which small calls must get past quickly."""
    return (
        table.frame is None
        and all(getattr(options, name) is getattr(_DEFAULTS, name) for name in _SHAPING_OPTIONS)
        and options.missing != "fill"
        and type(y) is np.ndarray
        and (y.dtype, y.shape) == (np.float64, (len(table),))
        and len(table) >= MIN_ROWS
        and len(table.names) > 0
        and bool(np.isfinite(y).all() and np.isfinite(table.values).all())
    )


def _as_it_stands(table: Table, y: np.ndarray, options: Options) -> Design:
    check_varies(y, None)
    width = len(table.names)
    starts = np.arange(width + 1)
    problem = Problem(table.values, np.ascontiguousarray(y), starts, intercept=options.intercept, loss=_loss(options))
    return Design(problem, Encoding(table.names, table.names, range(width), range(width + 1), missing=options.missing))


def _encoded(table: Table, y: Any, options: Options) -> Design:
    notes = Notes()
    weights = table.lookup.position(options.weights, "weights=") if is_name(options.weights) else None
    menu = _menu(table, y, weights, options)
    declared = set(table.lookup.positions(options.categorical, "categorical="))
    constraints = Constraints(menu, options)
    if weights is not None and menu.terms is None:
        constraints.barred |= dict.fromkeys(menu.readers({weights}), "holds the weights")

    sample = without_zero_weights(Sample.gather(table, y, menu.target, weights, options), notes)
    check_rows(sample.n, notes)
    undeclared = [j for j in menu.read_by(constraints.candidates(), as_they_are=True) if j not in declared]
    unusable = unusable_columns(sample, undeclared, notes)
    reason = "holds dates or too many levels, and is a candidate only if named in categorical="
    constraints.barred |= dict.fromkeys(menu.readers(unusable, as_they_are=True), reason)

    layout = constraints.layout()
    sample = without_gaps(sample, menu.read_by(layout.order), options.missing, notes)
    check_rows(sample.n, notes)
    code = menu.target.code if menu.target else None
    name = code or (sample.response.names[0] if menu.target or sample.response.names != ["y"] else None)
    target = sample.target(code)
    check_varies(target, name)

    learner = Learner(sample, declared, options)
    encoding = learner.encoding(menu, layout)
    matrix = encoding.encode(sample.table, layout.order)
    note_identifiers(sample.table, undeclared, notes)
    constraints.report(notes)
    learner.report(notes)
    problem = Problem(
        matrix, target, encoding.starts, sample.weights, sample.frequency, menu.intercept, _loss(options), layout.rules
    )
    return Design(problem, encoding, name, tuple(notes))


def _menu(table: Table, y: Any, weights: int | None, options: Options) -> Menu:
    target = table.lookup.position(y, "The target") if is_name(y) else None
    if options.formula is None:
        return Menu.of_columns(table, target, options.intercept)
    from subsetopt.data.formula import read_formula  # formulaic is slow to import

    return read_formula(table, y, target, weights, options)


def _loss(options: Options) -> Loss:
    return Loss(options.loss_name, options.quantile or 0.5)
