"""Selections as versioned JSON files. A file holds names and numbers, and nothing in it is ever run."""

import ast
import hashlib
import json
import os
from collections.abc import Hashable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, cast, get_args

import numpy as np

from subsetopt.core.atomic import write_text
from subsetopt.core.deviance import MultinomialLoss
from subsetopt.core.errors import InputError
from subsetopt.core.jsonable import jsonable
from subsetopt.core.loss import Loss
from subsetopt.core.measures import Baseline, Measures
from subsetopt.core.outcome import Answer, Fit, Moment, Status, Window
from subsetopt.core.registry import CLASS_LOSSES, LOSSES, loss_named
from subsetopt.core.spread import Spread
from subsetopt.data.effects import Effects
from subsetopt.data.encoding import Encoding, Factor
from subsetopt.data.expression import LEARNING_TRANSFORMS, Expression, columns_in, parse
from subsetopt.data.factors import Category, Number
from subsetopt.data.lags import Lags
from subsetopt.data.limits import check_columns
from subsetopt.results.extras import Extras
from subsetopt.results.run import Ranked, Run
from subsetopt.results.uncertainty import Uncertainty

FORMAT = "subsetopt-model"
VERSION = 2
_SCORES = ("best_score", "greedy_score")  # only after mRMR


def save(run: Run, ranking: Sequence[Ranked], path: str | os.PathLike[str], average: Uncertainty | None = None) -> None:
    """Write a selection and its runners-up, or an average's best subset and its mean, so that `read` restores them."""
    encoding = run.encoding
    shared: tuple[str, ...] = ("target", "has_intercept", "criterion", "n_rows", "nodes", "seconds", "history", "notes")
    shared += ("frequency", "is_restrained")
    scores = {name: getattr(run, name) for name in _SCORES if getattr(run, name) is not None}
    scores |= {"ridge": run.ridge} if run.ridge else {}
    sources = {role: source and _factor_record(source) for role, source in run.sources.items()}
    used = encoding.numeric_inputs(f for each in ranking for f in encoding.features_of(each.answer.fit.subset))
    document = {
        "format": FORMAT,
        "version": VERSION,
        "ranking": [_answer_record(each) for each in ranking],
        "run": {"loss": asdict(run.loss), **{name: getattr(run, name) for name in (*shared, "window")}, **scores},
        "sources": sources,
        **({"average": average._asdict()} if average else {}),
        "measures": run.measures and _measures_record(run.measures, [each.answer.fit for each in ranking]),
        "encoding": {
            "columns": len(encoding.columns) if isinstance(encoding.columns, range) else encoding.columns,
            "terms": None if encoding.names is encoding.columns else encoding.names,
            **{name: getattr(encoding, name) for name in ("order", "cuts", "missing", "medians")},
            "units": None if encoding.units is None else list(encoding.units.items()),
            "lags": encoding.lags and encoding.lags.to_record(),
            "effects": encoding.effects and encoding.effects.to_record(each.answer.fit for each in ranking),
            "ranges": list(zip(used, *encoding.ranges_of(used), strict=True)),
            "products": {feature: list(map(_factor_record, factors)) for feature, factors in encoding.products.items()},
        },
    }
    document = jsonable(document, not_finite=str)
    write_text(path, json.dumps(document | {"sha256": _checksum(document)}, indent=1) + "\n")


def _checksum(document: dict[str, Any]) -> str:
    """It is of the values, so that it outlasts a change of line ends or indentation."""
    values = {key: value for key, value in document.items() if key != "sha256"}
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def read(path: str | os.PathLike[str]) -> tuple[Run, list[Ranked], Uncertainty | None]:
    """Return what `save` wrote."""
    shown = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{shown} is not a saved model, or is damaged: it is not JSON ({error}).") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{shown} is not a saved model. Write one with Selection.save or save=.")
    if document.get("version") not in (1, VERSION):
        raise InputError(
            f"{shown} is a model of version {document.get('version')!r}, and this subsetopt reads 1 to {VERSION}. "
            "Upgrade subsetopt."
        )
    try:
        is_intact = "sha256" not in document or document["sha256"] == _checksum(document)
        if document["version"] == 1:
            _upgrade(document["encoding"])
        run = _run(document["run"], _encoding(document["encoding"]))
        run = replace(run, sources={role: _source(record) for role, record in document.get("sources", {}).items()})
        best, *runners_up = [_ranked(record, run) for record in document["ranking"]]
        fits = [each.answer.fit for each in (best, *runners_up)]
        if (effects := document["encoding"].get("effects")) is not None:
            effects = Effects.from_record(effects, [fit.subset for fit in fits])
            run = replace(run, encoding=replace(run.encoding, effects=effects))
        if document.get("measures") is not None:
            run = replace(run, measures=_measures(document["measures"], fits))
        average = None
        if "average" in document:
            mean, terms = runners_up[0].answer.fit, len(run.encoding.cuts) - 1
            average = Uncertainty.read(document["average"], mean, terms, run.loss)
        if not is_intact:  # one wrong digit would pass every other check
            raise ValueError("its content does not match its checksum")
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"The model in {shown} is damaged: {cause}. Save it again.") from error
    return run, [best, *runners_up], average


def _upgrade(encoding: dict[str, Any]) -> None:
    """Bring version 1 up to date. It had no units, and its only group of several levels was the pool."""
    encoding["units"] = None
    for factors in encoding["products"].values():
        for factor in factors:
            if factor["kind"] == "category":
                factor["has_pool"] = len(factor["groups"][-1]) > 1


def _answer_record(ranked: Ranked) -> dict[str, Any]:
    claims = {name: getattr(ranked.answer, name) for name in ("objective", "bound", "gap", "status", "weight")}
    extras = {name: value for name, value in ranked.extras._asdict().items() if value is not None}
    return {**ranked.answer.fit._asdict(), **claims, "mrmr_score": ranked.mrmr_score, **extras}


def _factor_record(factor: Factor) -> dict[str, Any]:
    return {"kind": type(factor).__name__.lower(), **asdict(factor)}


def _ranked(record: dict[str, Any], run: Run) -> Ranked:
    subset = tuple(_positions(record["subset"], len(run.encoding.cuts) - 1))
    every = np.array([*record["coef"], record["intercept"]], np.float64)
    coef, intercept = every[:-1], every[-1]
    by_class = (run.loss.width,) if isinstance(run.loss, MultinomialLoss) else ()
    columns = len(run.encoding.places(run.encoding.features_of(subset)))
    _require(coef.shape == (columns, *by_class), "the number of coefficients")
    _require(np.isfinite(every).all(), "a coefficient")
    separating = tuple(_positions(record.get("separating", []), len(run.encoding.cuts) - 1))
    _require(float(record["loss"]) >= 0, "the loss")
    _require(record["status"] in get_args(Status), "the status")
    fit = Fit(subset, int(record["size"]), float(record["loss"]), coef, intercept, separating)
    answer = Answer(fit, float(record["objective"]), float(record["bound"]), float(record["gap"]), record["status"])
    answer = answer._replace(weight=_score(record.get("weight")))
    return Ranked(answer, _score(record["mrmr_score"]), _extras(record))


def _extras(record: dict[str, Any]) -> Extras:
    hazard = np.array(record["hazard"], np.float64) if "hazard" in record else None
    _require(hazard is None or (hazard.ndim == len(hazard) == 2 and np.isfinite(hazard).all()), "the baseline hazard")
    return Extras(_spread(record.get("errors")), _spread(record.get("residuals")), hazard)


def _spread(record: Any) -> Spread | None:
    if record is None:
        return None
    values, n = np.array(record[0], np.float64), float(record[1])
    _require(values.ndim == 1 and len(values) and np.isfinite(values).all() and 0 < n < np.inf, "a list of errors")
    return Spread(values, n)


def _measures_record(measures: Measures, fits: Sequence[Fit]) -> dict[str, Any]:
    scores, *others = (measures.scores.get(fit.subset, {}) for fit in fits)
    own = {"importance": measures.importance(fits[0]), "scores": scores, "runner_up_scores": others}
    return {"baseline": measures.baseline._asdict(), **own, "sampled_rows": measures.sampled_rows}


def _measures(record: dict[str, Any], fits: Sequence[Fit]) -> Measures:
    measures = Measures(Baseline(**{name: float(value) for name, value in record["baseline"].items()}))
    base = measures.baseline
    _require(base.n > 0 and base.observations > 0 and not base.weight <= 0, "the number of observations")
    for fit, scores in zip(fits, [record["scores"], *record.get("runner_up_scores", ())], strict=False):
        measures.scores[fit.subset] = {name: float(value) for name, value in scores.items()}
    measures.sampled_rows = None if record["sampled_rows"] is None else int(record["sampled_rows"])
    if record["importance"] is not None:
        importance = measures.refitted[fits[0].subset] = np.array(record["importance"], np.float64)
        _require(importance.shape == (len(fits[0].subset),), "the importance")
    return measures


def _score(value: Any) -> float | None:
    return None if value is None else float(value)


def _run(record: dict[str, Any], encoding: Encoding) -> Run:
    _require(record["n_rows"] > 0, "the number of rows")
    return Run(
        encoding=encoding,
        target=_name(record["target"]),
        loss=_loss(record["loss"]),
        has_intercept=bool(record["has_intercept"]),
        criterion=str(record["criterion"]),
        n_rows=int(record["n_rows"]),
        nodes=int(record["nodes"]),
        seconds=float(record["seconds"]),
        history=tuple(Moment(*map(float, moment)) for moment in record["history"]),
        remarks=tuple(map(str, record["notes"])),
        best_score=_score(record.get("best_score")),
        greedy_score=_score(record.get("greedy_score")),
        frequency=bool(record.get("frequency")),
        ridge=float(record.get("ridge", 0.0)),
        window=Window(float(record["window"][0]), str(record["window"][1])) if record.get("window") else None,
        is_restrained=bool(record.get("is_restrained")),
    )


def _loss(record: dict[str, Any]) -> Loss:
    _require(record["name"] in LOSSES, "the loss")
    values: dict[str, Any] = {key: float(value) for key, value in record.items() if key not in ("name", "classes")}
    if record["name"] in CLASS_LOSSES:
        values["classes"] = classes = tuple(map(_name, record["classes"]))
        _require(len(classes) == 2 or (len(classes) > 2 and record["name"] == "multinomial"), "the list of classes")
    return loss_named(record["name"], values)


def _source(record: dict[str, Any] | None) -> Number | Expression | None:
    source = record and _factor(record, fills=False)
    _require(source is None or isinstance(source, Number | Expression), "the source of the target")
    return cast(Number | Expression | None, source)


def _encoding(record: dict[str, Any]) -> Encoding:
    listed = record["columns"]
    columns: Sequence[Hashable] = range(listed) if isinstance(listed, int) else list(map(_name, listed))
    check_columns(len(columns))
    names = columns if record["terms"] is None else list(map(_name, record["terms"]))
    "".join(map(str, record["terms"] or ())).encode()  # half a surrogate pair is no text, and no frame can hold it
    order = _positions(record["order"], len(names))
    cuts = _positions(record["cuts"], len(order) + 1)
    _require(cuts == sorted(cuts) and (cuts[0], cuts[-1]) == (0, len(order)), "the grouping of terms")
    _require(record["missing"] in ("raise", "drop", "fill"), "the rule for missing values")
    medians = np.array(record["medians"], np.float64) if record["missing"] == "fill" else None
    _require(medians is None or (medians.shape == (len(names),) and np.isfinite(medians).all()), "a median")
    products = {
        int(feature): tuple(_factor(factor, fills=medians is not None) for factor in factors)
        for feature, factors in record["products"].items()
    }
    _require(all(products.values()) and products.keys() <= set(order), "a product")
    units = None if record["units"] is None else {_name(name): str(unit) for name, unit in record["units"]}
    ranges = np.full((2, len(columns)), np.nan)
    for name, least, greatest in record.get("ranges", ()):
        ranges[:, columns.index(_name(name))] = float(least), float(greatest)
    lags = None if record.get("lags") is None else Lags.from_record(record["lags"])
    encoding = Encoding(columns, names, order, cuts, products, record["missing"], medians, units, ranges, lags)
    read = {column for feature in order for factor in encoding.factors(feature) for column in factor.inputs}
    _require(read <= set(columns), "the list of columns")
    return encoding


def _factor(record: dict[str, Any], fills: bool) -> Factor:
    if record["kind"] == "number":
        return _number(record, fills)
    if record["kind"] == "category":
        groups = tuple(tuple(None if level is None else str(level) for level in group) for group in record["groups"])
        _require(groups and all(groups) and len(groups) == len(record["shares"]), "a list of levels")
        shares = tuple(map(float, record["shares"]))
        rows = tuple(map(float, record.get("rows", ())))
        _require(len(rows) in (0, len(groups)) and all(0 <= n < np.inf for n in shares + rows), "a list of levels")
        return Category(
            _name(record["column"]), groups, shares, bool(record["baseline"]), bool(record["has_pool"]), rows
        )
    _require(record["kind"] == "expression", "the kind of a factor")
    sources = tuple(_number(source, fills) for source in record["sources"])
    _require(columns_in(record["code"]) == [str(source.column) for source in sources], "the input of a transform")
    _require(record["width"] >= 1, "the width of a transform")
    check_columns(record["width"])
    state = _state(record["state"])
    _require(state.keys() == _learning_calls(record["code"]), "the state of a transform")
    return Expression(record["code"], sources, state, int(record["width"]))


def _learning_calls(code: str) -> set[str]:
    """Return the keys of a transform's state. Without one, it would silently learn again from the new rows."""
    calls = (node for node in ast.walk(parse(code)) if isinstance(node, ast.Call))
    return {ast.unparse(call) for call in calls if ast.unparse(call.func).removeprefix("np.") in LEARNING_TRANSFORMS}


def _number(record: dict[str, Any], fills: bool) -> Number:
    return Number(
        _name(record["column"]), float(record["fill"]) if fills else None, fills and bool(record["indicator"])
    )


def _state(record: Any) -> Any:
    """Restore the whole-number keys that JSON turned into text, and a spline's matrix of constraints."""
    if not isinstance(record, dict):
        return record
    if isinstance(record.get("constraints"), list):
        return {**record, "constraints": np.array(record["constraints"], np.float64)}
    return {int(key) if key.isdecimal() else key: _state(value) for key, value in record.items()}


def _name(value: Any) -> Hashable:
    _require(not isinstance(value, dict) and (not isinstance(value, float) or np.isfinite(value)), "a name")
    return tuple(map(_name, value)) if isinstance(value, list) else value


def _positions(values: list[Any], count: int) -> list[int]:
    valid = all(type(value) is int and 0 <= value < count for value in values)
    _require(valid and len(set(values)) == len(values), "a list of positions")
    return list(values)


def _require(holds: object, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} is wrong")
