"""The models against enumeration and the native engines."""

import signal
import subprocess
import sys

import highspy
import numpy as np
import pytest
from oracle import FLAWS, Oracle, chosen, flawed

import subsetopt as so
from subsetopt.datasets import make_grouped
from subsetopt.mip import proof, solvers

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
COLD = so.Mip(warm_start=False)  # so that the solver, and not tabu search, must find the answer


def assert_agrees(X, y, method=COLD, **options):
    native, mip = (so.select(X, y, method=each, n_jobs=1, **options) for each in ("exact", method))
    for ours, theirs in zip([native, *native.runners_up], [mip, *mip.runners_up], strict=True):
        assert (theirs.status, theirs.objective) == ("optimal", pytest.approx(ours.objective, rel=1e-6))
    return mip


@pytest.mark.parametrize("criterion", ["mae", "mse"])
@pytest.mark.parametrize("flaw", [flaw for flaw in FLAWS if flaw != "near twins"])
def test_awkward_data_matches_enumeration(flaw, criterion):
    X, y = flawed(flaw, n=16, m=5)
    oracle = Oracle(X, y, loss="absolute" if criterion == "mae" else "squared")
    least = min(oracle.score(criterion, *fit) for fit in oracle.fits().values())
    found = so.select(X, y, criterion=criterion, method=COLD, n_jobs=1)
    assert (found.status, found.objective) == ("optimal", pytest.approx(least, rel=1e-6))


@pytest.mark.parametrize("formulation", ["big_m", "logical"])
@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "mae_a", "intercept": False},
        {"criterion": "mse_a", "weights": 1 + np.arange(16) % 3, "weight_kind": "frequency"},
        {"criterion": "ric"},
        {"criterion": "aicc", "quantile": 0.8, "weights": 1 + np.arange(16) % 3},
        {"criterion": "cp", "min_size": 2},
        {"criterion": lambda loss, size, rows: loss * 1.2**size, "loss": "absolute"},
        {"size": 3, "loss": "absolute", "n_best": 3},
        {"criterion": "mae", "include": [0], "together": [[1, 2]], "requires": {3: [4]}, "at_most_one": [[1, 4]]},
    ],
)
def test_options_match_the_native_engines(options, formulation):
    assert_agrees(*flawed("none", seed=1, n=16, m=5), so.Mip(formulation=formulation, warm_start=False), **options)


@pytest.mark.parametrize("criterion", ["mae", "mse", "bic"])
def test_valid_inequalities_cut_off_no_optimum(criterion):
    method = so.Mip(valid_inequalities=True, warm_start=False)
    assert_agrees(*flawed("none", seed=2, n=16, m=4), method, criterion=criterion)


def test_a_group_of_dependent_columns_is_charged_its_rank():
    X, y = flawed("none", n=18, m=6)
    X[:, :3] = np.eye(3)[np.arange(18) % 3]
    best = assert_agrees(X, y + 9 * X[:, 0], together=[[0, 1, 2]], size=2, loss="absolute")
    assert chosen(best) == (0, 1, 2)


def test_wide_data():
    assert_agrees(*make_grouped(7, 8), criterion="mae_a", max_size=2)


def test_it_solves_the_cores_of_a_heuristic():
    X, y = make_grouped(10, 16)
    native, mip = (
        so.select(X, y, criterion="mae_a", method=so.CoreHeuristic(0.6, method=each)) for each in ("exact", COLD)
    )
    assert mip.features == native.features


def test_a_perfect_fit_goes_to_the_smallest_subset():
    X, _ = flawed("none", n=16, m=5)
    assert chosen(assert_agrees(X, X[:, 1] - 2 * X[:, 3], criterion="mae")) == (1, 3)


def test_losses_below_the_solvers_tolerance_are_still_ranked():
    X, y = flawed("scales", seed=895, n=22, m=6)
    y = y + 1e6 * y.std() * X[:, 1] / X[:, 1].std()
    assert_agrees(X, y, so.Mip(formulation="logical", warm_start=False), criterion="aicc", n_best=3)


def test_path():
    X, y = flawed("none", n=16, m=5)
    native, mip = (so.path(X, y, loss="absolute", method=method, n_jobs=1) for method in ("exact", COLD))
    assert [(s.features, s.status) for s in mip.values()] == [(s.features, "optimal") for s in native.values()]


@pytest.mark.parametrize("slack", [None, 0.3])
@pytest.mark.parametrize("tighten", [False, True])
def test_mrmr_and_the_mixed_model(slack, tighten):
    X, y = make_grouped(20, 7)
    options = {"size": 3, "slack": slack, "loss": "absolute", "at_most_one": [[0, 5]], "n_jobs": 1}
    native, mip = (so.mrmr(X, y, method=method, **options) for method in ("exact", so.Mip(valid_inequalities=tighten)))
    assert (mip.status, mip.features) == ("optimal", native.features)


@pytest.mark.parametrize(("flaw", "big_m"), [("none", 1e-3), ("none", 1e3), ("sum", "sampled"), ("near twins", None)])
def test_an_unsafe_model_proves_nothing(flaw, big_m):
    X, y = flawed(flaw, n=16, m=4)
    X = np.column_stack([X, np.cos(np.arange(16))])
    found = so.select(X, y, criterion="mae", method=so.Mip(big_m=big_m or "derived", warm_start=False))
    assert found.status == "heuristic"
    assert found.bound == pytest.approx(Oracle(X, y, loss="absolute").fit(range(5))[0] / 14, rel=1e-4)  # at size 1


def test_a_solution_that_leaks_through_the_tolerance_is_cut_off(monkeypatch):
    cuts, rule_out = [], proof.rule_out
    monkeypatch.setattr(proof, "rule_out", lambda model, subset: (cuts.append(subset), rule_out(model, subset)))
    loose = so.Mip(solver="highs", warm_start=False, solver_options={"mip_feasibility_tolerance": 0.05})
    X, y = flawed("none", n=16, m=5)
    X[:, 0], y = X[:, 1] + 1e-3 * X[:, 0], y + X[:, 1]
    assert_agrees(X, y, loose, size=2, loss="absolute")
    assert cuts


def test_a_bound_that_the_incumbent_refutes_is_not_believed(monkeypatch):
    monkeypatch.setattr(solvers.Solver, "solve", lambda *_, **__: solvers.Verdict("infeasible", bound=np.inf))
    with pytest.warns(so.UnprovenWarning, match="refutes"):
        assert so.select(*make_grouped(20, 6), size=2, method="mip").status == "heuristic"
    with pytest.warns(so.UnprovenWarning, match="refutes") as heard:
        path = so.path(*make_grouped(20, 6), max_size=3, method="mip")
    assert (len(heard), path[3].status) == (1, "heuristic")


def test_a_time_limit_leaves_a_true_bound():
    X, y = make_grouped(60, 30)
    with pytest.warns(so.UnprovenWarning):
        found = so.select(X, y, criterion="mse", method=COLD, time_limit=0.3, n_jobs=1)
    assert found.status == "time_limit"
    assert found.bound <= so.select(X, y, criterion="mse", n_jobs=1).objective


def test_ctrl_c_during_a_solve_keeps_the_answer(monkeypatch):
    run = highspy.Highs.run

    def run_and_press(highs):
        highs.cbMipInterrupt.subscribe(lambda _: signal.raise_signal(signal.SIGINT))
        return run(highs)

    monkeypatch.setattr(highspy.Highs, "run", run_and_press)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        found = so.select(*make_grouped(60, 30), criterion="mae", method="mip", n_jobs=1)
    finally:
        signal.signal(signal.SIGINT, before)
    assert (found.status, found.bound < found.objective) == ("interrupted", True)


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({"solver": "hihgs"}, {}, "Did you mean 'highs'"),
        ({"solver": "highs"}, {"criterion": "mse"}, "cannot take"),
        ({"solver": "highs", "formulation": "logical"}, {}, "solver='scip'"),
        ({"formulation": "big_m"}, {"criterion": "mae"}, "linearly dependent"),
        ({"big_m": -1}, {}, "positive number"),
        ({}, {"checkpoint": "state.json"}, "checkpoint="),
    ],
)
def test_refusals_name_a_remedy(settings, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = flawed("sum" if "big_m" in settings.values() else "none")
    with pytest.raises(so.InputError, match=message):
        so.select(X, y, method=so.Mip(**settings), **options)


def test_an_absent_solver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    with pytest.raises(so.InputError, match="pip install gurobipy"):
        so.select(*flawed("none"), method=so.Mip(solver="gurobi"))


def test_a_missing_extra_says_what_to_install():
    code = "import sys; sys.modules['pyomo'] = None; import subsetopt.mip"
    assert "pip install 'highspy" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
