"""The function that users call."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from subsetopt.api.measuring import measure
from subsetopt.api.relevance import task_of, usable_terms
from subsetopt.api.selection import takes
from subsetopt.core.arrays import Floats
from subsetopt.core.errors import InputError
from subsetopt.core.outcome import Answer, Moment, Outcome
from subsetopt.data import prepare
from subsetopt.families.linear.family import LinearFamily
from subsetopt.families.mrmr.descent import greedy
from subsetopt.families.mrmr.family import ScoreFamily
from subsetopt.families.mrmr.mixed_family import MixedFamily
from subsetopt.families.mrmr.options import MrmrOptions
from subsetopt.families.mrmr.task import ScoreTask
from subsetopt.families.registry import family_of
from subsetopt.results.extras import extras_of
from subsetopt.results.run import Run, separation_notes
from subsetopt.results.selection import Selection
from subsetopt.results.settings import settings_of
from subsetopt.results.trade_off import TradeOff
from subsetopt.search.claims import claim
from subsetopt.search.clock import Clock
from subsetopt.search.heuristics.tabu import Tabu
from subsetopt.search.methods import method_for
from subsetopt.search.running import conduct
from subsetopt.search.state import Search, begin

Rankings = tuple[tuple[Answer, ...], ...]


@takes(MrmrOptions)
def mrmr(X: Any, y: Any, options: MrmrOptions) -> Selection | TradeOff:
    """Find the `size` columns of minimum redundancy and maximum relevance, and prove it if time allows.

    With r the absolute correlation and a the `redundancy_weight`, a subset of p columns has the score

        (1 / p) sum of r(j, y) - (a / p^2) sum of r(j, k) over ordered pairs.

    With `slack`, find the least loss among the subsets that score at least best - slack * abs(best). A list of slacks
    returns a `TradeOff`. `MrmrOptions` describes the keywords.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(50, 8))
    >>> best = mrmr(X, X[:, 1] - X[:, 5], size=2)
    >>> best.features, best.status
    ([1, 5], 'optimal')
    """
    clock, size, slacks = Clock(options.time_limit), int(options.size or 0), options.slacks
    design = prepare(X, y, options)
    terms = usable_terms(design.problem, size)
    if slacks and size > design.problem.n - 2:
        raise InputError(
            f"{design.problem.n:g} rows cannot tell the losses at size={size} apart. Lower it, or remove slack=."
        )
    problem = (
        design.problem if len(terms) == design.problem.n_terms else design.problem.restricted(tuple(terms.tolist()))
    )
    task, family = task_of(problem, design, terms, size, options), family_of(design.problem)
    fitter = family.fitter
    settings = settings_of(options)
    options, start = _with_digests(options, task), greedy(task)

    scoring = ScoreFamily(problem, task)
    pool = scoring.pool(1 if slacks else options.n_best)
    search = begin(scoring, pool, options, Clock(clock.limit / 2) if slacks else clock)
    pool.offer(start or ())
    rankings, history = conduct(search, _Greedy() if options.method == "stepwise" else method_for(options))
    best, nodes = rankings[0][0], search.nodes
    if slacks:
        own = family if problem is design.problem else family_of(problem)
        rankings, history, more = _mix(own, task, best, options, clock)
        nodes += more

    name = "loss" if slacks else pool.criterion.name
    run = Run.from_search(design, Outcome(rankings, name, fitter.column_facts(), nodes, clock.elapsed, history))
    run = replace(run, best_score=task.score(best.fit.subset), greedy_score=task.score(start) if start else None)

    subsets = [answer.fit.subset for ranking in rankings for answer in ranking]
    fits = {subset: fitter.fit(tuple(terms[list(subset)].tolist())) for subset in subsets}
    run = replace(run, measures=measure(fitter, fits[rankings[-1][0].fit.subset], list(fits.values()), clock))
    if not slacks:  # the score's own search made no fit
        run = replace(run, remarks=run.remarks + separation_notes(design, [fits[best.fit.subset]]))

    def selection(answer: Answer) -> Selection:
        fit = fits[answer.fit.subset]
        score, extras = task.score(answer.fit.subset), extras_of(design, fit)
        return Selection(run, answer._replace(fit=fit), mrmr_score=score, settings=settings, extras=extras)

    winners = [replace(selection(first), runners_up=list(map(selection, rest))) for first, *rest in rankings]
    return TradeOff(dict(zip(slacks, winners, strict=True))) if isinstance(options.slack, tuple) else winners[0]


class _Greedy:
    """The method "stepwise". Every search starts from the greedy subset, so nothing is left to do."""

    def run(self, search: Search) -> None:
        pass


def _mix(
    regression: LinearFamily, task: ScoreTask, best: Answer, options: MrmrOptions, clock: Clock
) -> tuple[Rankings, tuple[Moment, ...], int]:
    """Minimise the loss at each slack. Return the rankings, the history and the number of nodes."""
    minimum_scores = _minimum_scores(task, task.score(best.fit.subset), options.slacks)
    family = MixedFamily(regression, task, minimum_scores)
    is_settled = best.status == "optimal"  # otherwise the minimum scores may move, and a saved tree would be wrong
    checkpoint = f"{os.fspath(options.checkpoint)}.loss" if options.checkpoint is not None and is_settled else None
    pool = family.pool(options.n_best)
    pool.offer(best.fit.subset)
    search = begin(family, pool, replace(options, checkpoint=checkpoint), clock)
    least, method = search.bounds, Tabu() if options.method == "stepwise" else method_for(options)
    rankings, history = ((), ()) if best.status == "interrupted" else conduct(search, method)
    if not is_settled:
        # A better score would lower the minimum scores of slacks above 1, where the tree then proves nothing.
        lowered = _minimum_scores(task, -best.bound, options.slacks) < minimum_scores
        bounds = np.where(np.append(np.zeros(task.size, bool), lowered), least, search.bounds)
        claims = [
            [claim(entry, pool, bounds, best.status) for entry in pool.rankings[key]] for key in sorted(pool.rankings)
        ]
        rankings = tuple(
            tuple(each._replace(status=best.status, gap=max(each.gap, best.gap)) for each in ranking)
            for ranking in claims
        )
    return rankings, history, search.nodes


def _minimum_scores(task: ScoreTask, best: float, slacks: Sequence[float]) -> Floats:
    """Return the least score that each slack admits, with room for rounding."""
    return best - np.array(slacks) * abs(best) - 1e-12 * max(task.scale, abs(best))


def _with_digests(options: MrmrOptions, task: ScoreTask) -> MrmrOptions:
    """Replace the user's arrays, which the task now holds, by digests that tell one checkpoint from another."""
    given = {"relevance": lambda: task.relevance, "redundancy": task.redundancy_matrix}
    digests: dict[str, Any] = {
        name: hashlib.sha256(values().tobytes()).hexdigest()
        for name, values in given.items()
        if getattr(options, name) is not None
    }
    return replace(options, **digests) if digests else options
