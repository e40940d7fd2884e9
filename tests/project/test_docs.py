"""The manual's links, examples and generated pages, and the notebooks."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from typer.testing import CliRunner

from negenv.cli import app
from tests.learning.runs import TINY_OVERRIDES
from tests.project.programs import list_code_blocks, run_examples
from tests.support import REPOSITORY_ROOT

PAGES = [REPOSITORY_ROOT / "README.md", *sorted((REPOSITORY_ROOT / "docs").glob("*.md"))]
SIZE_ARGUMENTS = {
    "train": "--set steps=64 --set num_envs=8 --set compile=false --set env.variants=2 --set env.rounds=4 "
    "--set evaluation.episodes=2",
    "evaluate": "--episodes 2",
    "market": "--set hours=2 --set providers.seasonal.enters=0 --set variants=2 --set rounds=3",
    "tournament": "--episodes 4 --rounds 6",
}
"""Appended to the README's commands, so that they take seconds."""
QUICKSTART_NOTEBOOK = REPOSITORY_ROOT / "notebooks" / "quickstart.ipynb"
QUICKSTART_REPLACEMENTS = {
    '["steps=3e6"]': repr([*TINY_OVERRIDES, "steps=1024"]),
    "episodes=200": "episodes=8",
}


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text("utf-8")):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    run_examples(list_code_blocks(page.read_text("utf-8")))


def test_readme_commands_run():
    lines = re.findall(r"^negenv .*$", (REPOSITORY_ROOT / "README.md").read_text("utf-8"), re.MULTILINE)
    assert len(lines) > 5
    for line in lines:
        arguments = shlex.split(line, comments=True)[1:]
        arguments += SIZE_ARGUMENTS.get(arguments[0], "").split()
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
    assert all(Path(name).stat().st_size for name in ("offers.png", "sla.png", "sla.html"))


def test_protocol_diagrams_are_current():
    from docs.protocol_diagrams import PAGE, PROTOCOLS, render_diagram

    assert all(render_diagram(name) in PAGE.read_text("utf-8") for name in PROTOCOLS)


def test_reference_is_current():
    from docs.generate_reference import PAGE, generate_page

    assert PAGE.read_text("utf-8") == generate_page(), "Run `make format` to write the page again"


def assert_notebook_plots(notebook):
    NotebookClient(notebook, timeout=900).execute()
    assert "image/png" in notebook.cells[-1].outputs[0].data


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.name, marks=pytest.mark.slow if path == QUICKSTART_NOTEBOOK else ())
        for path in sorted((REPOSITORY_ROOT / "notebooks").glob("*.ipynb"))
    ],
)
def test_notebook_runs_and_plots(path):
    assert_notebook_plots(nbformat.read(path, as_version=4))


def test_quickstart_notebook_runs_and_plots_with_a_short_training_run():
    """The run is eager, since compilation takes minutes. The unchanged notebook is a `slow` test."""
    notebook = nbformat.read(QUICKSTART_NOTEBOOK, as_version=4)
    for old, new in QUICKSTART_REPLACEMENTS.items():
        (cell,) = (cell for cell in notebook.cells if old in cell.source)
        cell.source = cell.source.replace(old, new)
    assert_notebook_plots(notebook)
