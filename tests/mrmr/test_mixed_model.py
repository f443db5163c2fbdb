import json

import numpy as np
import pandas as pd
import pytest
from mrmr_oracle import correlation_scores, least_losses
from oracle import FLAWS, Oracle, chosen, flawed
from typer.testing import CliRunner

import subsetopt as so
from subsetopt.cli import app
from subsetopt.datasets import make_grouped
from subsetopt.families.mrmr.mixed_family import MixedFamily
from subsetopt.report.numbers import rounded
from subsetopt.search.exact import methods

pytestmark = pytest.mark.filterwarnings("ignore:Over 99%")

SLACKS = [0, 0.1, 0.3, 0.8, 50]
LOSSES = [{"loss": "squared"}, {"loss": "absolute"}, {"loss": "quantile", "quantile": 0.8}]


@pytest.fixture
def unaided(monkeypatch):
    """Leave the tree to find everything, so that a wrong prune cannot hide behind a good start."""
    monkeypatch.setattr(MixedFamily, "descend", lambda *_: None)


def assert_matches_enumeration(X, y, size, n_best=1, **problem):
    oracle, scores = Oracle(X, y, **problem), correlation_scores(X, y, size, **problem)
    trade_off = so.mrmr(X, y, size=size, slack=SLACKS, n_best=n_best, **problem)
    for slack, losses in zip(SLACKS, least_losses(scores, lambda s: oracle.fit(s)[0], SLACKS), strict=True):
        for found in (trade_off[slack], so.mrmr(X, y, size=size, slack=slack, n_best=n_best, **problem)):
            assert found.status == "optimal"
            assert [each.objective for each in (found, *found.runners_up)] == pytest.approx(losses[:n_best], rel=1e-6)
            assert found.mrmr_score == pytest.approx(scores[chosen(found)])


@pytest.mark.parametrize("loss", LOSSES[:2])
@pytest.mark.parametrize("flaw", FLAWS)
def test_awkward_data_matches_enumeration(flaw, loss, unaided):
    assert_matches_enumeration(*flawed(flaw), 3, **loss)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rows", [7, 30])
def test_constraints_weights_and_runners_up_match_enumeration(rows, loss, unaided):
    rules = {"include": [3], "requires": {0: [6], 7: [1]}, "at_most_one": [[1, 2, 5]]}
    assert_matches_enumeration(*make_grouped(rows, 10), 4, 3, weights=1 + np.arange(rows) % 3, **rules, **loss)


@pytest.mark.parametrize("seed", range(3))
def test_deeper_trees_match_enumeration(seed, unaided):
    assert_matches_enumeration(*make_grouped(40, 13, seed), 5 + seed)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_ample_slack_is_plain_selection_on_any_number_of_threads(loss):
    X, y = make_grouped(80, 28)
    trade_off = so.mrmr(X, y, size=8, slack=[100, 0.3, 0], loss=loss, n_jobs=3)
    assert list(trade_off) == [0, 0.3, 100]
    assert trade_off[0].features == so.mrmr(X, y, size=8).features
    assert trade_off[0.3].features == so.mrmr(X, y, size=8, slack=0.3, loss=loss, n_jobs=1).features
    assert trade_off[100].features == so.select(X, y, size=8, loss=loss).features


def test_auto_gives_up_on_many_terms_with_true_bounds(monkeypatch):
    (X, y), options = make_grouped(40, 70), {"size": 4, "slack": [0, 50]}
    exact = so.mrmr(X, y, method="exact", **options)
    for name, value in {"_LONGEST_ATTEMPT": 0, "_SIDE_PROOFS": 0.01, "_CAPS_MARGIN": 0}.items():
        monkeypatch.setattr(methods, name, value)
    found = so.mrmr(X, y, **options)
    assert [each.status for each in found.values()] == ["optimal", "heuristic"]
    assert found[50].bound <= exact[50].objective <= found[50].objective < found[0].objective == exact[0].objective


def test_perfect_fits_tie_and_go_to_earlier_columns():
    X = make_grouped(30, 9)[0]
    assert so.mrmr(X, X[:, 4] + X[:, 7], size=4, slack=100).features == [0, 1, 4, 7]


def test_a_categorical_counts_once():
    X, y = make_grouped(40, 6)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(g=np.resize(list("pqrs"), 40), y=y + 9 * (np.arange(40) % 4))
    every = so.mrmr(frame, "y", size=3, n_best=35)
    found = so.mrmr(frame, "y", size=3, slack=100)
    assert (len(found.features), found.size) == (3, 5)
    assert found.loss_value == pytest.approx(min(each.loss_value for each in (every, *every.runners_up)))


def test_nothing_is_optimal_while_the_best_score_is_unproven():
    trade_off = so.mrmr(*make_grouped(60, 25, 0), size=6, slack=[0, 0.2], method="stepwise")
    assert [each.status for each in trade_off.values()] == ["heuristic", "heuristic"]
    assert trade_off[0.2].mrmr_score >= 0.8 * trade_off[0.2].run.greedy_score
    assert trade_off[0.2].loss_value < trade_off[0].loss_value


def test_results_show_and_save_the_greedy_score(tmp_path):
    X, y = make_grouped(60, 25, 0)
    for found in (so.mrmr(X, y, size=6, n_best=2), so.mrmr(X, y, size=6, slack=0.2)):
        assert f"greedy score  {rounded(found.run.greedy_score, 4)}" in found.summary()
        assert f"mRMR score    {rounded(found.mrmr_score, 4)}" in found.summary()
        found.save(tmp_path / "model.json")
        loaded = so.load(tmp_path / "model.json")
        assert loaded.summary() == found.summary()
        assert ((loaded.predict(X) - y) ** 2).sum() == pytest.approx(found.loss_value)


def test_the_command_prints_a_trade_off():
    def run(*more):
        return CliRunner().invoke(app, ["mrmr", "--example", "diabetes", *more], catch_exceptions=False)

    document = json.loads(run("--size", "4", "--slack", "0.5,0", "--json").stdout)
    assert [each["slack"] for each in document["trade_off"]] == [0, 0.5]
    assert document["trade_off"][0]["mrmr_score"] == json.loads(run("--size", "4", "--json").stdout)["mrmr_score"]
    assert "at each slack" in run("--size", "4", "--slack", "0,0.5").stdout
    assert "--size" in run().stderr
    assert "--slack takes a number" in run("--size", "4", "--slack", "some").stderr


def test_the_solver_agrees_with_the_tree():
    X, y = make_grouped(30, 8)
    native, solved = (so.mrmr(X, y, size=3, slack=[0, 0.6], loss="absolute", method=name) for name in ("exact", "mip"))
    pd.testing.assert_frame_equal(solved.to_frame(), native.to_frame())


def test_a_checkpoint_resumes_both_stages_and_knows_its_problem(tmp_path):
    (X, y), options = make_grouped(60, 20), {"size": 5, "slack": [0.1, 0.5], "checkpoint": tmp_path / "saved"}
    first, again = (so.mrmr(X, y, **options).to_frame() for _ in range(2))
    pd.testing.assert_frame_equal(first, again)
    assert {file.name for file in tmp_path.iterdir()} == {"saved", "saved.loss"}
    with pytest.raises(so.InputError, match="differs in its relevance"):
        so.mrmr(X, y, relevance=np.arange(20), **options)
