"""`subsetopt predict`"""

import csv
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import subsetopt
from subsetopt.cli.command import option
from subsetopt.cli.names import possible_names, split_names
from subsetopt.cli.output import Json, check_writable, to_json
from subsetopt.cli.source import FILE_HELP, Reading
from subsetopt.core.atomic import write_text
from subsetopt.core.errors import InputError, nearest
from subsetopt.core.jsonable import jsonable
from subsetopt.core.wording import harmless

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = [
    "predict model.json new.csv",
    "predict model.json new.xlsx --keep id --output predictions.csv",
]
_FORMULA = re.compile(r"\s*[-+=@]")
_CONTROLS = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # a terminal would act on these
_SIGNED_NUMBER = re.compile(r"[-+][\d.,]+([eE][-+]?\d+)?")


def predict(
    model: Annotated[str, typer.Argument(help="A file that --save wrote.", metavar="MODEL")],
    file: Annotated[str, typer.Argument(help=FILE_HELP, metavar="FILE")],
    reading: Reading,
    unknown: Annotated[
        str, option("Rows", "On a level that training never saw: raise an error, or use the average effect.", "RULE")
    ] = "raise",
    keep: Annotated[list[str] | None, option("Output", "Columns to copy beside the predictions.", "A,B")] = None,
    output: Annotated[Path | None, option("Output", "Write to this file instead.", "FILE", "--output", "-o")] = None,
    json: Json = False,
) -> None:
    """Predict new rows with a saved model.

    Prints CSV: each row's line in the file, and its prediction.
    """
    check_writable(output, "--output", model, file)
    selection = subsetopt.load(model)
    inputs, levels = set(map(str, selection.inputs)), set(map(str, selection.categorical_inputs))
    copied = possible_names(keep or ())
    frame, copies = reading.read(file, inputs, levels | (copied - inputs), copied)
    kept = _kept(split_names(keep or (), frame.columns), frame.columns)
    table = {frame.index.name: frame.index.tolist()}
    for name in kept:  # JSON has numbers of its own for the model's inputs
        table[name] = _values(frame[name]) if json and name in inputs else copies[name].to_pylist()
    table["prediction"] = _values(frame[[]].assign(value=selection.predict(frame, unknown)).value)
    text = _to_json(table) if json else _to_csv(table)
    if output:
        write_text(output, text)
    else:
        print(_CONTROLS.sub(lambda found: harmless(found[0]), text), end="", flush=True)


def _kept(names: list[str], columns: "pd.Index") -> list[str]:
    for name in names:
        if name not in columns:
            raise InputError(f"--keep names {name!r}, which is not a column.{nearest(name, columns)}")
        if name == "prediction":
            raise InputError("--keep names 'prediction', which is the name of the result. Rename that column.")
    return names


def _to_json(table: dict[str, list[Any]]) -> str:
    rows = zip(*table.values(), strict=True)
    return (
        to_json(jsonable([{k: None if v == "" else v for k, v in zip(table, row, strict=True)} for row in rows])) + "\n"
    )


def _to_csv(table: dict[str, list[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, table))
    writer.writerows(zip(*(map(_inert, column) for column in table.values()), strict=True))
    return text.getvalue()


def _values(column: "pd.Series") -> list[Any]:
    """Return Python's own values, with None for a gap."""
    return column.astype(object).where(column.notna(), None).tolist()


def _inert(cell: Any) -> Any:
    """Return a cell that a spreadsheet will not run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
