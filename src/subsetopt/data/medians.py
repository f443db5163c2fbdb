"""Medians, of rows in memory or of rows that come in batches."""

import numpy as np

from subsetopt.arrays import Floats

_POINTS = 256


def median(columns: Floats, repeats: Floats | None) -> Floats:
    """Return each column's median, as if each row were repeated."""
    if repeats is None or not columns.size:
        return np.median(columns, axis=0)
    low, high = (_quantile(sign * columns, 0.5, repeats) for sign in (1, -1))
    return (low - high) / 2


class TwoPassMedian:
    """The exact median of one column, from about one value in a hundred.

    The first pass keeps some quantiles of each batch, which place any value's rank within 0.5 / _POINTS, and so
    bracket the median. Clipping to that bracket does not move the median, so the second pass keeps only the inside.
    """

    def __init__(self) -> None:
        self.has_gaps = False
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
        self.has_gaps |= not known.all()
        return values[known], np.ones(known.sum()) if repeats is None else repeats[known]


def _quantile(values: Floats, shares: Floats | float, repeats: Floats) -> Floats:
    return np.quantile(values, shares, 0, weights=repeats, method="inverted_cdf")
