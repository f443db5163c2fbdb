import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from houses import houses
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from typer.testing import CliRunner

import subsetopt as so
from subsetopt import plots
from subsetopt.cli import app
from subsetopt.report import numbers, terms

pytestmark = pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")


def roofs():
    """The first level in order is one cheap house."""
    frame = houses(200).assign(roof=["clay", *["shingle"] * 149, *["tar"] * 50])
    return frame.assign(price=frame.price - 900 * (frame.roof == "clay") + 20 * (frame.roof == "tar"))


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_rounding_keeps_three_digits(value):
    assert float(numbers.rounded(value).replace(",", "")) == pytest.approx(value, rel=5.1e-3, abs=1e-320)


def test_close_values_stay_apart():
    assert numbers.told_apart([3456.71, 3456.74, 12.0]) == ["3,456.71", "3,456.74", "12.0000"]


def test_the_summary_leads_with_the_terms_by_importance():
    best = so.select(roofs(), "price")
    text = best.summary()
    lines = [line.split()[0] for line in text.split("\n\n")[1].splitlines()]
    assert lines == ["term", *best.importance, "(intercept)"]
    assert text.index("R²") < text.index("typical error") < text.index("optimal")
    assert not re.search(r"\de\+|\.[1-9]\d{4}", text)


def test_levels_are_counted_and_compared_with_the_commonest():
    best = so.select(roofs(), "price")
    table = next(each for each in terms.of_levels(best) if each.title == "roof: 3 levels, against shingle")
    tar = best.coefficients["roof[tar]"] - best.coefficients["roof[shingle]"]
    assert table.rows[:2] == [("shingle", "149", "reference"), ("tar", "50", f"{tar:+.1f}")]
    assert "for clay (1 row)" in best.summary()
    assert "The importance of roof comes mostly from a few unusual rows" in best._repr_html_()


def test_the_intercept_is_that_of_the_reference_levels():
    best = so.select(roofs(), "price")
    references = {term.name: term.reference or 0.0 for term in terms.terms_of(best)}
    assert terms.of_terms(best, True).rows[-1][2] == numbers.rounded(best.predict(pd.DataFrame([references]))[0])


def test_the_margin_of_an_interaction_keeps_the_first_level():
    best = so.select(roofs(), formula="price ~ roof * zone", include=["roof", "zone", "roof:zone"])
    assert {term.name: term.reference for term in terms.terms_of(best)}["roof"] == "clay"


def test_an_aliased_coefficient_is_not_shown_as_zero():
    best = so.select(houses().assign(twin=lambda f: 2 * f.area), "price", include=["area", "twin"])
    assert best.coefficients["twin"] == 0
    assert re.search(r"twin +0% +aliased", best.summary())
    assert ("twin", "aliased") in terms.of_coefficients(best).rows


def test_a_logged_target_is_spoken_of_in_its_own_units():
    best = so.select(houses(), formula="log(price) ~ area + zone")
    assert re.search(rf"typical error +{np.expm1(best.statistics['rmse']):.1%}", best.summary())
    ax = plots.predictions(best, houses(), ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[1].get_ydata(), houses().price)


def test_the_typical_error_ignores_the_scale_of_the_weights():
    light, heavy = (so.select(houses(), "price", weights=np.full(48, weight)).summary() for weight in (1.0, 400.0))
    assert re.search("typical error.*", light)[0] == re.search("typical error.*", heavy)[0]


def test_the_worst_rows_are_labelled():
    frame = houses().set_axis([f"house {k}" for k in range(48)])
    frame.loc["house 7", "price"] += 150
    ax = plots.predictions(so.select(frame, "price"), frame, ax=Figure().subplots(), worst=1)
    assert [text.get_text() for text in ax.texts] == ["row 'house 7'"]


def test_a_good_answer_on_wide_data_reads_as_one():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 300))
    best = so.select(X, 3 * X[:, 5] + rng.normal(size=40), size=1, method=so.Tabu(patience=0.05))
    assert (best.features, best.gap) == ([5], 1)
    for text in (best.summary(), best._repr_html_()):
        assert "usual to have no proof" in text
        assert not re.search(r"\binf\b|gap|\b0 nodes", text)


def test_the_command_names_flags_wherever_its_notes_go(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    roofs().to_csv("roofs.csv", index=False)
    line = ["select", "roofs.csv", "-t", "price", "--save", "model.json", "--report", "page.html"]
    printed = json.loads(CliRunner().invoke(app, [*line, "--json"]).stdout)
    page = Path("page.html").read_text(encoding="utf-8")
    for text in (str(printed["notes"]), str(so.load("model.json").notes), page):
        assert "--min-level-rows" in text
        assert "min_level_rows" not in text
    assert "--validate 5 measures" in page
    assert list(printed["importance"]) == list(so.load("model.json").importance)


def test_a_terminal_shows_a_long_cross_validation_around_its_choice():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 45))
    found = so.cross_validate(X, X[:, :12].sum(axis=1) + rng.normal(size=120), method="stepwise", cv=2)
    assert "8 of 46 lines are shown" in found.summary()
    assert re.search(rf"\* +{found.size} ", found.summary())
