"""Finds the columns whose inner product with a residual is large, if it can without reading all the data.

The residual is a = y - X b. For the heavy part of b, rows of the Gram matrix are remembered, which give those products
at once. The light part e = X b_light moves no product by more than |e|, so only columns within |e| of the cut are read.
"""

import threading
from typing import Any, NamedTuple

import numpy as np

from subsetopt.core.arrays import Floats, Ints
from subsetopt.families.ridge.columns import UnitColumns

_CHEAP_CELLS = 2_000_000  # a pass over fewer takes under a millisecond
_LEAST_REMEMBERED = 1 << 22  # numbers; otherwise a tenth of the data
_ROWS_IN_A_PASS = 39  # which cost as much as eight plain passes
_AMPLE_ROWS = 200  # with room for fewer, only heavy columns are remembered
_PLAIN_PASSES = 8  # come before each that remembers, so that remembering at most doubles the cost
_CHUNK = 1 << 14  # columns


class Screened(NamedTuple):
    """Some columns with their absolute products, a limit on that of every other column, and the work that it took."""

    columns: Ints
    lengths: Floats
    rest: float
    work: int


def strongest(lengths: Floats, count: int) -> Ints:
    """Return the positions of the `count` largest, in that order."""
    some = np.argpartition(-lengths, count)[:count] if count < len(lengths) else np.arange(len(lengths))
    return some[np.argsort(-lengths[some], kind="stable")]


class Screen:
    """Threads share it. Every product is within `columns.error` times 1 + sum |b|, which the engine allows for."""

    def __init__(self, columns: UnitColumns, cheap_cells: int = _CHEAP_CELLS) -> None:
        self.columns, m = columns, len(columns.scales)
        is_tall = columns.cells > max(cheap_cells, 100 * m * bool(cheap_cells))  # else rows save little over a pass
        self._most_rows = max(columns.cells // 10, _LEAST_REMEMBERED) // m if is_tall else 0
        self._rows: dict[int, Floats] = {}
        self._remembering, self._passes = threading.Lock(), 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Screen, (self.columns,)

    def above(self, support: Ints, coef: Floats, cut: float) -> Screened:
        """Return all the columns whose product with the residual of these coefficients is above the cut."""
        columns, m = self.columns, len(self.columns.scales)
        residual = columns.target - columns.combination(support, coef)
        is_known = np.array([column in self._rows for column in support.tolist()], bool)
        if self._most_rows:
            light = columns.length(columns.combination(support[~is_known], coef[~is_known]))
            if light < cut:
                near = self._near(support[is_known], coef[is_known], cut - light)
                if len(near) <= m // 10:
                    parts = np.array_split(near, 1 + len(near) * len(residual) // (1 << 18))
                    lengths = columns.allowed_part(
                        np.concatenate([columns.products(residual, part) for part in parts]), near
                    )
                    work = m * (2 + int(is_known.sum())) + len(near) * len(residual)
                    return Screened(near[lengths > cut], lengths[lengths > cut], cut, work)
        lengths = columns.allowed_part(self._pass(residual, support[~is_known], np.abs(coef[~is_known]), cut))
        found = np.flatnonzero(lengths > cut)
        rest = float(lengths.max(where=lengths <= cut, initial=0.0))
        return Screened(found, lengths[found], rest, columns.cells // 2 + 4 * m)

    def _near(self, support: Ints, coef: Floats, cut: float) -> Ints:
        """Return the columns whose product with the residual of remembered columns is above the cut."""
        rows, found = [self._rows[column] for column in support.tolist()], []
        for begin in range(0, len(self.columns.scales), _CHUNK):
            products = self.columns.covariances[begin : begin + _CHUNK].copy()
            for row, weight in zip(rows, coef.tolist(), strict=True):
                products -= weight * row[begin : begin + _CHUNK]
            found.append(begin + np.flatnonzero(np.abs(products) > cut))
        return np.concatenate(found)

    def _pass(self, residual: Floats, unknown: Ints, weights: Floats, cut: float) -> Floats:
        """Read all the data, and on the way remember the rows of the heaviest columns."""
        with self._remembering:
            self._passes += 1
            room = min(self._most_rows - len(self._rows), _ROWS_IN_A_PASS if self._passes > _PLAIN_PASSES else 0)
            least = cut / 2 if self._most_rows < _AMPLE_ROWS else 0.0
            count = int(np.count_nonzero(weights > least))
            room = min(room, count) if weights.sum() > cut else 0
            heavy = [column for column in unknown[strongest(weights, room)].tolist() if column not in self._rows]
            if heavy:
                self._passes = 0
                products = self.columns.products(np.vstack([self.columns.vectors(np.array(heavy)), residual]))
                self._rows.update(zip(heavy, products, strict=False))
                return products[-1]
        return self.columns.products(residual)
