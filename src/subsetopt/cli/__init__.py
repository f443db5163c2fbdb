"""The `subsetopt` command. Each of its commands has a file, and a place in `COMMANDS`."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from subsetopt.cli import average, compile, export, mrmr, path, predict, select
from subsetopt.cli.command import add_command, examples

COMMANDS: dict[Callable[..., None], list[str]] = {
    select.select: select.EXAMPLES,
    path.path: path.EXAMPLES,
    average.average: average.EXAMPLES,
    mrmr.mrmr: mrmr.EXAMPLES,
    export.export: export.EXAMPLES,
    predict.predict: predict.EXAMPLES,
    compile.compile: compile.EXAMPLES,
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for function, usage in COMMANDS.items():
    add_command(app, function, usage)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"subsetopt {version('subsetopt')}")
        raise typer.Exit


@app.callback(epilog=examples(usage[0] for usage in COMMANDS.values()))
def _about(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Find the best subset of columns for a linear regression, and prove it."""


def main() -> None:
    """Run the command line, and exit."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a narrow locale must not cost the result of a long search
    atexit.register(gc.freeze)  # or Python would search all that was imported and compiled for garbage on its way out
    app(prog_name="subsetopt")
