"""How a function becomes a command, with groups of options that are declared once."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Annotated, Any, get_args

import typer

from subsetopt.cli.messages import reported


def add_command(app: typer.Typer, function: Callable[..., None], usage: Collection[str]) -> None:
    """Add a command to the app, with its warnings and errors reported tidily.

    A parameter whose type is a dataclass is a group: each of its fields is an option of the command, or another
    group, and the function receives them as one instance. The help leaves out those that the group has in `unlisted`.
    """

    def run(**values: Any) -> None:
        with reported():
            _call(function, values)

    run.__signature__ = inspect.Signature(list(_options(function)))  # type: ignore[attr-defined]
    name = function.__name__
    app.command(name, help=function.__doc__, epilog=examples(usage), no_args_is_help=name not in usage)(run)


def examples(usage: Iterable[str]) -> str:
    """Return the end of a help page."""
    return "\n\n".join(["[bold]Examples[/bold]", *(f"subsetopt {arguments}" for arguments in usage)])


def option(panel: str, help: str, metavar: str | None = None, *flags: str, **details: Any) -> Any:
    """Describe an option, which the help shows in the box named `panel`."""
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=panel, **details)


def _options(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _options(parameter.annotation)
            continue
        annotation = parameter.annotation
        if parameter.name in getattr(function, "unlisted", ()):
            annotation = Annotated[get_args(annotation)[0], typer.Option(hidden=True)]
        yield parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY, annotation=annotation)


def _call(function: Any, values: Mapping[str, Any]) -> Any:
    arguments = {
        name: _call(parameter.annotation, values) if dataclasses.is_dataclass(parameter.annotation) else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)
