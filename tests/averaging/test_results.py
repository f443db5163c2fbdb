"""Averaged coefficients and predictions under each loss, and how an average is saved and shown."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from averaging_oracle import Everything
from matplotlib.figure import Figure
from oracle import flawed
from scipy import stats
from scipy.optimize import linprog
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from typer.testing import CliRunner

import subsetopt as so
from subsetopt import plots
from subsetopt.cli import app

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def shops(n=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["area", "age", "<b>noise"])
    frame["zone"] = rng.choice(["north", "south", "west"], n)
    signal = frame.area + 0.2 * frame.age + 0.8 * (frame.zone == "west")
    return frame.assign(sales=np.exp(3 + 0.3 * (signal + rng.normal(size=n))))


def test_coefficients_spreads_and_signs_are_those_of_the_posterior():
    (X, y), g = flawed("none", m=5), 5.0
    truth, centred, n = Everything(X, y, g=g), X - X.mean(axis=0), len(y)
    means, squares, positive, shrinkage = *np.zeros((3, 5)), g / (1 + g)
    for subset, chance in truth.chances.items():
        columns, inverse = list(subset), np.linalg.inv(centred[:, subset].T @ centred[:, subset])
        variance = (truth.fit(())[0] + g * truth.fit(subset)[0]) / (1 + g) / (n - 1)
        centres = shrinkage * inverse @ centred[:, columns].T @ y
        posterior = stats.t(n - 1, centres, np.sqrt(shrinkage * variance * inverse.diagonal()))
        means[columns] += chance * centres
        squares[columns] += chance * (posterior.var() + centres**2)
        positive[columns] += chance * posterior.sf(0)
    found = so.average(X, y, g=g)
    assert list(found.coefficients.values()) == pytest.approx(means)
    assert list(found.spread.values()) == pytest.approx(np.sqrt(squares - means**2))
    assert list(found.positive.values()) == pytest.approx(positive / truth.inclusion, abs=1e-3)
    assert found.predict(X) == pytest.approx(y.mean() + centred @ means)


def test_with_one_subset_the_interval_is_the_classical_one():
    X, y = flawed("none")
    X = X[:, :3]
    rows = np.vstack([X[:3], 4 * X[:3]])
    found = so.average(X, y, include=[0, 1, 2], criterion="aic").predict(rows, interval=0.9)
    low, high = sm.OLS(y, sm.add_constant(X)).fit().get_prediction(sm.add_constant(rows)).conf_int(True, 0.1).T
    assert np.abs(np.array([found.low - low, found.high - high]) / (high - low)).max() < 0.05


@pytest.mark.parametrize("loss", ["squared", "absolute", "poisson"])
def test_intervals_cover_new_rows(loss):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2600, 5))
    y = rng.poisson(np.exp(3 + 0.3 * X[:, 0])) * 1.0 if loss == "poisson" else X[:, 0] + rng.normal(size=2600)
    found = so.average(X[:600], y[:600], loss=loss).predict(X[600:], interval=0.8)
    assert np.mean((found.low <= y[600:]) & (y[600:] <= found.high)) == pytest.approx(0.81, abs=0.045)


@pytest.mark.parametrize("loss", ["logistic", "poisson", "multinomial", "cox", "absolute"])
def test_other_losses_are_weighted_by_their_likelihood(loss):
    rng = np.random.default_rng(2)
    X, offset = rng.normal(size=(150, 4)), rng.normal(size=150) / 3
    signal, more = X @ [0.6, 0.2, 0, 0], {"offset": offset} if loss == "poisson" else {}
    y = {
        "logistic": signal + rng.logistic(size=150) > 0,
        "poisson": rng.poisson(np.exp(signal + offset)),
        "multinomial": np.digitize(signal + rng.logistic(size=150), [-0.7, 0.7]),
        "cox": rng.exponential(np.exp(-signal)),
        "absolute": signal + rng.laplace(size=150),
    }[loss] * 1.0

    @functools.cache
    def fit(columns):
        """Return minus twice the log-likelihood, the predictions, and the standard errors."""
        A = np.column_stack([np.ones(150), X[:, columns]])
        if loss == "absolute":
            dual = linprog(-y, A_eq=A.T, b_eq=np.zeros(A.shape[1]), bounds=(-1, 1))
            return 300 * np.log(-dual.fun), None, None
        if loss == "cox":
            found = sm.PHReg(y, A[:, 1:]).fit() if columns else None
            return (-2 * found.llf, None, found.bse) if found else (2 * np.log(np.arange(1, 151)).sum(), None, [])
        model = {"logistic": sm.Logit, "poisson": sm.Poisson, "multinomial": sm.MNLogit}[loss](y, A, **more)
        found = model.fit(disp=0)
        return -2 * found.llf + (loss == "multinomial") * len(columns) * np.log(150), found.predict(), found.bse[1:]

    truth = Everything(X, y, criterion="bic", misfit=lambda columns: fit(tuple(columns))[0])
    found = so.average(X, y, loss=loss, **more)
    assert found.status == "exact"
    assert truth.inclusion_in(found) == pytest.approx(truth.inclusion, abs=1e-5)
    if fit((0,))[1] is not None:
        expected = sum(chance * fit(subset)[1] for subset, chance in truth.chances.items())
        assert found.predict(X, **more) == pytest.approx(expected, abs=1e-4)
    errors = [0.09] * 2 if loss == "absolute" else fit((0, 1))[2]
    pair = so.average(X[:, :2], y, loss=loss, include=[0, 1], **more)
    assert np.array(list(pair.spread.values())) == pytest.approx(errors, rel=0.5 if loss == "absolute" else 0.15)
    assert len(found.to_frame()) == 4 * (1 + (loss == "multinomial"))
    assert "exp(-bic / 2)" in found.summary()


@pytest.mark.parametrize("formula", ["log(sales) ~ area * zone + age", "kind ~ area + zone"])
def test_a_saved_average_predicts_and_reads_the_same(formula, tmp_path):
    frame = shops().assign(kind=lambda frame: pd.qcut(frame.sales, 3, ["a", "b", "c"]).astype(str))
    found = so.average(frame, formula=formula, missing="drop")
    found.save(tmp_path / "model.json")
    loaded, rows = so.load(tmp_path / "model.json"), frame.head(6).assign(area=[np.nan, 0, 1, 2, -1, 0.5])
    options = {"scale": "original", "interval": 0.9} if found.classes is None else {}
    predictions = np.array(found.predict(rows, **options))
    np.testing.assert_array_equal(loaded.predict(rows, **options), predictions)
    assert np.isnan(predictions).any(axis=1).tolist() == [True] + [False] * 5
    assert loaded.summary() == found.summary()
    if options:
        assert found.inclusion["area:zone"] <= found.inclusion["zone"]
        assert (np.diff(predictions[1:, [1, 0, 2]]) > 0).all()


@pytest.mark.parametrize(
    "damage", [{"inclusion": [2, 0, 0, 0]}, {"spread": []}, {"draws": [[0, 1], [99], [1], [1], [1]]}, {"status": "?"}]
)
def test_a_damaged_average_is_refused(damage, tmp_path):
    so.average(shops(), "sales").save(file := tmp_path / "model.json")
    document = json.loads(file.read_text())
    del document["sha256"]
    file.write_text(json.dumps(document | {"average": document["average"] | damage}))
    with pytest.raises(so.InputError, match="damaged"):
        so.load(file)


def test_the_command_prints_saves_reports_and_predicts(tmp_path):
    table, model, page = (str(tmp_path / name) for name in ("shops.csv", "model.json", "page.html"))
    shops().to_csv(table, index=False)
    found = so.average(shops(), "sales", criterion="aicc", model_prior="uniform")
    arguments = ["average", table, "--target", "sales", "--criterion", "aicc", "--model-prior", "uniform"]
    printed = CliRunner().invoke(app, [*arguments, "--json", "--save", model, "--report", page]).stdout
    assert json.loads(printed)["inclusion"] == pytest.approx(found.inclusion)
    html = (tmp_path / "page.html").read_text()
    assert "Inclusion probabilities" in html
    assert "<b>noise" not in html
    rows = json.loads(CliRunner().invoke(app, ["predict", model, table, "--json"]).stdout)
    assert [row["prediction"] for row in rows] == pytest.approx(found.predict(shops()))


def test_the_plot_splits_each_probability_by_sign():
    found = so.average(shops(), "sales")
    axes = plots.probabilities(found, Figure().subplots())
    widths = np.array([[bar.get_width() for bar in bars] for bars in axes.containers])
    assert widths.sum(axis=0) == pytest.approx(list(found.inclusion.values()))
    assert widths[0, 0] == pytest.approx(found.inclusion["area"] * found.positive["area"])


def test_the_estimator_predicts_with_the_average():
    X, y = flawed("none", n=60)
    model = clone(so.AveragedRegressor(g=20)).fit(X, y)
    assert model.predict(X) == pytest.approx(so.average(X, y, g=20).predict(X))
    assert model.predict(X) == pytest.approx(X @ model.coef_ + model.intercept_)
    assert cross_val_score(model, X, y, cv=3).mean() > 0.3


def test_an_average_with_nothing_to_choose_or_no_noise():
    X = np.random.default_rng(0).normal(size=(20, 3))
    for options in (
        {"criterion": "bic"},
        {"criterion": "bic", "method": "sample", "max_error": 0.05},
        {"loss": "absolute"},
    ):
        found = so.average(X, X[:, 0] + X[:, 1], **options)
        assert found.predict(X, interval=0.9).high.to_numpy() == pytest.approx(X[:, 0] + X[:, 1], abs=1e-6)
    for loss in "squared", "absolute":
        assert so.average(X, X[:, 0], max_size=0, loss=loss).inclusion == {0: 0, 1: 0, 2: 0}
        assert np.isfinite(so.average(X * 0 + 1, X[:, 0], loss=loss).predict(X, interval=0.9)).all(axis=None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"size": 2}, "size= does not apply"),
        ({"checkpoint": "file"}, "checkpoint= does not apply"),
        ({"ridge": 0.1}, "ridge= does not apply"),
        ({"criterion": "mse"}, "Choose from ric, aic"),
        ({"method": "tabu"}, "Choose from auto, exact, sample"),
        ({"g": 0}, "g must be a positive number"),
        ({"g": 9, "criterion": "bic"}, "Remove one"),
        ({"g": 9, "loss": "absolute"}, "g= needs squared loss"),
        ({"requires": {0: [1], 1: [0]}}, "together="),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, words):
    with pytest.raises(so.InputError, match=words):
        so.average(*flawed("none"), **options)


def test_the_mean_model_has_its_own_loss():
    frame = shops().dropna()
    mean = so.average(frame, "sales").mean
    assert mean.loss_value == pytest.approx(((frame.sales - mean.predict(frame)) ** 2).sum())
