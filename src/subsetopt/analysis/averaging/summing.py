"""Two ways to sum the weights of every node whose bound is above a threshold."""

import math
from typing import Protocol

import numpy as np
from scipy.sparse import csr_array

from subsetopt.analysis.averaging.estimate import Estimate, Sample, Sum, subset_of, unvisited_share
from subsetopt.analysis.averaging.layout import SUM_RESERVE, Layout
from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.criteria import least_loss
from subsetopt.families.squared.averaging.engine import Plan, Summation
from subsetopt.families.squared.averaging.leaves import LANE_COLUMNS, MOST_COLUMNS, Leaves
from subsetopt.families.squared.averaging.tally import Tally
from subsetopt.kernels.tree import KEEP, SAVED_BYTES, Tree
from subsetopt.search.clock import OutOfTime
from subsetopt.search.exact.driver import Driver
from subsetopt.search.explorer import Explorer
from subsetopt.search.pool import Pool
from subsetopt.search.state import Search

_ROUNDING = 2e-6  # that a log weight may have, and so about the relative error of a sum
_SOLO_WORK = 30_000_000


class Summer(Protocol):
    """
    Attributes:
        leaf_terms: How many of the last terms are enumerated without bounds, in `leaf_seconds` for each node.
        node_seconds: For a node of each level before those.
    """

    leaf_terms: int
    leaf_seconds: float
    node_seconds: Floats

    @property
    def threads(self) -> int:
        """How many it keeps busy."""

    def run(self, threshold: float, sampled: int) -> Sum | None:
        """Sum, and keep a sample of this many subsets. Return None if its numbers prove unreliable."""


class FreshFits:
    """For any loss: a level at a time, with a fit for each bound and each subset."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.task = layout, layout.task
        self.leaf_terms = min(2, len(layout.order) - layout.forced)
        self.node_seconds = np.full(len(layout.order) - self.leaf_terms, self.task.fit_seconds / 2)
        self.leaf_seconds = self.task.fit_seconds * 2**self.leaf_terms

    @property
    def threads(self) -> int:
        return self.task.fitting_threads

    def run(self, threshold: float, sampled: int) -> Sum:
        task, layout, last = self.task, self.layout, len(self.layout.order) - self.leaf_terms
        remainders, nodes, unvisited = layout.remainders(task.weighting.by_size), layout.root(), -math.inf
        for level in range(layout.forced, len(layout.order)):
            task.show(f"summing  level {level + 1} of {len(layout.order)}")
            if not task.has_time(SUM_RESERVE):
                raise OutOfTime
            is_bounded = level < last and threshold > -math.inf
            nodes, _ = layout.children(nodes, level, refit=is_bounded)
            task.nodes += len(nodes.sizes)
            if is_bounded:
                bounds = layout.bounds(nodes, remainders[level + 1])
                unvisited = np.logaddexp.reduce(bounds[bounds <= threshold], initial=unvisited)
                nodes = nodes.at(bounds > threshold)
        members = nodes.states == KEEP
        log_weights = task.fit_each(task.log_weight, map(subset_of, members), SUM_RESERVE)
        total = float(np.logaddexp.reduce(log_weights, initial=-math.inf))
        priorities = log_weights + task.rng.exponential(size=len(log_weights))
        inclusion = np.exp(log_weights - total) @ members
        return _sum(inclusion, total, unvisited, threshold, members, log_weights, priorities, sampled)


class Rotations:
    """For least squares: depth first on the shared tree, with the last columns in vector lanes."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.task = layout, layout.task
        self.leaf_terms, self._columns = min(layout.plain, LANE_COLUMNS), min(layout.plain, MOST_COLUMNS)
        widths, branching = np.diff(self.task.problem.starts)[layout.order], len(layout.order) - self._columns
        rows = 1 + widths.sum() - widths.cumsum()
        nanoseconds = 40 + widths * rows * (12 + rows / 8)
        nanoseconds[branching:] = 3 + (rows[branching:] - self.leaf_terms) ** 2 / 4
        nanoseconds[branching - 1] += (150 + self._columns**3) * (branching > 0)
        if known := layout.padding_known:
            nanoseconds[known - 1] += 1e9 * self.task.family.leaf_seconds(int(widths[:known].sum()))
        self.node_seconds, self.leaf_seconds = 1e-9 * nanoseconds[: len(widths) - self.leaf_terms], 1.5e-8

    @property
    def threads(self) -> int:
        return self.task.options.threads

    @classmethod
    def suits(cls, layout: Layout) -> bool:
        """The columns must have a clear gap, and rounding must leave the weight of the closest fit all but unmoved."""
        task = layout.task
        problem, fitter, weighting = task.problem, task.fitter, task.weighting
        if task.inflations is None:
            return False
        is_small = 8 * (problem.n_terms + 3) * (problem.n_columns + 16) ** 2 <= SAVED_BYTES
        return is_small and weighting.power * fitter.full.error <= _ROUNDING * (weighting.shift + fitter.floor)

    def run(self, threshold: float, sampled: int) -> Sum | None:
        tallies = self._walk(threshold, sampled + 1)
        heads = np.concatenate([tally.head for tally in tallies])
        if heads["has_misjudged_rank"].any():
            return None
        scale = heads["scale"].max()
        ratios = np.exp(heads["scale"] - scale)
        total = ratios @ [tally.by_leaf.sum() for tally in tallies]
        with np.errstate(divide="ignore"):
            unvisited = threshold + np.log(heads["unvisited"].sum())
        members, log_weights, priorities = map(np.concatenate, zip(*(tally.sample() for tally in tallies), strict=True))
        inclusion = ratios @ [tally.term_sums() for tally in tallies] / total
        return _sum(inclusion, scale + math.log(total), unvisited, threshold, members, log_weights, priorities, sampled)

    def _walk(self, threshold: float, capacity: int) -> list[Tally]:
        task, layout, tallies = self.task, self.layout, []
        weighting, depth = task.weighting.rescaled(task.fitter.unit), task.problem.n_terms + 2
        keys, remainders = task.rng.random(task.problem.n_terms + 1), layout.remainders(weighting.by_size)
        branching, leaf_terms = np.split(layout.order, [len(layout.order) - self._columns])
        leaf_terms = np.roll(leaf_terms, self.leaf_terms)  # the lanes are decided first
        order, finite = np.append(branching, leaf_terms), max(threshold, -1e300)
        plan = Plan(task.terms, order, layout.padding_known, remainders, finite, keys)

        def make_explorer() -> Explorer:
            tally = Tally.allocate(leaf_terms, keys[:-1], capacity)
            tallies.append(tally)
            engine = Summation.allocate(task.fitter, plan, Leaves.allocate(self._columns, weighting), tally, depth)
            return Explorer(engine, Tree.allocate(task.terms.implications, 1, depth, depth))

        # The engine offers no subset and keeps no bounds by size, so the pool is an idle one.
        pool = Pool(task.fitter, least_loss(0), range(1), n_best=1, each_size=False)
        search = Search(task.family, pool, task.options.of_search(), task.clock)
        search.watchers.append(lambda _: task.show(f"summing  nodes {search.nodes:,}"))
        try:
            driver = Driver(search, make_explorer)
            if not (driver.run_alone(_SOLO_WORK) or driver.run(task.clock.remaining - SUM_RESERVE * task.horizon)):
                raise OutOfTime
        finally:
            search.close()
            task.nodes += search.nodes
        return tallies


def _sum(
    inclusion: Floats,
    log_total: float,
    log_unvisited: float,
    threshold: float,
    members: Flags,
    log_weights: Floats,
    priorities: Floats,
    sampled: int,
) -> Sum:
    """Put a pass together from the subsets that it kept, which include its heaviest."""
    sample = Sample.by_priority(csr_array(members), log_weights, priorities, sampled)
    # As in a search, a tie goes to the subset with fewer terms, and then to that with earlier ones.
    heaviest = map(subset_of, members[log_weights >= log_weights.max() - 1e-9])
    best, error = min(heaviest, key=lambda subset: (len(subset), subset)), unvisited_share(log_unvisited, log_total)
    return Sum(Estimate("exact", inclusion.clip(0, 1), error, sample, best, threshold), log_total)
