import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from subsetopt.cli.messages import as_flags
from subsetopt.cli.names import formula_names, split_names, split_requirements


@pytest.mark.parametrize(
    ("python", "shell"),
    [
        ('missing="drop" would keep 3.', "--missing drop would keep 3."),
        ("Name it in exclude=.", "Name it in --exclude."),
        ("min_size=3 is above max_size=2.", "--min-size 3 is above --max-size 2."),
        ("n_best must be whole", "--n-best must be whole"),
        ("Set intercept=False or time_limit=None.", "Set --no-intercept or --time-limit none."),
        ("Try exclude=['Lot Area', 'id'].", "Try --exclude 'Lot Area' --exclude id."),
        ('Use decimal=",".', "Use --decimal ','."),
        (
            "The model's 'size=3' and \"it's n_best\" need size=2.",
            "The model's 'size=3' and \"it's n_best\" need --size 2.",
        ),
        ("--time-limit stays", "--time-limit stays"),
    ],
)
def test_keywords_become_flags(python, shell):
    assert as_flags(python) == shell


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("'\"\\ =_size3n_best"))
def test_a_quoted_name_is_never_respelled(name):
    assert as_flags(f"Column {name!r} needs size=2.") == f"Column {name!r} needs --size 2."


@pytest.mark.parametrize(
    ("value", "names"),
    [
        ("a, b c,", ["a", "b c"]),
        ("x, y", ["x, y"]),
        ('"x, y",a', ["x, y", "a"]),
        ("poly(log(a), 3),b", ["poly(log(a), 3)", "b"]),
        ("size (cm,b", ["size (cm", "b"]),
    ],
)
def test_lists_of_names(value, names):
    assert split_names([value], columns=["x, y"]) == names


def test_requirements_add_up():
    typed = ["a=b,c", "a=d", "poly(e, degree=2)=a:b"]
    assert split_requirements(typed, columns=()) == {"a": ["b", "c", "d"], "poly(e, degree=2)": ["a:b"]}


def test_functions_in_a_formula_are_not_columns():
    assert formula_names("np.log(y) ~ C(c) + `lot size`:x2 + bs(z, df=4)") == {"y", "c", "lot size", "x2", "z"}
