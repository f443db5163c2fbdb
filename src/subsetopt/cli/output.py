"""Where results go: standard output, and files that are checked before the work begins."""

import contextlib
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from subsetopt.cli.command import option
from subsetopt.cli.messages import as_flags
from subsetopt.errors import InputError

if TYPE_CHECKING:
    from subsetopt import result

Json = Annotated[bool, option("Output", "Print JSON, for other programs.", None, "--json")]


@dataclass(frozen=True, kw_only=True)
class Output:
    """What to do with the result of a search."""

    json: Json = False
    save: Annotated[Path | None, option("Output", "Write the best model here, for 'subsetopt predict'.", "FILE")] = None

    def check(self, *inputs: str | None) -> None:
        """Refuse now any file that could not be written after the search."""
        check_writable(self.save, "--save", *inputs)

    def deliver(self, found: "result.Selection | result.Path", best: "result.Selection") -> None:
        """Write the files and print the result. A failure of one does not lose the other."""
        try:
            if self.save:
                best.save(self.save)
        finally:
            print(to_json(found.to_dict()) if self.json else _summary(found), flush=True)


def _summary(found: "result.Selection | result.Path") -> str:
    """Respell the options in the notes alone: above them stand column names, without quotes to protect them."""
    tables, heading, notes = found.summary().partition("\nNotes\n")
    return tables + heading + as_flags(notes)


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
