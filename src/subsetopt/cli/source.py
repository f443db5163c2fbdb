"""The options that say where the data is and how to read it."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from subsetopt.cli.command import option
from subsetopt.core.cells import GAPS
from subsetopt.core.errors import InputError, nearest
from subsetopt.core.wording import listing

if TYPE_CHECKING:
    import pandas as pd

FILE_HELP = "A CSV, TSV, Excel, Parquet, Stata, SAS or SPSS file, or - for standard input."
_READING = "Reading the file"


@dataclass(frozen=True, kw_only=True)
class Reading:
    """The keywords of `read_table` that settle what a file leaves open."""

    separator: Annotated[
        str | None, option(_READING, "The character between cells, or 'tab'. Detected by default.", "CHAR")
    ] = None
    decimal: Annotated[str | None, option(_READING, "The decimal mark: '.' or ','. Detected by default.", "CHAR")] = (
        None
    )
    encoding: Annotated[str | None, option(_READING, "Such as cp1250. Detected by default.", "NAME")] = None
    sheet: Annotated[str | None, option(_READING, "The sheet of a workbook.", "NAME")] = None
    na_values: Annotated[
        str | None,
        option(_READING, "What marks a missing value, such as '?,-999', in place of NA, NaN and null.", "TEXTS"),
    ] = None
    gaps: Annotated[str | None, typer.Option(hidden=True)] = None  # the former name of --na-values
    header: Annotated[
        bool | None,
        option(_READING, "Without a header, the columns are x1, x2 and so on.", None, "--header/--no-header"),
    ] = None
    skip_rows: Annotated[int, option(_READING, "Lines to pass over at the top.", "N")] = 0
    keep_totals: Annotated[
        bool, option(_READING, "Keep rows that look like totals or means.", None, "--keep-totals")
    ] = False

    def read(
        self, file: str, names: Collection[str], text: Collection[str], copied: Collection[str]
    ) -> "tuple[pd.DataFrame, dict[str, Any]]":
        """Return a table without a target, and the cells of the `copied` columns as they are written."""
        from subsetopt.files.reading import Reader
        from subsetopt.files.settings import Settings

        reader = Reader(Settings(copied=copied, **self._keywords(names, text)))
        return reader.read(sys.stdin.buffer if file == "-" else file), reader.copies

    def open(self, file: str, target: str | None, names: Collection[str], text: Collection[str]) -> Any:
        """Return a frame, or a large file that is left to be read in batches."""
        from subsetopt.files import read_table
        from subsetopt.files.large import open_table

        keywords = self._keywords(names, text)
        return read_table(sys.stdin.buffer, target, **keywords) if file == "-" else open_table(file, target, **keywords)

    def _keywords(self, names: Collection[str], text: Collection[str]) -> dict[str, Any]:

        marks = self.gaps if self.na_values is None else self.na_values
        return {
            "names": names,
            "text": text,
            "separator": "\t" if self.separator in ("tab", r"\t") else self.separator,
            "decimal": self.decimal,
            "encoding": self.encoding,
            "sheet": self.sheet,
            "header": self.header,
            "skip_rows": self.skip_rows,
            "keep_totals": self.keep_totals,
            "gaps": GAPS if marks is None else [mark.strip() for mark in marks.split(",")],
        }


@dataclass(frozen=True, kw_only=True)
class Source:
    """A table to fit and its target, from a file or built in."""

    file: Annotated[str | None, typer.Argument(help=FILE_HELP, metavar="FILE", show_default=False)] = None
    target: Annotated[str | None, option("Data", "The column to predict.", "NAME", "--target", "-t")] = None
    example: Annotated[str | None, option("Data", "Use a built-in table and target: diabetes.", "NAME")] = None
    reading: Reading

    def __post_init__(self) -> None:
        if self.file is None and self.example is None:
            raise InputError("Name a file, or - for standard input, or try --example diabetes.")
        if self.file is not None and self.example is not None:
            raise InputError(f"--example stands for a file. Remove it, or remove {self.file!r}.")
        if self.example not in (None, "diabetes"):
            raise InputError(f"Unknown example {self.example!r}.{nearest(self.example, ['diabetes'])} Try diabetes.")

    def load(self, names: Collection[str], text: Collection[str], has_formula: bool) -> tuple[Any, str | None]:
        """Return the table, as a frame or a large file, and its target, which is None if it is left to a formula."""
        if self.file is None:
            from subsetopt.cli import diabetes

            return diabetes.table(), self.target or (None if has_formula else diabetes.TARGET)
        frame = self.reading.open(self.file, self.target, names, text)
        if self.target is None and not has_formula:
            raise InputError(
                f"Say which column to predict with --target. The file has {listing(frame.columns, most=30)}."
            )
        return frame, self.target
