"""Rows that are totals, means or standard deviations of other rows, found by their numbers.

A cell that equals a statistic, to its own rounding, is evidence: minus the logarithm of the chance that ordinary
data would come so close. A row is a summary if its cells' evidence outweighs the number of places that were tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from subsetopt.arrays import Flags, Floats, Ints
from subsetopt.errors import InputError, warn
from subsetopt.wording import listing

COLUMNS = 8  # are enough to tell
_PROOF = 10.0  # the evidence that leaves rows out
_HINT = 3.0  # the evidence that each of a series of subtotals needs
_MISMATCH = 4.0  # what a cell that fits no statistic costs; a total may hold a ratio or a year
_BLOCK = 8  # the most summary rows that stand together
_EDGE = 60  # a large table is searched whole only if its outliers, or so many rows at either end, hold a summary
_SMALL = 40_000  # cells


@dataclass
class Summaries:
    """Finds the summary rows of one file, a batch at a time. Of earlier batches it keeps only a few sums."""

    _moments: list[Floats] = field(default_factory=list)
    _lines: list[Ints] = field(default_factory=list)

    def data_rows(self, values: Floats, lines: Ints, width: int, is_end: bool) -> Flags:
        """Flag the rows that are no summaries. `values` has a row for each of some numeric columns, of `width`."""
        found, is_start = lines[:0], not self._lines
        with np.errstate(all="ignore"):
            is_small = is_start and is_end and len(lines) * width < _SMALL
            starts = np.arange(len(lines)) if is_small else _run_starts(values, is_start, is_end)
            self._moments.append(_moments(values, starts))
            self._lines.append(lines[starts])
            if is_end and len(values):
                found = np.concatenate(self._lines)[_Search(np.concatenate(self._moments, axis=2)).summaries()]
            if len(found) and is_start and not is_small:
                found = lines[_Search(_moments(values, np.arange(len(lines)))).summaries()]
        if len(found):
            shown = f"Line {found[0]} holds" if len(found) == 1 else f"Lines {listing(found.tolist())} hold"
            if found[0] < lines[0]:
                raise InputError(f"{shown} totals or other statistics of other rows. Delete such rows.")
            warn(f"{shown} totals or other statistics of other rows rather than data. Such rows are left out.")
        return ~np.isin(lines, found) if len(found) else np.ones(len(lines), bool)


def _run_starts(values: Floats, is_start: bool, is_end: bool) -> Ints:
    """Cut the rows into runs, so that those at the ends, the farthest from the mean and the nearest stand alone."""
    n = values.shape[1]
    distance = np.zeros(n)
    for column in values[:4]:
        away = np.abs(column - _sum(column) / n)
        np.fmax(distance, away * (n / _sum(away)), out=distance)
    far = np.flatnonzero(distance > 15)
    alone = np.r_[: _EDGE * is_start, n - _EDGE * is_end : n, far[:5], far[-5:], distance.argmin()]
    return np.unique(np.r_[0, alone, alone + 1].clip(0, n - 1))


def _sum(column: Floats) -> float:
    return total if np.isfinite(total := column.sum()) else np.nansum(column)


def _moments(values: Floats, starts: Ints) -> Floats:
    """Return the count, the sum and the sum of squares, by column and run of rows."""
    counts = np.broadcast_to(np.diff(starts, append=values.shape[1]), (len(values), len(starts)))
    if not (known := np.isfinite(values)).all():
        counts, values = np.add.reduceat(known, starts, axis=1, dtype=int), np.where(known, values, 0)
    return np.array([counts, np.add.reduceat(values, starts, axis=1), np.add.reduceat(values**2, starts, axis=1)])


class _Search:
    """The rows of a table, some of them merged into runs, as columns of `moments`."""

    def __init__(self, moments: Floats) -> None:
        self._moments = moments
        self._values = values = np.where(
            (moments[0] == 1) & (moments[0].max(axis=0, initial=0) == 1), moments[1], np.nan
        )
        self._steps = np.abs(values) * 1e-9  # the last digit of each cell
        for step in 10.0 ** np.arange(-6, 1):
            self._steps[np.abs(np.round(values / step) * step - values) <= 1e-13 * np.abs(values)] = step
        self._finest = np.fmin.reduce(np.where(values == 0, 1, self._steps), axis=1, keepdims=True)
        # Counters, dummies and the levels of a designed experiment meet their means by design.
        spacings = [np.diff(np.unique(column[~np.isnan(column)])) for column in values]
        self._is_regular = np.array([[len(each) < 2 or np.ptp(each) < 1e-6 * each[0]] for each in spacings])

    def summaries(self) -> Ints:
        """Return the positions of the summary rows. Each that is found is set aside, which may uncover others."""
        rows = everything = np.flatnonzero(self._moments[0].any(axis=0))
        while len(rows) > 3 and (found := self._subtotals(rows) or self._subtotals(rows[::-1]) or self._overall(rows)):
            rows = np.setdiff1d(rows, found)
        return np.setdiff1d(everything, rows)

    def _subtotals(self, rows: Ints) -> list[int]:
        """Find rows that each summarise those since the last one. A run may start after a stray row or two."""
        sums, found, total, start, span = self._sums(rows), [], 0.0, 0, 256
        while start < len(rows):
            ends = np.repeat(np.arange(start, min(start + span, len(rows))), 3)
            starts = np.minimum(start + np.arange(len(ends)) % 3, ends)
            evidence = self._evidence(rows[ends], sums[..., ends] - sums[..., starts])
            evidence -= np.log1p(ends - start) + 2 * (starts - start)
            if not (evidence > _HINT).any():
                start, span = (start, 4 * span) if start + span < len(rows) else (len(rows), span)
                continue
            best = np.where(ends == ends[(evidence > _HINT).argmax()], evidence, 0).argmax()
            if starts[best] == start + 2 and np.array_equal(
                *self._values[:, rows[start : start + 2]].T, equal_nan=True
            ):
                found.append(rows[start + 1])  # the subtotal of a single row
            end, total = ends[best], total + evidence[best]
            block = list(self._companions(rows[end + 1 : end + _BLOCK], rows[starts[best] : end], adjoining=True))
            found += [rows[end], *block]
            start, span = end + 1 + len(block), 256
            if (
                start < len(rows)
                and self._evidence(
                    rows[[start]], self._moments[..., np.setdiff1d(rows[:start], found)].sum(axis=2, keepdims=True)
                )[0]
                > _PROOF
            ):
                found, start = [*found, rows[start]], start + 1
        return found if total > _PROOF else []

    def _overall(self, rows: Ints) -> list[int]:
        """Find a block of rows that summarise all others. It may stand anywhere, or partly at each end."""
        n, sums = len(rows), self._sums(rows)
        top, bottom, place = np.mgrid[:3, :_BLOCK, : _BLOCK + 2].reshape(3, -1)
        first = np.r_[n - bottom, n - top, np.repeat(np.arange(n), 2)]
        size = np.r_[top + bottom, top + bottom, np.tile([1, 2], n)]
        tried = np.r_[place, place, np.zeros(2 * n, int)]
        valid = (tried < size) & (size < n - 2)
        first, size, tried = first[valid], size[valid], (first + tried)[valid] % n
        inside = sums[..., np.minimum(first + size, n)] - sums[..., first] + sums[..., np.maximum(first + size - n, 0)]
        evidence = self._evidence(rows[tried], sums[..., n:] - inside)
        evidence -= np.log(size) + np.log(n) * ((first > 0) & (first + size < n))
        if evidence[best := evidence.argmax()] < _PROOF:
            return []
        around = np.roll(rows, -first[best])
        others = around[size[best] :]
        beside = np.r_[around[: size[best]]]
        return [rows[tried[best]], *self._companions(beside, others, adjoining=False)]

    def _sums(self, rows: Ints) -> Floats:
        return np.cumsum(np.insert(self._moments[..., rows], 0, 0, axis=2), axis=2)

    def _evidence(self, rows: Ints, moments: Floats) -> Floats:
        """Weigh each row as the total, the mean or the standard deviation of the rows that have these moments."""
        (count, total, squares), values, steps = moments, self._values[:, rows], self._steps[:, rows]
        mean = total / count
        deviation = np.sqrt(np.abs(squares - total * mean) / (count - 1))
        rounding = 0.501 * steps

        def weigh(statistic: Floats, tolerance: Floats, scale: Floats) -> Floats:
            error = np.abs(values - statistic)
            return np.where(error <= tolerance, np.log(np.fmax(scale / np.maximum(steps, 2 * error), 1)), -_MISMATCH)

        # A total may come from the figures before they were rounded. One of a single large cell proves nothing.
        slack = np.maximum(self._finest, steps * (steps < 1)) * np.sqrt(count)
        as_total = weigh(total, rounding + slack, np.abs(np.abs(total) - np.sqrt(squares)))
        spread = np.where(self._is_regular, 0, deviation)
        as_mean = weigh(mean, rounding, spread)
        as_deviation = [weigh(each, rounding, spread) for each in (deviation, deviation * np.sqrt(1 - 1 / count))]
        judged = ~np.isnan(values) & (count > 1) & ~self._is_regular
        return np.max(
            [np.sum(each, axis=0, where=judged) for each in (np.maximum(as_total, as_mean), *as_deviation)], axis=0
        )

    def _companions(self, rows: Ints, summarised: Ints, adjoining: bool) -> Iterator[int]:
        """Yield the rows beside a summary that hold any usual statistic of the same rows."""
        count, total, squares = self._moments[..., summarised].sum(axis=2)
        variance = (squares - total**2 / count) / np.array([count, count - 1])
        ordered = [column[~np.isnan(column)] for column in self._values[:, summarised]]
        quantiles = np.transpose([np.quantile(each if len(each) else np.nan, np.linspace(0, 1, 5)) for each in ordered])
        statistics = np.vstack(
            [count, total, total / count, variance, variance**0.5, (variance / count) ** 0.5, quantiles]
        )
        for row in rows:
            fits = np.abs(statistics - self._values[:, row]) <= 0.501 * self._steps[:, row]
            filled = ~np.isnan(self._values[:, row]) & (count > 0)
            if (fits | ~filled).all(axis=1).any() and filled.any():
                yield row
            elif adjoining:
                return
