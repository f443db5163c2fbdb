"""Models of classes, counts and survival times, against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from outcomes import FORMULAS, patients

import subsetopt as so

FRAME = patients()


def search(loss, function=so.select, frame=FRAME, **options):
    return function(frame, formula=FORMULAS[loss], loss="poisson" if loss == "poisson" else None, **options)


@pytest.mark.parametrize("loss", FORMULAS)
def test_a_saved_model_predicts_and_scores_as_statsmodels_does(loss, tmp_path):
    search(loss, criterion="aic", exclude=["age"], n_best=2).save(tmp_path / "model.json")
    best = so.load(tmp_path / "model.json")
    fitted, rows = best.to_statsmodels(FRAME), FRAME[best.inputs].iloc[:9]
    expected = fitted.predict(rows).predicted_values if loss == "cox" else fitted.predict(rows)
    np.testing.assert_allclose(best.predict(rows), expected, rtol=1e-5)
    assert best.objective == pytest.approx(-2 * fitted.llf + 2 * fitted.params.size)
    assert best.to_frame().coefficient.tolist() == pytest.approx(np.ravel(fitted.params), rel=1e-5)
    again = so.select(FRAME, formula=best.formula, loss=loss, size=best.size)
    assert again.loss_value == pytest.approx(best.loss_value)
    assert best.runners_up[0].predict(FRAME).shape == best.predict(FRAME).shape


def test_shares_count_as_their_trials():
    groups = FRAME.assign(ill=FRAME.ill == "yes", dose=FRAME.dose.round()).groupby(["dose", "ward"], as_index=False)
    shares = groups.agg(ill=("ill", "mean"), trials=("ill", "size"))
    options = {"loss": "logistic", "criterion": "aic", "weights": "trials"}
    best = so.select(shares, "ill", **options)
    counts = np.c_[shares.ill, 1 - shares.ill] * shares[["trials"]].to_numpy()
    assert best.objective == pytest.approx(
        sm.GLM(counts, sm.add_constant(best.design(shares)), sm.families.Binomial()).fit().aic
    )
    rows = so.select(groups.obj, formula="ill ~ dose + ward", criterion="aic")
    assert so.select(shares, "ill", weight_kind="frequency", **options).objective == pytest.approx(rows.objective)


def test_survival_curves_are_breslows_where_no_times_tie():
    frame = FRAME.assign(days=FRAME.days + np.linspace(0, 0.5, len(FRAME)))
    best, times = search("cox", frame=frame), np.array([0, 20, 150, 1e6])
    risks = np.exp(best.predict(frame))
    steps = frame.died / [risks[frame.days >= day].sum() for day in frame.days]
    hazards = [steps[frame.days <= time].sum() for time in times]
    np.testing.assert_allclose(best.survival(frame, times), np.exp(-np.outer(risks, hazards)))


def test_an_offset_that_came_as_values_is_asked_for():
    offset, rows = np.log(FRAME.years), FRAME[["dose", "ward"]]
    best = so.select(rows, FRAME.visits, loss="poisson", offset=offset)
    assert best.predict(rows, offset=offset).sum() == pytest.approx(FRAME.visits.sum())
    with pytest.warns(so.SubsetWarning, match="offset="):
        assert best.predict(rows, scale="link") == pytest.approx(np.log(best.predict(rows, offset=0)))


def test_separation_names_its_terms():
    frame = FRAME[["dose", "ill"]].assign(flag=(FRAME.ill == "yes") & (FRAME.age > 50))
    with pytest.warns(so.SubsetWarning, match="perfectly from 'flag',"):
        assert np.isfinite(so.select(frame, "ill").predict(frame, scale="link")).all()


@pytest.mark.parametrize("loss", FORMULAS)
def test_held_out_loss_is_the_mean_deviance(loss):
    train, test = FRAME.iloc[:160], FRAME.iloc[160:]
    checked, best = search(loss, so.validate, cv=[(train.index, test.index)]), search(loss, frame=train)
    model, predicted = best.to_statsmodels(FRAME).model, best.predict(test)
    if loss == "cox":
        total = -2 * model.loglike(np.array(list(best.coefficients.values()))) - best.loss_value
    elif loss == "multinomial":
        total = -2 * np.log(predicted[np.arange(80), model.endog[160:]]).sum()
    else:
        total = model.family.deviance(model.endog[160:], predicted)
    assert checked.loss == pytest.approx(total / 80)


@pytest.mark.filterwarnings("ignore")
def test_a_fold_may_lack_a_class():
    frame = FRAME.assign(grade=["worst", *FRAME.grade[1:]])
    chosen = search("multinomial", so.cross_validate, frame, cv=3)
    assert "dose" in chosen.best.features
    assert np.isfinite(list(chosen.means.values())).all()


def test_intervals_cover_counts_and_do_not_apply_to_classes():
    new = patients(2000, seed=2)
    band = search("poisson", so.validate).best.predict(new, interval=0.9)
    assert 0.85 < new.visits.between(band.low, band.high).mean() < 0.96
    assert band.low.min() == 0
    with pytest.raises(so.InputError, match="does not apply to logistic"):
        search("logistic").predict(new, interval=0.9)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["wide", "overdispersed", "heavy weights"])
def test_the_default_criterion_takes_little_from_noise(kind):
    rng, sizes = np.random.default_rng(0), []
    for _ in range(6):
        n, m = (24, 150) if kind == "wide" else (200, 12)
        y = rng.negative_binomial(0.5, 0.02, n) if kind == "overdispersed" else rng.random(n) < 0.5
        options = {"overdispersed": {"loss": "poisson"}, "heavy weights": {"weights": rng.uniform(1, 99, n)}}
        sizes.append(so.select(rng.normal(size=(n, m)), y, **options.get(kind, {})).size)
    assert np.mean(sizes) < 1


@pytest.mark.filterwarnings("error")
def test_one_event_leaves_aicc_a_number():
    best = so.select(FRAME[["age"]], FRAME.days, event=FRAME.index == 3, criterion="aicc")
    assert (best.features, np.isfinite(best.objective)) == ([], True)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_strong_columns_are_not_mistaken_for_dispersion(unit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 10))
    assert so.select(X, unit * rng.poisson(np.exp(2 + X[:, :3] @ [1.5, 1, 0.1])), loss="poisson").features == [0, 1, 2]


@pytest.mark.parametrize("measure", ["pearson", "spearman", "mutual_information"])
def test_mrmr_does_not_depend_on_the_order_of_the_classes(measure):
    rows, orders = FRAME[["dose", "age", "ward", "years"]], (["bad", "fair", "good"], ["fair", "good", "bad"])
    one, other = (so.mrmr(rows, pd.Categorical(FRAME.grade, order), size=2, measure=measure) for order in orders)
    assert (one.features, one.mrmr_score) == (["dose", "ward"], pytest.approx(other.mrmr_score))


def test_mrmr_takes_account_of_censoring():
    followed = np.minimum(FRAME.days, FRAME.age - 19)  # age says much about the time, and nothing about the risk
    best = so.mrmr(FRAME[["dose", "age"]], followed, event=followed == FRAME.days, size=1, exclude=["dose"])
    assert best.mrmr_score < 0.15 < np.corrcoef(followed, FRAME.age)[0, 1]
