"""Rows that are totals, means or standard deviations of other rows, found by their numbers.

A cell that equals a statistic, to its own rounding, is evidence: minus the logarithm of the chance that ordinary
data would come so close. A row is a summary if its cells' evidence outweighs the number of places that were tried.
"""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.core.errors import InputError, warn
from subsetopt.core.wording import listing
from subsetopt.files.column import SAMPLE

_COLUMNS = 6  # are enough to tell
_PROOF = 10.0  # the evidence that leaves rows out
_HINT = 3.0  # the evidence that each of a series of subtotals needs
_MOST = 14.0  # of one cell, since a column may meet its own mean by construction
_MISMATCH = 4.0  # what a cell that fits no statistic costs; a total may hold a ratio or a year
_BLOCK = 8  # the most summary rows that stand together
_EDGE = 40  # a large table is searched whole only if its outliers, or so many rows at either end, hold a summary
_SMALL = 40_000  # cells


@dataclass
class Summaries:
    """Finds the summary rows of one file, a batch at a time. Of earlier batches it keeps only a few sums."""

    _names: list[str] | None = None
    _moments: list[Floats] = field(default_factory=list)
    _lines: list[Ints] = field(default_factory=list)

    def data_rows(self, columns: Mapping[str, pa.ChunkedArray], lines: Ints, is_end: bool) -> Flags:
        """Flag the rows that are no summaries."""
        values, found, is_start = self._values(columns, len(lines)), lines[:0], not self._lines
        if not values.size:
            return np.ones(len(lines), bool)
        with np.errstate(all="ignore"):
            is_small = is_start and is_end and len(lines) * len(columns) < _SMALL
            if not is_small:
                starts = _run_starts(values, is_start, is_end)
                self._moments.append(_moments(values, starts))
                self._lines.append(lines[starts])
            if is_end and not is_small:
                found = np.concatenate(self._lines)[_Search(np.concatenate(self._moments, axis=2)).summaries()]
            if is_small or (is_start and len(found)):
                search = _Search(_moments(values, np.arange(len(lines))), _prior(columns.values(), lines))
                found = lines[search.summaries()]
        if not len(found):
            return np.ones(len(lines), bool)
        shown = f"Line {found[0]} holds" if len(found) == 1 else f"Lines {listing(found.tolist())} hold"
        if found[0] < lines[0]:
            raise InputError(f"{shown} totals or other statistics of other rows. Delete them, or set keep_totals=True.")
        warn(
            f"{shown} totals or other statistics of other rows rather than data. Such rows are left out, "
            "unless you set keep_totals=True."
        )
        return ~np.isin(lines, found)

    def _values(self, columns: Mapping[str, pa.ChunkedArray], n: int) -> Floats:
        """Return the numeric columns that vary most in the first batch, each as a row."""
        if self._names is None:
            numeric = (name for name, cells in columns.items() if _is_numeric(cells) and cells.null_count < n)
            variety = {name: len(columns[name][:SAMPLE].unique()) for name in itertools.islice(numeric, 20)}
            self._names = sorted(variety, key=lambda name: -variety[name])[:_COLUMNS]
        chosen = [
            columns[name].to_numpy() if _is_numeric(columns[name]) else np.full(n, np.nan) for name in self._names
        ]
        return np.array(chosen, float)


def _is_numeric(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)


def _prior(columns: Iterable[pa.ChunkedArray], lines: Ints) -> Floats:
    """Return some evidence for the few rows that follow a blank line, or whose label is unlike those of most rows."""
    is_apart = np.diff(lines, prepend=lines[0]) > 1
    for labels in itertools.islice((cells for cells in columns if cells.type == "string"), 1):
        shapes = pc.replace_substring_regex(labels.fill_null(""), r"\d+", "0").to_numpy()
        _, shape, counts = np.unique(shapes, return_inverse=True, return_counts=True)
        is_apart |= counts[shape] <= 2
    return np.where(is_apart, min(np.log(len(lines) / max(is_apart.sum(), 1)), 4.0), 0.0)


def _run_starts(values: Floats, is_start: bool, is_end: bool) -> Ints:
    """Cut the rows into runs, so that those at the ends, the farthest from the mean and the nearest stand alone."""
    n = values.shape[1]
    distance = np.zeros(n)
    for column in values[:3]:
        away = np.abs(column - _sum(column) / n)
        np.fmax(distance, away * (n / _sum(away)), out=distance)
    far = np.flatnonzero(distance > 8)
    alone = np.r_[: _EDGE * is_start, n - _EDGE * is_end : n, far[:5], far[-5:], distance.argmin()]
    return np.unique(np.r_[0, alone, alone + 1].clip(0, n - 1))


def _sum(column: Floats) -> float:
    return total if np.isfinite(total := column.sum()) else np.nansum(column)


def _moments(values: Floats, starts: Ints) -> Floats:
    """Return the count, the sum and the sum of squares, by column and run of rows."""
    counts = np.broadcast_to(np.diff(starts, append=values.shape[1]), (len(values), len(starts)))
    if not (known := np.abs(values) < 1e100).all():
        counts, values = np.add.reduceat(known, starts, axis=1, dtype=int), np.where(known, values, 0)
    return np.array([counts, np.add.reduceat(values, starts, axis=1), np.add.reduceat(values**2, starts, axis=1)])


def _telling(values: Floats, grain: Floats) -> Flags:
    """Flag the columns that are evidence of their own."""
    # Counters, dummies and the levels of a designed experiment are evenly spaced, and meet their means by design.
    spacing = np.diff(np.sort(values), prepend=np.nan)
    spacing[spacing == 0] = np.nan
    is_uneven = np.fmax.reduce(spacing, axis=1) > 1.000001 * np.fmin.reduce(spacing, axis=1)
    # Of columns in proportion, such as an amount and its tax, only the coarsest counts.
    order = np.argsort(np.fmax.reduce(np.abs(values), axis=1) / grain)
    ratios = np.abs(values[order, None] / values[order])
    is_copy = np.tril(np.fmax.reduce(ratios, axis=2) < 1.02 * np.fmin.reduce(ratios, axis=2), -1).any(axis=1)
    return is_uneven & ~is_copy[np.argsort(order)]


class _Search:
    """A search among rows, some of them merged into runs, which are given by their `moments`."""

    def __init__(self, moments: Floats, prior: Floats | None = None) -> None:
        self._moments, self._prior = moments, np.zeros(moments.shape[2]) if prior is None else prior
        is_cell = (moments[0] == 1) & (moments[0].max(axis=0) == 1)
        self._values = values = np.where(is_cell, moments[1], np.nan)
        steps = 10.0 ** np.arange(-6, 1)[:, None, None]
        is_multiple = np.abs(np.round(values / steps) * steps - values) <= 1e-13 * np.abs(values)
        self._steps = np.maximum((steps * is_multiple).max(axis=0), 1e-9 * np.abs(values))  # of each cell's last digit
        self._finest = np.fmin.reduce(self._steps, axis=1, keepdims=True)
        self._noise = 1e-6 * np.sqrt(moments[2].sum(axis=1, keepdims=True))  # what running sums leave of no spread
        # Multiples of one price meet by chance as often as the quantities do.
        digits = np.nan_to_num(np.round(values / self._finest)).clip(-1e18, 1e18).astype(np.int64)
        self._grain = np.gcd.reduce(digits, axis=1, keepdims=True) * self._finest
        self._is_telling = _telling(values, self._grain[:, 0])

    def summaries(self) -> Ints:
        """Return the positions of the summary rows. Each that is found is set aside, which may uncover others."""
        rows = everything = np.flatnonzero(self._moments[0].any(axis=0))
        while len(rows) > 3 and (found := self._subtotals(rows) or self._subtotals(rows[::-1]) or self._overall(rows)):
            rows = np.setdiff1d(rows, found)
        return np.setdiff1d(everything, rows)

    def _subtotals(self, rows: Ints) -> list[int]:
        """Find rows that each summarise those since the last one. A series that breaks off needs more evidence."""
        sums, total, evidence, start = self._running_sums(rows), 0.0, 0.0, 0
        found: list[int] = []
        outer = sums[..., 0]  # the rows since the last subtotal of a higher level
        while link := self._next_subtotal(rows, sums, start, evidence):
            first, row, evidence = link
            if first == start + 2 and not np.ptp(self._moments[1][:, rows[start:first]], axis=1).any():
                found.append(rows[start + 1])  # the subtotal of a single row
            fits = self._are_statistics(rows[row + 1 : row + _BLOCK], rows[first:row])
            start, total = row + 1 + int(np.cumprod(fits).sum()), total + evidence
            outer = outer + sums[..., row] - sums[..., first]
            if start < len(rows) and self._evidence(rows[[start]], outer[..., None])[0] > _PROOF:
                start, outer = start + 1, sums[..., 0]
            found += rows[row:start].tolist()
        return found if total > _PROOF * (1 if len(rows) - start <= 2 else 2.5) else []

    def _next_subtotal(self, rows: Ints, sums: Floats, start: int, previous: float) -> tuple[int, int, float] | None:
        """Return where the next run begins, which may be after a stray row or two, its subtotal, and the evidence.

        Evidence far below that of the `previous` subtotal is chance.
        """
        stop = start
        while stop < len(rows):
            stop = min(start + max(200, 8 * (stop - start)), len(rows))
            ends = np.repeat(np.arange(start, stop), 3)
            firsts = np.minimum(start + np.arange(len(ends)) % 3, ends)
            evidence = self._evidence(rows[ends], sums.take(ends, 2) - sums.take(firsts, 2))
            evidence -= np.log1p(ends - start) + 2 * (firsts - start)
            if evidence[best := evidence.argmax()] > max(_HINT, previous / 3) and (
                previous or evidence[best] > _PROOF or stop == len(rows)
            ):
                return firsts[best], ends[best], evidence[best]
        return None

    def _overall(self, rows: Ints) -> list[int]:
        """Find a block of rows that summarise all others. It may stand anywhere, or partly at each end."""
        n, sums = len(rows), self._running_sums(np.r_[rows, rows])  # twice, for blocks that wrap around
        few, many, place = np.indices((3, _BLOCK, _BLOCK)).reshape(3, -1)
        first = np.r_[n - many, n - few, np.arange(2 * n) // 2] % n
        size = np.r_[few + many, few + many, np.arange(2 * n) % 2 + 1]
        place = np.r_[place, place, np.zeros(2 * n, int)]  # of the row that is tried, within its block
        first, size, place = (part[(place < size) & (size < n - 2)] for part in (first, size, place))
        evidence = self._evidence(rows[(first + place) % n], sums.take(first + n, 2) - sums.take(first + size, 2))
        evidence -= np.log(size) + np.log(n) * ((first > 0) & (first + size < n))
        if evidence[best := evidence.argmax()] < _HINT:
            return []
        block, others = np.split(np.roll(rows, -first[best]), [size[best]])
        each = self._evidence(block, np.dstack([self._moments.take(others, 2).sum(axis=2)] * len(block)))
        each[place[best]] = evidence[best]
        if each[each > _HINT].sum() < _PROOF:
            return []
        return block[(each > _HINT) | self._are_statistics(block, others)].tolist()

    def _running_sums(self, rows: Ints) -> Floats:
        return np.cumsum(np.insert(self._moments.take(rows, 2), 0, 0, axis=2), axis=2)

    def _evidence(self, rows: Ints, moments: Floats) -> Floats:
        """Weigh each row as the total, the mean or the standard deviation of the rows that have these moments."""
        (count, total, squares), values, steps = moments, self._values.take(rows, 1), self._steps.take(rows, 1)
        mean = total / count
        deviation = np.sqrt(np.abs(squares - total * mean) / (count - 1))

        def weigh(statistic: Floats, tolerance: Floats, scale: Floats) -> Floats:
            error = np.abs(values - statistic)
            evidence, fits = np.full(error.shape, -_MISMATCH), error <= tolerance
            odds = (scale - self._noise) / np.fmax(np.fmax(steps, self._grain), 2 * error)
            evidence[fits] = np.log(np.fmax(odds[fits], 1)).clip(max=_MOST)
            return evidence

        # A total may come from the figures before they were rounded. One of a single large cell proves nothing.
        rounding = 0.501 * steps
        as_total = weigh(total, rounding + self._finest * np.sqrt(count), np.abs(np.abs(total) - np.sqrt(squares)))
        kinds = np.maximum(as_total, weigh(mean, rounding, deviation)), weigh(deviation, rounding, deviation)
        judged = ~np.isnan(values) & (count > 1) & self._is_telling[:, None]
        evidence = np.fmax(*(np.where(judged, each, 0).sum(axis=0) for each in kinds))
        return evidence + self._prior[rows] * (evidence > _HINT)

    def _are_statistics(self, rows: Ints, summarised: Ints) -> Flags:
        """Flag the rows, beside a summary, that hold any usual statistic of the same rows."""
        count, total, squares = self._moments[..., summarised].sum(axis=2)
        variances = (squares - total**2 / count) / [count, count - 1]
        known = [column[~np.isnan(column)] for column in self._values[:, summarised]]
        quartiles = np.transpose([np.quantile(each if len(each) else np.nan, np.arange(5) / 4) for each in known])
        spreads = variances, np.sqrt(variances), np.sqrt(variances / count)
        statistics = np.vstack([count, total, total / count, *spreads, quartiles])[..., None]
        differs = np.abs(statistics - self._values[:, rows]) > 0.501 * self._steps[:, rows]
        return ~differs.any(axis=1).all(axis=0)
