import base64
import json
import pickle
import re
import runpy
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from houses import houses, with_gaps
from matplotlib import pyplot
from typer.testing import CliRunner

import subsetopt as so
from subsetopt import plots
from subsetopt.cli import app
from subsetopt.datasets import make_autocorrelated, make_grouped
from subsetopt.report.numbers import rounded

ODD = "<script>$x^$ 価格\x1b"
FRAME = houses().rename(columns={"area": ODD})


@pytest.fixture(autouse=True)
def _workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def command(line):
    with_gaps(houses(), age=[2]).to_csv("houses.csv", index=False)
    name, *flags = shlex.split(line)
    return CliRunner().invoke(app, [name, "houses.csv", "--missing", "drop", *flags], catch_exceptions=False)


def pictures(page):
    return [ElementTree.fromstring(base64.b64decode(svg)) for svg in re.findall(r'base64,([^"]+)', page)]


def test_curves_show_the_results_on_the_given_axes():
    sizes, given = so.cross_validate(houses(), "price"), pyplot.subplots()[1]
    assert plots.cross_validation(sizes, ax=given) is given
    assert list(given.lines[0].get_ydata()) == list(sizes.means.values())
    assert list(plots.criterion(sizes.path).lines[0].get_ydata()) == list(sizes.path.scores.values())
    assert (plots.residuals(sizes.best, houses()).lines[1].get_ydata() ** 2).sum() == pytest.approx(
        sizes.best.loss_value
    )
    best = so.select(houses(), "price")
    assert [line.get_ydata()[-1] for line in plots.history(best).lines] == [best.objective, best.bound]


def test_the_trade_off_has_a_point_for_each_distinct_subset():
    found = so.mrmr(*make_grouped(60, 12), size=4, slack=[0, 0.2, 5, 10])
    ax = plots.trade_off(found)
    assert set(map(tuple, ax.lines[0].get_xydata())) == {(s.mrmr_score, s.loss_value) for s in found.values()}
    assert ax.texts[-1].get_text().endswith(" to 10")


def test_the_page_of_a_trade_off_marks_the_slack_that_it_describes():
    found = so.mrmr(*make_grouped(60, 12), size=4, slack=[5, 0])
    assert found[0].features != found[5].features
    found.report("page.html")
    for html in (Path("page.html").read_text(encoding="utf-8"), found._repr_html_()):
        assert re.search(r'<tr class="marked"[^>]*><td[^>]*>(.*?)<', html)[1] == "5"
        assert "those of the largest slack, 5." in html
        assert all(f">{rounded(value, 4)}<" in html for value in found[5].coefficients.values())


def test_the_mixed_model_claims_nothing_about_the_rank():
    found = so.mrmr(houses(), "price", size=2, slack=5)
    assert found.size > 2
    assert "with as many terms" in found._repr_html_()
    assert f"at size {found.size}" not in found._repr_html_()


@pytest.mark.parametrize(("name", "options"), [("path", {"max_size": 3}), ("mrmr", {"size": 4, "slack": [0.5, 5]})])
def test_a_summary_shows_the_runners_up_at_each_size_or_slack(name, options):
    found = getattr(so, name)(*make_grouped(60, 12), n_best=3, **options)
    lines = found.summary().partition("Runners-up\n")[2].partition("\n\n")[0].splitlines()[1:]
    ranked = [(at, rank, other.loss_value) for at in found for rank, other in enumerate(found[at].runners_up, 2)]
    assert len(ranked) >= 4
    np.testing.assert_allclose(np.array([line.replace(",", "").split()[:3] for line in lines], float), ranked, 1e-3)


def test_a_hundred_long_names_stay_apart():
    X, y = make_autocorrelated(200, 100, active=5)
    frame = pd.DataFrame(X, columns=[f"$share^$ of the households in region {j} below the line" for j in range(100)])
    ax = plots.inclusion(so.path(frame, y, max_size=40, method="stepwise"))
    ax.figure.draw_without_rendering()
    labels = ax.get_yticklabels()
    boxes = [label.get_window_extent() for label in labels]
    assert len({label.get_text() for label in labels}) == 30
    assert all(box.x0 >= 0 and box.count_overlaps(boxes) == 1 for box in boxes)
    assert ax.get_position().width > 0.4


@pytest.mark.parametrize("name", ["select", "path", "cross_validate", "validate", "split_inference"])
def test_names_stay_text(name):
    found = getattr(so, name)(FRAME, "price", n_best=2)
    found.report("page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    for html in (page, found._repr_html_()):
        assert "&lt;script&gt;$x^$ 価格\\x1b" in html
        assert "<script" not in html
        assert "Proven optimal" in html
    assert "\x1b" not in found.summary()
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert any("<script>$x^$" in "".join(svg.itertext()) for svg in pictures(page))
    assert pickle.loads(pickle.dumps(found)).summary() == found.summary()


def test_an_unproven_answer_says_so():
    assert "not proven" in so.select(*make_grouped(60, 20), size=5, method="stepwise")._repr_html_()


def test_an_empty_answer_has_a_report():
    so.stability(houses(), "price", size=0, intercept=False, samples=2).report("page.html", houses())
    assert "No term is chosen" in Path("page.html").read_text(encoding="utf-8")


def test_settings_hold_no_rows():
    best = so.select(houses(), "price", criterion="bic", weights=np.ones(48), exclude=["age"], include=[])
    assert best.settings == {"criterion": "bic", "exclude": "['age']", "weights": "(given for each row)"}


def test_the_command_writes_a_report():
    command("select --formula 'log(price) ~ area + age + zone' --criterion bic --validate 3 --report page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    for text in ("Best subset for log(price)", "Dropped 1 of 48", "held out", "Made by subsetopt 0.", ">bic<"):
        assert text in page
    assert "actual price" in "".join(pictures(page)[1].itertext())


@pytest.mark.parametrize("name", ["select", "path"])
def test_the_command_cross_validates(name):
    printed = json.loads(command(f"{name} -t price --cv 4 --one-se --json --save model.json").stdout)
    assert printed["features"] == so.load("model.json").features == ["area", "zone"]
    assert (printed["cv"]["rule"], len(printed["cv"]["sizes"][0]["fold_losses"])) == ("one_se", 4)


@pytest.mark.parametrize(("flags", "text"), [("--n-best 2", "better mRMR score"), ("--slack 0,0.5", "Each slack")])
def test_the_command_reports_on_mrmr(flags, text):
    command(f"mrmr -t price --size 2 {flags} --report page.html")
    assert text in Path("page.html").read_text(encoding="utf-8")


def test_the_command_counts_choices():
    assert re.search(r"area +100% +yes", command("select -t price --stability 5").stdout)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--one-se", "Add --cv"),
        ("--report houses.csv", "an input of this command"),
        ("--report out --save out", "the same file"),
        ("--checkpoint ./out --save out", "--save and --checkpoint name the same file"),
    ],
)
def test_the_command_refuses(flags, message):
    result = command(f"select -t price {flags}")
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("name", "printed", "picture"),
    [
        ("table_with_categoricals", "4 of 9 candidates", "rent.png"),
        ("outliers", "absolute loss chooses ['sensor 1', 'sensor 4', 'sensor 9']", "outliers.png"),
        ("wide_spectra", "of 200 candidates", "spectra.png"),
    ],
)
def test_the_examples_run(name, printed, picture, capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / f"{name}.py"))
    assert printed in capsys.readouterr().out
    assert Path(picture).read_bytes().startswith(b"\x89PNG")
