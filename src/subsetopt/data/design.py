"""Turn the arguments of a call into a problem."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.data.census import Census
from subsetopt.data.constraints import Constraints, Layout
from subsetopt.data.encoding import Encoding
from subsetopt.data.gaps import without_gaps
from subsetopt.data.learning import Learner
from subsetopt.data.limits import MIN_ROWS, check_columns
from subsetopt.data.menu import Menu
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample, check_rows, check_varies, is_name, without_zero_weights
from subsetopt.data.screening import Identifiers, unusable_columns
from subsetopt.data.sources import opened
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
    table = as_table(opened(X, y, options))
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
    problem = Problem(table.values, np.ascontiguousarray(y), starts, intercept=options.intercept, loss=loss_of(options))
    return Design(problem, Encoding(table.names, table.names, range(width), range(width + 1), missing=options.missing))


class Plan:
    """What the options make of a table's columns, whichever rows it has.

    Attributes:
        declared: The columns that the user calls categorical.
        undeclared: The other columns whose own type decides how they are coded.
    """

    def __init__(self, table: Table, y: Any, options: Options) -> None:
        self._y, self._options, self.notes = y, options, Notes()
        weights = table.lookup.position(options.weights, "weights=") if is_name(options.weights) else None
        self._weights = weights
        self.menu = menu = _menu(table, y, weights, options)
        self.declared = set(table.lookup.positions(options.categorical, "categorical="))
        self.constraints = Constraints(menu, options)
        if weights is not None and menu.terms is None:
            self.constraints.barred |= dict.fromkeys(menu.readers({weights}), "holds the weights")
        read = menu.read_by(self.constraints.candidates(), as_they_are=True)
        self.undeclared = [j for j in read if j not in self.declared]
        self._code = menu.target.code if menu.target else None

    def gather(self, table: Table) -> Sample:
        return Sample.gather(table, self._y, self.menu.target, self._weights, self._options)

    def layout(self, unusable: set[int]) -> Layout:
        """Return the problem's terms, without those that read an unusable column."""
        reason = "holds dates or too many levels, and is a candidate only if named in categorical="
        self.constraints.barred |= dict.fromkeys(self.menu.readers(unusable, as_they_are=True), reason)
        return self.constraints.layout()

    def target(self, sample: Sample) -> Floats:
        return sample.target(self._code)

    def target_name(self, sample: Sample) -> Hashable:
        return self._code or (sample.response.names[0] if self.menu.target or sample.response.names != ["y"] else None)


def _encoded(table: Table, y: Any, options: Options) -> Design:
    plan = Plan(table, y, options)
    menu, notes = plan.menu, plan.notes
    sample = without_zero_weights(plan.gather(table), notes)
    check_rows(sample.n, notes)
    census_of = partial(Census.of, sample)
    layout = plan.layout(unusable_columns(table.names, sample.table.kinds, census_of, sample.n, plan.undeclared, notes))

    sample = without_gaps(sample, menu.read_by(layout.order), options.missing, notes)
    check_rows(sample.n, notes)
    target, name = plan.target(sample), plan.target_name(sample)
    check_varies(target, name)

    learner = Learner(sample, plan.declared, options)
    encoding = learner.encoding(menu, layout)
    matrix = encoding.encode(sample.table, layout.order)
    identifiers = Identifiers(plan.undeclared)
    identifiers.add(sample.table)
    identifiers.report(notes, len(table))
    plan.constraints.report(notes)
    learner.report(notes)
    shape = encoding.starts, sample.weights, sample.frequency, menu.intercept, loss_of(options), layout.rules
    return Design(Problem(matrix, target, *shape), encoding, name, tuple(notes))


def _menu(table: Table, y: Any, weights: int | None, options: Options) -> Menu:
    target = table.lookup.position(y, "The target") if is_name(y) else None
    if options.formula is None:
        return Menu.of_columns(table, target, options.intercept)
    from subsetopt.data.formula import read_formula  # formulaic is slow to import

    return read_formula(table, y, target, weights, options)


def loss_of(options: Options) -> Loss:
    return Loss(options.loss_name, options.quantile or 0.5)
