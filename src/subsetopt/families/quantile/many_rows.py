"""Cheap stand-ins for a quantile regression on many rows, built around one good fit: the anchor."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.loss import CheckLoss
from subsetopt.families.quantile.descent import Descent, descend
from subsetopt.kernels.compiler.simd import padded_zeros
from subsetopt.kernels.linalg.geometry import Geometry
from subsetopt.kernels.linalg.orthogonal import inverse_factor

_REACH = 3.0  # a row stays whole if its residual is within this many typical shifts of zero
_SAMPLE = 20_000  # residuals that show their density well enough


class Merged(NamedTuple):
    """Fewer rows, of which the last two are sums. The loss of a sum never exceeds the sum of the losses, so every
    bound on these rows holds for the data."""

    ones: Floats
    columns: Floats  # the target last
    n: int


class Anchor(NamedTuple):
    """A fit, in the kernels' units. Moving its fitted values by a vector v adds about |v|^2 / flatness to the loss."""

    residuals: Floats
    loss: float
    flatness: float


@dataclass
class ManyRows:
    """The standardised data with all its rows, and reduced. Once it is guided, any thread may use it."""

    rows: Geometry
    reduced: Geometry
    loss: CheckLoss
    n: int
    offset: float = 0.0

    def guide(self, coefficients: Floats, offset: float) -> Anchor:
        """Note the fit on all columns. Its fitted values become the reduced target, so that `approach` starts from
        their least-squares fit, which outliers do not sway."""
        columns = self.reduced.columns.copy()
        columns[-1] = coefficients @ columns[:-1]
        self.reduced, self.offset = replace(self.reduced, columns=columns), offset
        return self.anchor(self.residuals(np.arange(len(coefficients)), coefficients, offset))

    def anchor(self, residuals: Floats) -> Anchor:
        sample, (below, above) = slice(0, self.n, 1 + self.n // _SAMPLE), self.loss.slopes
        sizes = np.abs(residuals[sample]) / self._mobility[sample]
        near = float(np.partition(sizes, len(sizes) // 5)[len(sizes) // 5]) or 0.25 * float(sizes.mean())
        density = 0.1 / max(near, 1e-100)
        return Anchor(residuals[: self.n], self.loss.total(residuals), 2 / ((above - below) * density))

    def approach(self, columns: Ints) -> tuple[Anchor, Ints]:
        """Return a nearly optimal fit on these columns, and the positions of a basis among them."""
        descent = Descent.allocate(self.reduced, self.rows, self.loss.slopes, len(columns))
        rank = descend(descent, columns, self.offset)
        return self.anchor(descent.residuals), np.sort(descent.qr.order[:rank])

    def residuals(self, columns: Ints, coefficients: Floats, offset: float) -> Floats:
        residuals = self.rows.columns[-1] - offset * self.rows.ones
        for column, coefficient in zip(columns, coefficients, strict=True):
            residuals -= coefficient * self.rows.columns[column]
        return residuals

    def merge(self, anchor: Anchor, excess: float, columns: Ints | None = None) -> Merged | None:
        """Sum the rows far above the anchor, and those far below, in these columns or all. Return None if too few are.

        The result is exact for fits that move no merged row across zero, as those within `excess` of the anchor's loss
        hardly do.
        """
        reach = _REACH * math.sqrt(excess * anchor.flatness / self.n) * self._mobility
        sides = np.array([anchor.residuals > reach, anchor.residuals < -reach])
        whole = np.flatnonzero(~sides.any(axis=0))
        if len(whole) > 0.7 * self.n:
            return None
        vectors = list(self.rows.columns) if columns is None else [self.rows.columns[j] for j in (*columns, -1)]
        merged, indicators = padded_zeros(len(vectors) + 1, len(whole) + 2), sides.astype(np.float64)
        for out, vector in zip(merged, [self.rows.ones, *vectors], strict=True):
            out[: len(whole)] = vector[whole]
            out[len(whole) : len(whole) + 2] = np.einsum("ij,j->i", indicators, vector[: self.n])
        return Merged(merged[0], merged[1:], len(whole) + 2)

    def surrogate(self, anchor: Anchor) -> Floats:
        """Return the reduced columns with a target whose squared losses are nearly in proportion to these losses."""
        columns = self.reduced.columns.copy()
        columns[-1, len(columns) - 1] = math.sqrt(anchor.loss * anchor.flatness)  # no column has a part along this axis
        columns[-1] /= np.linalg.norm(columns[-1])
        return columns

    @cached_property
    def _mobility(self) -> Floats:
        """How far each row's fitted value moves when the fit does, relative to the others: its root leverage."""
        basis = inverse_factor(self.reduced.columns, self.reduced.tolerances) @ self.rows.columns[:-1, : self.n]
        leverages = np.einsum("ij,ij->j", basis, basis) + 1 / self.n
        return np.sqrt(leverages / leverages.mean())
