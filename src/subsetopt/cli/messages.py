"""Warnings and errors on standard error, in the words of the command line."""

import ast
import contextlib
import dataclasses
import re
import shlex
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import typer

from subsetopt.core.errors import InputError, SubsetWarning
from subsetopt.core.options import Options
from subsetopt.core.wording import harmless

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_VALUE = rf"{_QUOTED}|\[(?:{_QUOTED}|[^\]'\"])*\]|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|True|False|None"
_COMPOUND_NAMES = "|".join(field.name for field in dataclasses.fields(Options) if "_" in field.name)
_FUNCTIONS = {"cross_validate()": "--cv 5", "validate()": "--validate 5", "stability()": "--stability 100"}
_KEYWORD = re.compile(
    rf"(?<![\w-])(?:{_QUOTED}|\w+\(\)|(?P<name>[a-z_]+)=(?P<value>{_VALUE})?|(?P<bare>{_COMPOUND_NAMES})\b)"
)


@contextlib.contextmanager
def reported() -> Iterator[None]:
    """Show each warning as one line, and end on bad input with one message and exit code 1."""
    with warnings.catch_warnings():
        warnings.simplefilter("default", SubsetWarning)
        warnings.showwarning = lambda message, *_, **__: tell("Warning", str(message))
        try:
            yield
        except BrokenPipeError:
            raise  # Typer ends quietly
        except (InputError, OSError, MemoryError) as error:
            tell("Error", _describe(error))
            raise typer.Exit(1) from error


def announce_compilation() -> None:
    """Have a first run say why it is slow."""
    from subsetopt.kernels.compiler.jit import COMPILING, compilation

    compilation.announce = lambda: tell("Note", COMPILING)


def as_flags(message: str) -> str:
    """Respell a message's Python keywords as flags: `min_size=3` becomes `--min-size 3`. Quoted text is left alone."""
    return _KEYWORD.sub(_flag, message)


def _flag(found: re.Match[str]) -> str:
    name = (found["name"] or found["bare"] or "").replace("_", "-")
    if not name:
        return _FUNCTIONS.get(found[0], found[0])
    try:
        value = ast.literal_eval(found["value"] or "")
    except (SyntaxError, ValueError):
        return f"--{name}"
    if isinstance(value, bool):
        return f"--{name}" if value else f"--no-{name}"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"--{name} {_argument(each)}" for each in values) or f"--{name}"


def _argument(value: Any) -> str:
    text = "none" if value is None else "NAME" if value is ... else str(value)
    return f"'{text}'" if text in (".", ",") else shlex.quote(text)  # bare, these would pass for punctuation


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory for this table. Use fewer rows or columns."
    if isinstance(error, OSError) and error.filename:
        return f"{str(error.filename)!r} cannot be used: {error.strerror}."
    return str(error)


def tell(kind: str, message: str) -> None:
    line = re.sub(r"\s*\n\s*", " ", as_flags(message))
    print(f"{kind}: {harmless(line)}", file=sys.stderr, flush=True)
