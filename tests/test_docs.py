"""The examples of the manual and the docstrings run and print what is shown, and its commands and links are real."""

import dataclasses
import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from subsetopt import Options
from subsetopt.cli import app

ROOT = Path(__file__).resolve().parent.parent
README = ROOT / "README.md"
PAGES = {page: page.read_text("utf-8") for page in [README, *sorted((ROOT / "docs").rglob("*.md"))]}
FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
MODULES = [
    ".".join(source.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for source in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in source.read_text("utf-8")
]


def each_page(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def links(page):
    """The file and the anchor of each link into the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", FENCE.sub("", PAGES[page]))
    return [((page.parent / file).resolve() if file else page, anchor) for file, anchor in found]


def try_command(line):
    """Run a command line whose table is at hand, and only parse one that names a table of the reader's own."""
    name, *arguments = shlex.split(line)
    if "--example" in arguments or all(Path(table).exists() for table in re.findall(r"\S+\.(?:csv|xlsx)", line)):
        done = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert done.exit_code == 0, done.output
    else:
        assert any(typer.main.get_command(app).commands[name].make_context(name, arguments).params.values())


@pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
@each_page([page for page, text in PAGES.items() if re.search(r"^(```python|subsetopt \w+ .*--)", text, re.M)])
def test_a_page_runs(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names, printed = {"__name__": "example"}, None
    for language, block in FENCE.findall(PAGES[page]):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
            printed = capsys.readouterr().out
        elif language == "text" and printed is not None:
            flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
            assert doctest.OutputChecker().check_output(block, printed, flags), printed
        elif language == "sh":
            for line in re.findall(r"^subsetopt (.*)", block, re.M):
                try_command(line)


@each_page(PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", FENCE.sub("", target.read_text("utf-8")), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


def test_the_reference_has_every_option():
    listed = re.findall(r"`(\w+)`", PAGES[ROOT / "docs" / "reference.md"])
    assert {option.name for option in dataclasses.fields(Options)} <= set(listed)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted
    assert not failed
