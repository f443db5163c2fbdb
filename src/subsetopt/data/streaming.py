"""Reduce a table that comes in batches to one small factor, with the result that `prepare` would give in memory."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.options import Options
from subsetopt.core.problem import Digest
from subsetopt.data.design import prepare
from subsetopt.data.preparation import Design, NeedsMemoryError, Preparation, Stream
from subsetopt.data.sample import Sample, check_varies
from subsetopt.data.sources import Source, obstacle
from subsetopt.data.table import as_table
from subsetopt.data.target import loss_of
from subsetopt.families.squared.reduced import ReducedProblem, Totals
from subsetopt.kernels.linalg.geometry import MAX_FACTORED, Scaling, reduced

_BATCH_CELLS = 2_000_000  # of encoded columns at a time


def prepare_in_batches(source: Source, y: Any, options: Options) -> Design:
    """Reduce the rows to one small factor. What cannot be done that way is done in memory, if the source allows."""
    reason = obstacle(y, options)
    tables = Stream(lambda: (as_table(frame) for frame in source.frames() if len(frame)))
    try:
        design = None if reason else _reduced(Preparation(tables, y, options), options)
    except NeedsMemoryError as error:
        design, reason = None, str(error)
    return design or prepare(source.to_pandas(reason or "A table with so many columns"), y, options)


def _reduced(preparation: Preparation, options: Options) -> Design | None:
    """Return None for a table that its factor would not make smaller."""
    width = int(preparation.encoding.starts[-1])
    if width >= MAX_FACTORED:
        return None
    tally = _Tally(None if options.checkpoint is None else Digest())
    batches = _encoded(preparation, 1 + _BATCH_CELLS // (1 + width), tally)
    X, y, weights = first = next(batches)
    # The factor does not depend on the columns' scales, so those of the first batch serve.
    rows = np.column_stack([X, y])
    scaling = Scaling.of(rows.min(axis=0), rows.max(axis=0), rows[0], preparation.candidates.intercept)
    unit = 1.0 if weights is None else float(np.sqrt(weights.max()))
    scaled = ((X, y, None if w is None else np.sqrt(w) / unit) for X, y, w in itertools.chain([first], batches))
    geometry = reduced(scaling, scaled, unit)
    if width >= tally.rows - 2 or not np.isfinite(geometry.columns).all():
        return None
    check_varies(np.array([tally.least, tally.greatest]), preparation.target_name)
    totals = Totals(tally.n, tally.log_precision, weights is not None, str(tally.digest or ""))
    no_cells = np.empty((tally.rows, 0))
    fields: dict[str, Any] = preparation.problem_fields | {"loss": loss_of(preparation.target.loss_name, options)}
    problem = ReducedProblem(no_cells, no_cells, geometry=geometry, totals=totals, **fields)
    return preparation.design(problem)


def _encoded(preparation: Preparation, step: int, tally: "_Tally") -> Iterator[tuple[Floats, Floats, Floats | None]]:
    """Yield up to `step` rows at a time, since categoricals can make a batch far wider."""
    for whole in preparation.samples():
        parts = np.arange(len(whole.table)) // step
        for sample in (whole.keeping(parts == part) for part in range(parts[-1] + 1)):
            X, y = preparation.encode(sample)
            tally.add(sample, X, y)
            yield X, y, sample.weights


class _Tally:
    """Running totals over the fitted rows. `least` and `greatest` are of the target."""

    def __init__(self, digest: Digest | None) -> None:
        self.digest = digest
        self.rows, self.n, self.log_precision = 0, 0.0, 0.0
        self.least, self.greatest = np.inf, -np.inf

    def add(self, sample: Sample, X: Floats, y: Floats) -> None:
        self.rows, self.n = self.rows + len(y), self.n + sample.n
        self.least, self.greatest = min(self.least, y.min()), max(self.greatest, y.max())
        if sample.weights is not None and not sample.frequency:
            self.log_precision += float(np.log(sample.weights).sum())
        if self.digest is not None:
            self.digest.add(X, y, sample.weights)
