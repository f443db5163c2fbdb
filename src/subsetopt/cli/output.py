"""Where results go: standard output, and files that are checked before the work begins."""

import contextlib
import itertools
import json
import os
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from subsetopt.cli.command import option
from subsetopt.cli.messages import as_flags
from subsetopt.core.errors import InputError, gathered
from subsetopt.data.sources import is_source
from subsetopt.report.text import describe
from subsetopt.results.average import Average
from subsetopt.results.displayed import answer_of

if TYPE_CHECKING:
    from subsetopt.cli.search import Search
    from subsetopt.cli.source import Source

Json = Annotated[bool, option("Output", "Print JSON, for other programs.", None, "--json")]


@dataclass(frozen=True, kw_only=True)
class Output:
    """What to do with the result of a search."""

    json: Json = False
    save: Annotated[Path | None, option("Output", "Write the best model here, for 'subsetopt predict'.", "FILE")] = None
    report: Annotated[Path | None, option("Output", "Write an HTML page with the answer and plots.", "FILE")] = None

    def run(self, function: Callable[..., Any], source: "Source", search: "Search", **extra: Any) -> None:
        """Check the files, call a function such as `select` on the source, and deliver its result."""

        def search_and_deliver(X: Any, y: Any, **options: Any) -> None:
            found = function(X, y, **options, **extra)
            rows = _fitted_rows(X, y, options) if self.report and not is_source(X) else None
            self.deliver(found, rows)

        self.check(source.file, search.checkpoint)
        search.run(search_and_deliver, source)

    def check(self, table: str | None, checkpoint: str | None) -> None:
        """Refuse now any file that could not be written after the search, or that would replace another."""
        check_writable(self.save, "--save", table)
        check_writable(self.report, "--report", table)
        named = {
            "--save": self.save,
            "--report": self.report,
            "--checkpoint": checkpoint and os.path.expanduser(checkpoint),
        }
        files = {flag: Path(file).resolve() for flag, file in named.items() if file}
        for first, second in itertools.combinations(files, 2):
            if files[first] == files[second]:
                raise InputError(f"{first} and {second} name the same file. Give each its own.")

    def deliver(self, found: Any, rows: Any = None) -> None:
        """Write the files and print the result; a failure of one does not lose the other. A report plots the rows."""
        try:
            if self.save:
                best = answer_of(found)
                model = replace(best, run=replace(best.run, remarks=tuple(map(as_flags, best.run.remarks))))
                (replace(found, best=model) if isinstance(found, Average) else model).save(self.save)
            if self.report:
                from subsetopt.report.page import write_report  # Matplotlib is slow to import

                write_report(self.report, found, rows, {"y": None}, shlex.join(["subsetopt", *sys.argv[1:]]), as_flags)
        finally:
            print(to_json(_with_flags(found.to_dict())) if self.json else describe(found, as_flags), flush=True)


def _fitted_rows(X: Any, y: Any, options: dict[str, Any]) -> Any:
    """Return the rows that the search used."""
    from subsetopt.analysis.options import SizeOptions
    from subsetopt.analysis.rows import Rows

    with gathered():
        _, rows = Rows.prepare(X, y, SizeOptions(**options).with_one_ridge())
    return rows.X


def _with_flags(fields: Any) -> Any:
    """Respell the options in the notes alone, since names elsewhere have no quotes to protect them."""
    if isinstance(fields, list):
        return list(map(_with_flags, fields))
    if not isinstance(fields, dict):
        return fields
    is_notes = isinstance(fields.get("notes"), list)  # a column may have that name too
    notes = {"notes": list(map(as_flags, fields["notes"]))} if is_notes else {}
    return {name: _with_flags(value) for name, value in fields.items()} | notes


def to_json(document: Any) -> str:
    return json.dumps(document, indent=2, allow_nan=False)


def check_writable(path: Path | None, flag: str, *inputs: str | None) -> None:
    """Refuse a path that cannot be written, or that is one of the input files. "-" is standard input."""
    if path is None:
        return
    folder = path.resolve().parent
    if str(path) == "-" or (path.exists() and not path.is_file()):
        cause = "it is not an ordinary file"
    elif any(_is_same_file(path, each) for each in inputs if each):
        cause = "it is an input of this command"
    elif not folder.is_dir():
        cause = f"the folder {str(folder)!r} does not exist"
    elif not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        cause = "it is read-only, or its folder is"
    else:
        return
    raise InputError(f"{flag} cannot write {str(path)!r}: {cause}. Choose another path.")


def _is_same_file(path: Path, other: str) -> bool:
    with contextlib.suppress(OSError):  # one of them does not exist
        return os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if other == "-" else os.path.expanduser(other)))
    return False
