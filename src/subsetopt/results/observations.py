"""Read what happened in some rows as a model's training read it."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.deviance import ClassLoss
from subsetopt.core.errors import InputError
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Category, Number
from subsetopt.data.labels import answers_as_numbers
from subsetopt.data.sample import beside, is_name
from subsetopt.data.table import Table, level_text
from subsetopt.results.run import Run


def read_observed(run: Run, table: Table, role: str, given: Any) -> Floats:
    """Return the target or a side column as numbers, with NaN for gaps."""
    source = run.sources.get(role) or (Number(run.target) if role == "y" and run.target is not None else None)
    if given is None and (source is None or any(table.lookup.find(name) is None for name in source.inputs)):
        raise InputError(f"The rows lack the {'target' if role == 'y' else role}. Give it as {role}=.")
    if given is None or is_name(given):
        names = source.inputs if source and given is None else [given]
        columns = table.taking([table.lookup.position(name, f"{role}=") for name in names])
    else:
        columns = beside(table, given, role)
    columns = answers_as_numbers(columns) if role == "event" else columns
    known, values = np.isnan(columns.values).sum(axis=1) == 0, np.full(len(table), np.nan)
    columns = columns.keeping(known)
    if isinstance(source, Expression) and given is None:
        columns = Table([source.code], source.encode(columns), columns.row_labels)
    if role == "y" and isinstance(run.loss, ClassLoss) and (columns.kinds or run.loss.classes != (0, 1)):
        values[known] = _positions(columns, run.loss.classes)
    else:
        values[known] = columns.numbers([0])[:, 0]
    return values


def _positions(column: Table, classes: Sequence[Hashable]) -> Any:
    groups = tuple((level_text(label),) for label in classes)
    positions = Category(column.names[0], groups, (), baseline=False).codes(column, "average")
    for row in np.flatnonzero(positions < 0)[:1]:
        raise InputError(f"The target in {column.row_name(row)} is none of the model's classes.")
    return positions
