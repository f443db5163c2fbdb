"""The method "mip"."""

from dataclasses import dataclass

from subsetopt.core.outcome import Status
from subsetopt.core.registry import refuse_limits, refuse_ridge
from subsetopt.families.forms import PairwiseForm, ResidualForm
from subsetopt.families.linear.fitter import LinearFitter
from subsetopt.mip.formulation import Formulation
from subsetopt.mip.pairwise import Pairwise, constrain
from subsetopt.mip.proof import Proof
from subsetopt.mip.ratio import Ratio, ratio_of
from subsetopt.mip.scaling import Scaled
from subsetopt.mip.settings import Settings
from subsetopt.search.heuristics.tabu import IncumbentSearch
from subsetopt.search.state import Search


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

    def run(self, search: Search) -> Status | None:
        refuse_ridge(vars(search.options), "a mixed-integer model")
        refuse_limits(vars(search.options), "a mixed-integer model")
        if search.family.largest_size in search.pool.sizes:
            search.pool.offer(tuple(range(search.problem.n_terms)))
        if self.warm_start:
            IncumbentSearch(search).run_once(moves=500, work=100_000_000)
        form = search.family.mixed_integer_form()
        if isinstance(form, PairwiseForm):
            pairwise = Pairwise(form, search.problem.rules, self.valid_inequalities)
            return Proof(self, search, pairwise, True, pairwise.loss_limit).run()
        return self._prove_regressions(search, form)

    def _prove_regressions(self, search: Search, form: ResidualForm) -> Status | None:
        data, null_loss = Scaled.of(form), form.fitter.fit(()).loss
        self.solver_for(1, is_linear=not self.is_logical(data) and form.slopes is not None)  # to refuse early
        optional = _optional_columns(form.fitter)
        status: Status | None = None if self.can_prove(data) else "heuristic"
        for sizes, ratio in _parts(search):
            if not search.pause():
                break
            formulation = Formulation(data, ratio, sizes, optional)
            if form.constraint is not None:
                function, limits = form.constraint
                constrain(formulation.model, function, limits[sizes.start], sizes.start, self.valid_inequalities)
            is_sound = status != "heuristic"  # a solver that was wrong at one size is not believed at the next
            status = Proof(self, search, formulation, is_sound, null_loss).run() or status
        return status


def _parts(search: Search) -> list[tuple[range, Ratio]]:
    """Return one model for all sizes if the criterion allows it, and otherwise one for each size."""
    pool = search.pool
    if not pool.each_size and (ratio := ratio_of(pool.criterion, pool.sizes)) is not None:
        return [(pool.sizes, ratio)]
    return [(range(size, size + 1), Ratio.plain(size)) for size in pool.sizes]


def _optional_columns(fitter: LinearFitter) -> list[int]:
    """Return the columns that a subset may have to hold although they add nothing to its rank."""
    problem, full = fitter.problem, fitter.full
    is_tied = problem.n_terms < problem.n_columns or problem.rules.forced or problem.rules.requires
    if full.rank == problem.n_columns or not is_tied:
        return []
    return full.dependent.tolist() or list(range(problem.n_columns))  # wide data lists none, since all are
