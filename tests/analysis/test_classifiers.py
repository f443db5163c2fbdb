import numpy as np
import pytest
from outcomes import patients
from sklearn.utils.estimator_checks import check_estimator

import subsetopt as so

FRAME = patients()
ROWS = FRAME[["dose", "age", "ward"]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["BestSubsetClassifier", "BestSubsetClassifierCV"])
def test_the_checks_of_scikit_learn_pass(name):
    small = {"max_size": 2} | ({"cv": 3} if name.endswith("CV") else {})
    results = check_estimator(getattr(so, name)(**small), on_fail=None)
    assert not {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"}


def test_a_class_of_no_weight_keeps_its_column():
    model = so.BestSubsetClassifier().fit(ROWS, FRAME.grade, sample_weight=FRAME.grade != "bad")
    rest = FRAME.grade != "bad"
    expected = so.select(ROWS[rest], FRAME.grade[rest]).predict(ROWS)
    np.testing.assert_allclose(model.predict_proba(ROWS), np.c_[0 * expected, 1 - expected, expected], atol=1e-9)


def test_the_scale_of_fractional_weights_does_not_matter():
    model = so.BestSubsetClassifier().fit(ROWS, FRAME.ill, sample_weight=np.full(len(ROWS), 1 / len(ROWS)))
    assert model.predict_proba(ROWS)[:, 1] == pytest.approx(so.select(ROWS, FRAME.ill).predict(ROWS))


@pytest.mark.parametrize("y", [FRAME.grade, FRAME.grade.to_numpy(), FRAME.grade.astype("category")])
def test_selectors_take_labels_as_labels(y):
    for selector in (so.BestSubsetSelector(), so.MRMRSelector(size=2)):
        assert list(selector.fit(ROWS, y).get_feature_names_out()) == ["dose", "ward"]
        assert selector.selection_.classes == ["bad", "fair", "good"]


def test_regressors_keep_least_squares():
    model = so.BestSubsetRegressor().fit(ROWS, FRAME.ill == "yes")
    assert model.selection_.classes is None
