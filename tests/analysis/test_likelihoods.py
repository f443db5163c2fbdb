"""Folds, samples and intervals for classes, counts and survival times."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import subsetopt as so
from subsetopt.analysis.folds import folds_of
from subsetopt.analysis.rows import Rows
from subsetopt.analysis.sampling import Units
from subsetopt.core.deviance import CoxLoss
from subsetopt.core.problem import Problem

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")

CALLS = {
    "logistic": {"y": "sick", "offset": "shift"},
    "multinomial": {"y": "kind"},
    "poisson": {"y": "visits", "loss": "poisson", "offset": "shift"},
    "cox": {"y": "days", "event": "died"},
}


def patients(loss, n=300, seed=0):
    rng = np.random.default_rng(seed)
    frame, shift = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd")), rng.normal(size=n) / 2
    signal = frame.b.to_numpy()
    columns = {
        "sick": 1.5 * signal + shift + rng.logistic(size=n) > 0,
        "kind": np.array(["one", "other", "third"])[(np.outer(signal, [0, 2, -2]) + rng.gumbel(size=(n, 3))).argmax(1)],
        "visits": rng.poisson(np.exp(signal + shift) * rng.gamma(4, 0.25, n)),
        "days": rng.exponential(np.exp(-signal)),
        "died": rng.random(n) < 0.7,
        "shift": shift,
    }
    return frame.assign(**{name: columns[name] for name in CALLS[loss].values() if name in columns})


@pytest.mark.parametrize("loss", CALLS)
def test_side_columns_follow_their_rows_and_the_signal_is_stable(loss):
    frame, call = patients(loss), CALLS[loss]
    values = {key: frame[name] for key, name in call.items() if key != "loss"}
    named, given = so.validate(frame, **call, stability=6), so.validate(frame[list("abcd")], **call | values)
    assert named.losses == pytest.approx(given.losses)
    assert named.stability.frequencies["b"] == 1 > named.stability.frequencies["a"]


def test_held_out_counts_are_scored_by_their_deviance():
    frame = patients("poisson")
    found = so.validate(frame, **CALLS["poisson"], cv=[(range(200), range(200, 300))])
    means = so.select(frame[:200], **CALLS["poisson"]).predict(frame[200:])
    assert found.loss == pytest.approx(sm.families.Poisson().deviance(frame.visits[200:], means) / 100)


@pytest.mark.parametrize(("loss", "column"), [("logistic", "sick"), ("cox", "died")])
def test_folds_and_samples_keep_the_share_of_a_rare_outcome(loss, column):
    frame, rng = patients(loss, 100).assign(**{column: np.arange(100) < 10}), np.random.default_rng(0)
    call = dict(CALLS[loss])
    rows = Rows.prepare(frame, call.pop("y"), so.Options(**call))[1]
    assert [(test.rows < 10).sum() for _, test in folds_of(rows, frame, 5).splits] == [2] * 5
    for _ in range(5):
        assert [(draw.rows < 10).sum() for draw in (*Units.of(rows).halves(rng), Units.of(rows).bootstrap(rng))] == [
            5,
            5,
            10,
        ]


def test_a_class_of_one_row_always_trains_and_one_that_comes_late_is_not_scored():
    frame = patients("multinomial", 120)
    frame.loc[119, "kind"] = "a late one"
    found = so.cross_validate(frame, "kind", max_size=2)
    assert "always trains" in found.scheme
    assert np.isfinite(list(found.means.values())).all()
    late, without = (so.validate(each, "kind", cv=[(range(80), range(80, len(each)))]) for each in (frame, frame[:119]))
    assert late.loss == pytest.approx(without.loss)
    assert "lack a class" in late.notes[0]


@pytest.mark.parametrize("groups", [None, np.arange(2000) // 4], ids=["rows", "groups"])
@pytest.mark.parametrize("loss", CALLS)
def test_statsmodels_agrees_on_many_rows(loss, groups):
    found = so.split_inference(patients(loss, 2000), **CALLS[loss], size=2, groups=groups)
    theirs = found.to_statsmodels()
    assert found.estimates == pytest.approx(np.ravel(theirs.params), abs=1e-5)
    assert found.standard_errors == pytest.approx(np.ravel(theirs.bse), rel=0.15)
    assert len(found.to_frame()) == len(found.estimates)


@pytest.mark.parametrize("frequency", [False, True])
def test_cox_derivatives_are_those_of_the_loss_with_ties_and_weights(frequency):
    rng, loss, step = np.random.default_rng(0), CoxLoss("cox"), 1e-4
    X, y, event, coef = rng.normal(size=(30, 2)), rng.integers(0, 6, 30) * 1.0, rng.integers(0, 2, 30) * 1.0, [0.5, -1]
    problem = Problem(X, y, np.arange(3), rng.integers(1, 4, 30) * 1.0, frequency, loss=loss, event=event)
    found = loss.derivatives(problem, X @ coef)
    for j, move in enumerate(step * np.eye(2)):
        ahead, behind = X @ (coef + move), X @ (coef - move)
        slope = (loss.at(problem, behind) - loss.at(problem, ahead)) / (4 * step)
        change = (loss.derivatives(problem, behind).scores - loss.derivatives(problem, ahead).scores).sum(axis=0)
        assert found.scores[:, j].sum() == pytest.approx(slope, rel=1e-6)
        assert found.roots.T @ found.roots[:, j] == pytest.approx(change / (2 * step), rel=1e-6)


def test_a_cox_score_residual_is_the_pull_of_that_row_s_weight():
    rng, loss = np.random.default_rng(0), CoxLoss("cox")
    X, y, event = rng.normal(size=(12, 1)), rng.random(12), rng.integers(0, 2, 12) * 1.0

    def scores(weights):
        return loss.derivatives(Problem(X, y, np.arange(2), weights, loss=loss, event=event), X[:, 0]).scores[:, 0]

    pulls = [(scores(1 + step).sum() - scores(1 - step).sum()) / 2e-5 for step in 1e-5 * np.eye(12)]
    assert scores(np.ones(12)) == pytest.approx(pulls, abs=1e-7)


def test_intervals_cover_although_the_counts_are_overdispersed():
    tables = [
        so.split_inference(patients("poisson", 240, k), **CALLS["poisson"], n_jobs=1).to_frame() for k in range(60)
    ]
    assert np.mean([table.low["b"] < 1 < table.high["b"] for table in tables]) > 0.86


def test_a_term_that_separates_has_no_interval():
    frame = patients("logistic")
    frame["test"] = frame.sick & (np.arange(300) % 3 == 0)
    table = so.split_inference(frame, **CALLS["logistic"], include="test").to_frame()
    assert table.index[table.low.isna()].tolist() == ["test"]


@pytest.mark.parametrize("loss", CALLS)
def test_backward_elimination_takes_the_best_single_deletion(loss):
    frame = patients(loss)
    found = so.path(frame, **CALLS[loss], method="backward")
    for size in range(4):
        others = [name for name in "abcd" if name not in found[size + 1].features]
        assert found[size].features == so.select(frame, **CALLS[loss], size=size, exclude=others).features
