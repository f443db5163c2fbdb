"""Prepare a table in batches, with the result that `prepare` would give in memory.

There is one pass to fit. Before it come one to screen text columns, one to count levels, and two for the medians of
`missing="fill"`, each only if needed. Counting levels shares a pass with the first of those two.
"""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.arrays import Floats
from subsetopt.data.census import Census
from subsetopt.data.constraints import Layout
from subsetopt.data.design import Design, Plan, loss_of, prepare
from subsetopt.data.encoding import Encoding
from subsetopt.data.gaps import Gaps
from subsetopt.data.learning import Learner
from subsetopt.data.limits import MIN_ROWS
from subsetopt.data.medians import TwoPassMedian
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample, check_rows, check_varies, note_zero_weights, without_zero_weights
from subsetopt.data.screening import Identifiers, unusable_columns
from subsetopt.data.sources import Source, obstacle
from subsetopt.data.table import Table, as_table
from subsetopt.engines.geometry import MAX_FACTORED, Framing, reduced
from subsetopt.errors import InputError
from subsetopt.options import Options
from subsetopt.problem import Digest
from subsetopt.reduced import ReducedProblem, Totals

_BATCH_CELLS = 2_000_000  # of encoded columns at a time


def prepare_in_batches(source: Source, y: Any, options: Options) -> Design:
    """Reduce the rows to one small factor. What cannot be done that way is done in memory, if the source allows."""
    reason = obstacle(y, options)
    design = None if reason else _Passes(source, y, options).design()
    return design or prepare(source.to_pandas(reason or "A table with so many columns"), y, options)


def _head(source: Source) -> Table:
    """Return the first batch, with each column's kind from the first batch in which it is not empty."""
    tables = (as_table(frame) for frame in source.frames() if len(frame))
    head = next(tables, None)
    if head is None:
        raise InputError("The table has no rows.")
    kinds, empty = dict(head.kinds), set(range(len(head.names)))
    for table in itertools.chain([head], tables):
        kinds |= {j: kind for j, kind in table.kinds.items() if j in empty}
        if not (empty := {j for j in empty if np.isnan(table.values[:, j]).all()}):
            break
    return replace(head, kinds=kinds)


class _Passes:
    def __init__(self, source: Source, y: Any, options: Options) -> None:
        self._source, self._options = source, options
        self._head = _head(source)
        self._plan = Plan(self._head, y, options)

    def design(self) -> Design | None:
        """Return None for a table that its factor would not make smaller."""
        plan, options = self._plan, self._options
        layout = plan.layout(self._screen())
        learner = self._learner(layout)
        encoding = learner.encoding(plan.menu, layout)
        if encoding.starts[-1] >= MAX_FACTORED:
            return None
        tally = _Tally(Identifiers(plan.undeclared), None if options.checkpoint is None else Digest())
        batches = self._encoded(layout, encoding, tally)
        X, y, weights = first = next(batches)
        # The factor does not depend on the columns' scales, so those of the first batch serve.
        rows = np.column_stack([X, y])
        framing = Framing.of(rows.min(axis=0), rows.max(axis=0), rows[0], plan.menu.intercept)
        unit = 1.0 if weights is None else float(np.sqrt(weights.max()))
        scaled = ((X, y, None if w is None else np.sqrt(w) / unit) for X, y, w in itertools.chain([first], batches))
        geometry = reduced(framing, scaled, unit)
        if encoding.starts[-1] >= tally.rows - 2 or not np.isfinite(geometry.columns).all():
            return None

        name, notes = plan.target_name(learner.sample), plan.notes
        check_varies(np.array([tally.least, tally.greatest]), name)
        notes[:] = self._in_order_with(notes)
        tally.identifiers.report(notes, self._given_rows)
        plan.constraints.report(notes)
        learner.report(notes)
        totals = Totals(tally.n, tally.log_precision, weights is not None, str(tally.digest or ""))
        no_cells = np.empty((tally.rows, 0))
        shape = encoding.starts, None, learner.sample.frequency, plan.menu.intercept, loss_of(options), layout.rules
        problem = ReducedProblem(no_cells, no_cells, *shape, geometry=geometry, totals=totals)
        return Design(problem, encoding, name, tuple(notes))

    def _in_order_with(self, screening: Notes) -> list[str]:
        """Return the notes so far in the order that they have in memory."""
        notes = Notes()
        note_zero_weights(self._zero_weights, notes)
        notes += screening
        self._gaps.report(notes)
        return notes

    def _weighted(self) -> Iterator[Sample]:
        """Yield the rows that have weight."""
        self._given_rows = self._zero_weights = 0
        for frame in self._source.frames():
            sample = without_zero_weights(self._plan.gather(as_table(frame)), Notes())
            self._given_rows += len(frame)
            self._zero_weights += len(frame) - len(sample.table)
            if len(sample.table):
                yield sample

    def _kept(self, layout: Layout) -> Iterator[Sample]:
        """Yield the rows to be fitted. At the end, refuse gaps or too few rows."""
        self._gaps, n = Gaps(self._plan.menu.read_by(layout.order), self._options.missing), 0.0
        for sample in map(self._gaps.apply, self._weighted()):
            n += sample.n
            if len(sample.table):
                yield sample
        self._gaps.check()
        check_rows(n, self._in_order_with(self._plan.notes) if n < MIN_ROWS else ())

    def _screen(self) -> set[int]:
        undeclared, kinds = self._plan.undeclared, self._head.kinds
        text = [j for j in undeclared if kinds.get(j) == "text"]
        censuses: dict[int, Census] = {}
        n = 0.0
        for sample in self._weighted() if text else ():
            _count_levels(censuses, sample, text)
            n += sample.n
        if text and n < MIN_ROWS:
            note_zero_weights(self._zero_weights, self._plan.notes)
            check_rows(n, self._plan.notes)
        return unusable_columns(self._head.names, kinds, censuses.__getitem__, n, undeclared, self._plan.notes)

    def _learner(self, layout: Layout) -> "_BatchLearner":
        menu, categorical = self._plan.menu, {*self._plan.declared, *self._head.kinds}
        parts = [part for feature in layout.order for part in menu.parts(feature)]
        is_levels = [part.code is None and (part.declared or part.positions[0] in categorical) for part in parts]
        levels = {part.positions[0] for part in itertools.compress(parts, is_levels)}
        numbers = {j for part, flag in zip(parts, is_levels, strict=True) if not flag for j in part.positions}
        medians = {j: TwoPassMedian() for j in numbers if self._options.missing == "fill"}
        censuses: dict[int, Census] = {}
        for sample in self._kept(layout) if levels or medians else ():
            _count_levels(censuses, sample, levels)
            for j, median in medians.items():
                median.sketch(sample.table.numbers([j])[:, 0], sample.repeats)
        for sample in self._kept(layout) if medians else ():
            for j, median in medians.items():
                median.narrow(sample.table.numbers([j])[:, 0], sample.repeats)
        return _BatchLearner(next(self._kept(layout)), categorical, self._options, censuses, medians)

    def _encoded(
        self, layout: Layout, encoding: Encoding, tally: "_Tally"
    ) -> Iterator[tuple[Floats, Floats, Floats | None]]:
        step = 1 + _BATCH_CELLS // (1 + int(encoding.starts[-1]))
        for whole in self._kept(layout):
            tally.identifiers.add(whole.table)
            parts = np.arange(len(whole.table)) // step  # categoricals can make a batch far wider
            for sample in (whole.keeping(parts == part) for part in range(parts[-1] + 1)):
                X, y = encoding.encode(sample.table, layout.order), self._plan.target(sample)
                tally.add(sample, X, y)
                yield X, y, sample.weights


class _Tally:
    """Running totals over the fitted rows. `least` and `greatest` are of the target."""

    def __init__(self, identifiers: Identifiers, digest: Digest | None) -> None:
        self.identifiers, self.digest = identifiers, digest
        self.rows, self.n, self.log_precision = 0, 0.0, 0.0
        self.least, self.greatest = np.inf, -np.inf

    def add(self, sample: Sample, X: Floats, y: Floats) -> None:
        self.rows, self.n = self.rows + len(y), self.n + sample.n
        self.least, self.greatest = min(self.least, y.min()), max(self.greatest, y.max())
        if sample.weights is not None and not sample.frequency:
            self.log_precision += float(np.log(sample.weights).sum())
        if self.digest is not None:
            self.digest.add(X, y, sample.weights)


class _BatchLearner(Learner):
    """Learns from what the passes counted. Its sample shows only the names and the widths of transforms."""

    def __init__(
        self,
        sample: Sample,
        categorical: Collection[int],
        options: Options,
        censuses: dict[int, Census],
        medians: dict[int, TwoPassMedian],
    ) -> None:
        super().__init__(sample, categorical, options)
        self._categorical = set(categorical)  # whatever this one batch looks like
        self._censuses, self._two_pass = censuses, medians

    def _census(self, position: int) -> Census:
        return self._censuses[position]

    def _columns_with_gaps(self) -> list[int]:
        return [j for j, median in self._two_pass.items() if median.has_gaps]

    def _medians(self, positions: Sequence[int]) -> Floats:
        return np.array([self._two_pass[j].value for j in positions])

    def _fill(self, position: int) -> tuple[float, bool]:
        return self._two_pass[position].value, self._two_pass[position].has_gaps


def _count_levels(censuses: dict[int, Census], sample: Sample, positions: Collection[int]) -> None:
    for j in positions:
        census = Census.of(sample, j)
        censuses[j] = censuses[j].joined(census) if j in censuses else census
