"""Two ways to advance a Markov chain on subsets."""

import itertools
import math
import threading
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from subsetopt.analysis.averaging.estimate import subset_of
from subsetopt.analysis.averaging.task import Task
from subsetopt.analysis.clusters import most_chosen, similarities
from subsetopt.core.arrays import Flags, Floats
from subsetopt.core.rules import Subset
from subsetopt.families.squared.averaging.sampler import Sampler, run_chain
from subsetopt.kernels.tree import DROP, KEEP

SAMPLING_RESERVE = 0.05
"""The share of the time limit that is left for the coefficients."""

_WIDEST_SWEPT = 100  # columns in a term
_MOST_INFLATION = 1e9  # of a column's variance; at ten times this, sweeping takes it as spanned
_SWEEP_ROUNDING = 1e-11  # of a loss, as a share of the empty model's


class Stretch(NamedTuple):
    """Some scans of one chain.

    Attributes:
        sums: Over the scans, of each term's probability given the others.
        draws: Subsets at even intervals, as rows of marks, with their `log_weights`.
        best: The greatest log weight on the way, and its subset.
        seconds: An estimate, which is the same on every run.
    """

    end: Subset
    sums: Floats
    draws: Flags
    log_weights: Floats
    best: tuple[float, Subset]
    seconds: float


class ChainRunner(Protocol):
    chains: int
    threads: int

    def run(self, start: Subset, scans: int, draws: int, rng: np.random.Generator) -> Stretch: ...


class Sweeping:
    """For least squares."""

    chains = 32

    def __init__(self, task: Task) -> None:
        self.task, self.threads, self._local = task, task.options.threads, threading.local()

    @staticmethod
    def suits(task: Task) -> bool:
        """Sweeping works on products of columns, so none may be nearly, but not quite, a combination of others."""
        problem, full = task.problem, task.fitter.full
        if problem.loss.name != "squared" or np.diff(problem.starts).max() > _WIDEST_SWEPT:
            return False
        if task.inflations is not None:
            return bool(task.inflations.max() < _MOST_INFLATION)
        return full.is_clear or not full.loss  # a fit on all columns that is perfect, or left out, reveals nothing

    @staticmethod
    def resolves(task: Task, subset: Subset) -> bool:
        """Say whether rounding leaves this subset's weight all but unmoved. Nearly perfect fits fail."""
        loss = task.fitter.fit(subset).loss
        return task.weighting.power * _SWEEP_ROUNDING * task.fitter.unit < 0.01 * (task.weighting.shift + loss)

    def run(self, start: Subset, scans: int, draws: int, rng: np.random.Generator) -> Stretch:
        task, n_terms = self.task, self.task.problem.n_terms
        if not hasattr(self._local, "sampler"):
            weighting = task.weighting.rescaled(task.fitter.unit)
            self._local.sampler = Sampler.allocate(task.fitter.geometry.columns, task.terms, weighting)
        sampler: Sampler = self._local.sampler
        sampler.states[:], sampler.states[list(start)], sampler.sweep.head["work"] = DROP, KEEP, 0
        sums, marks, log_weights = np.zeros(n_terms), np.empty((draws, n_terms), bool), np.empty(draws)
        run_chain(sampler, rng.random((scans, n_terms + 2)), sums, marks, log_weights)
        best = float(sampler.head["best"][0]), subset_of(sampler.heaviest == KEEP)
        return Stretch(
            subset_of(sampler.states == KEEP), sums, marks, log_weights, best, 1e-9 * sampler.sweep.head["work"][0]
        )


class Refitting:
    """For any loss. A scan proposes to flip each term, and then to exchange each two that are alike or rivals."""

    chains = 12

    def __init__(self, task: Task) -> None:
        self.task, self.threads = task, task.fitting_threads

    def run(self, start: Subset, scans: int, draws: int, rng: np.random.Generator) -> Stretch:
        task, n_terms = self.task, self.task.problem.n_terms
        chosen, current = set(start), task.log_weight(start)
        sums, best, visited = np.zeros(n_terms), (current, start), []
        for _ in range(scans):
            for move, uniform in zip(self._moves, rng.random(len(self._moves)).tolist(), strict=True):
                if len(move) == 2 and len(move & chosen) != 1:
                    continue
                subset = tuple(sorted(chosen ^ move))
                proposed = task.log_weight(subset) if task.has_time(SAMPLING_RESERVE) else -math.inf
                odds = math.exp(min(proposed - current, 100.0))
                if len(move) == 1:
                    sums[min(move)] += (1.0 if move <= chosen else odds) / (1 + odds)
                if uniform < odds:
                    chosen, current, best = set(subset), proposed, max(best, (proposed, subset))
            visited.append((current, tuple(sorted(chosen))))
        marks, kept = np.zeros((draws, n_terms), bool), visited[:: scans // draws][:draws]
        for row, (_, subset) in enumerate(kept):
            marks[row, list(subset)] = True
        log_weights = np.array([log_weight for log_weight, _ in kept])
        return Stretch(visited[-1][1], sums, marks, log_weights, best, scans * n_terms * task.fit_seconds)

    @cached_property
    def _moves(self) -> list[frozenset[int]]:
        problem = self.task.problem
        terms = most_chosen(problem, np.add.reduceat(self.task.fitter.columns.explained(), problem.starts[:-1]))
        pairs = [pair for rivals in problem.rules.at_most_one for pair in itertools.combinations(rivals, 2)]
        if len(terms) > 1:
            alike = similarities(problem, self.task.fitter.geometry, terms) - np.eye(len(terms))
            nearest = np.argsort(-alike, axis=1)[:, :3]
            pairs += [(int(terms[a]), int(terms[b])) for a, row in enumerate(nearest) for b in row if alike[a, b] > 0.6]
        return list(dict.fromkeys(map(frozenset, [*([term] for term in range(problem.n_terms)), *pairs])))
