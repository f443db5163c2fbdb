"""What happened in some rows, beside what a model says of them."""

from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError, gathered
from subsetopt.data.table import Table, as_table
from subsetopt.results.observations import read_observed
from subsetopt.results.selection import Selection

_ROLES = ("weights", "event", "offset")


class Observed(NamedTuple):
    """The rows of `table` at `positions`, which are those with both an outcome and a prediction."""

    table: Table
    positions: Ints
    y: Floats
    predictor: Floats
    weights: Floats
    event: Floats

    def name(self, row: int) -> str:
        return self.table.row_name(int(self.positions[row]))

    def worst(self, selection: Selection, count: int) -> Ints:
        """Return the rows of greatest loss."""
        return np.argsort(-selection.run.loss.by_row(self.y, self.predictor), kind="stable")[:count]


def observe(selection: Selection, X: Any, y: Any, side: dict[str, Any]) -> Observed:
    """Read the target and the `side` columns as training did, unless they are given. Weights may be absent."""
    for name in side.keys() - _ROLES:
        raise InputError(f"Unknown option {name!r}. Rows may come with weights=, event= and offset=.")
    run, table = selection.run, as_table(X)
    roles = {role: None for role in _ROLES if role in run.sources} | {"y": y}
    if not (source := run.sources.get("weights")) or table.lookup.find(source.inputs[0]) is None:
        roles.pop("weights", None)
    found = {role: read_observed(run, table, role, given) for role, given in (roles | side).items()}
    with gathered():  # its warnings are for predictions that will be used
        predictor = selection.predict(X, "average", scale="link", offset=found.get("offset"))
    weights, event = (found.get(role, np.ones(len(table))) for role in ("weights", "event"))
    kept = np.flatnonzero(np.isfinite(np.column_stack([predictor, *found.values()])).all(axis=1) & (weights > 0))
    if not len(kept):
        raise InputError("No row has both a target and a prediction, so there is nothing to plot.")
    return Observed(table, kept, found["y"][kept], predictor[kept], weights[kept], event[kept])
