"""`subsetopt predict`"""

import csv
import io
import math
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

import subsetopt
from subsetopt.cli.command import option
from subsetopt.cli.messages import tell
from subsetopt.cli.names import possible_names, split_names
from subsetopt.cli.output import Json, check_writable, to_json
from subsetopt.cli.source import FILE_HELP, Reading
from subsetopt.core.atomic import write_text
from subsetopt.core.errors import InputError, gathered, nearest
from subsetopt.core.jsonable import jsonable
from subsetopt.core.registry import DEVIANCES
from subsetopt.core.wording import harmless
from subsetopt.data.expression import Expression
from subsetopt.data.text import number_in
from subsetopt.results.average import Average
from subsetopt.results.displayed import answer_of
from subsetopt.results.selection import Selection

if TYPE_CHECKING:
    import pandas as pd

EXAMPLES = [
    "predict model.json new.csv",
    "predict model.json new.xlsx --keep id --output predictions.csv",
    "predict model.json new.csv --scale original --interval 0.9",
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
    offset: Annotated[str | None, option("Rows", "The column of offsets, if not as in training.", "NAME")] = None,
    scale: Annotated[
        str,
        option("Output", "original undoes a target such as log(price), and link gives the linear predictor.", "NAME"),
    ] = "response",
    interval: Annotated[
        float | None, option("Output", "Add limits that hold this share of outcomes. Select with --validate.", "0.9")
    ] = None,
    times: Annotated[list[str] | None, option("Output", "Add the chance of surviving to these times.", "T,U")] = None,
    keep: Annotated[list[str] | None, option("Output", "Columns to copy beside the predictions.", "A,B")] = None,
    output: Annotated[Path | None, option("Output", "Write to this file instead.", "FILE", "--output", "-o")] = None,
    json: Json = False,
) -> None:
    """Predict new rows with a saved model.

    Prints CSV: each row's line in the file, and its prediction. For classes that is a probability, and the likeliest
    class follows.
    """
    check_writable(output, "--output", model, file)
    selection = subsetopt.load(model)
    inputs, levels = set(map(str, selection.inputs)), set(map(str, selection.categorical_inputs))
    inputs |= {offset} if offset else set()
    copied = possible_names(keep or ())
    frame, copies = reading.read(file, inputs, levels | (copied - inputs), copied)
    results = _results(selection, frame, _times(times or ()), scale, interval, unknown=unknown, offset=offset)
    kept = _kept(split_names(keep or (), frame.columns), frame.columns, results)
    table = {frame.index.name: frame.index.tolist()}
    for name in kept:  # JSON has numbers of its own for the model's inputs
        table[name] = _values(frame[name]) if json and name in inputs else copies[name].to_pylist()
    table |= {name: _values(column) for name, column in results.items()}
    if (meaning := _meaning(answer_of(selection), scale)) is not None:
        tell("Note", meaning)
    text = _to_json(table) if json else _to_csv(table)
    if output:
        write_text(output, text)
    else:
        print(_CONTROLS.sub(lambda found: harmless(found[0]), text), end="", flush=True)


def _results(
    selection: Selection | Average,
    frame: Any,
    times: dict[str, float],
    scale: Any,
    interval: float | None,
    **reading: Any,
) -> Any:
    """Return a frame of the columns to print."""
    import pandas as pd

    found, classes = selection.predict(frame, scale=scale, interval=interval, **reading), selection.classes or []
    names = ["prediction"] if found.ndim == 1 else [f"prediction[{label}]" for label in classes[-found.shape[1] :]]
    results = found if interval is not None else pd.DataFrame(found, frame.index, names)
    if classes and scale != "link":
        chances = np.column_stack([1 - found, found]) if found.ndim == 1 else found
        results["class"] = np.where(np.isnan(chances[:, 0]), None, np.array(classes, object)[chances.argmax(axis=1)])
    if times:
        if isinstance(selection, Average):
            raise InputError("An average has no survival curves. Remove --times, or save a model from select.")
        with gathered():  # the same warnings again
            results[[f"survival[{time}]" for time in times]] = selection.survival(
                frame, list(times.values()), **reading
            )
    return results


def _times(typed: Iterable[str]) -> dict[str, float]:
    times = {time: number_in(time) for time in split_names(typed, ())}
    for time in filter(lambda time: math.isnan(times[time]), times):
        raise InputError(f"--times takes numbers, such as 30,365, not {time!r}.")
    return times


def _meaning(selection: Selection, scale: str) -> str | None:
    """Say what the prediction is, unless it is simply the target."""
    loss = selection.run.loss.name
    if loss == "logistic" and selection.classes:
        return f"The prediction is the {'log odds' if scale == 'link' else 'probability'} of {selection.classes[-1]!r}."
    if loss == "cox":
        return "The prediction is the log relative hazard: the higher, the sooner. --times gives chances of survival."
    if scale == "response" and loss not in DEVIANCES and isinstance(selection.run.sources.get("y"), Expression):
        return f"The prediction is of {selection.target!r}. --scale original undoes that transform."
    return None


def _kept(names: list[str], columns: "pd.Index", results: Collection[str]) -> list[str]:
    for name in names:
        if name not in columns:
            raise InputError(f"--keep names {name!r}, which is not a column.{nearest(name, columns)}")
        if name in results:
            raise InputError(f"--keep names {name!r}, which is the name of the result. Rename that column.")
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
    """Return Python's own values, with None for a missing one."""
    return column.astype(object).where(column.notna(), None).tolist()


def _inert(cell: Any) -> Any:
    """Return a cell that a spreadsheet will not run as a formula."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _SIGNED_NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell
