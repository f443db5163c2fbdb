"""Runs independent chains from scattered starts. How far they differ gives the error."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array, vstack

from subsetopt.analysis.averaging.estimate import Estimate, Sample
from subsetopt.analysis.averaging.samplers import SAMPLING_RESERVE, ChainRunner
from subsetopt.analysis.averaging.task import Task
from subsetopt.core.arrays import Floats, Ints
from subsetopt.core.rules import Subset

_BURN_IN = 0.1  # the share of the scans that is left out, at least
_EPOCH = 1.3  # an epoch ends when the scans have grown by this factor
_ROUND_SECONDS = 0.08
_LEAST_SCANS = 200  # before a small error is believed
_DRAWS = 8000  # from all the chains, each time that the scans grow by a factor e
_MOST_MARKS = 1 << 24
_MOST_STARTING_COLUMNS = 40


@dataclass
class _Epoch:
    """Scans that are kept or left out as one. Each draw stands for some of them."""

    begin: int
    sums: Floats
    draws: list[csr_array] = field(default_factory=list)
    log_weights: list[Floats] = field(default_factory=list)
    shares: list[Floats] = field(default_factory=list)
    chains: list[Ints] = field(default_factory=list)


class Chains:
    """Each chain has its own random numbers, and rounds follow counted work. So threads do not change the result."""

    def __init__(self, task: Task, runner: ChainRunner) -> None:
        self.task, self.runner = task, runner
        self._rngs = task.rng.spawn(runner.chains)
        self._states = [self._start(chain / runner.chains) for chain in range(runner.chains)]
        self._epochs: list[_Epoch] = []
        self._scans, self._next_scans, self._seconds = 0, 1, 0.0
        self._best: tuple[float, Subset] = -math.inf, self._states[0]

    @property
    def best(self) -> tuple[float, Subset]:
        """The greatest log weight that was seen, and its subset."""
        return self._best

    def warm_up(self, seconds: float) -> None:
        """Do about this much counted work, and at least two rounds if time allows."""
        self._round()
        while (self._seconds < seconds or self._scans < 3) and self.task.has_time(0.8):
            self._round()

    def run(self) -> None:
        """Go on until the error is small enough, or the time is up."""
        while self.task.has_time(SAMPLING_RESERVE):
            if self._scans >= _LEAST_SCANS and self._error() <= self.task.options.max_error:
                return
            self._round()
            self.task.show(f"sampling  error {self._error():.4f}")

    def estimate(self) -> Estimate:
        means, (members, shares, _) = self._means(), self._distinct()
        sample = Sample(members, shares.sum(axis=0) / shares.sum())
        inclusion, discord = means.mean(axis=0).clip(0, 1), np.ptp(means, axis=0)
        return Estimate("sampled", inclusion, self._error(), sample, self._best[1], discord=discord)

    def log_total(self) -> float:
        """Estimate the whole weight: that of the subsets which half the chains drew, over the others' time in them."""
        _, (ours, theirs), log_weights = self._distinct()
        overlap = max(theirs[ours > 0].sum() / theirs.sum(), 3 / max(len(theirs), 3))
        return max(float(np.logaddexp.reduce(log_weights[ours > 0])) - math.log(overlap), self._best[0])

    def _round(self) -> None:
        task, count, scans = self.task, self.runner.chains, self._next_scans
        most = min(
            scans, _MOST_MARKS // (count * task.problem.n_terms), _DRAWS // count * scans // (self._scans + scans)
        )
        draws = max(most, 1)
        stretches = task.map(
            lambda chain: self.runner.run(self._states[chain], scans, draws, self._rngs[chain]),
            range(count),
            self.runner.threads if self._seconds > 0.01 else 1,
        )
        ends, sums, marks, log_weights, bests, seconds = zip(*stretches, strict=True)
        if not self._epochs or self._scans >= _EPOCH * self._epochs[-1].begin:
            self._epochs.append(_Epoch(self._scans, np.zeros((count, task.problem.n_terms))))
        epoch = self._epochs[-1]
        epoch.draws.append(csr_array(np.vstack(marks)))
        epoch.log_weights.append(np.concatenate(log_weights))
        epoch.shares.append(np.full(count * draws, scans / draws))
        epoch.chains.append(np.repeat(np.arange(count), draws))
        epoch.sums, self._scans = epoch.sums + sums, self._scans + scans
        self._states, self._best, self._seconds = list(ends), max(self._best, *bests), self._seconds + sum(seconds)
        while len(self._epochs) > 1 and self._epochs[0].begin < _BURN_IN * self._scans:
            del self._epochs[0]
        longest = min(_ROUND_SECONDS, task.horizon / 20) * scans / sum(seconds)
        self._next_scans = max(1, int(min(2 * scans, longest)))

    def _means(self) -> Floats:
        """Return each chain's estimate for each term."""
        return np.sum([epoch.sums for epoch in self._epochs], axis=0) / (self._scans - self._epochs[0].begin)

    def _error(self) -> float:
        return float(self._means().std(axis=0, ddof=1).max()) / math.sqrt(self.runner.chains)

    def _distinct(self) -> tuple[csr_array, Floats, Floats]:
        """Return the subsets that were drawn, the time that even and odd chains spent in each, and its log weight."""
        members = vstack([draws for epoch in self._epochs for draws in epoch.draws], format="csr")
        log_weights, shares, chains = (
            np.concatenate([part for epoch in self._epochs for part in getattr(epoch, name)])
            for name in ("log_weights", "shares", "chains")
        )
        hashes = members @ np.random.default_rng(0).integers(1 << 62, size=members.shape[1])
        _, firsts, places = np.unique(hashes, return_index=True, return_inverse=True)
        halves = np.array([np.bincount(places, shares * (chains % 2 == half)) for half in (0, 1)], float)
        return members[firsts], halves, log_weights[firsts]

    def _start(self, fullness: float) -> Subset:
        """Return random terms that fill this share of the columns that a start may have."""
        task, rules, widths = self.task, self.task.problem.rules, np.diff(self.task.problem.starts)
        subset, forced = rules.smallest, widths[list(rules.smallest)].sum()
        room = fullness * min(task.weighting.largest - forced, task.problem.n / 4, _MOST_STARTING_COLUMNS)
        for term in task.rng.permutation(len(widths))[: math.ceil(room)].tolist():
            larger = rules.adding(subset, [term])
            if widths[list(larger)].sum() <= forced + math.ceil(room) and rules.allows(larger):
                subset = larger
        return subset if task.has_time(0.8) and task.log_weight(subset) > -math.inf else rules.smallest
