import itertools

import numpy as np
import pytest
from formulaic import model_matrix
from houses import design, houses, labels, same_span, with_gaps

from subsetopt.core.errors import InputError

pytestmark = pytest.mark.filterwarnings("error")

FRAME = houses().assign(band=np.resize(["low", "low", "high", "high"], 48), **{"built in": np.resize([1, 2, 3, 5], 48)})


@pytest.mark.parametrize(
    "terms",
    [
        "area * zone",
        "0 + area + zone",
        "zone * band * age",
        "zone:band",
        "area:zone",
        "zone / area",
        "(area + age + band) ** 2",
        "C(`built in`) + np.log(area) + I(age ** 2 / 100) + {area > 100}",
        "poly(area, 3) + center(age):zone + scale(`built in`)",
        "bs(area, df=5) + cr(age, df=4)",
        "bs(area, knots=[80, 120], degree=2)",
    ],
)
def test_all_terms_together_span_the_model_that_formulaic_builds(terms):
    problem = design(FRAME, formula=f"price ~ {terms}").problem
    assert same_span(np.c_[problem.X, np.full(48, problem.intercept)], model_matrix(terms, FRAME).to_numpy(float))


@pytest.mark.parametrize("hierarchy", [True, False])
@pytest.mark.parametrize("terms", ["zone * band", "0 + zone * area", "zone + zone:band:area"])
def test_recoding_changes_the_span_of_no_allowed_subset(terms, hierarchy):
    recoded = FRAME.replace({"east": "zenith", "high": "top"})
    first, second = (design(f, formula=f"price ~ {terms}", hierarchy=hierarchy).problem for f in (FRAME, recoded))
    subsets = [s for size in range(4) for s in itertools.combinations(range(first.n_terms), size)]
    for subset in filter(first.rules.allows, subsets):
        assert same_span(*(np.c_[p.X[:, p.columns_of(subset)], np.full(48, p.intercept)] for p in (first, second)))


def test_an_interaction_requires_its_main_effects_unless_told_otherwise():
    found = design(FRAME, formula="price ~ area * zone")
    assert found.encoding.names == ["area", "zone", "area:zone"]
    assert labels(found)[-2:] == ["area:zone[north]", "area:zone[west]"]
    assert found.problem.rules.requires == {2: (0, 1)}
    assert design(FRAME, formula="price ~ area * zone", hierarchy=False).problem.rules.requires == {}


def test_a_dot_stands_for_all_but_the_target_and_the_weights():
    found = design(houses(), formula="log(price) ~ . - garden", weights="area")
    assert (found.encoding.names, found.target) == (["zone", "age"], "log(price)")
    np.testing.assert_allclose(found.problem.y, np.log(houses().price))


@pytest.mark.parametrize("y", ["price", FRAME.price])
def test_the_target_may_come_apart_from_the_formula(y):
    np.testing.assert_array_equal(design(FRAME, y, formula="area + age").problem.y, FRAME.price)


def test_excluding_a_column_excludes_the_terms_that_read_it():
    assert labels(design(FRAME, formula="price ~ area * age + log(area)", exclude=["area"])) == ["age"]


def test_gaps_count_only_in_the_columns_that_the_formula_reads():
    frame = with_gaps(FRAME, area=[0, 1], age=[2])
    with pytest.raises(InputError, match=r"in 'area' \(2\)\."):
        design(frame, formula="price ~ log(area)")
    X = design(frame, formula="price ~ log(area)", missing="fill").problem.X
    np.testing.assert_allclose(X[0], [np.log(frame.area.median()), 1])


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("price ~ aera", "formula= names 'aera'.*'area'"),
        ("price ~ (area", "cannot be read"),
        ("price ~ I(area +)", "cannot be read"),
        ("price ~ area | age", "several parts"),
        ("price + age ~ area", "one target"),
        ("price ~ area + price", "also a term"),
        ("area + age", "no target"),
        ("price ~ area ** age", "whole number"),
        ("price ~ 1", "No column"),
        ("price ~ . - ages", "names 'ages'.*'age'"),
        ("price ~ . - log(age)", r"removes 'log\(age\)'.*keeps 'age'"),
        ("price ~ log(age) + area - age", r"removes 'age'.*keeps 'log\(age\)'"),
        ("price ~ -age + .", "removes 'age'"),
        ("price ~ area + (zone - area)", "removes 'area'"),
        ("price ~ age + age**2", r"I\(age\*\*2\)"),
        ("price ~ area + log(age)^3", r"I\(log\(age\)\*\*3\)"),
        ("price ~ area + (age - 1)", "outside any parentheses"),
        ("price ~ area + (0 + age)", "outside any parentheses"),
        ("", "no target"),
        ("price ~ 2:area", "constant"),
        ("price ~ I(2)", "uses no column"),
        ("price ~ log(area - 100)", "not a finite number in row"),
        ("price ~ log(zone)", "'zone' must hold numbers"),
        ("price ~ sqr(area)", "Did you mean 'sqrt'"),
        ("price ~ factor(age)", "Did you mean 'C'"),
        ("price ~ log(area.net)", "write it as `area.net`"),
        ("price ~ area.cumsum()", "cannot use"),
        ("price ~ log(area, age)", "cannot use"),
        ("price ~ poly(area, 101)", "limited to 100"),
        ("price ~ poly(area, age)", "cannot be computed"),
        ("price ~ (.) ** 9", "over 50,000 terms"),
        ("price ~ " + " * ".join(f"I(age + {k})" for k in range(30)), "over 50,000 terms"),
        ("price ~ " + ":".join(f"I(age + {k})" for k in range(9)), "up to 8 factors"),
        ("price ~ I(area * 1e200):I(age * 1e200)", "too large"),
    ],
)
def test_bad_formulas_name_their_cause(formula, message):
    with pytest.raises(InputError, match=message):
        design(FRAME, formula=formula)


def test_a_long_sum_is_read():
    X = np.random.default_rng(0).normal(size=(5, 1200))
    assert design(X, X[:, 0], formula=" + ".join(f"`{j}`" for j in range(2, 1200))).problem.n_terms == 1198


@pytest.mark.parametrize("formula", ["price ~ .", "price ~ area + `1`"])
def test_a_column_called_1_is_not_lost_to_the_intercept(formula):
    with pytest.raises(InputError, match="called 1"):
        design(FRAME.rename(columns={"age": 1}), formula=formula)


def test_two_targets_are_refused():
    with pytest.raises(InputError, match="twice"):
        design(FRAME, "age", formula="price ~ area")


@pytest.mark.parametrize(
    ("formula", "plainly"),
    [
        ("area + zone %in% band", "area + zone:band"),
        ("(area + age) %in% zone", "area:zone + age:zone"),
        ("garden * area %in% zone", "garden + area:zone + garden:area:zone"),
        ("(area + age)^2", "area * age"),
        ("I(-(area + age)^2 / 2)", "I(-((area + age) ** 2) / 2)"),
        ("area + age - zone - price", "area + age"),
        ("area + age + zone - area * age", "zone"),
        ("0 + area - 1", "0 + area"),
        ("poly(area, 2, raw=TRUE) + scale(age, center=F)", "poly(area, 2, raw=True) + scale(age, center=False)"),
        ("I(garden == FALSE)", "I(1 - garden)"),
    ],
)
def test_formulas_mean_what_they_do_in_r(formula, plainly):
    found, expected = (design(FRAME, formula=f"price ~ {terms}").problem for terms in (formula, plainly))
    np.testing.assert_array_equal(found.X, expected.X)
    assert found.intercept == expected.intercept


@pytest.mark.parametrize("target", ["scale(price)", "center(log(price))", "I(scale(price))", "scale(Q('price'))"])
def test_a_dot_leaves_out_a_target_under_any_transform(target):
    assert design(houses(), formula=f"{target} ~ .").encoding.names == ["area", "zone", "age", "garden"]


def test_a_quoted_name_keeps_its_caret_and_its_true():
    frame = FRAME.rename(columns={"area": "m^2", "age": "TRUE"})
    np.testing.assert_allclose(design(frame, formula="price ~ `m^2` + sqrt(Q('TRUE'))").problem.X[:, 1] ** 2, FRAME.age)
