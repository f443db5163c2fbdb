"""Medians, of rows in memory or of rows that come in batches."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.data.sample import Sample

_POINTS = 256


def median(columns: Floats, repeats: Floats | None) -> Floats:
    """Return each column's median, as if each row were repeated."""
    if repeats is None or not columns.size:
        return np.median(columns, axis=0)
    low, high = (_quantile(sign * columns, 0.5, repeats) for sign in (1, -1))
    return (low - high) / 2


class Medians:
    """The medians of the columns at `positions`. One batch gives them at once, and more take a second pass.

    Attributes:
        gaps: How many observations each column lacks.
    """

    def __init__(self, positions: Sequence[int]) -> None:
        self._positions, self.gaps = positions, np.zeros(len(positions))
        self._batches: list[tuple[Floats, Floats | None]] = []
        self._columns: list[TwoPassMedian] = []

    def add(self, sample: Sample) -> None:
        values = sample.table.numbers(self._positions)
        is_gap = np.isnan(values)
        self.gaps += is_gap.sum(axis=0) if sample.repeats is None else np.maximum(sample.repeats, 1) @ is_gap
        self._batches.append((values, sample.repeats))
        if len(self._batches) > 1:
            self._columns = self._columns or [TwoPassMedian() for _ in self._positions]
            self._feed(TwoPassMedian.sketch, *self._batches.pop(0))

    def finish(self, samples: Iterable[Sample]) -> Floats:
        """Return the medians, with zero for an empty column."""
        values, repeats = self._batches.pop()
        if self._columns:
            self._feed(TwoPassMedian.sketch, values, repeats)
            for sample in samples:
                self._feed(TwoPassMedian.narrow, sample.table.numbers(self._positions), sample.repeats)
            return np.array([column.value for column in self._columns])
        medians, has_gaps = np.zeros(len(self._positions)), self.gaps > 0
        medians[~has_gaps] = median(values[:, ~has_gaps], repeats)
        for j in np.flatnonzero(has_gaps):
            if (known := ~np.isnan(values[:, j])).any():
                medians[j] = median(values[known, j, None], None if repeats is None else repeats[known]).item()
        return medians

    def _feed(self, step: Callable[..., None], values: Floats, repeats: Floats | None) -> None:
        for column, cells in zip(self._columns, values.T, strict=True):
            step(column, cells, repeats)


class TwoPassMedian:
    """The exact median of one column, from about one value in a hundred.

    The first pass keeps some quantiles of each batch, which place any value's rank within 0.5 / _POINTS, and so
    bracket the median. Clipping to that bracket does not move the median, so the second pass keeps only the inside.
    """

    def __init__(self) -> None:
        self._points: list[tuple[Floats, Floats]] = []
        self._bracket: Floats | None = None

    def sketch(self, values: Floats, repeats: Floats | None) -> None:
        values, repeats = self._known(values, repeats)
        if len(values):
            points = _quantile(values, (np.arange(_POINTS) + 0.5) / _POINTS, repeats)
            self._points.append((points, np.broadcast_to(repeats.sum() / _POINTS, _POINTS)))

    def narrow(self, values: Floats, repeats: Floats | None) -> None:
        values, repeats = self._known(values, repeats)
        if not len(values):
            return
        if self._bracket is None:
            points, weights = self._pooled()
            self._bracket, self._points = _quantile(points, 0.5 + np.array([-1, 1]) / _POINTS, weights), []
        low, high = self._bracket
        inside = (low < values) & (values < high)
        distinct, codes = np.unique(values[inside], return_inverse=True)
        ends = [repeats[values <= low].sum(), repeats[(values >= high) & (values > low)].sum()]
        self._points.append((np.append(distinct, self._bracket), np.append(np.bincount(codes, repeats[inside]), ends)))

    @property
    def value(self) -> float:
        if not self._points:
            return 0.0
        values, repeats = self._pooled()
        return median(values[repeats > 0, None], repeats[repeats > 0]).item()

    def _pooled(self) -> tuple[Floats, Floats]:
        values, repeats = map(np.concatenate, zip(*self._points, strict=True))
        return values, repeats

    def _known(self, values: Floats, repeats: Floats | None) -> tuple[Floats, Floats]:
        known = ~np.isnan(values)
        return values[known], np.ones(known.sum()) if repeats is None else repeats[known]


def _quantile(values: Floats, shares: Floats | float, repeats: Floats) -> Floats:
    return np.quantile(values, shares, 0, weights=repeats, method="inverted_cdf")
