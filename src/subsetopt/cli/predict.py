"""`subsetopt predict`"""

import csv
import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import subsetopt
from subsetopt.atomic import write_text
from subsetopt.cli.command import option
from subsetopt.cli.names import possible_names, split_names
from subsetopt.cli.output import Json, check_writable, to_json
from subsetopt.cli.source import FILE_HELP, Reading
from subsetopt.errors import InputError, nearest
from subsetopt.jsonable import jsonable
from subsetopt.wording import harmless

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = [
    "predict model.json new.csv",
    "predict model.json new.xlsx --keep id --output predictions.csv",
]
_FORMULA = re.compile(r"\s*[-+=@]")
_SUSPECT = rf"^{_FORMULA.pattern}|[^ -~]"  # or any character but printable ASCII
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
    frame = reading.read(file, None, inputs, levels | (possible_names(keep or ()) - inputs))
    table = _kept(frame, split_names(keep or (), frame.columns))
    table["prediction"] = selection.predict(frame, unknown)  # type: ignore[arg-type]
    text = _to_json(table) if json else _to_csv(table)
    if output:
        write_text(output, text)
    else:
        print(text, end="", flush=True)


def _kept(frame: "pd.DataFrame", names: list[str]) -> "pd.DataFrame":
    """Return the columns to copy, after the rows' lines."""
    for name in names:
        if name not in frame.columns:
            raise InputError(f"--keep names {name!r}, which is not a column.{nearest(name, frame.columns)}")
        if name == "prediction":
            raise InputError("--keep names 'prediction', which is the name of the result. Rename that column.")
    return frame[list(dict.fromkeys(names))].reset_index(drop=frame.index.name in names)


def _to_json(table: "pd.DataFrame") -> str:
    rows = zip(*(_values(column) for _, column in table.items()), strict=True)
    names = list(table.columns)
    return to_json(jsonable([dict(zip(names, row, strict=True)) for row in rows])) + "\n"


def _to_csv(table: "pd.DataFrame") -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, table.columns))
    writer.writerows(zip(*(_inert_values(column) for _, column in table.items()), strict=True))
    return text.getvalue()


def _values(column: "pd.Series") -> list[Any]:
    """Return Python's own values, with None for a gap."""
    return column.astype(object).where(column.notna(), None).tolist()


def _inert_values(column: "pd.Series") -> list[Any]:
    """Return `_inert` of each value. One pass over the whole column finds the few that could need it."""
    values = _values(column)
    if column.dtype.kind == "O":
        for row in np.flatnonzero(column.astype("str").str.contains(_SUSPECT)):
            values[row] = _inert(values[row])
    return values


def _inert(cell: Any) -> Any:
    """Return a cell that neither a spreadsheet nor a terminal will act on."""
    if not isinstance(cell, str):
        return cell
    text = harmless(cell)
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text
