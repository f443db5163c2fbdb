"""Solves a model until a refit confirms the solver's answer.

A subset that the refit does not confirm, because a coefficient leaked through a tolerance or its rank is not what the
model counted, is cut off and the model is solved again. So are the best so far when several are ranked.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from subsetopt.core.arrays import Floats
from subsetopt.core.errors import UnprovenWarning, warn
from subsetopt.core.outcome import Fit, Status
from subsetopt.core.rules import Subset
from subsetopt.mip.choice import chosen, rule_out
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.pairwise import Pairwise
from subsetopt.mip.settings import Settings
from subsetopt.mip.solvers import HEADROOM, TOLERANCE, Verdict, is_linear
from subsetopt.search.state import Search


@dataclass
class Proof:
    """The search of one model's sizes.

    Attributes:
        is_sound: Whether the solver's bounds hold for the true problem.
        loss_limit: The greatest loss of any subset, which limits the model until the pool can.
        is_limit_proven: If not, a subset that could win may lie above that limit, and so outside the model.
    """

    settings: Settings
    search: Search
    formulation: Formulation | Pairwise
    is_sound: bool
    loss_limit: float
    is_limit_proven: bool = True
    _cut: set[Subset] = field(default_factory=set)

    def run(self) -> Status | None:
        """Raise the bounds of the model's sizes as far as can be proven. If it stops short, return the status."""
        is_finished = self._raise_bounds()
        return "heuristic" if not self.is_sound else None if is_finished else "time_limit"

    def _raise_bounds(self) -> bool:
        search, ratio = self.search, self.formulation.ratio
        while levels := self._levels():
            if not search.pause():
                return False
            live = range(min(levels), max(levels) + 1)
            incumbent = self._cut_ranked(live)
            verdict = self._solve(live, max(levels.values()), incumbent)
            search.nodes += verdict.nodes
            subset = chosen(self.formulation.model) if verdict.has_solution else None
            if subset is not None:
                search.pool.offer(subset)
            bound = verdict.bound * self.formulation.unit
            self._check(verdict, incumbent)
            self._claim(ratio.losses(bound))
            if verdict.ending == "interrupted":
                raise KeyboardInterrupt
            if bound >= (1 - TOLERANCE) * max(self._levels().values(), default=-math.inf):
                break
            if subset is None or verdict.ending != "finished":
                return False
            self._rule_out(subset)
        self._claim(np.inf)
        return True

    def _claim(self, bounds: Floats | float) -> None:
        if not self.is_sound:
            return
        search, sizes = self.search, self.formulation.sizes
        claims = np.zeros(len(search.bounds))
        claims[sizes] = bounds if isinstance(bounds, float) else bounds[sizes]
        if not self.is_limit_proven:
            beyond = search.pool.goal().ties * search.fitter.unit > self.loss_limit
            claims[beyond] = np.minimum(claims[beyond], self.loss_limit)
        search.raise_bounds(claims)

    def _levels(self) -> dict[int, float]:
        """Return, for each size at which a subset might still win, the ratio that it must undercut."""
        search, ratio = self.search, self.formulation.ratio
        winning = search.pool.goal().ties * search.fitter.unit
        live = [size for size in self.formulation.sizes if search.bounds[size] < winning[size]]
        return {size: ratio.value(min(float(winning[size]), self.loss_limit * HEADROOM), size) for size in live}

    def _cut_ranked(self, sizes: range) -> Fit | None:
        """Cut off the ranked subsets, but for the one to beat. Return that one if the model holds it."""
        pool = self.search.pool
        ranking = pool.rankings.get(sizes.start if pool.each_size else 0, [])
        for entry in ranking[: pool.n_best - 1]:
            self._rule_out(entry.fit.subset)
        last = ranking[-1].fit if ranking else None
        return last if last is not None and last.size in sizes and last.subset not in self._cut else None

    def _rule_out(self, subset: Subset) -> None:
        if subset not in self._cut:
            self._cut.add(subset)
            rule_out(self.formulation.model, subset)

    def _solve(self, sizes: range, level: float, incumbent: Fit | None) -> Verdict:
        formulation, search = self.formulation, self.search
        try:
            resolution = formulation.prepare(sizes, level, self.loss_limit, self.settings, search)
        except TimeoutError:
            return Verdict("time_limit")
        solver = self.settings.solver_for(search.options.threads, is_linear(formulation.model))
        start = incumbent if self.settings.warm_start else None
        if start is not None:
            formulation.start_from(start.subset)
        verdict = solver.solve(formulation.model, search.clock, warm=start is not None)
        # Without a bound, subsets that are too close to tell apart are refitted and cut off one by one.
        return verdict._replace(bound=0.0) if verdict.bound * formulation.unit < resolution else verdict

    def _check(self, verdict: Verdict, incumbent: Fit | None) -> None:
        """Stop believing a solver that gave up, or whose bound is above a subset that its model holds."""
        ratio, rounding = self.formulation.ratio, self.search.fitter.zero
        known = math.inf if incumbent is None else ratio.value(incumbent.loss + rounding, incumbent.size)
        is_refuted = verdict.bound > known / self.formulation.unit * (1 + 10 * TOLERANCE) + TOLERANCE
        if self.is_sound and (is_refuted or verdict.ending == "failed"):
            cause = "gave a bound that a refit refutes" if is_refuted else "stopped before it had finished"
            warn(
                f'The solver {cause}, so nothing more is proven. Try another solver, or method="exact".',
                UnprovenWarning,
            )
            self.is_sound = False
