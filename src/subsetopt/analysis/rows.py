"""The rows of a call, in a form from which any part can be searched on its own."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints, is_sparse
from subsetopt.core.options import Options
from subsetopt.core.problem import BY_ROW, Problem
from subsetopt.data import Design
from subsetopt.data.absorption import absorb
from subsetopt.data.design import encode
from subsetopt.data.factors import Category
from subsetopt.data.names import several
from subsetopt.data.sample import is_name
from subsetopt.data.sources import opened
from subsetopt.data.table import Table


class Draw(NamedTuple):
    """Positions among the usable rows, and the weights that replace theirs, if any."""

    rows: Ints
    weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows as the user gave them. Each part learns its own levels, medians, transforms and absorbed effects.

    Attributes:
        y: The name of the target in `X`, or its values, or None if the formula names it.
        response: A problem with no columns. It holds the target, after any transform, and what else each row has.
        options: What to pass to `prepare` with `X`.
        positions: Where each row was in the user's table, which had `n_given` rows.
        groups: A code for each row's group, or None.
        periods: A code for each row's time, which rises with it, or None.
        folds_by_time: Whether folds follow the periods. An order that was only inferred yields to the groups.
    """

    X: Any
    y: Any
    response: Problem
    options: Options
    positions: Ints
    n_given: int
    groups: Ints | None = None
    periods: Ints | None = None
    folds_by_time: bool = False

    @classmethod
    def prepare(cls, X: Any, y: Any, options: Options) -> tuple[Design, "Rows"]:
        """Return the design of all the rows, and the rows that it kept. It settles which columns are candidates."""
        X = opened(X, y, options)
        design, table = encode(X, y, options)
        problem, panel = design.problem, design.panel
        cells = X.tocsr() if is_sparse(problem.X) else table.values if table.frame is None else table.frame
        positions = np.arange(len(table)) if design.kept is None else design.kept
        if design.kept is not None:
            cells = _rows_of(cells, positions)
        kept = {name: getattr(problem, name) for name in (*BY_ROW, "frequency", "intercept", "loss")}
        response = Problem(X=np.empty((len(positions), 0)), starts=np.zeros(1, np.int64), **kept)
        y = y if y is None or is_name(y) else problem.y
        groups, periods = (None if each is None else each.codes for each in (panel.groups, panel.periods))
        by_time = periods is not None and (groups is None or options.time is not None)
        rows = cls(
            cells, y, response, _for_parts(design, table, options), positions, len(table), groups, periods, by_time
        )
        return absorb(design, options), rows

    def __len__(self) -> int:
        return len(self.target)

    @property
    def target(self) -> Floats:
        return self.response.y

    @property
    def total_weight(self) -> float:
        return float(self.response.row_weights.sum())

    def part(self, draw: Draw) -> "Rows":
        rows, weights = draw
        response = self.response.taking(rows)
        response = response if weights is None else replace(response, weights=weights)
        y = response.y if isinstance(self.y, np.ndarray) else self.y
        codes = {name: _take(getattr(self, name), rows) for name in ("positions", "groups", "periods")}
        return replace(self, X=_rows_of(self.X, rows), y=y, response=response, **codes)

    def design(self) -> Design:
        """Learn an encoding from these rows alone. The target keeps the scale and coding that it has on all rows."""
        response, options = self.response, self.options
        values = {name: getattr(response, name) for name in ("offset", "event") if getattr(options, name) is ...}
        design, _ = encode(self.X, self.y, replace(options, weights=response.weights, **values))
        loss = response.loss.among(response.y)
        problem = replace(design.problem, y=response.loss.recoded(response.y, loss), loss=loss, offset=response.offset)
        return absorb(replace(design, problem=problem), options)


def _for_parts(design: Design, table: Table, options: Options) -> Options:
    """Return options that hold no rows, and that leave a part nothing to decide. Ellipsis marks a part's own values."""
    encoding = design.encoding
    factors = [factor for product in encoding.products.values() for factor in product]
    levels = [f.column for f in factors if isinstance(f, Category) and table.position(f.column) in table.kinds]
    left_out = [encoding.names[f] for f in sorted(set(range(len(encoding.names))).difference(encoding.order))]
    if is_name(options.weights):  # parts get the values, and a formula's dot must not take up their column
        left_out += {table.names[table.position(options.weights)]}.difference(encoding.inputs(encoding.order))
    pinned = {field.name: getattr(options, field.name) for field in fields(Options)}
    pinned |= {name: ... for name in ("offset", "event") if pinned[name] is not None and not is_name(pinned[name])}
    pinned |= {name: none for name, none in (("groups", None), ("time", False)) if not is_name(pinned[name])}
    pinned |= {"weights": None, "checkpoint": None, "client": None, "progress": False}
    pinned |= {"categorical": (*several(options.categorical), *levels), "exclude": tuple(left_out)}
    return replace(Options(**pinned), loss=design.problem.loss.name)


def _take(values: Any, rows: Ints) -> Any:
    return None if values is None else values[rows]


def _rows_of(cells: Any, rows: Ints) -> Any:
    return cells[rows] if is_sparse(cells) else cells.take(rows, axis=0)
