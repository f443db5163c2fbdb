import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from houses import houses, with_gaps

import subsetopt as so
from subsetopt.core.errors import InputError

VERSION_1 = Path(__file__).with_name("model_v1.json")
FRAME = with_gaps(houses(), age=[1, 2], zone=[3, 4])
NEW_ROWS = pd.DataFrame({"area": [50.0, 120.0], "zone": ["north", None], "age": [None, 10.0]})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("X", "y", "options"),
    [
        (FRAME, "price", {"n_best": 3, "together": [["garden", "area"]]}),
        (FRAME, "price", {"size": 0}),
        (FRAME[["area", "age"]].to_numpy(), FRAME.price, {"intercept": False}),
        (FRAME.set_axis(pd.MultiIndex.from_product([["x"], FRAME.columns]), axis=1).iloc[:, :4], FRAME.price, {}),
        *[
            (FRAME, None, {"formula": f"log(price) ~ {term}", "min_size": 1})
            for term in ["poly(area, 3)", "scale(age):zone", "bs(area, df=5)", "cr(area, df=4)", "cc(age, df=3)"]
        ],
        *[
            (FRAME, None, {"formula": f"price ~ {spline}(area, df=4, constraints='center')", "min_size": 1})
            for spline in ["cr", "cc"]
        ],
    ],
)
def test_a_loaded_model_is_the_saved_one(X, y, options, file):
    saved = so.select(X, y, missing="fill", **options)
    saved.save(file)
    loaded = so.load(file)
    assert (loaded.to_dict(), loaded.summary(), loaded.features) == (saved.to_dict(), saved.summary(), saved.features)
    np.testing.assert_allclose(loaded.predict(X[:5]), saved.predict(X)[:5], rtol=1e-12)


def test_an_infinite_objective_survives_as_strict_json(file):
    model = so.load(VERSION_1)
    replace(model, answer=model.answer._replace(objective=-np.inf)).save(file)
    assert "Infinity" not in file.read_text()
    assert so.load(file).objective == -np.inf


def test_version_1_stays_readable():
    assert so.load(VERSION_1).predict(NEW_ROWS) == pytest.approx([192.206485, 238.451186])


def test_version_1_knows_no_units_even_when_saved_again(file):
    so.load(VERSION_1).save(file)
    with pytest.warns(so.SubsetWarning, match="without units.*'area'"):
        assert so.load(file).predict(NEW_ROWS.assign(area=["50%", "120%"])) == pytest.approx([192.206485, 238.451186])


def test_the_pool_of_version_1_keeps_its_name(file):
    file.write_text(VERSION_1.read_text().replace('"west"', '"west", "isle"').replace("null\n      ]", 'null, "bay"]'))
    assert "zone[(other)]" in so.load(file).coef_names


def test_a_transform_in_a_file_is_never_run_as_code(file, tmp_path):
    marker = tmp_path / "marker"
    file.write_text(VERSION_1.read_text().replace('"poly(area, 2)"', json.dumps(f"open({str(marker)!r}, 'w')")))
    with pytest.raises(InputError, match=r"damaged.*cannot use"):
        so.load(file)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[:300], "not JSON"),
        (lambda text: "[1]", "not a saved model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "version 3"),
        (lambda text: text.replace('"intercept"', '"constant"'), "lacks 'intercept'"),
        (lambda text: text.replace('"coef": [', '"coef": [1,'), "number of coefficients"),
        (lambda text: text.replace('"subset": [', '"subset": [99,'), "positions"),
    ],
)
def test_damage_is_named(damage, message, file):
    file.write_text(damage(VERSION_1.read_text()))
    with pytest.raises(InputError, match=message):
        so.load(file)


def variants(value):
    """Yield copies of a JSON value with one part replaced by something of another kind."""
    yield from (None, "x", -1, [])
    if isinstance(value, dict):
        yield from ({**value, key: other} for key in value for other in variants(value[key]))
    if isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in variants(value[0]))


def test_no_damage_escapes_as_another_kind_of_error(file):
    refused = 0
    for document in variants(json.loads(VERSION_1.read_text())):
        file.write_text(json.dumps(document))
        try:
            model = so.load(file)
            assert model.summary()
            assert np.isfinite(model.predict(NEW_ROWS)).all()
        except InputError:
            refused += 1
    assert refused > 100


def test_a_failed_save_leaves_the_old_file(file, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    file.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"No space.*model\.json"):
        so.load(VERSION_1).save(file)
    assert (file.read_text(), list(file.parent.iterdir())) == ("old", [file])
