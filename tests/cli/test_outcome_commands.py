import io

import numpy as np
import pandas as pd
import pytest
from outcomes import patients

import subsetopt as so

FRAME = patients()


@pytest.fixture
def predicted(run, tmp_path, monkeypatch):
    """Select on some columns, and return the printed predictions, the messages and the saved model."""
    monkeypatch.chdir(tmp_path)

    def both(columns, selecting, predicting=""):
        FRAME[["dose", "ward", *columns]].to_csv("rows.csv", index=False)
        assert run(f"select rows.csv {selecting} --save model.json").exit_code == 0
        result = run(f"predict model.json rows.csv {predicting}")
        return pd.read_csv(io.StringIO(result.stdout), index_col="line"), result.stderr, so.load("model.json")

    return both


def test_classes_come_with_their_probabilities(predicted):
    table, messages, best = predicted(["ill"], "--target ill")
    assert "probability of 'yes'" in messages
    assert list(table["class"]) == list(np.where(best.predict(FRAME) > 0.5, "yes", "no"))
    table, _, best = predicted(["grade"], "--target grade")
    assert list(table) == ["prediction[bad]", "prediction[fair]", "prediction[good]", "class"]
    np.testing.assert_allclose(table.iloc[:, :3], best.predict(FRAME))


def test_survival_comes_at_the_times_asked_for(predicted):
    table, _, best = predicted(["days", "died"], "--target days --event died", "--times 30,365")
    np.testing.assert_allclose(table[["survival[30]", "survival[365]"]], best.survival(FRAME, [30, 365]))


def test_counts_read_their_offset_from_the_new_rows(predicted):
    table, *_ = predicted(["visits", "years"], "--formula 'visits ~ dose + offset(log(years))' --loss poisson")
    assert table.prediction.sum() == pytest.approx(FRAME.visits.sum())


def test_two_commands_give_intervals_in_the_original_units(predicted):
    table, *_ = predicted(["days"], "--formula 'log(days) ~ .' --validate 5", "--scale original --interval 0.9")
    assert FRAME.days.between(table.low.array, table.high.array).mean() == pytest.approx(0.9, abs=0.03)
