"""Read the target as its loss needs it. Where the options leave the loss open, the target's type settles it."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.cells import GAPS
from subsetopt.core.errors import InputError
from subsetopt.core.loss import Loss
from subsetopt.core.options import Options
from subsetopt.core.registry import CLASS_LOSSES, check_supported, loss_named
from subsetopt.core.wording import listing
from subsetopt.data import labels
from subsetopt.data.candidates import Candidates, Part
from subsetopt.data.expression import Expression
from subsetopt.data.factors import Number
from subsetopt.data.limits import MAX_CLASSES
from subsetopt.data.notes import Notes
from subsetopt.data.sample import Sample, check_varies, is_name
from subsetopt.data.table import Table

Sources = Mapping[str, Number | Expression | None]
"""How to read "y", and any "weights", "event" and "offset", from a table. None is for one that came as values."""

_NO_ANSWER = {*GAPS, "?", "-", ".", "missing", "Missing", "MISSING"}
BINARY = (
    'The target is all 0 or 1, and is fitted by least squares. For probabilities, set loss="logistic". '
    'loss="squared" keeps least squares without this warning.'
)


class Target:
    """Settles, from the first rows, what kind of target this is.

    Attributes:
        loss_name: For classes that the target's type implies it is "logistic", until `fields` has counted them.
    """

    def __init__(self, first: Sample, y: Any, candidates: Candidates, options: Options) -> None:
        self._options, self._given = options, y
        self._parts = {"y": candidates.target, **candidates.side}
        for role in candidates.side.keys() & first.side.keys():
            raise InputError(f"The {role} is given twice, in formula= and in {role}=. Remove one of them.")
        asked = options.asked_loss or ("cox" if "event" in candidates.side else None)
        self._is_open, self._is_binary, self._respelled = asked is None, True, list[str]()
        self._doubtful: list[Hashable] = []
        self._classes: list[Hashable] | None = None
        may_be_classes = asked in (None, *CLASS_LOSSES) and self._code("y") is None
        self._are_truths = may_be_classes and self._holds_truths(first)
        is_declared = may_be_classes and (asked is not None or self._is_declared(first.table))
        kind = first.response.kinds.get(0) if may_be_classes else None
        self._are_labels = kind is not None and (
            is_declared or kind == "category" or (kind == "text" and labels.text_holds_labels(first.response))
        )
        self.loss_name = asked or ("logistic" if is_declared or self._are_truths or self._are_labels else "squared")
        self._sources: dict[str, Number | Expression | None] = {}

    @property
    def sources(self) -> Sources:
        return self._sources

    def coded(self, samples: Iterable[Sample]) -> Iterator[Sample]:
        """Turn labels and answers into numbers, and add the side columns that the formula names."""
        for sample in samples:
            response, side = sample.response, dict(sample.side)
            side |= {role: sample.table.taking(p.positions) for role, p in self._parts.items() if p and role != "y"}
            if "event" in side:
                side["event"] = labels.answers_as_numbers(side["event"])
            if self._are_labels:
                self._classes, codes, self._respelled = labels.read_labels(response)
                response = labels.as_codes(response, codes)
            yield replace(sample, response=response, side=side)

    def values(self, sample: Sample) -> Floats:
        """Return the target in these rows as numbers, after any transform."""
        y = self._read("y", sample.response)
        self._is_binary = self._is_binary and is_binary(y)
        if sample.weights is not None:
            self._read("weights", sample.side["weights"])
        return y

    def fields(self, y: Floats, sample: Sample, name: Hashable) -> dict[str, Any]:
        """Return a `Problem`'s target, loss, event and offset, given the `values` of all the rows."""
        side = {role: self._read(role, sample.side[role]) for role in ("event", "offset") if role in sample.side}
        loss_name, classes, called = self.loss_name, None, "The target" if name is None else f"The target {name!r}"
        if loss_name in CLASS_LOSSES and not self._holds_shares(y, sample):
            y, classes = self._positions(y, sample, called)
            loss_name = "multinomial" if self._is_open and len(classes) > 2 else loss_name
        check_varies(y, name)
        loss = loss_of(loss_name, self._options, classes=classes, **side)
        for row in np.flatnonzero(y < 0)[:1] if loss_name == "poisson" else ():
            raise InputError(
                f"{called} is {y[row]:g} in {sample.table.row_name(row)}, but a count cannot be negative. "
                "Correct that row, or choose another loss."
            )
        if "event" in side:
            labels.check_events(side["event"], sample.side["event"])
        return {"y": y, "loss": loss, **side}

    def report(self, notes: Notes) -> None:
        if self._respelled:
            notes.caution(f"Classes that differ only in case or spacing count as one: {listing(self._respelled, str)}.")
        if self._doubtful:
            notes.caution(
                "Fitted as a class of the target, though it may be a slip or a missing value: "
                f"{listing(self._doubtful)}. If so, correct or empty those cells."
            )
        if self._is_open and self._is_binary and self.loss_name == "squared":
            notes.caution(BINARY)

    def _code(self, role: str) -> str | None:
        return part.code if (part := self._parts.get(role)) else None

    def _read(self, role: str, columns: Table) -> Floats:
        code, factor = self._code(role), Number(columns.names[0])
        source = factor if code is None else Expression.learn(code, tuple(map(Number, columns.names)), columns)
        if isinstance(source, Expression) and source.width != 1:
            raise InputError(
                f"The {'target' if role == 'y' else role} must be one column, but {code!r} has {source.width}."
            )
        is_in_table = self._parts.get(role) or (role != "y" and is_name(getattr(self._options, role)))
        self._sources[role] = source if is_in_table else None
        return np.ascontiguousarray(source.encode(columns)[:, 0])

    def _holds_truths(self, first: Sample) -> bool:
        part, frame, values = self._parts["y"], first.table.frame, first.response.values[:, 0]
        if first.response.kinds or not is_binary(np.nan_to_num(values[:100])):
            return False
        if part is None:
            return labels.holds_truths(self._given)
        if frame is None or (column := frame.iloc[:, part.positions[0]]).dtype.kind in "fiu":
            return False
        return labels.holds_truths(column.dropna())

    def _is_declared(self, table: Table) -> bool:
        part: Part | None = self._parts["y"]
        if part is None:
            return False
        return part.declared or part.positions[0] in table.lookup.positions(self._options.categorical, "categorical=")

    def _holds_shares(self, y: Floats, sample: Sample) -> bool:
        could_be = self.loss_name == "logistic" and not self._is_open and not self._are_labels
        return could_be and sample.weights is not None and y.min() >= 0 and y.max() <= 1 and not is_binary(y)

    def _positions(self, y: Floats, sample: Sample, called: str) -> tuple[Floats, list[Hashable]]:
        """Return each row's position among the classes that these rows have, and those classes."""
        found, firsts, positions, counts = np.unique(y, return_index=True, return_inverse=True, return_counts=True)
        if len(found) > MAX_CLASSES and (self._is_open or self.loss_name == "multinomial"):
            raise InputError(
                f"{called} has {len(found):,} classes, and the limit is {MAX_CLASSES}. Merge the rare ones. "
                "If it holds amounts, convert it to numbers and choose a loss for those."
            )
        classes = [self._label(value) for value in found.tolist()]
        if len(found) == 1:
            raise InputError(
                f"{called} is constant, with the one class {classes[0]!r}, so there is nothing to explain."
            )
        if len(found) > 2 and self.loss_name == "logistic" and not self._is_open:
            one, other, third = np.argsort(-counts, kind="stable")[:3]
            raise InputError(
                f"Logistic loss takes two classes. {called} has {classes[one]!r} and {classes[other]!r}, but also "
                f"{classes[third]!r} in {sample.table.row_name(firsts[third])}. Correct it, or set "
                'loss="multinomial". Shares between 0 and 1 need their numbers of trials in weights=.'
            )
        rows = counts if sample.repeats is None else np.bincount(positions, sample.repeats)
        self._doubtful = [label for label, n in zip(classes, rows, strict=True) if n <= 2 or label in _NO_ANSWER]
        return positions.astype(np.float64), classes

    def _label(self, value: float) -> Hashable:
        if self._classes is not None:
            return self._classes[int(value)]
        return bool(value) if self._are_truths else int(value) if value.is_integer() else value


def is_binary(y: Floats) -> bool:
    return y[0] in (0, 1) and bool(((y == 0) | (y == 1)).all())


def loss_of(name: str, options: Options, **read: Any) -> Loss:
    """Return the loss, unless it cannot work with the options or with what was `read` from the table."""
    values = vars(options) | read
    check_supported(name, values)
    return loss_named(name, values)
