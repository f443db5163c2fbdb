"""The steps from a table's rows to their encoding. A table in memory is a single batch.

Rows of zero weight go first. Screening then settles what each column is, `missing` settles which rows stay, and the
encoding is learned from those. Batches that are not in memory are read again for each step that needs them.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.core.registry import LOSSES, has_ridge
from subsetopt.data.candidates import Candidates
from subsetopt.data.coefficient_limits import limits_of
from subsetopt.data.constraints import Constraints
from subsetopt.data.encoding import Encoding
from subsetopt.data.gaps import Gaps
from subsetopt.data.learning import Learner
from subsetopt.data.notes import Notes
from subsetopt.data.panel import INDEPENDENT, Panel
from subsetopt.data.ranges import Ranges
from subsetopt.data.sample import Sample, ZeroWeights, is_name, side_columns
from subsetopt.data.screening import Screening
from subsetopt.data.suspects import Identifiers, MissingCodes, report_missing_codes
from subsetopt.data.table import Table
from subsetopt.data.target import Sources, Target
from subsetopt.data.units import Units

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True, eq=False)
class Design:
    """A problem, and what it takes to speak of its answers in the user's terms.

    Attributes:
        target: The name of the target, if it has one.
        notes: What was done to the data, and what is doubtful in it.
        kept: Where the problem's rows are in a table in memory, unless they are all of its rows.
        sources: Where the target and its side columns are in a table.
        panel: The groups, periods and absorbed levels of the problem's rows.
    """

    problem: Problem
    encoding: Encoding
    target: Hashable = None
    notes: tuple[str, ...] = ()
    kept: Ints | None = None
    sources: Sources = field(default_factory=dict)
    panel: Panel = INDEPENDENT


@dataclass(frozen=True)
class Stream(Generic[Out]):
    """Batches that are made afresh for each pass."""

    start: Callable[[], Iterable[Out]]

    def __iter__(self) -> Iterator[Out]:
        return iter(self.start())


def _then(batches: Iterable[In], step: Callable[[Iterable[In]], Iterable[Out]]) -> Iterable[Out]:
    """Apply a step once to batches in memory, or in each pass to a stream."""
    return Stream(partial(step, batches)) if isinstance(batches, Stream) else list(step(batches))


class NeedsMemoryError(Exception):
    """The target turned out to be of a kind that cannot be read in batches. The message names it."""


class Preparation:
    """Learns `encoding` from the tables, which are a list of one or a `Stream`."""

    def __init__(self, tables: Iterable[Table], y: Any, options: Options, panel: Panel = INDEPENDENT) -> None:
        head = next(iter(tables), None)
        if head is None:
            raise InputError("The table has no rows.")
        self._side = side_columns(head, options) | panel.columns(head)
        self._options = options
        self.candidates = candidates = _candidates(head, y, self._side, options)
        self._constraints = constraints = Constraints(candidates, options)
        if candidates.terms is None:
            for role, j in self._side.items():
                constraints.barred |= dict.fromkeys(candidates.readers({j}), f"holds the {role}")
        gather = partial(Sample.gather, y=y, target=candidates.target, side=self._side, options=options)
        self._zero_weights = ZeroWeights()
        samples = _then(_then(tables, partial(map, gather)), partial(map, panel.attach))
        samples = _then(samples, self._zero_weights.remove)
        self.target = Target(next(iter(samples)), y, candidates, options)
        if isinstance(tables, Stream) and not LOSSES[self.target.loss_name].in_batches:
            raise NeedsMemoryError("A target of classes or survival times")
        samples = _then(samples, self.target.coded)

        order = panel.periods.name if panel.periods is not None and options.time is None else None
        self._screening = screening = Screening(samples, head, candidates, constraints.allowed(), options, order)
        constraints.barred |= screening.barred
        self._layout = layout = constraints.layout()
        self._gaps = Gaps(candidates.read_by(layout.order), options.missing)
        numbers = candidates.levels_and_numbers(layout.order, screening.categorical)[1]
        self._samples = _then(_then(samples, partial(_as_numbers, numbers)), self._gaps.apply)

        self._learner = Learner(self._samples, candidates, layout, screening.categorical, options)
        self.encoding = self._learner.encoding()
        self._limits = limits_of(self.encoding, options)
        self._identifiers = Identifiers(screening.undeclared)
        self._units, self._codes, self._target_codes = Units(numbers), MissingCodes(numbers), MissingCodes([0])
        self._ranges = Ranges(numbers, len(head.names))
        self._code = candidates.target.code if candidates.target else None

    def samples(self) -> Iterator[Sample]:
        """Yield the rows to be fitted. This is the last pass, and the notes depend on it."""
        for sample in self._samples:
            self._identifiers.add(sample.table)
            self._units.add(sample.table)
            self._codes.add(sample.table)
            self._ranges.add(sample.table)
            self._target_codes.add(sample.response)
            yield sample

    def encode(self, sample: Sample) -> tuple[Floats, Floats]:
        """Return the problem's columns and its target in these rows."""
        return self.encoding.encode(sample.table, self._layout.order), self.target.values(sample)

    @property
    def target_name(self) -> Hashable:
        names = self._learner.sample.response.names
        return self._code or (names[0] if self.candidates.target or names != ["y"] else None)

    @property
    def problem_fields(self) -> dict[str, Any]:
        """The fields of a `Problem` that depend on neither the rows nor the target."""
        return {
            "starts": self.encoding.starts,
            "frequency": self._learner.sample.frequency,
            "intercept": self.candidates.intercept,
            "rules": self._layout.rules,
            **ridge_fields(self.encoding, self._options),
            "limits": self._limits,
        }

    def design(self, problem: Problem, kept: Ints | None = None) -> Design:
        notes = Notes([*self._zero_weights.notes, *self._screening.notes])
        self._gaps.report(notes)
        self._identifiers.report(notes, self._zero_weights.given_rows)
        report_missing_codes(notes, self._target_codes, self._codes)
        self._constraints.report(notes)
        self._learner.report(notes)
        self.target.report(notes)
        ranges = self._ranges.found[:, self.candidates.positions]
        encoding = replace(self.encoding, units=self._units.found, ranges=ranges)
        return Design(problem, encoding, self.target_name, tuple(notes), kept, self.target.sources)


def _as_numbers(positions: Sequence[int], samples: Iterable[Sample]) -> Iterator[Sample]:
    return (replace(sample, table=sample.table.as_numbers(positions)) for sample in samples)


def _candidates(table: Table, y: Any, side: dict[str, int], options: Options) -> Candidates:
    target = table.lookup.position(y, "The target") if is_name(y) else None
    if options.formula is None:
        return Candidates.of_columns(table, target, options.intercept)
    from subsetopt.data.formula import read_formula  # formulaic is slow to import

    return read_formula(table, y, target, side.values(), options)


def ridge_fields(encoding: Encoding, options: Options) -> dict[str, Any]:
    """Return the fields of a `Problem` that describe its ridge. Cross-validation puts its own in place of a grid."""
    if not has_ridge(vars(options)):
        return {}
    is_grouped = len(encoding.cuts) <= len(encoding.order)
    features = np.append(0, encoding.widths[list(encoding.order)].cumsum()) if is_grouped else None
    return {"ridge": float(options.ridge), "feature_starts": features}
