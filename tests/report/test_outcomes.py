"""The statistics, plots and words for classes, counts and survival times."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from sklearn import metrics

import subsetopt as so
from subsetopt import plots
from subsetopt.report.numbers import ratio

CALLS = {
    "logistic": {"y": "sold"},
    "multinomial": {"y": "grade"},
    "poisson": {"y": "visits", "loss": "poisson", "offset": "exposure"},
    "cox": {"y": "days", "event": "ended"},
}


def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    risk, exposure = frame.a - 0.7 * frame.b, rng.normal(0, 0.3, 300)
    return frame.assign(
        sold=np.where(risk > rng.logistic(size=300), "yes", "no"),
        grade=np.array(["low", "mid", "top"])[np.digitize(2 * risk + rng.logistic(size=300), [-1, 1])],
        exposure=exposure,
        visits=rng.poisson(np.exp(risk / 2 + exposure)),
        days=np.ceil(20 * rng.exponential(np.exp(-risk))),
        ended=rng.random(300) < 0.7,
    )


def fitted(loss, **options):
    call = CALLS[loss]
    return so.select(table()[["a", "b", "c", *(set(call.values()) - {"poisson"})]], **call, **options)


def axes():
    return Figure().subplots()


@pytest.mark.parametrize("loss", CALLS)
def test_importance_and_criteria_agree_with_other_searches(loss, tmp_path):
    fitted(loss, criterion="bic").save(tmp_path / "model.json")
    best = so.load(tmp_path / "model.json")
    without = {"a": fitted(loss, include=["b"], size=1), "b": fitted(loss, include=["a"], size=1)}
    assert best.importance == pytest.approx({k: each.loss_value / best.loss_value - 1 for k, each in without.items()})
    assert best.statistics["bic"] == pytest.approx(best.objective)


def test_statistics_agree_with_other_libraries():
    frame, (sold, grade, visits) = table(), map(fitted, ("logistic", "multinomial", "poisson"))
    assert sold.statistics["auc"] == pytest.approx(metrics.roc_auc_score(frame.sold, sold.predict(frame)))
    named = np.array(grade.classes)[grade.predict(frame).argmax(axis=1)]
    assert grade.statistics["accuracy"] == pytest.approx(metrics.accuracy_score(frame.grade, named))
    other = visits.to_statsmodels(frame)
    expected = [other.aic, other.null_deviance, other.pearson_chi2 / other.df_resid]
    assert [visits.statistics[name] for name in ("aic", "null_deviance", "dispersion")] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        ("logistic", ["odds ratio", "AUC", "ROC curve", "calibrated"]),
        ("multinomial", ["Odds ratios for each class", "accuracy", "ROC curve"]),
        ("poisson", ["rate ratio", "dispersion", "worst misses"]),
        ("cox", ["hazard ratio", "concordance", "predicted risk"]),
    ],
)
def test_the_report_suits_the_outcome(loss, words, tmp_path):
    best = fitted(loss)
    best.report(tmp_path / "page.html", table())
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert [word for word in words if word not in page] == []
    assert ratio(np.ravel(best.answer.fit.coef)[0]) in best.summary()


def test_the_curves_show_what_happened():
    frame, sold = table(), fitted("logistic")
    false, true = plots.roc(sold, frame, ax=axes()).lines[1].get_data()
    assert metrics.auc(false, true) == pytest.approx(sold.statistics["auc"])
    shares = plots.calibration(sold, frame, ax=axes()).lines[1].get_ydata()
    np.testing.assert_allclose(shares, (frame.sold == "yes").groupby(pd.qcut(sold.predict(frame), 10).codes).mean())

    days = fitted("cox")
    low = frame[days.predict(frame) <= np.quantile(days.predict(frame), 1 / 3)]
    expected = sm.SurvfuncRight(low.days, low.ended)
    times, surviving = plots.survival(days, frame, ax=axes()).lines[0].get_data()
    np.testing.assert_allclose(surviving[times.searchsorted(expected.surv_times)], expected.surv_prob, atol=1e-12)


def test_a_plot_for_another_outcome_names_the_right_one():
    with pytest.raises(so.InputError, match=r"plots\.calibration"):
        plots.residuals(fitted("logistic"), table())


def test_perfect_separation_is_not_shown_as_a_number():
    frame = table()
    with pytest.warns(so.SubsetWarning, match="Separation"):
        best = so.select(frame[["a", "b"]], frame.a > 0)
    assert best.summary().split("\n")[3].split() == ["a", "essential", "unbounded"]
    assert "too sure of itself" in best._repr_html_()


def test_the_null_deviance_is_in_the_units_of_the_weights():
    weights = np.full(300, 5.0)
    empty = fitted("logistic", weights=weights, size=0)
    assert fitted("logistic", weights=weights).statistics["null_deviance"] == pytest.approx(empty.loss_value)
