"""Models that users constrain, and the files that they export."""

import itertools

import numpy as np
import pandas as pd
import pyomo.environ as pyo
import pyscipopt
import pytest
from oracle import Oracle, chosen, flawed
from scipy.optimize import nnls
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.cli import app
from subsetopt.mip import build

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


@pytest.mark.parametrize("formulation", ["big_m", "logical"])
def test_a_cost_budget(formulation):
    (X, y), costs = flawed("none", n=16, m=5), np.array([3, 1, 4, 2, 2])
    oracle = Oracle(X, y, loss="absolute")
    ranked = sorted((oracle.score("mae", *fit), s) for s, fit in oracle.fits().items() if costs[list(s)].sum() <= 4)
    model = build(X, y, criterion="mae", n_best=2, method=so.Mip(formulation=formulation))
    model.add(sum(int(cost) * model.use[j] for j, cost in enumerate(costs)) <= 4)
    best = model.solve()
    assert [(chosen(s), s.status) for s in (best, *best.runners_up)] == [(s, "optimal") for _, s in ranked[:2]]
    assert best.objective == pytest.approx(ranked[0][0])


@pytest.mark.parametrize("scale", [1.0, 1e-10])
def test_signs_match_non_negative_least_squares(scale):
    X, _ = flawed("none", n=16, m=5)
    y = X @ [2, -2, 1, -1, 0] + np.sin(np.arange(16))
    fits = {s: nnls(X[:, s] - X[:, s].mean(0), y - y.mean()) for s in itertools.combinations(range(5), 4) if 1 in s}
    model = build(X, y * scale, size=4, include=[1])
    model.add(*(coef >= 0 for coef in model.coef.values()))
    best = model.solve()
    assert (best.status, best.coef.min()) == ("optimal", 0)
    assert best.loss_value / scale**2 == pytest.approx(min(norm for _, norm in fits.values()) ** 2)
    assert best.coef[best.support] / scale == pytest.approx(fits[chosen(best)][0], abs=1e-7)
    assert best.loss_value / scale**2 == pytest.approx(np.sum((y - best.predict(X) / scale) ** 2))


@pytest.mark.parametrize("criterion", ["mae", "bic"])
def test_constraints_may_force_a_fit_worse_than_the_empty_one(criterion):
    X, y = flawed("none", n=16, m=4)
    model = build(X, y, criterion=criterion)
    model.add(model.coef[0] == 20, model.intercept == 1)
    best = model.solve()
    assert (best.status, best.coef[0], best.intercept) == ("optimal", pytest.approx(20), pytest.approx(1))
    loss = "absolute" if criterion == "mae" else "squared"
    rest, whole = Oracle(X[:, 1:], y - 20 * X[:, 0] - 1, loss=loss, intercept=False), Oracle(X, y, loss=loss)
    least = min(whole.score(criterion, value, size + 1) for value, size in rest.fits().values())
    assert best.objective == pytest.approx(least)


def test_a_model_takes_its_own_variables_and_can_be_solved_again():
    X, y = flawed("none", n=16, m=4)
    model = build(X, y, size=2)
    first = model.solve()
    assert first.coef == pytest.approx(so.select(X, y, size=2).coef)
    model.pyomo.licence = pyo.Var(domain=pyo.Binary)
    model.add(model.use[first.features[0]] <= model.pyomo.licence, model.pyomo.licence <= 0.5)
    assert model.solve().features == so.select(X, y, size=2, exclude=first.features[:1]).features


def test_mistakes_are_explained():
    X, y = flawed("none", n=16, m=4)
    model = build(pd.DataFrame(X, columns=["area", "b", "c", "d"]), y, criterion="mae")
    with pytest.raises(so.InputError, match="Did you mean 'area'"):
        model.use["aera"]
    with pytest.raises(so.InputError, match="must compare"):
        model.add(False)
    model.add(model.coef["area"] >= 1, model.use["area"] == 0)
    with pytest.raises(so.InputError, match="contradict"):
        model.solve()
    with pytest.raises(so.InputError, match="No single model"):
        build(X, y, criterion=lambda loss, size, rows: loss + size)


@pytest.mark.parametrize("suffix", ["lp", "mps"])
@pytest.mark.parametrize(("criterion", "formulation"), [("mae", "big_m"), ("mse", "big_m"), ("mae", "logical")])
def test_an_exported_file_gives_the_native_answer_by_name(criterion, formulation, suffix, tmp_path):
    X, _ = flawed("none", n=16, m=4)
    frame = pd.DataFrame(X, columns=["floor area", "floor-area", "größe", "2nd"])
    frame["y"] = X @ [2, 0, -3, 0] + np.sin(np.arange(16))
    frame.to_csv(tmp_path / "data.csv", index=False)
    target = str(tmp_path / f"model.{suffix}")
    options = ["--target", "y", "--criterion", criterion, "--formulation", formulation, "-o", target]
    assert CliRunner().invoke(app, ["export", str(tmp_path / "data.csv"), *options]).exit_code == 0

    scip, best = pyscipopt.Model(), so.select(frame, "y", criterion=criterion)
    scip.hideOutput()
    scip.readProblem(target)
    scip.optimize()
    values = {variable.name: scip.getVal(variable) for variable in scip.getVars()}
    names = ["floor_area", "floor_area_2", "größe", "2nd"]
    assert scip.getObjVal() == pytest.approx(best.objective, rel=1e-5)
    assert [values[f"use_{name}"] > 0.5 for name in names] == best.support.tolist()
    assert [values[f"coef_{name}"] for name in names] == pytest.approx(best.coef, abs=1e-2)
    assert values["intercept"] == pytest.approx(best.intercept, abs=1e-2)


def test_export_refuses_an_unknown_format(tmp_path):
    result = CliRunner().invoke(app, ["export", "--example", "diabetes", "-o", str(tmp_path / "model.txt")])
    assert result.exit_code != 0
    assert ".mps" in result.output
    assert not list(tmp_path.iterdir())
