"""Damaged files against the three readers. The tests run a few; `python tests/fuzz.py KIND FIRST COUNT` runs many.

KIND is tables, models or checkpoints. Each case must end in a sound result or an `InputError`, and a file that is
refused must stay as it was.
"""

import bz2
import contextlib
import copy
import faulthandler
import hashlib
import io
import json
import lzma
import math
import random
import re
import resource
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
from houses import houses, with_gaps
from outcomes import FORMULAS, patients

import subsetopt as so
from subsetopt.core.errors import gathered
from subsetopt.files import large
from subsetopt.search.exact import methods as exact

SECONDS, BYTES = 60, 8 << 30  # a case that needs more counts as a hang or a huge allocation
TEXTS = {
    "plain.csv": {"index": False},
    "german.csv": {"sep": ";", "decimal": ",", "date_format": "%d.%m.%Y", "lineterminator": "\r\n"},
    "quoted.csv": {"sep": "\t", "quoting": 1},
    "blanks.csv": {"sep": " ", "index": False, "na_rep": "NA"},
    "wide.csv": {"sep": "\t", "index": False, "encoding": "utf-16"},
}
STATISTICAL = ["houses.dta", "houses.sav", "houses.xport"]  # each reading starts a process
FRAME = with_gaps(houses(), age=[1, 2], zone=[3, 4])
SCRAPS = [
    *(bytes([byte]) for byte in b'\0\xff\n\r",;\t| .-'),
    *(text.encode() for text in ["\ufeff", "\u2212", "é", "²", "٣", "NA", "inf", "nan", "1e999", "1e-320", "0x1F"]),
    *(text.encode() for text in ["9" * 30, "price", "Total", "true", "(5)", "5 kg", "31/12/2024", "sep=;\n", "\n\n"]),
]
VALUES = [None, True, "", "x", "nan", "inf", "\ud800", "$^$", [], [[]], {}, 0, 1, -1, 0.5, 999, 10**9, 10**400]
VALUES += [1e308, -1e308, math.nan, math.inf, -math.inf]


def damaged_bytes(rng, content):
    """Flip, insert, overwrite, delete, repeat or cut off a few bytes."""
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(content) + 1)
        head, tail, scrap, span = content[:start], content[start:], rng.choice(SCRAPS), rng.choice([1, 1, 4, 60])
        flipped = bytes(byte ^ 1 << rng.randrange(8) for byte in tail[:1]) + tail[1:]
        digit = re.sub(rb"\d", rng.choice([b"0", b"7", b"999999"]), tail, count=1)
        tails = [flipped, digit, scrap + tail, scrap + tail[len(scrap) :], tail[span:], tail[:span] + tail, b""]
        content = head + rng.choices(tails, [4, 4, 4, 4, 2, 2, 1])[0]
    return content


def damaged_json(rng, value):
    """Replace, shift, delete or repeat one part of a JSON value."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.05:
        if type(value) in (int, float) and rng.random() < 0.5:
            return value + rng.choice([-2, -1, 1, 2])
        if isinstance(value, str) and rng.random() < 0.5:
            return damaged_bytes(rng, value.encode(errors="replace")).decode(errors="replace")
        return rng.choice(VALUES)
    value = copy.copy(value)
    keys = list(value if isinstance(value, dict) else range(len(value)))
    (key,) = rng.choices(keys, [len(repr(value[key])) ** 0.5 for key in keys])
    if (draw := rng.random()) < 0.05:
        del value[key]
    elif draw < 0.15 and isinstance(value, list):
        value.append(rng.choice([value[key], damaged_json(rng, value[key])]))
    else:
        value[key] = damaged_json(rng, value[key])
    return value


def damaged_archive(rng, content):
    """Damage a member of a workbook, under a checksum that is right."""
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(result := io.BytesIO(), "w") as new:
        (victim,) = rng.choices(old.namelist(), [member.file_size for member in old.infolist()])
        for name in old.namelist():
            new.writestr(name, damaged_bytes(rng, old.read(name)) if name == victim else old.read(name))
    return result.getvalue()


def zipped(content):
    with zipfile.ZipFile(result := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("table"), content, zipfile.ZIP_DEFLATED)
    return result.getvalue()


PACKERS = {".bz2": bz2.compress, ".xz": partial(lzma.compress, preset=0), ".zip": zipped}
PACKERS |= {f".{codec}": partial(pa.compress, codec=codec, asbytes=True) for codec in ("gzip", "zstd")}


@cache
def sound_table(name):
    frame = pd.concat([FRAME] * (6 if name.endswith(".csv") else 1), ignore_index=True)  # enough for several batches
    frame["built"] = pd.date_range("2020-01-20", periods=len(frame))
    if name.startswith("rents"):
        return (Path(__file__).parent / "files" / name).read_bytes()
    if name == "houses.xlsx":
        frame.to_excel(content := io.BytesIO(), index=False)
        return content.getvalue()
    if name == "houses.parquet":
        return frame.astype({"zone": "category"}).to_parquet(compression=None, row_group_size=20)
    with tempfile.TemporaryDirectory() as folder:
        if name in TEXTS:
            frame.to_csv(Path(folder, name), **TEXTS[name])
        else:
            labels = {} if name.endswith("xport") else {"variable_value_labels": {"garden": {0: "no", 1: "yes"}}}
            write = getattr(pyreadstat, f"write_{name.partition('.')[2]}")
            write(frame.astype({"garden": "int32", "zone": object}), str(Path(folder, name)), **labels)
        return Path(folder, name).read_bytes()


def check_table(rng, folder):
    name = rng.choice([*TEXTS, "houses.parquet", "houses.xlsx"] * 4 + ["rents.xls", "rents.ods"] * 2 + STATISTICAL)
    content = sound_table(name)
    is_inside = rng.random() < 0.7  # or else the damage is to the wrapping, if there is any
    if is_inside:
        content = (damaged_archive if name.endswith(("xlsx", "ods")) else damaged_bytes)(rng, content)
    if suffix := rng.choice([""] * 5 + [*PACKERS]):
        content = PACKERS[suffix](content)
    file = folder / (name + suffix)
    with kept_if_refused(file, content if is_inside else damaged_bytes(rng, content)):
        with gathered() as heard:
            whole = fitted(file, math.inf, 0)
            batched = whole if name in STATISTICAL else fitted(file, 0, 5000 if ".csv" in name else 1000)
        if isinstance(batched, so.InputError):  # it is the stricter, as its first batch settles each column's kind
            raise batched
        assert np.isfinite([*batched.coef, batched.intercept]).all()
        if any("cp1252" in str(warning) for warning in heard):  # the other batches may still have been UTF-8
            return
        assert isinstance(whole, so.Selection), whole
        assert (whole.status, whole.n_rows) == (batched.status, batched.n_rows)
        assert math.isclose(whole.objective, batched.objective, rel_tol=1e-6)


def fitted(file, stream_bytes, batch_bytes):
    with mock.patch.multiple(large, STREAM_BYTES=stream_bytes, BATCH_BYTES=batch_bytes):
        try:
            return so.select(file, "price", missing="fill", max_size=3, n_jobs=1)
        except so.InputError as error:
            return error


PATIENTS = patients(90).assign(firm=np.arange(90) % 9, year=np.arange(90) // 9)
AMOUNTS = "log(days) ~ dose + age + ward"
MODELS = [
    (so.select, FRAME, {"y": "price", "missing": "fill", "n_best": 3, "together": [["garden", "age"]]}),
    (so.mrmr, FRAME[["area", "age", "price"]], {"y": "price", "size": 1, "missing": "drop"}),
    (so.select, FRAME[["area", "age"]].to_numpy(), {"y": FRAME.price, "missing": "fill"}),
    *(
        (so.select, FRAME, {"formula": formula, "missing": "fill", "min_size": 5})
        for formula in (
            "log(price) ~ poly(area, 2) + scale(age):zone",
            "price ~ bs(area, df=4) + cr(age, df=3) + I(age**2)",
        )
    ),
    *((so.select, PATIENTS, {"formula": formula, "loss": loss, "n_best": 2}) for loss, formula in FORMULAS.items()),
    *((so.average, PATIENTS, {"formula": formula, "loss": loss}) for loss, formula in FORMULAS.items()),
    (so.average, PATIENTS, {"formula": AMOUNTS}),
    (so.average, PATIENTS, {"formula": AMOUNTS, "quantile": 0.7}),
    (so.validate, PATIENTS, {"formula": "scale(log(days)) ~ dose + age + ward", "cv": 2}),
    (so.validate, PATIENTS, {"formula": AMOUNTS, "loss": "absolute", "cv": 2}),
    (so.validate, PATIENTS, {"formula": FORMULAS["poisson"], "loss": "poisson", "cv": 2}),
    (so.select, PATIENTS, {"formula": AMOUNTS, "ridge": 0.1, "criterion": "bic", "within": 6}),
    (so.select, PATIENTS, {"formula": FORMULAS["logistic"], "ridge": 0.1}),
    (so.select, PATIENTS, {"formula": AMOUNTS, "bounds": (-0.5, 0.5), "weights": "years"}),
    (so.select, PATIENTS, {"formula": "log(days) ~ dose + age", "absorb": ["firm", "year"], "n_best": 2}),
    (so.select, PATIENTS, {"formula": "days ~ dose + lag(age, 1)", "time": "year", "groups": "firm", "size": 2}),
]


@cache
def sound_model(number):
    """Return the saved document, and all that the model says once it is loaded."""
    function, rows, options = MODELS[number]
    found = function(rows, n_jobs=1, **options)
    with tempfile.TemporaryDirectory() as folder:
        (found.best if function is so.validate else found).save(file := Path(folder, "model.json"))
        return json.loads(file.read_text()), sayings(so.load(file), number)


def sayings(model, number):
    """Use a model in every way that its sound form allows. Whatever it predicts must be finite."""
    function, rows, options = MODELS[number]
    rows, loss, said = rows[5:], options.get("loss"), [model.summary().encode(), model.to_frame().to_csv()]
    each = getattr(model, "best", model)
    said += [json.dumps(model.to_dict(), allow_nan=False), each.formula, each.effects, model.inputs]
    values = [one.predict(rows, "average") for one in (model, *each.runners_up)]
    if function in (so.average, so.validate) and loss in (None, "absolute", "poisson"):
        values.append(model.predict(rows, "average", interval=0.8, scale="original"))
    if function is so.select:
        values += [model.design(rows, "average"), model.predict(rows, "average", scale="original")]
        values += [model.survival(rows, [10, 100], "average")] if loss == "cox" else []
    has_history = slice(9 if "time" in options else 0, None)
    assert all(len(some) == len(rows) and np.isfinite(np.asarray(some)[has_history]).all() for some in values)
    return [*said, *(np.asarray(some).tobytes() for some in values)]


def without_checksum(document):
    return {key: value for key, value in document.items() if key != "sha256"}


def check_model(rng, folder):
    document, said = sound_model(number := rng.randrange(len(MODELS)))
    is_forged = rng.random() < 0.75
    document = without_checksum(document) if is_forged else document
    if rng.random() < (0.15 if is_forged else 0.6):
        content = damaged_bytes(rng, json.dumps(document).encode())
    else:
        content = json.dumps(damaged_json(rng, document)).encode()
    with kept_if_refused(file := folder / "model.json", content):
        model = so.load(file)
        # Without its checksum, a wrong coefficient looks like a right one, so only the form can be judged.
        assert sayings(model, number) == said or is_forged
        model.save(folder / "again.json")
        assert json.dumps(so.load(folder / "again.json").to_dict()) == json.dumps(model.to_dict())
        if rng.random() < 0.02:  # drawing is slow
            model.report(folder / "report.html")


SEARCHES = [
    (so.select, (40, 20), {"criterion": "aic", "n_best": 2}),
    (so.select, (40, 12), {"criterion": "mae", "include": [0], "requires": {1: [2]}, "at_most_one": [[3, 4]]}),
    (so.select, (12, 30), {"criterion": "mse", "max_size": 4}),
    (so.select, (10, 14), {"criterion": "mae", "max_size": 3}),
    (so.path, (40, 16), {"min_size": 2, "together": [[1, 2]]}),
    (so.mrmr, (40, 24), {"size": 6}),
    (so.select, (40, 16), {"criterion": "aic", "within": 2}),
    (so.select, (40, 16), {"size": 5, "ridge": 0.01}),
    (so.select, (40, 16), {"size": 4, "bounds": (-0.3, 0.3)}),
    (so.select, (60, 12), {"size": 4, "loss": "logistic"}),
    (so.select, (60, 12), {"size": 4, "loss": "poisson", "ridge": 0.01}),
    (so.select, (40, 12), {"size": 4, "loss": "cox"}),
]


def search(number, file):
    """Return the subsets and statuses that one of the searches ends with."""
    function, (n, m), options = SEARCHES[number]
    cells = np.random.default_rng(number).normal(size=(n, m + 1))
    y = {"logistic": cells[:, 0] > 0, "poisson": np.abs(3 * cells[:, 0]).round()}.get(options.get("loss"), cells[:, 0])
    found = function(cells[:, 1:] + cells[:, 1:2], y, method="exact", checkpoint=file, n_jobs=1, **options)
    selections = found.values() if function is so.path else [found, *found.runners_up]
    return [(each.features, each.status) for each in selections]


@cache
def sound_checkpoint(number):
    """Return the file of a search that Ctrl-C stopped halfway, and the answer that it must come to."""

    def prove(driver, *_):
        while not driver.run_alone(1):
            if len(driver.open_subproblems()) > 2:
                raise KeyboardInterrupt

    with tempfile.TemporaryDirectory() as folder:
        with mock.patch.object(exact, "prove", prove):
            search(number, file := Path(folder, "search"))
        return file.read_bytes(), search(number, None)


def with_state(content, change):
    """Return a checkpoint whose state is changed, and whose checksum is right again."""
    head, state = map(json.loads, content.splitlines())
    body = json.dumps(change(state))
    return f"{json.dumps(head | {'sha256': hashlib.sha256(body.encode()).hexdigest()})}\n{body}\n".encode()


def damaged_state(rng, state):
    """Damage any part, or give a subproblem decisions or bounds that look right but belong to none."""
    if rng.random() < 0.7:
        return damaged_json(rng, state)
    decisions, bounds = rng.choice(rng.choice(list(state["frontiers"].values())))
    if rng.random() < 0.7:
        terms, dropped = rng.sample(range(12), rng.randrange(13)), rng.random()
        decisions[rng.choice([0, len(decisions)]) :] = [2 * term + (rng.random() < dropped) for term in terms]
    if rng.random() < 0.5:
        bounds[:] = state["bounds"][:] = [0.0] * len(bounds)
    return state


def check_checkpoint(rng, folder):
    content, answer = sound_checkpoint(number := rng.randrange(len(SEARCHES)))
    is_forged = rng.random() < 0.75
    content = with_state(content, lambda state: damaged_state(rng, state)) if is_forged else damaged_bytes(rng, content)
    with kept_if_refused(file := folder / "search", content):
        found = search(number, file)
        # Under a checksum that is right, a false bound looks like a true one, so only the form can be judged.
        assert found == answer or is_forged
        assert all(status == "optimal" for _, status in search(number, file))  # what it saved in turn is sound


@contextlib.contextmanager
def kept_if_refused(file, content):
    file.write_bytes(content)
    try:
        yield
    except so.InputError:
        assert file.read_bytes() == content
        raise


KINDS = {"tables": check_table, "models": check_model, "checkpoints": check_checkpoint}


def check(kind, seed):
    """Return "read" or "refused". Any other end is a fault."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", so.SubsetWarning)
        try:
            KINDS[kind](random.Random(seed), Path(folder))
        except so.InputError:
            return "refused"
    return "read"


def check_within_limits(kind, seed):
    """Run in a process of its own, which a crash, a hang or a huge allocation ends."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    faulthandler.dump_traceback_later(SECONDS, exit=True)
    try:
        return check(kind, seed)
    except BaseException as error:  # a panic in a library is no Exception
        place = traceback.extract_tb(error.__traceback__)[-1]
        print(f"seed {seed}: {error!r:.200} at {Path(place.filename).name}:{place.lineno}", flush=True)
        return "failed"


if __name__ == "__main__":
    kind, first, count = sys.argv[1], *map(int, sys.argv[2:])
    ends, worker = Counter(), ProcessPoolExecutor(1)
    for seed in range(first, first + count):
        try:
            ends[worker.submit(check_within_limits, kind, seed).result()] += 1
        except BrokenProcessPool:
            print(f"seed {seed}: the process ended", flush=True)
            ends["failed"], worker = ends["failed"] + 1, ProcessPoolExecutor(1)
    print(f"{ends['read']} read, {ends['refused']} refused, {ends['failed']} failed")
    sys.exit(ends["failed"] > 0)
