"""The Python examples of the manual and the docstrings run, and its commands and links are real."""

import doctest
import importlib
import re
import shlex
from pathlib import Path

import pytest
import typer

from subsetopt.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {page: re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M) for page in PAGES}
SHELL = [block for page in PAGES for block in re.findall(r"^```sh\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)]
COMMAND_LINES = re.findall(r"^subsetopt (.*)", "".join(SHELL), re.M)
MODULES = [
    ".".join(source.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for source in sorted((ROOT / "src").rglob("*.py"))
    if ">>> " in source.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::subsetopt.SubsetWarning")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES[page]], ids=lambda page: page.name)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "example"}
    for block in EXAMPLES[page]:
        exec(compile(block, str(page), "exec"), names)
    assert "so" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("line", COMMAND_LINES)
def test_command_lines_parse(line):
    name, *arguments = shlex.split(line)
    assert any(typer.main.get_command(app).commands[name].make_context(name, arguments).params.values())


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert attempted
    assert not failed
