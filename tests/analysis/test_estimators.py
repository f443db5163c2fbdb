import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from houses import houses, with_gaps
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

import subsetopt as so
from subsetopt.datasets import make_autocorrelated, make_grouped

X, y = make_autocorrelated(60, 6, active=2)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["BestSubsetRegressor", "BestSubsetSelector", "BestSubsetRegressorCV", "MRMRSelector"])
def test_the_checks_of_scikit_learn_pass(name):
    small = {"BestSubsetRegressorCV": {"max_size": 2, "cv": 3}, "MRMRSelector": {"size": 1}}
    estimator = getattr(so, name)(weight_kind="frequency", **small.get(name, {}))
    results = check_estimator(estimator, on_fail=None)
    assert not {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}
    check_dataframe_column_names_consistency(name, estimator)


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_frame_keeps_its_names_categoricals_and_gaps(library):
    frame = with_gaps(houses(), age=[3])
    rows, price = library(frame.drop(columns="price")), frame.price
    model = pickle.loads(pickle.dumps(clone(so.BestSubsetRegressor(missing="fill")).fit(rows, price)))
    np.testing.assert_allclose(model.predict(rows), so.select(frame, "price", missing="fill").predict(frame))
    selector = so.BestSubsetSelector(missing="fill").set_output(transform="pandas").fit(rows, price)
    assert list(selector.get_feature_names_out()) == ["area", "zone"]
    assert selector.transform(rows).to_dict("list") == frame[["area", "zone"]].to_dict("list")


def test_an_empty_selection_predicts_the_mean():
    noise, target = make_autocorrelated(60, 4, active=0)
    assert so.BestSubsetRegressor().fit(noise, target).predict(noise[:2]) == pytest.approx([target.mean()] * 2)
    with pytest.warns(UserWarning, match="No features"):
        assert so.BestSubsetSelector().set_output(transform="pandas").fit_transform(noise, target).shape == (60, 0)


def test_sample_weights_are_the_weights_of_select():
    weights = np.resize([0, 1, 2.5], 60)
    model = so.BestSubsetRegressor(criterion="aic").fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(model.coef_, so.select(X, y, criterion="aic", weights=weights).coef)


def test_the_cv_estimator_is_cross_validate():
    model, expected = so.BestSubsetRegressorCV(rule="one_se").fit(X, y), so.cross_validate(X, y, rule="one_se")
    assert model.size_ == expected.size
    np.testing.assert_array_equal(model.cv_loss_[3], expected.losses[3])
    np.testing.assert_array_equal(model.coef_, expected.best.coef)


def test_the_mrmr_selector_keeps_half_by_default():
    assert so.MRMRSelector().fit(X, y).get_support(indices=True).tolist() == so.mrmr(X, y, size=3).features


def test_only_a_missing_proof_warns(capsys):
    with warnings.catch_warnings(action="error"):
        model = so.BestSubsetRegressor().fit(np.column_stack([X, y]), y)
    assert "copy of the target" in model.notes_[0]
    with pytest.warns(so.UnprovenWarning):
        so.BestSubsetRegressor(size=30, method="exact", time_limit=0.01).fit(*make_grouped(100, 90))
    assert capsys.readouterr() == ("", "")


def test_ctrl_c_stops_a_grid_search():
    class Interrupted:
        def run(self, search):
            assert search.options.threads == 1
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        GridSearchCV(so.BestSubsetRegressor(method=Interrupted()), {"max_size": [1, 2]}).fit(X, y)


def test_large_libraries_load_only_on_use():
    large = "{'sklearn', 'matplotlib', 'pyomo', 'dask', 'jinja2', 'pandas'}"
    code = f"import sys, subsetopt; subsetopt.cross_validate; print({large} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_a_random_generator_seeds_the_folds(generator):
    first, same, other = (so.BestSubsetRegressorCV(random_state=generator(s)).fit(X, y).cv_loss_[2] for s in (0, 0, 1))
    assert list(first) == list(same) != list(other)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_selector_ignores_what_the_other_columns_hold(library, output):
    frame = with_gaps(houses(), age=[3]).assign(sold=pd.date_range("2020", periods=48))
    selector = so.BestSubsetSelector(exclude=["age", "zone"], size=1).set_output(transform=output)
    chosen = np.asarray(selector.fit_transform(library(frame.drop(columns="price")), frame.price))
    assert (chosen.dtype, chosen.tolist()) == (float, frame[["area"]].to_numpy().tolist())
