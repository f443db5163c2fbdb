"""Hands a Pyomo model to a solver, with tight tolerances, and reads what it proved."""

import importlib.util
import math
import signal
import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import highspy
import pyomo.environ as pyo
from pyomo.contrib.solver.common.factory import SolverFactory
from pyomo.contrib.solver.common.results import SolutionStatus, TerminationCondition

from subsetopt.core.errors import InputError, nearest
from subsetopt.search.clock import Clock

TOLERANCE = 1e-6
"""A refit confirms a solver's bound that is within this fraction of it."""

HEADROOM = 1 + 1e-4
"""A factor on a limit that keeps the incumbent well inside a model."""

_GAP = 1e-7
_ONE_AT_A_TIME = threading.Lock()  # Pyomo redirects the whole process's output while a solver runs

Ending = Literal["finished", "infeasible", "time_limit", "interrupted", "failed"]


class _Vendor(NamedTuple):
    package: str
    interface: str
    defaults: Mapping[str, float]


VENDORS = {
    "highs": _Vendor("highspy", "highs", {"mip_feasibility_tolerance": 1e-8}),
    # SCIP's presolving of a large graph of SOS sets never looks at the clock.
    "scip": _Vendor("pyscipopt", "scip_direct", {"numerics/feastol": 1e-7, "constraints/SOS1/maxsosadjacency": 1500}),
    "gurobi": _Vendor("gurobipy", "gurobi_persistent", {"IntFeasTol": 1e-9, "FeasibilityTol": 1e-8}),
    "cplex": _Vendor("cplex", "cplex_direct", {"mip_tolerances_integrality": 1e-9}),
}

_ENDINGS: dict[Any, Ending] = {
    TerminationCondition.convergenceCriteriaSatisfied: "finished",
    TerminationCondition.provenInfeasible: "infeasible",
    TerminationCondition.infeasibleOrUnbounded: "infeasible",  # every objective here is bounded
    TerminationCondition.maxTimeLimit: "time_limit",
    TerminationCondition.interrupted: "interrupted",
    pyo.TerminationCondition.optimal: "finished",
    pyo.TerminationCondition.infeasible: "infeasible",
    pyo.TerminationCondition.infeasibleOrUnbounded: "infeasible",
    pyo.TerminationCondition.maxTimeLimit: "time_limit",
}


class Verdict(NamedTuple):
    """How a minimisation ended. If it has a solution, the model's variables hold it."""

    ending: Ending
    has_solution: bool = False
    bound: float = -math.inf
    nodes: int = 0

    @classmethod
    def of(cls, condition: Any, has_solution: bool, bound: float | None, nodes: float) -> "Verdict":
        ending = _ENDINGS.get(condition, "failed")
        if ending == "infeasible":
            has_solution, bound = False, math.inf
        elif bound is None or not math.isfinite(bound):
            bound = -math.inf
        return cls(ending, has_solution, bound, max(int(nodes), 0))


@dataclass(frozen=True)
class Solver:
    """One of `VENDORS`, with options in that vendor's own spelling."""

    name: str
    threads: int = 1
    options: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Refuse a bad option. Pyomo ignores HiGHS's verdict on one, and SCIP's error does not name it."""
        if not self.options or self.name not in _PROBES:
            return
        names, accepts = _PROBES[self.name]()
        for name, value in self.options.items():
            if accepts(name, value):
                continue
            if name in names:
                raise InputError(f"solver={self.name!r} does not take {value!r} for its option {name!r}.")
            raise InputError(f"solver={self.name!r} has no option {name!r}.{nearest(name, names)}")

    def solve(self, model: Any, clock: Clock, warm: bool = False) -> Verdict:
        """Minimise within the time that is left. With `warm`, start from the values of the integer variables."""
        vendor = VENDORS[self.name]
        if importlib.util.find_spec(vendor.package) is None:
            raise InputError(
                f"solver={self.name!r} is not installed. Run 'pip install {vendor.package}', or choose another."
            )
        with _ONE_AT_A_TIME:
            if (seconds := min(clock.remaining, 1e9)) <= 0:
                return Verdict("time_limit")
            run = self._run_cplex if self.name == "cplex" else self._run
            try:
                return run(model, vendor.interface, {**vendor.defaults, **self.options}, seconds, warm)
            except Exception as error:
                if not str(error).startswith("SCIP: error in LP solver"):  # it has no class of its own
                    raise
                return Verdict("failed")

    def _run(self, model: Any, interface: str, options: dict[str, Any], seconds: float, warm: bool) -> Verdict:
        solver = SolverFactory(interface)
        running: Any = _running_highs(solver) if self.name == "highs" else nullcontext([])
        with running as interrupts:
            results = solver.solve(
                model,
                time_limit=seconds,
                threads=self.threads,
                rel_gap=_GAP,
                abs_gap=0.0,
                solver_options=options,
                warmstart_discrete_vars=warm,
                load_solutions=False,
                raise_exception_on_nonoptimal_result=False,
            )
        condition = TerminationCondition.interrupted if interrupts else results.termination_condition
        has_solution = results.solution_status in (SolutionStatus.optimal, SolutionStatus.feasible)
        if has_solution:
            results.solution_loader.load_vars()
        nodes = max(results.extra_info.value().get(key, 0) for key in ("mip_node_count", "NNodes", "NodeCount"))
        return Verdict.of(condition, has_solution, results.objective_bound, nodes)

    def _run_cplex(self, model: Any, interface: str, options: dict[str, Any], seconds: float, warm: bool) -> Verdict:
        """Pyomo reaches CPLEX only through its older interface."""
        solver = pyo.SolverFactory(interface)
        limits = {"timelimit": seconds, "threads": self.threads}
        gaps = {"mip_tolerances_mipgap": _GAP, "mip_tolerances_absmipgap": 0.0}
        results = solver.solve(model, options={**limits, **gaps, **options}, warmstart=warm, load_solutions=False)
        has_solution = solver._solver_model.solution.is_primal_feasible()
        if has_solution:
            solver.load_vars()
        return Verdict.of(results.solver.termination_condition, has_solution, results.problem.lower_bound, 0)


_Probe = tuple[Collection[str], Callable[[str, Any], bool]]  # the names of a solver's options, and a test of one


def _probe_highs() -> _Probe:
    def accepts(name: str, value: Any) -> bool:
        highs = highspy.Highs()
        highs.setOptionValue("output_flag", False)
        try:
            return highs.setOptionValue(name, value) != highspy.HighsStatus.kError
        except TypeError:
            return False

    return [name for name in dir(highspy.HighsOptions) if not name.startswith("_")], accepts


def _probe_scip() -> _Probe:
    import pyscipopt

    scip = pyscipopt.Model()

    def accepts(name: str, value: Any) -> bool:
        try:
            scip.setParam(name, value)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            return False
        return True

    return scip.getParams(), accepts


_PROBES = {"highs": _probe_highs, "scip": _probe_scip}


@contextmanager
def _running_highs(solver: Any) -> Iterator[list[int]]:
    """Let Ctrl-C end a solve as its time limit would, and list it. HiGHS would swallow the exception and the answer."""
    highspy.Highs.resetGlobalScheduler(True)  # it refuses any number of threads but the one it first met
    interrupts: list[int] = []

    def stop(number: int, _: object) -> None:
        if solver._solver_model is None or not solver._solver_model.HandleKeyboardInterrupt:
            raise KeyboardInterrupt  # Pyomo is still translating the model
        interrupts.append(number)
        solver._solver_model.setOptionValue("time_limit", 0.0)

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield interrupts
        return
    signal.signal(signal.SIGINT, stop)
    try:
        yield interrupts
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def is_linear(model: Any) -> bool:
    """Say whether HiGHS can take a model's constraints."""
    has_sets = any(True for _ in model.component_data_objects(pyo.SOSConstraint, active=True))
    rows = model.component_data_objects(pyo.Constraint, active=True)
    return not has_sets and all(row.body.polynomial_degree() in (0, 1) for row in rows)
