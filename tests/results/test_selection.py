import json
import pickle
import re
from dataclasses import replace

import numpy as np
import pytest
from houses import houses, with_gaps

import subsetopt as so
from subsetopt.core.errors import SubsetWarning


@pytest.fixture(scope="module")
def best():
    return so.select(houses(), "price", criterion="bic", n_best=3)


@pytest.fixture(scope="module")
def path():
    return so.path(houses(), "price", criterion="bic")


def test_fields_speak_of_the_users_columns(best):
    assert (best.features, best.size, best.n_rows, best.target) == (["area", "zone"], 3, 48, "price")
    assert best.support.tolist() == [True, True, False, False]
    assert best.coef_names == ["area", "zone[north]", "zone[west]", "age", "garden"]
    assert best.coef.tolist() == [*best.coefficients.values(), 0, 0]
    assert best.coefficients["zone[north]"] == pytest.approx(90, abs=10)
    assert (best.inputs, best.categorical_inputs) == (["area", "zone"], ["zone"])


def test_coef_lines_up_with_an_array_despite_groups_and_exclusions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6))
    found = so.select(X, X @ [0, 1, 2, 0, 0, 5] + rng.normal(0, 0.01, 40), exclude=[0], together=[[5, 1]])
    assert found.features == list(found.coefficients) == [1, 2, 5]
    assert all(type(feature) is int for feature in found.features)
    np.testing.assert_allclose(found.coef, [0, 1, 2, 0, 0, 5], atol=0.01)
    np.testing.assert_allclose(found.predict(X), X @ found.coef + found.intercept)


def test_with_a_formula_support_marks_the_columns_that_are_read():
    found = so.select(houses(), formula="price ~ age:area", size=1)
    assert (found.features, found.support.tolist()) == (["age:area"], [True, False, True, False])


def test_a_near_copy_of_the_target_warns():
    with pytest.warns(SubsetWarning, match="99%.*'tax'"):
        found = so.select(houses().assign(tax=lambda f: (f.price / 7).round()), "price")
    assert "'tax'" in found.notes[0]


def test_the_summary_holds_the_answer_and_its_caveats(best):
    for expected in ["for price", "for north", "optimal", f"{best.objective:.1f}", "Runners-up", "optimistic"]:
        assert expected in best.summary()
    stopped = replace(best, answer=best.answer._replace(status="time_limit", gap=0.13))
    assert "not proven" in stopped.summary()
    assert re.search(r"gap +13%", stopped.summary())


def test_notes_name_dropped_rows_and_redundant_columns():
    frame = with_gaps(houses(), price=[0]).assign(one=1, twin=lambda f: 2 * f.area, both=lambda f: f.age + f.garden)
    dropped, constant, duplicate, dependent = so.select(frame, "price", missing="drop").notes
    assert dropped.startswith("Dropped 1 of 48 rows")
    assert (constant, duplicate) == ("Constant columns: 'one'.", "Duplicate columns: 'twin' (of 'area').")
    assert "'both'" in dependent


@pytest.mark.parametrize("search", [so.select, so.path])
def test_names_cannot_steer_a_terminal(search):
    text = search(houses().rename(columns={"area": "a\x1b[2J\n", "price": "p\u202e"}), "p\u202e").summary()
    assert r"a\x1b[2J\n" in text
    assert text.replace("\n", "").isprintable()


def test_to_dict_is_strict_json(best):
    perfect = replace(best, answer=best.answer._replace(objective=-np.inf))
    record = json.loads(json.dumps(perfect.to_dict(), allow_nan=False))
    assert (record["objective"], record["features"], record["coef"]) == (None, best.features, best.coef.tolist())
    assert [other["features"] for other in record["runners_up"]] == [other.features for other in best.runners_up]


def test_to_frame_has_a_row_for_each_coefficient(best):
    frame = best.to_frame()
    assert frame.feature.tolist() == ["(intercept)", "area", "zone", "zone"]
    assert frame.coefficient.tolist() == [best.intercept, *best.coefficients.values()]


def test_results_pickle_without_their_rows():
    pickled = pickle.dumps(so.path(houses(20_000), "price"))
    assert len(pickled) < 20_000
    assert pickle.loads(pickled).best.features == ["area", "zone"]


def test_a_path_maps_sizes_to_selections(path, best):
    assert [selection.size for selection in path.values()] == list(path) == [0, 1, 2, 3, 4, 5]
    assert (path.best.features, path.scores[3]) == (best.features, pytest.approx(best.objective))
    with pytest.raises(KeyError, match=r"no subset of size 9\. Its sizes are 0 to 5"):
        path[9]


def test_a_path_says_which_sizes_are_proven(path):
    unproven = replace(path[4], answer=path[4].answer._replace(status="heuristic", gap=0.5))
    mixed = replace(path, selections={**path, 4: unproven})
    assert (mixed.summary().count("  proven"), mixed.summary().count("not proven (gap 50%)")) == (5, 1)
    assert mixed.to_frame().status.tolist() == ["optimal"] * 4 + ["heuristic", "optimal"]
    record = json.loads(json.dumps(mixed.to_dict(), allow_nan=False))
    assert (record["best_size"], record["path"][4]["gap"]) == (3, 0.5)
