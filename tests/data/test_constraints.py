import itertools

import numpy as np
import pytest
from houses import design, houses, labels
from hypothesis import given, settings
from hypothesis import strategies as st

from subsetopt.core.errors import InputError

X = np.random.default_rng(0).normal(size=(12, 6))
Y = np.random.default_rng(1).normal(size=12)
COLUMN = st.integers(0, 5)
SOME = st.lists(COLUMN, max_size=2)
GROUPS = st.lists(st.lists(COLUMN, min_size=2, max_size=3), max_size=2)


def subsets(count):
    return itertools.chain.from_iterable(itertools.combinations(range(count), size) for size in range(count + 1))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(SOME, SOME, GROUPS, st.dictionaries(COLUMN, SOME, max_size=3), GROUPS)
def test_the_rules_allow_exactly_the_subsets_that_the_constraints_do(include, exclude, together, requires, at_most_one):
    def legal(include, exclude):
        return {
            frozenset(chosen)
            for chosen in map(set, subsets(6))
            if chosen.issuperset(include)
            and chosen.isdisjoint(exclude)
            and all(chosen.issuperset(group) or chosen.isdisjoint(group) for group in together)
            and all(chosen.issuperset(needs) for column, needs in requires.items() if column in chosen)
            and all(len(chosen.intersection(rivals)) <= 1 for rivals in at_most_one)
        }

    try:
        ties = {"together": together, "requires": requires, "at_most_one": at_most_one}
        found = design(X, Y, include=include, exclude=exclude, **ties)
    except InputError:
        assert not any(legal(include, exclude)) or not all(legal([column], []) for column in range(6))
        return
    problem, encoding = found.problem, found.encoding
    allowed = [subset for subset in subsets(problem.n_terms) if problem.rules.allows(subset)]
    assert {frozenset(encoding.features_of(subset)) for subset in allowed} == legal(include, exclude)
    assert problem.rules.smallest in allowed
    for subset in allowed:
        np.testing.assert_array_equal(problem.X[:, problem.columns_of(subset)], X[:, encoding.features_of(subset)])


def test_a_group_is_one_term_at_its_earliest_member():
    found = design(X, Y, together=[[4, 1], [5, 4]])
    assert labels(found) == [0, 1, 4, 5, 2, 3]
    assert found.problem.starts.tolist() == [0, 1, 4, 5, 6]
    assert not found.problem.rules.linked


def test_the_label_of_a_group_names_it_in_other_constraints():
    found = design(houses(), "price", together={"plot": ["garden", "area"]}, include="plot")
    assert found.encoding.features_of(found.problem.rules.forced) == [0, 3]


def test_what_needs_an_excluded_column_is_left_out_and_named():
    found = design(houses(), "price", exclude="area", requires={"garden": "age", "age": ["area"]})
    assert labels(found) == ["zone[north]", "zone[west]"]
    assert "'age' and 'garden'" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": ["age"], "exclude": ["age"]}, "include= names 'age', which is named in exclude="),
        ({"include": ["age"], "exclude": ["area"], "requires": {"age": ["area"]}}, "'age', which needs 'area'"),
        ({"include": ["age"], "weights": "age"}, "'age', which holds the weights"),
        ({"include": ["age", "zone"], "at_most_one": [["zone", "age"]]}, "include=.*'zone' and 'age'.*at_most_one="),
        ({"together": [["age", "area"]], "at_most_one": [["area", "age"]]}, "together=.*'area' and 'age'"),
        ({"requires": {"age": ["area", "zone"]}, "at_most_one": [["area", "zone"]]}, "'age'.*'area' and 'zone'"),
        ({"at_most_one": ["age", "area"]}, "at_most_one= takes lists"),
        ({"together": ["age", "area"]}, "together= takes lists"),
        ({"requires": ["age", "area"]}, "requires= takes a mapping"),
        ({"requires": {"aeg": []}}, "requires= names 'aeg'.*'age'"),
        ({"include": ["price"]}, "'price', which is not a candidate"),
        ({"exclude": ["area", "zone", "age", "garden"]}, "No column is left"),
    ],
)
def test_contradictions_are_refused_by_name(options, message):
    with pytest.raises(InputError, match=message):
        design(houses(), "price", **options)
