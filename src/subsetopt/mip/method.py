"""The method "mip"."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

from subsetopt.core.loss import CheckLoss
from subsetopt.core.outcome import Status
from subsetopt.core.rules import Subset
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.mip import score
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.proof import Proof
from subsetopt.mip.ratio import Ratio, ratio_of
from subsetopt.mip.scaling import Scaled
from subsetopt.mip.settings import Settings
from subsetopt.search.clock import Clock
from subsetopt.search.heuristics.tabu import IncumbentSearch
from subsetopt.search.state import Search

if TYPE_CHECKING:
    from subsetopt.families.mrmr.task import ScoreTask


@dataclass(frozen=True, kw_only=True)
class Mip(Settings):
    """Finds the best subset with a mixed-integer solver. "optimal" then holds to a relative 1e-6.

    Attributes:
        solver: "highs", "scip", "gurobi" or "cplex". "auto" is HiGHS for linear models and SCIP for the rest.
        formulation: "big_m", or "logical", which needs no M. "auto" is "big_m" unless columns are dependent.
        big_m: "derived" from the data, which is valid; "sampled", an estimate for dependent columns; or a limit on
            every coefficient in the data's units. The last two prove nothing, and give the status "heuristic".
        valid_inequalities: Whether to tighten the relaxation before solving.
        warm_start: Whether a short tabu search gives the solver its first subset, and with it a tighter M.
        solver_options: Passed to the solver as they are.
    """

    def run(self, search: Search) -> Status:
        if search.family.largest_size in search.pool.sizes:
            search.pool.offer(tuple(range(search.problem.n_terms)))
        if self.warm_start:
            IncumbentSearch(search).run_once(moves=500, work=100_000_000)
        return self._prove(search, search.pool.offer)

    def best_score(self, task: "ScoreTask", clock: Clock) -> tuple[Subset | None, float, Status]:
        """Return the subset of greatest mRMR score if one was found, a limit on that score, and the status."""
        return score.maximise(task, self.solver_for(threads=1, is_linear=True), clock, self.valid_inequalities)

    def least_loss(self, task: "ScoreTask", floor: float, search: Search) -> Status:
        """Do as `run` does, among the subsets of `task.size` terms whose score is at least `floor`."""
        return self._prove(
            search,
            offer=lambda subset: task.score(subset) >= floor and search.pool.offer(subset),
            constrain=lambda model: score.require(model, task, floor, self.valid_inequalities),
        )

    def _prove(
        self, search: Search, offer: Callable[[Subset], object], constrain: Callable[[Any], None] | None = None
    ) -> Status:
        data, null_loss = Scaled.of(cast(LinearFitter, search.fitter)), search.fitter.fit(()).loss
        self.solver_for(
            1, is_linear=not (self.is_logical(data) or not isinstance(search.problem.loss, CheckLoss))
        )  # refuse early
        is_sound, optional = self.can_prove(data), _optional_columns(search)
        status: Status = "time_limit" if is_sound else "heuristic"
        for sizes, ratio in _parts(search):
            if not search.pause():
                break
            formulation = Formulation(data, ratio, sizes, optional)
            if constrain is not None:
                constrain(formulation.model)
            if Proof(self, search, formulation, offer, is_sound, null_loss).run() == "heuristic":
                status = "heuristic"
        return status


def _parts(search: Search) -> list[tuple[range, Ratio]]:
    """Return one model for all sizes if the criterion allows it, and otherwise one for each size."""
    pool = search.pool
    if not pool.each_size and (ratio := ratio_of(pool.criterion, pool.sizes)) is not None:
        return [(pool.sizes, ratio)]
    return [(range(size, size + 1), Ratio.plain(size)) for size in pool.sizes]


def _optional_columns(search: Search) -> list[int]:
    """Return the columns that a subset may have to hold although they add nothing to its rank."""
    problem, full = search.problem, cast(LinearFitter, search.fitter).full
    is_tied = problem.n_terms < problem.n_columns or problem.rules.forced or problem.rules.requires
    if full.rank == problem.n_columns or not is_tied:
        return []
    return full.dependent.tolist() or list(range(problem.n_columns))  # wide data lists none, since all are
