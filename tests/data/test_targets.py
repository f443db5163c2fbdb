import numpy as np
import pandas as pd
import polars as pl
import pytest
from houses import design, with_gaps
from outcomes import patients

import subsetopt as so

FRAME = patients(60)
X, ILL = FRAME[["dose", "age"]], (FRAME.ill == "yes").to_numpy()


@pytest.mark.parametrize(
    ("y", "options", "classes"),
    [
        (ILL, {}, (False, True)),
        (list(ILL), {}, (False, True)),
        (pd.array(ILL, "boolean"), {}, (False, True)),
        (pl.Series(FRAME.ill), {}, ("no", "yes")),
        (pd.Categorical(np.where(ILL, "high", "low"), ["none", "low", "high"]), {}, ("low", "high")),
        (pd.Series(3 + ILL).astype("category"), {}, (3, 4)),
        (1.0 + ILL, {"loss": "logistic"}, (1, 2)),
    ],
)
def test_two_classes_keep_their_labels_and_order(y, options, classes):
    problem = design(X, y, **options).problem
    assert (problem.loss.name, repr(problem.loss.classes)) == ("logistic", repr(classes))
    np.testing.assert_array_equal(problem.y, ILL)


@pytest.mark.parametrize(
    ("y", "options", "loss"),
    [
        ("grade", {}, "multinomial"),
        ("visits", {}, "squared"),
        ("digits", {}, "squared"),
        ("visits", {"categorical": ["visits"]}, "multinomial"),
        (None, {"formula": "C(died) ~ dose"}, "logistic"),
        ("days", {"event": "died"}, "cox"),
        ("truth", {}, "logistic"),
        ("truth", {"loss": "squared"}, "squared"),
        ("truth", {"criterion": "cp"}, "squared"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_the_loss_follows_the_target(y, options, loss):
    assert design(FRAME.assign(digits=FRAME.visits.astype(str), truth=ILL), y, **options).problem.loss.name == loss


@pytest.mark.parametrize("rows", [X, X.to_numpy()])
def test_zeros_and_ones_stay_least_squares_with_a_warning(rows):
    with pytest.warns(so.SubsetWarning, match='loss="logistic"'):
        assert design(rows, 1.0 * ILL).problem.loss.name == "squared"
    assert not design(rows, 1.0 * ILL, loss="squared").notes


def test_classes_are_those_of_the_rows_that_stay_in_their_usual_spelling():
    frame = with_gaps(X.assign(ill=["maybe", " YES", *FRAME.ill[2:]]), age=[0], ill=[5])
    with pytest.warns(so.SubsetWarning, match="' YES' as 'yes'"):
        problem = design(frame, "ill", missing="drop").problem
    assert (problem.loss.name, problem.loss.classes, len(problem.y)) == ("logistic", ("no", "yes"), 58)


def test_a_blank_is_no_class_and_a_slip_is_named():
    with pytest.warns(so.SubsetWarning, match="slip or a missing value: 'yse'"):
        problem = design(X, [" ", "yse", *FRAME.ill[2:].replace("yes", "Yes")], missing="drop").problem
    assert (problem.loss.classes, len(problem.y)) == (("no", "Yes", "yse"), 59)


def test_every_way_to_give_an_event_and_an_offset_agrees():
    frame = X.assign(days=FRAME.days, died=FRAME.died, shift=np.log(FRAME.years))
    spelled = frame.assign(died=np.where(frame.died, "Yes", "No"))
    coded = frame.assign(died=frame.died + 1, shift=FRAME.years).rename(columns={"died": "last status"})
    problems = [
        design(X, frame.days, event=frame.died == 1, offset=frame["shift"]).problem,
        design(spelled, "days", event="died", offset="shift").problem,
        design(frame, formula="Surv(days, event=died) ~ .", offset="shift").problem,
        design(coded, formula="Surv(days, `last status` == 2) ~ . - shift + offset(log(shift))").problem,
    ]
    assert len({problem.digest for problem in problems}) == 1
    assert design(X, frame.days, event=1 - frame.died, offset=frame["shift"]).problem.digest != problems[0].digest


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (FRAME.ill.mask(FRAME.index == 7, "maybe"), {"loss": "logistic"}, "also 'maybe' in row 7"),
        (np.r_[2, ILL[1:]], {"loss": "logistic"}, "also 2 in row 0"),
        (np.r_[0.5, ILL[1:]], {"loss": "logistic"}, "trials in weights="),
        (np.r_[-3, FRAME.visits[1:]], {"loss": "poisson"}, "is -3 in row 0"),
        (["yes"] * 60, {}, "one class 'yes'"),
        (["many", *FRAME.visits[1:]], {}, "must hold numbers, but has 'many' in row 0"),
        (["M", "m", "f"] * 20, {}, "differ only in case"),
        (FRAME.days, {"event": np.zeros(60)}, "no events"),
        (FRAME.days, {"event": FRAME.died + 1}, "but is 2"),
        (FRAME.days, {"event": FRAME.died, "loss": "poisson"}, "event= does not apply to poisson"),
        (FRAME.visits, {"offset": FRAME.years}, "offset= does not apply to squared"),
        (FRAME.grade, {"offset": FRAME.years}, "offset= does not apply to multinomial"),
        (ILL, {"method": "mip"}, "'mip' does not apply to logistic"),
        (ILL, {"loss": "logistic", "criterion": "cp"}, "'cp' does not apply to logistic"),
        (None, {"formula": "Surv(age, age, dose) ~ dose"}, "no start times"),
        (None, {"formula": "Surv(age, dose > 0) ~ dose"}, "event 'dose' is also a term"),
        (None, {"formula": "age ~ offset(dose)", "offset": "dose", "loss": "poisson"}, "offset is given twice"),
    ],
)
def test_a_bad_target_names_its_cause(y, options, message):
    with pytest.raises(so.InputError, match=message):
        design(X, y, **options)


def test_classes_are_not_read_in_batches():
    dask = pytest.importorskip("dask.dataframe")
    with pytest.raises(so.InputError, match="classes or survival times needs all rows in memory"):
        so.select(dask.from_pandas(X.assign(ill=ILL), npartitions=2), "ill")


@pytest.mark.parametrize("mark", ["#N/A", "missing"])
def test_a_class_that_may_be_a_missing_value_gets_a_warning(mark):
    with pytest.warns(so.SubsetWarning, match=f"a missing value: '{mark}'. If so"):
        design(X, np.resize(["ill", "not ill", mark], 60))
