import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from houses import houses

import subsetopt as so
from subsetopt.api import measuring
from subsetopt.core.roc import area_under, roc_curve
from subsetopt.kernels.concordance import concordance


def rows(n=60, m=6):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, m))
    return X, X[:, :3] @ [3, 2, 1] + rng.normal(size=n), rng.uniform(0.5, 3, n)


def by_refitting(found, X, y, **options):
    """Search again with each term barred and the rest forced."""
    others = {name: [other for other in found.features if other != name] for name in found.features}
    candidates = set(found.run.encoding.names)
    losses = {
        name: so.select(X, y, include=rest, exclude=list(candidates.difference(rest)), **options).loss_value
        for name, rest in others.items()
    }
    return {name: loss / found.loss_value - 1 for name, loss in losses.items()}


@pytest.mark.parametrize("intercept", [True, False])
def test_least_squares_agrees_with_statsmodels(intercept):
    X, y, weights = rows()
    found = so.select(X, y, weights=weights, intercept=intercept)
    chosen = X[:, found.features]
    fitted = sm.WLS(y, sm.add_constant(chosen) if intercept else chosen, weights).fit()
    expected = [fitted.rsquared, fitted.rsquared_adj, (fitted.ssr / 60) ** 0.5, fitted.aic + 2, fitted.bic + np.log(60)]
    assert list(found.statistics.values()) == pytest.approx(expected)


@pytest.mark.parametrize("options", [{}, {"loss": "absolute"}, {"quantile": 0.8}])
def test_importance_is_the_rise_in_loss_after_refitting(options):
    found = so.select(houses(), "price", criterion="aic", min_size=4, **options)
    assert found.importance == pytest.approx(by_refitting(found, houses(), "price", **options), abs=1e-9)
    assert list(found.importance.values()) == sorted(found.importance.values(), reverse=True)
    assert found.statistics["aic"] == pytest.approx(found.objective)


@pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
def test_a_term_counts_only_for_what_no_other_spans():
    frame = houses().assign(north=lambda f: 1.0 * (f.zone == "north"))
    found = so.select(frame, "price", include=["area", "zone", "north"])
    assert found.importance == pytest.approx(by_refitting(found, frame, "price"), abs=1e-9)
    assert found.importance["north"] == 0


def test_every_size_of_a_wide_path_has_its_importance():
    X, y, _ = rows(20, 50)
    found = so.path(X, y, max_size=3, n_best=2)
    for each in (found[2], found[3].runners_up[0]):
        assert each.importance == pytest.approx(by_refitting(each, X, y))


@pytest.mark.filterwarnings("ignore:Over 99%")
def test_a_perfect_fit_needs_its_terms():
    X = rows()[0]
    assert so.select(X, X[:, 1], include=[0]).importance == {1: np.inf, 0: 0}


def test_other_losses_measure_the_chosen_size_alone():
    X, y, _ = rows()
    found = so.cross_validate(X, y, loss="absolute", min_size=1, criterion=lambda loss, size, n: loss + 1e6 * size)
    assert found.best.size > found.path.best.size
    assert found.best.importance == pytest.approx(by_refitting(found.best, X, y, loss="absolute"))
    with pytest.warns(so.SubsetWarning, match=r"select\(size=2\)"):
        assert np.isnan(list(found.path[2].importance.values())).all()


def test_tall_data_is_refitted_on_a_sample(monkeypatch):
    X, y, _ = rows(4000, 4)
    exact = so.select(X, y, loss="absolute")
    monkeypatch.setattr(measuring, "_LEAST_SAMPLE", 1500)
    sampled = so.select(X, y, loss="absolute")
    assert (exact.run.measures.sampled_rows, sampled.run.measures.sampled_rows) == (None, 1500)
    assert sampled.importance == pytest.approx(exact.importance, rel=0.15)


def test_a_path_has_each_criterion_at_each_size():
    X, y, _ = rows()
    frame = so.path(X, y, criterion="bic").to_frame()
    for name in ("aic", "bic", "cp"):
        assert frame[name].to_dict() == pytest.approx(so.path(X, y, criterion=name).scores)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_they_are_saved_and_keep_no_rows(loss, tmp_path):
    X, y, _ = rows(3000)
    found = so.select(X, y, loss=loss)
    found.save(tmp_path / "model.json")
    loaded = so.load(tmp_path / "model.json")
    assert (loaded.statistics, loaded.importance) == (found.statistics, found.importance)
    assert json.loads(json.dumps(loaded.to_dict()))["statistics"] == found.statistics
    assert len(pickle.dumps(found)) < 6000


def test_a_model_of_version_1_says_what_it_lacks():
    old = so.load(Path(__file__).with_name("model_v1.json"))
    with pytest.warns(so.SubsetWarning, match="saved without statistics"):
        statistics = old.statistics
    assert statistics["rmse"] == pytest.approx((old.loss_value / old.n_rows) ** 0.5)
    assert np.isnan(statistics["r2"])
    assert old.to_dict()["importance"] is None


def test_concordance_and_auc_count_pairs():
    rng = np.random.default_rng(0)
    times, events, risks, weights = (1.0 * rng.integers(*ends, 80) for ends in ((1, 9), (0, 2), (0, 6), (1, 4)))
    agreement, products = (1 + np.sign(risks[:, None] - risks)) / 2, weights[:, None] * weights
    outlives = (times > times[:, None]) | ((times == times[:, None]) & (events == 0))
    expected = np.average(agreement, weights=products * outlives * events[:, None])
    assert concordance(times, events, risks, weights) == pytest.approx(expected)
    expected = np.average(agreement, weights=products * events[:, None] * (1 - events))
    assert area_under(*roc_curve(events, risks, weights)) == pytest.approx(expected)


def test_the_penalty_of_a_ridge_is_not_counted_as_error():
    X, y, _ = rows()
    found = so.path(X, y, ridge=0.5, max_size=3)[2]
    squares = ((y - found.predict(X)) ** 2).mean()
    assert [found.statistics["rmse"] ** 2, found.statistics["r2"]] == pytest.approx([squares, 1 - squares / y.var()])


def test_runners_up_under_a_ridge_keep_their_statistics_when_saved(tmp_path):
    found = so.select(*rows()[:2], ridge=0.5, size=2, n_best=2)
    found.save(file := tmp_path / "model.json")
    assert so.load(file).runners_up[0].statistics == found.runners_up[0].statistics
    assert found._repr_html_().count("penalty of a ridge of 0.5, which") == 1


@pytest.mark.parametrize(("key", "value"), [("importance", [1.0]), ("baseline", {"n": 0}), ("scores", {"auc": "x"})])
def test_damaged_measures_are_refused(key, value, tmp_path):
    so.select(*rows()[:2]).save(file := tmp_path / "model.json")
    document = json.loads(file.read_text())
    document["measures"][key] = value
    del document["sha256"]
    file.write_text(json.dumps(document))
    with pytest.raises(so.InputError, match="damaged"):
        so.load(file)
