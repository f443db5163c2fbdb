"""The tree of a sum: the order of its terms, and bounds on the weight of its nodes, a level at a time."""

import math
from typing import NamedTuple, Self

import numpy as np

from subsetopt.analysis.averaging.estimate import subset_of
from subsetopt.analysis.averaging.task import Task
from subsetopt.core.arrays import Flags, Floats, Ints
from subsetopt.families.squared.averaging.leaves import LANE_COLUMNS, LOG_RANGE, MOST_COLUMNS
from subsetopt.kernels.linalg.dense import EPSILON
from subsetopt.kernels.tree import DROP, FREE, KEEP

SUM_RESERVE = 0.12
"""The share of the time limit that a sum leaves for sampling, should it not end."""

_LEAF_ROUNDING = 1e-5  # that the leaves may add to a log weight
_MOST_TERMS = 300
_MOST_CELLS = 4_000_000


class Nodes(NamedTuple):
    """Nodes of one level. `sizes` and `counts` cover the terms before it, and no subset's loss is under `floors`."""

    states: np.ndarray
    sizes: Ints
    counts: Ints
    floors: Floats

    def at(self, rows: np.ndarray) -> Self:
        return type(self)(*(part[rows] for part in self))


class Layout:
    """
    Attributes:
        order: The terms as they are decided: the forced, those that decide padding, the awkward, and the plain.
            Within each kind the likeliest come first, since dropping one of them closes most. The very last are the
            most doubtful, since the choices among those are always visited together.
        plain: How many of the last terms are single columns, well apart from the others and under no constraint.
        gains: The size that each term adds, at least, to a subset that is not padded.
    """

    def __init__(self, task: Task, inclusion: Floats) -> None:
        problem, terms = task.problem, task.terms
        every, widths = np.arange(problem.n_terms), np.diff(problem.starts)
        is_bound = np.isin(every, list(problem.rules.linked)) | (widths > 1) | ~_suits_leaves(task)
        kinds = np.select([terms.is_forced, terms.decides_padding, is_bound], [0, 1, 2], 3)
        is_last = np.isin(every, np.lexsort((np.abs(inclusion - 0.5), -kinds))[:LANE_COLUMNS])
        self.task, self.order = task, np.lexsort((-inclusion, is_last, kinds))
        self.forced, self.plain = int(terms.is_forced.sum()), int((kinds == 3).sum())
        self.padding_known = int((kinds <= 1).sum()) if terms.decides_padding.any() else 0
        self.gains = np.where(terms.is_dependent, ~np.isin(every, list(problem.rules.required_by)), widths)
        counts = min(problem.n_terms - self.forced, task.weighting.largest + int((self.gains == 0).sum()))
        self._shape = problem.n_terms + 1, task.weighting.largest + 1, counts + 1

    @property
    def is_too_large(self) -> bool:
        return len(self.order) > _MOST_TERMS or math.prod(self._shape) > _MOST_CELLS

    def remainders(self, by_size: Floats) -> Floats:
        """By level, size and count: the log of the sum, over all choices of the later terms, of the weight that their
        size and count allow at most. At the last level it is exact."""
        table = np.empty(self._shape)
        envelope = np.maximum.accumulate(by_size[::-1])[::-1]
        table[-1] = envelope[:, None] + self.task.weighting.by_count[: table.shape[2]]
        for level in reversed(range(len(self.order))):
            table[level] = table[level + 1]
            kept = table[level + 1, self.gains[self.order[level]] :, 1:]
            table[level, : len(kept), :-1] = np.logaddexp(table[level, : len(kept), :-1], kept)
        table[-1] = by_size[:, None] + self.task.weighting.by_count[: table.shape[2]]
        return table

    def root(self) -> Nodes:
        task, smallest = self.task, self.task.problem.rules.smallest
        states = np.where(task.terms.is_forced, KEEP, FREE).astype(np.int8)
        return Nodes(
            states[None], np.array([task.fitter.size(smallest)]), np.zeros(1, int), np.array([task.fitter.floor])
        )

    def children(self, nodes: Nodes, level: int, refit: bool) -> tuple[Nodes, Ints]:
        """Decide a level's term in each way that the constraints and the size allow. Also return each one's parent."""
        task, term, rules = self.task, self.order[level], self.task.terms.implications
        parents, ways = np.tile(np.arange(len(nodes.sizes)), 2), np.repeat([KEEP, DROP], len(nodes.sizes))
        states, sizes, counts, floors = nodes.at(parents)
        sizes, counts = sizes + self.gains[term] * (ways == KEEP), counts + (ways == KEEP)
        is_allowed = (sizes < self._shape[1]) & (counts < self._shape[2])
        for decision in (2 * term + KEEP, 2 * term + DROP):
            rows = ways == decision & 1
            for taken in (decision, *rules.entailed[rules.starts[decision] : rules.starts[decision + 1]]):
                is_allowed[rows] &= states[rows, taken >> 1] != (taken ^ 1) & 1
                states[rows, taken >> 1] = taken & 1
        if refit and task.fitter.full.is_clear and task.fitter.can_fit_all:
            rows = is_allowed & (ways == DROP)
            largest = map(subset_of, states[rows] != DROP)
            found = task.fit_each(lambda subset: task.own_fitter.floor_within(subset), largest, SUM_RESERVE)
            floors[rows] = np.maximum(floors[rows], found)
        return Nodes(states, sizes, counts, floors).at(is_allowed), parents[is_allowed]

    def bounds(self, nodes: Nodes, remainders: Floats) -> Floats:
        """Return a bound on the log of each node's whole weight, given the remainders of its level."""
        return remainders[nodes.sizes, nodes.counts] + self.task.weighting.of_loss(nodes.floors)


def _suits_leaves(task: Task) -> Flags:
    """Mark the terms whose weights the vectorised leaves of least squares would get right.

    Those eliminate on an inverse H, so what b columns add to the loss has a relative error of up to b² ε max H_jj. That
    error scales the log weight that a subset loses to its loss, which is small for any subset that counts.
    """
    weighting, fitter = task.weighting, task.fitter
    if task.inflations is None or 2 * weighting.power % 1:
        return np.zeros(task.problem.n_terms, bool)
    lost = weighting.of_loss(fitter.floor) - weighting.of_loss(fitter.unit)
    if weighting.largest >= fitter.full.rank and np.isfinite(weighting.by_size).all():
        # The subset that keeps every column of the leaves then has weight, and loses only by its size and count.
        steepest = sum(np.abs(np.diff(part)).max(initial=0.0) for part in (weighting.by_size, weighting.by_count))
        lost = min(lost, MOST_COLUMNS * (steepest + 1) + 20)
    errors = lost * MOST_COLUMNS**2 * EPSILON * task.inflations[task.problem.starts[:-1]]
    return (errors <= _LEAF_ROUNDING) & (lost <= LOG_RANGE)
