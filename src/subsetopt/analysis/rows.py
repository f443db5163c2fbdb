"""The rows of a call, in a form from which any part can be searched on its own."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.errors import InputError
from subsetopt.core.loss import Loss
from subsetopt.core.options import Options
from subsetopt.core.problem import Problem
from subsetopt.data import Design, prepare
from subsetopt.data.factors import Category
from subsetopt.data.names import several
from subsetopt.data.sample import is_name
from subsetopt.data.sources import opened
from subsetopt.data.table import as_table


class Draw(NamedTuple):
    """Positions among the usable rows, and the weights that replace theirs, if any."""

    rows: Ints
    weights: Floats | None = None


@dataclass(frozen=True, eq=False)
class Rows:
    """Usable rows as the user gave them. Each part learns its own levels, medians and transforms.

    Attributes:
        y: The name of the target in `X`, or its values, or None if the formula names it.
        target: The values to predict, after any transform in the formula.
        options: What to pass to `prepare` with `X`.
        positions: Where each row was in the user's table, which had `n_given` rows.
        loss: That of all the rows, which knows the classes that a part may lack.
    """

    X: Any
    y: Any
    target: Floats
    weights: Floats | None
    options: Options
    positions: Ints
    n_given: int
    loss: Loss
    offset: Floats | None = None
    event: Floats | None = None

    @classmethod
    def prepare(cls, X: Any, y: Any, options: Options) -> tuple[Design, "Rows"]:
        """Return the design of all the rows, and the rows that it kept. It settles which columns are candidates."""
        X = opened(X, y, options)
        design = prepare(X, y, options)
        table, problem, encoding = as_table(X), design.problem, design.encoding
        cells = table.values if table.frame is None else table.frame
        positions = np.arange(len(table)) if design.kept is None else design.kept
        if design.kept is not None:
            cells = cells.take(positions, axis=0)
        factors = [factor for product in encoding.products.values() for factor in product]
        levels = [f.column for f in factors if isinstance(f, Category) and table.position(f.column) in table.kinds]
        left_out = [encoding.names[f] for f in sorted(set(range(len(encoding.names))).difference(encoding.order))]
        if is_name(options.weights):  # parts get the values, and a formula's dot must not take up their column
            left_out += {table.names[table.position(options.weights)]}.difference(encoding.inputs(encoding.order))
        pinned = {field.name: getattr(options, field.name) for field in fields(Options)}
        pinned |= {"weights": None, "checkpoint": None, "client": None, "progress": False}
        pinned |= {"categorical": (*several(options.categorical), *levels), "exclude": tuple(left_out)}
        pinned |= {"loss": problem.loss.name} | {
            role: None for role in ("offset", "event") if not is_name(pinned[role])
        }
        y = y if y is None or is_name(y) else problem.y
        by_loss = problem.loss, problem.offset, problem.event
        return design, cls(cells, y, problem.y, problem.weights, Options(**pinned), positions, len(table), *by_loss)

    def __len__(self) -> int:
        return len(self.target)

    def part(self, draw: Draw) -> "Rows":
        rows, weights = draw
        if weights is None and self.weights is not None:
            weights = self.weights[rows]
        X, target = self.X.take(rows, axis=0), self.target[rows]
        y = target if isinstance(self.y, np.ndarray) else self.y
        side = {role: values[rows] for role in ("offset", "event") if (values := getattr(self, role)) is not None}
        return replace(self, X=X, y=y, target=target, weights=weights, positions=self.positions[rows], **side)

    def design(self) -> Design:
        """Learn an encoding from these rows alone. The target keeps the scale that it has on all rows."""
        design = prepare(self.X, self.y, replace(self.options, weights=self.weights))
        return replace(design, problem=self.problem(design.problem.X, like=design.problem))

    def problem(self, X: Floats, like: Problem) -> Problem:
        """Return a problem with these encoded columns, and the target and side columns of these rows."""
        side = {"weights": self.weights, "offset": self.offset, "event": self.event}
        return replace(like, X=X, y=self.target, loss=self.loss, **side)  # type: ignore[arg-type]

    def halves(self, rng: np.random.Generator, fraction: float = 0.5) -> tuple[Draw, Draw]:
        """Split the observations at random, with this fraction in the first part."""
        counts = self._counts()
        first = rng.multivariate_hypergeometric(counts, round(fraction * int(counts.sum())))
        return self._draw(first), self._draw(counts - first)

    def bootstrap(self, rng: np.random.Generator) -> Draw:
        """Draw as many observations as there are, with replacement."""
        counts = self._counts()
        return self._draw(rng.multinomial(counts.sum(), counts / counts.sum()))

    @property
    def repeats(self) -> Floats | None:
        """How many observations each row stands for, if not one."""
        return self.weights if self.options.weight_kind == "frequency" else None

    def _counts(self) -> Ints:
        if self.repeats is None:
            return np.ones(len(self), np.int64)
        if (self.repeats % 1).any() or self.repeats.sum() >= 1e9:
            raise InputError(
                "To be sampled, frequency weights must be whole numbers that sum to under a billion. "
                'Round them, or use weight_kind="precision".'
            )
        return self.repeats.astype(np.int64)

    def _draw(self, counts: Ints) -> Draw:
        if self.repeats is None:
            return Draw(np.repeat(np.arange(len(self)), counts))
        return Draw(np.flatnonzero(counts), counts[counts > 0].astype(np.float64))
