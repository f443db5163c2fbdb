"""Writes a model as an LP or MPS file whose variables carry the columns' names."""

import math
import os
import re
import tempfile
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any

import pyomo.environ as pyo
from pyomo.core.expr import replace_expressions
from pyomo.repn import generate_standard_repn

from subsetopt.core.atomic import write_text
from subsetopt.core.errors import InputError
from subsetopt.data.encoding import Encoding
from subsetopt.mip.formulation import Formulation

_LONGEST_NAME = 60  # characters, which even in UTF-8 stay under the formats' 255 bytes
_LARGEST_ENTRY = 1e9  # solvers refuse a model with much larger ones
_PLAIN_UNITS = (1e-3, 1e6)  # beyond these, a number in the data's units would defeat a solver's tolerances


def check_suffix(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".lp", ".mps"):
        raise InputError(f"The name {os.fspath(path)!r} does not tell the format. End it with .lp or .mps.")


def write(formulation: Formulation, encoding: Encoding, intercept: Any, path: str | os.PathLike[str]) -> float:
    """Write a linked model, and return the factor that takes its objective to the data's units."""
    data, original = formulation.data, formulation.model
    model = original.clone()
    labels = _symbols(encoding.labels(encoding.order))
    terms = _symbols("_".join(str(encoding.names[f]) for f in encoding.features_of((term,))) for term in model.z)
    names = {id(z): f"use_{term}" for z, term in zip(model.z.values(), terms, strict=True)}
    names |= {id(x): f"x_{label}" for x, label in zip(model.x.values(), labels, strict=True)}

    # The model is in scaled units. These variables only report a solution in those of the data.
    model.reported, model.reports = pyo.VarList(), pyo.ConstraintList()
    copies = {id(old): new for old, new in zip(_unknowns(original), _unknowns(model), strict=True)}
    amounts = {f"coef_{label}": float(data.coef_units[j]) * model.x[j] for j, label in enumerate(labels)}
    for name, amount in {**amounts, "intercept": replace_expressions(intercept, copies)}.items():
        if max(map(abs, generate_standard_repn(amount).linear_coefs), default=0) < _LARGEST_ENTRY:
            names[id(variable := model.reported.add())] = name
            model.reports.add(variable == amount)

    factor = 1.0 if _PLAIN_UNITS[0] <= data.unit <= _PLAIN_UNITS[1] else 10.0 ** round(math.log10(data.unit))
    model.objective.expr = data.unit / factor * model.u

    def labeler(component: Any) -> str:
        return names.get(id(component)) or "m_" + re.sub(r"\W", "_", component.name.rstrip("]"))

    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "model" + Path(path).suffix.lower())
        options = {"skip_objective_sense": True} if draft.suffix == ".mps" else {}
        model.write(str(draft), io_options={"labeler": labeler, **options})
        write_text(path, _portable(draft.read_text()))
    return factor


def _portable(text: str) -> str:
    """Respell what Pyomo writes but SCIP cannot read: a spaced power, and a heading above every SOS set."""
    head, heading, sets = re.sub(r"(\S+) \^ 2$", r"\1 * \1", text, flags=re.MULTILINE).partition("\nSOS\n")
    return head + heading + sets.replace("\nSOS\n", "\n")


def _unknowns(model: Any) -> list[Any]:
    return [*model.x.values(), model.offset]


def _symbols(names: Iterable[Hashable]) -> list[str]:
    """Respell names with letters, digits and underscores alone, and number those that then collide."""
    symbols: dict[str, None] = {}
    for name in names:
        symbol = stem = re.sub(r"\W", "_", str(name))[:_LONGEST_NAME]
        count = 1
        while symbol in symbols:
            count += 1
            symbol = f"{stem}_{count}"
        symbols[symbol] = None
    return list(symbols)
